// The reader's reserved images, each with its decoded preview and its result fetched ahead.
import { clearAlert, showRequestFailure } from "./alerts.js";
import { start } from "./page.js";
import { picture, request } from "./server.js";
import { keepThumbnails } from "./thumbnails.js";

const AHEAD = 3;
const MOST_HELD = 50;
const RESULT_TIMEOUT_MS = 1500;

/** One image to code: what the server said of it, and what has been fetched for it so far. */
export class QueuedImage {
  result = null;
  #loading = null;
  #pending = null;

  constructor(image) {
    Object.assign(this, image);
    this.previewUrl = image.preview;
    this.preview = null;
  }

  async loadPreview() {
    this.#loading ??= picture(this.previewUrl).finally(() => (this.#loading = null));
    this.preview = await this.#loading;
  }

  /** Resolves once there is a result to show, or after a timeout. */
  firstResult() {
    return Promise.race([this.#pending?.catch(() => {}), new Promise((resolve) => setTimeout(resolve, RESULT_TIMEOUT_MS))]);
  }

  /** Fetch suggestions and neighbours. Returns false if a newer request has been sent meanwhile. */
  async loadResult() {
    const pending = (this.#pending = request("GET", `images/${this.id}/similar/`));
    const result = await pending;
    if (pending !== this.#pending) {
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
  assignment = null;
  #after;

  /**
   * Renew the reservations and fetch ahead. False if the server could not be asked.
   * `unsaved` are images whose decision is on its way: they still look free, and would be handed out again.
   */
  async refill(current, unsaved) {
    const holding = [...unsaved, ...this.#holding(current)].slice(0, MOST_HELD);
    const count = Math.max(0, AHEAD + (current ? 0 : 1) - this.ahead.length);
    try {
      this.assignment = await request("POST", "queue/", { ...start.queue_request, holding, count, after: this.#after });
    } catch (error) {
      showRequestFailure("queue", "No more images can be fetched", error, "Nothing is lost, and it will be tried again automatically.");
      return false;
    }
    clearAlert("queue");
    this.drop(holding.filter((id) => !this.assignment.held.includes(id)));
    for (const image of this.assignment.images) {
      const next = new QueuedImage(image);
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
    if (holding.length) request("POST", "queue/release/", { holding }, { keepalive: true }).catch(() => {});
  }

  #holding(current) {
    return [current, ...this.ahead].filter(Boolean).map((held) => held.id).slice(0, MOST_HELD);
  }
}
