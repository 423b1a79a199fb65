// The course of a sitting: show an image, send its decision, go on without waiting, and go back on undo.
import { captionFinished, captionImage, captionQueue } from "./captions.js";
import { say, start, warn } from "./dom.js";
import { Outbox } from "./outbox.js";
import { Case, Queue } from "./queue.js";
import { showRefusal } from "./refusals.js";
import { ask, isPassing } from "./server.js";
import { clearTrouble, showOutage } from "./troubles.js";

const STEPS_KEY = `irma-steps:${start.site}:${start.reader}`;
const STEPS_KEPT = 100;
const LOOK_AGAIN_MS = 4000;
const RENEW_MS = 2 * 60_000;

export class Sitting {
  outbox = new Outbox();
  queue = new Queue();
  current = null;
  /** What can be undone, latest last. It outlives a reload. */
  #steps = JSON.parse(sessionStorage.getItem(STEPS_KEY) ?? "[]");
  #decided = 0;
  /** Requests that change what the reader holds run one after another. */
  #turn = Promise.resolve();
  #toppingUp = false;
  #undoing = 0;
  #timer;
  #activeAt = 0;

  constructor(screen) {
    this.screen = screen;
    this.outbox.addEventListener("drained", () => this.#catchUp());
    this.outbox.addEventListener("saved", ({ detail }) => this.#onSaved(detail));
    this.outbox.addEventListener("refused", ({ detail }) => {
      this.#keepSteps(this.#steps.filter(({ step }) => step !== detail.entry.step));
      say("");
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
    say(`Saving image ${entry.image}…`);
  }

  moveOn() {
    if (this.current?.id === start.image) {
      const address = new URL(location);
      address.searchParams.delete("image");
      history.replaceState(null, "", address);
    }
    this.#show(this.queue.ahead.shift() ?? null);
    // Otherwise the save and the refreshed result go first.
    if (this.outbox.empty || this.queue.ahead.length < 2) this.#topUp();
  }

  open(imageId, code) {
    return this.#inTurn(() => this.#open(imageId, code).catch((error) => warn(error.message)));
  }

  undo() {
    this.#undoing++; // Until the image is back, a key would decide one that is about to be replaced.
    return this.#inTurn(() => this.#undo().catch((error) => warn(`Not undone. ${error.message}`))).finally(() => this.#undoing--);
  }

  get undoing() {
    return this.#undoing > 0;
  }

  async bringBackSkipped() {
    await ask("DELETE", "queue/skips/").catch((error) => warn(error.message));
    this.queue.rewind();
    this.#topUp();
  }

  async #undo() {
    await this.outbox.send();
    const last = this.#steps.at(-1);
    if (!last) return warn("There is nothing to undo.");
    if (!this.outbox.empty) return warn("A decision can be undone once it has been saved.");
    const forget = () => this.#keepSteps(this.#steps.filter((step) => step !== last));
    try {
      await (last.skipped ? ask("DELETE", last.path) : ask("POST", `decisions/${last.step}/undo/`));
    } catch (error) {
      if (!isPassing(error)) forget();
      throw error;
    }
    forget();
    if (!last.skipped) this.#decided = Math.max(0, this.#decided - 1 - (last.slices?.length ?? 0));
    await this.#open(last.image).catch(() => {}); // Undone it is; the queue brings the image back in any case.
    say(`Undone: image ${last.image}, ${last.summary}.`);
    this.#topUp();
  }

  async #open(imageId, code) {
    const opened = new Case(await ask("POST", `images/${imageId}/reservation/`));
    await Promise.allSettled([opened.loadPreview(), opened.loadResult()]);
    if (this.current) this.queue.ahead.unshift(this.current);
    this.queue.drop([imageId]);
    await this.#show(opened, code && { code, how: "menus" });
  }

  async #show(image, offer) {
    this.current = image;
    this.screen.leave();
    clearTrouble("preview");
    if (!image) return;
    if (!image.preview) {
      try {
        await image.loadPreview();
      } catch (error) {
        if (this.current !== image) return;
        if (error.status === 404) return this.moveOn();
        showOutage("preview", `Image ${image.id} cannot be shown`, error, "It is tried again by itself; S skips it.");
        setTimeout(() => this.current === image && this.#show(image), LOOK_AGAIN_MS);
      }
    }
    // The image and its suggestions come up together, so that Enter works from the first moment.
    if (!image.result) await image.firstResult();
    if (this.current !== image) return;
    const painted = this.screen.show(image, offer);
    if (this.outbox.empty) this.#refreshResult();
    await painted;
  }

  /** All is saved: ask again for the result on the screen, which was fetched before the last code counted. */
  async #catchUp() {
    if (this.screen.showing) await this.#refreshResult();
    this.#topUp();
  }

  async #refreshResult() {
    const image = this.current;
    try {
      if ((await image.loadResult()) && this.screen.showing === image) {
        this.screen.showResult(image.result, { fresh: this.outbox.empty });
      }
    } catch (error) {
      if (this.screen.showing !== image) return;
      if (!image.result) this.screen.showResult(null, { absence: `No suggestions for now. ${error.message}` });
      if (isPassing(error)) setTimeout(() => this.current === image && this.#refreshResult(), LOOK_AGAIN_MS);
    }
  }

  #topUp() {
    if (this.#toppingUp) return;
    this.#toppingUp = true;
    this.#inTurn(async () => {
      this.#toppingUp = false;
      if (this.outbox.failing) return;
      clearTimeout(this.#timer);
      const asked = this.current;
      const answered = await this.queue.topUp(asked, this.outbox.entries.map((entry) => entry.image));
      if (answered) this.#afterHandout(asked);
      const soon = !answered || !this.current;
      // A reader who has walked away lets the reservations run out.
      this.#timer = setTimeout(() => (soon || performance.now() - this.#activeAt < RENEW_MS) && this.#topUp(), soon ? LOOK_AGAIN_MS : RENEW_MS);
    });
  }

  #afterHandout(asked) {
    const { handout } = this.queue;
    captionQueue(handout, this.#decided);
    // A series may have been coded while this request was under way.
    this.queue.drop(this.#steps.at(-1)?.slices ?? []);
    if (this.current) {
      const lost = this.current === asked && asked.state === "uncoded" && !handout.held.includes(asked.id);
      if (lost) captionImage(Object.assign(asked, { reserved: false }));
    } else if (this.queue.ahead.length) {
      this.#show(this.queue.ahead.shift());
    } else if (!asked && this.outbox.empty) {
      captionFinished(handout);
      if (!this.screen.finished) this.screen.show(null);
    }
  }

  #onSaved({ entry, answer }) {
    if (entry.flags) return say(`Image ${entry.image} is flagged for a reviewer.`);
    this.#decided += entry.skipped ? 0 : (answer.images?.length ?? 1);
    const disputed = entry.chosen && answer.state === "review" ? " It differs from another reading, and goes to a reviewer." : "";
    say(`Image ${entry.image}: ${entry.summary}.${disputed}`);
  }

  #noteActivity() {
    const wasAway = performance.now() - this.#activeAt > RENEW_MS;
    this.#activeAt = performance.now();
    if (wasAway) this.#topUp();
  }

  #inTurn(work) {
    this.#turn = this.#turn.then(work, work);
    return this.#turn;
  }

  #keepSteps(steps) {
    this.#steps = steps.slice(-STEPS_KEPT);
    sessionStorage.setItem(STEPS_KEY, JSON.stringify(this.#steps));
    this.screen.editor.showPrevious(this.previous);
  }
}
