// The reader's reserved images, each with its decoded preview and its result fetched ahead.
import { start } from "./dom.js";
import { ask, picture } from "./server.js";
import { keepThumbnails } from "./thumbnails.js";
import { clearTrouble, showOutage } from "./troubles.js";

const AHEAD = 3;
const MOST_HELD = 50;
const RESULT_AWAITED_MS = 1500;

/** One image to code: what the server said of it, and what has been fetched for it so far. */
export class Case {
  result = null;
  #loading = null;
  #asking = null;

  constructor(image) {
    Object.assign(this, image);
    this.previewUrl = image.preview;
    this.preview = null;
  }

  async loadPreview() {
    this.#loading ??= picture(this.previewUrl).finally(() => (this.#loading = null));
    this.preview = await this.#loading;
  }

  /** Settles once there is any result to show, or none has come in time. */
  firstResult() {
    return Promise.race([this.#asking?.catch(() => {}), new Promise((resolve) => setTimeout(resolve, RESULT_AWAITED_MS))]);
  }

  /** False if a later request has overtaken this one. */
  async loadResult() {
    const asking = (this.#asking = ask("GET", `images/${this.id}/similar/`));
    const result = await asking;
    if (asking !== this.#asking) {
      this.result ??= result;
      return false;
    }
    keepThumbnails(result.neighbours);
    this.result = result;
    return true;
  }
}

export class Queue {
  ahead = [];
  /** The server's latest answer. */
  handout = null;
  #after;

  /**
   * Renew the reservations and fetch ahead. False if the server could not be asked.
   * `unsaved` are images whose decision is on its way: they still look free, and would be handed out again.
   */
  async topUp(current, unsaved) {
    const holding = [...unsaved, ...this.#holding(current)].slice(0, MOST_HELD);
    const count = Math.max(0, AHEAD + (current ? 0 : 1) - this.ahead.length);
    try {
      this.handout = await ask("POST", "queue/", { ...start.queue_request, holding, count, after: this.#after });
    } catch (error) {
      showOutage("queue", "No more images can be fetched", error, "Nothing is lost, and it is tried again by itself.");
      return false;
    }
    clearTrouble("queue");
    this.drop(holding.filter((id) => !this.handout.held.includes(id)));
    for (const image of this.handout.images) {
      const next = new Case(image);
      this.ahead.push(next);
      this.#after = image.id;
      // Whatever fails here is tried again, and reported, when the image's turn comes.
      next.loadPreview().catch(() => {});
      next.loadResult().catch(() => {});
    }
    return true;
  }

  drop(ids) {
    this.ahead = this.ahead.filter((waiting) => !ids.includes(waiting.id));
  }

  /** A pass over coded images starts again from the first. */
  rewind() {
    this.#after = undefined;
  }

  release(current) {
    const holding = this.#holding(current);
    if (holding.length) ask("POST", "queue/release/", { holding }, { keepalive: true }).catch(() => {});
  }

  #holding(current) {
    return [current, ...this.ahead].filter(Boolean).map((held) => held.id).slice(0, MOST_HELD);
  }
}
