// A coding session: shows an image, sends the decision, moves on without waiting for the server, and handles undo.
import { clearAlert, showRequestFailure } from "./alerts.js";
import { captionFinished, captionImage, captionQueue } from "./captions.js";
import { Outbox } from "./outbox.js";
import { showStatus, start, warn } from "./page.js";
import { Queue, QueuedImage } from "./queue.js";
import { showRefusal } from "./refusals.js";
import { isTransient, request } from "./server.js";

const STEPS_KEY = `irma-steps:${start.site}:${start.reader}`;
const STEPS_KEPT = 100;
const RETRY_MS = 4000;
const RENEW_MS = 2 * 60_000;

export class Session {
  outbox = new Outbox();
  queue = new Queue();
  current = null;
  /** What can be undone, latest last. It survives a reload. */
  #steps = JSON.parse(sessionStorage.getItem(STEPS_KEY) ?? "[]");
  #decided = 0;
  /** Requests that change what the reader holds run one after another. */
  #lastRequest = Promise.resolve();
  #refilling = false;
  #undoing = 0;
  #timer;
  #activeAt = 0;

  constructor(screen) {
    this.screen = screen;
    this.outbox.addEventListener("drained", () => this.#afterAllSaved());
    this.outbox.addEventListener("saved", ({ detail }) => this.#onSaved(detail));
    this.outbox.addEventListener("refused", ({ detail }) => {
      this.#keepSteps(this.#steps.filter(({ step }) => step !== detail.entry.step));
      showStatus("");
      showRefusal(detail, this.outbox, this);
    });
    for (const type of ["keydown", "pointerdown"]) addEventListener(type, () => this.#noteActivity(), true);
    addEventListener("pagehide", () => this.queue.release(this.current));
    addEventListener("pageshow", (event) => event.persisted && this.outbox.send());
    this.#keepSteps(this.#steps);
  }

  async begin() {
    if (start.image) this.open(start.image);
    await this.outbox.send();
  }

  /** The last code that the reader gave, as `{id, code, title}`. */
  get previous() {
    return this.#steps.findLast((step) => step.chosen)?.chosen;
  }

  hasDecided(imageId) {
    return this.#steps.some((step) => step.image === imageId && !step.skipped);
  }

  /** Send a decision on the current image, and show the next at once. */
  decide(entry) {
    this.send({ ...entry, image: this.current.id });
    this.queue.drop(entry.slices ?? []);
    this.moveOn();
  }

  send(entry) {
    this.outbox.add(entry);
    this.#keepSteps([...this.#steps, entry]);
    showStatus(`Saving image ${entry.image}…`);
  }

  moveOn() {
    if (this.current?.id === start.image) {
      const address = new URL(location);
      address.searchParams.delete("image");
      history.replaceState(null, "", address);
    }
    this.#show(this.queue.ahead.shift() ?? null);
    // While images are in reserve, saving and refreshing the result come before fetching more.
    if (this.outbox.empty || this.queue.ahead.length < 2) this.#refill();
  }

  open(imageId, code) {
    return this.#runInOrder(() => this.#open(imageId, code).catch((error) => warn(error.message)));
  }

  undo() {
    this.#undoing++; // Until the image is back, a key would decide one that is about to be replaced.
    return this.#runInOrder(() => this.#undo().catch((error) => warn(`Not undone. ${error.message}`))).finally(() => this.#undoing--);
  }

  get undoing() {
    return this.#undoing > 0;
  }

  async bringBackSkipped() {
    await request("DELETE", "queue/skips/").catch((error) => warn(error.message));
    this.queue.rewind();
    this.#refill();
  }

  async #undo() {
    await this.outbox.send();
    const last = this.#steps.at(-1);
    if (!last) return warn("There is nothing to undo.");
    if (!this.outbox.empty) return warn("A decision can be undone once it has been saved.");
    const forget = () => this.#keepSteps(this.#steps.filter((step) => step !== last));
    try {
      await (last.skipped ? request("DELETE", last.path) : request("POST", `decisions/${last.step}/undo/`));
    } catch (error) {
      if (!isTransient(error)) forget();
      throw error;
    }
    forget();
    if (!last.skipped) this.#decided = Math.max(0, this.#decided - 1 - (last.slices?.length ?? 0));
    await this.#open(last.image).catch(() => {}); // The undo has worked, and the queue serves the image again anyway.
    showStatus(`Undone: image ${last.image}, ${last.summary}.`);
    this.#refill();
  }

  async #open(imageId, code) {
    const opened = new QueuedImage(await request("POST", `images/${imageId}/reservation/`));
    await Promise.allSettled([opened.loadPreview(), opened.loadResult()]);
    if (this.current) this.queue.ahead.unshift(this.current);
    this.queue.drop([imageId]);
    await this.#show(opened, code && { code, how: "menus" });
  }

  async #show(image, candidate) {
    this.current = image;
    this.screen.leave();
    clearAlert("preview");
    if (!image) return;
    if (!image.preview) {
      try {
        await image.loadPreview();
      } catch (error) {
        if (this.current !== image) return;
        if (error.status === 404) return this.moveOn();
        showRequestFailure("preview", `Image ${image.id} cannot be shown`, error, "It will be tried again automatically; S skips it.");
        setTimeout(() => this.current === image && this.#show(image), RETRY_MS);
      }
    }
    // The image and its suggestions come up together, so that Enter works from the first moment.
    if (!image.result) await image.firstResult();
    if (this.current !== image) return;
    const painted = this.screen.show(image, candidate);
    if (this.outbox.empty) this.#refreshResult();
    await painted;
  }

  /** Once all is saved, refresh the result on the screen: it was fetched before the last code became a reference. */
  async #afterAllSaved() {
    if (this.screen.showing) await this.#refreshResult();
    this.#refill();
  }

  async #refreshResult() {
    const image = this.current;
    try {
      if ((await image.loadResult()) && this.screen.showing === image) {
        this.screen.showResult(image.result, { fresh: this.outbox.empty });
      }
    } catch (error) {
      if (this.screen.showing !== image) return;
      if (!image.result) this.screen.showResult(null, { emptyMessage: `No suggestions for now. ${error.message}` });
      if (isTransient(error)) setTimeout(() => this.current === image && this.#refreshResult(), RETRY_MS);
    }
  }

  #refill() {
    if (this.#refilling) return;
    this.#refilling = true;
    this.#runInOrder(async () => {
      this.#refilling = false;
      if (this.outbox.failing) return;
      clearTimeout(this.#timer);
      const asked = this.current;
      const answered = await this.queue.refill(asked, this.outbox.entries.map((entry) => entry.image));
      if (answered) this.#afterAssignment(asked);
      const soon = !answered || !this.current;
      // A reader who has walked away lets the reservations run out.
      this.#timer = setTimeout(() => (soon || performance.now() - this.#activeAt < RENEW_MS) && this.#refill(), soon ? RETRY_MS : RENEW_MS);
    });
  }

  #afterAssignment(asked) {
    const { assignment } = this.queue;
    captionQueue(assignment, this.#decided);
    // A series may have been coded while this request was under way.
    this.queue.drop(this.#steps.at(-1)?.slices ?? []);
    if (this.current) {
      const lost = this.current === asked && asked.state === "uncoded" && !assignment.held.includes(asked.id);
      if (lost) captionImage(Object.assign(asked, { reserved: false }));
    } else if (this.queue.ahead.length) {
      this.#show(this.queue.ahead.shift());
    } else if (!asked && this.outbox.empty) {
      captionFinished(assignment);
      if (!this.screen.finished) this.screen.show(null);
    }
  }

  #onSaved({ entry, answer }) {
    if (entry.flags) return showStatus(`Image ${entry.image} is flagged for a reviewer.`);
    this.#decided += entry.skipped ? 0 : (answer.images?.length ?? 1);
    const disputed = entry.chosen && answer.state === "review" ? " It differs from another reading, and goes to a reviewer." : "";
    showStatus(`Image ${entry.image}: ${entry.summary}.${disputed}`);
  }

  #noteActivity() {
    const wasAway = performance.now() - this.#activeAt > RENEW_MS;
    this.#activeAt = performance.now();
    if (wasAway) this.#refill();
  }

  #runInOrder(work) {
    this.#lastRequest = this.#lastRequest.then(work, work);
    return this.#lastRequest;
  }

  #keepSteps(steps) {
    this.#steps = steps.slice(-STEPS_KEPT);
    sessionStorage.setItem(STEPS_KEY, JSON.stringify(this.#steps));
    this.screen.editor.showPrevious(this.previous);
  }
}
