// The reader's reserved images, each with its decoded preview and its result fetched ahead.
import { clearAlert, showRequestFailure } from "./alerts.js";
import { newStep } from "./outbox.js";
import { start } from "./page.js";
import { runId } from "./run.js";
import { picture, request } from "./server.js";
import { keepThumbnails } from "./thumbnails.js";

/** A run learns from each code, so it gives the best images when few are chosen in advance. */
const AHEAD = runId ? 2 : 3;
const MOST_HELD = 50;
const RESULT_TIMEOUT_MS = 1500;

// Reservations belong to a tab. Its id is stored only between two pages, so a reload keeps it and a copied tab does not.
const TAB_KEY = "irma-tab";
const tab = sessionStorage.getItem(TAB_KEY) ?? newStep();
sessionStorage.removeItem(TAB_KEY);
addEventListener("pagehide", () => sessionStorage.setItem(TAB_KEY, tab));
addEventListener("pageshow", () => sessionStorage.removeItem(TAB_KEY));

/** One image to code: what the server said of it, and what has been fetched for it so far. */
class QueuedImage {
  result = null;
  #loading = null;
  #pending = null;
  /** Requests for its result are numbered. */
  #asked = 0;
  #blindSince = 0;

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

  /** Forget its suggestions, and any that are on their way, once a run has begun to check it. True if it had some. */
  makeBlind() {
    if (this.result?.blind) return false;
    this.result = null;
    this.#blindSince = this.#asked + 1;
    this.loadResult().catch(() => {});
    return true;
  }

  /** Fetch suggestions and neighbours. Returns false if a newer request has been sent meanwhile. */
  async loadResult() {
    const pending = (this.#pending = request("GET", `images/${this.id}/similar/`));
    const number = ++this.#asked;
    const result = await pending;
    if (number !== this.#asked) {
      if (number >= this.#blindSince) this.result ??= result;
      return false;
    }
    keepThumbnails(result.neighbours);
    this.result = result;
    return true;
  }
}

export class Queue {
  /** Whether the last request failed. */
  failing = false;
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
      this.assignment = await request("POST", "queue/", { ...start.queue_request, holding, count, tab, after: this.#after });
    } catch (error) {
      this.failing = true;
      showRequestFailure("queue", "No more images can be fetched", error, "Nothing is lost, and it will be tried again automatically.");
      return false;
    }
    this.failing = false;
    clearAlert("queue");
    this.drop(holding.filter((id) => !this.assignment.held.includes(id)));
    for (const image of this.ahead) if (this.assignment.blind.includes(image.id)) image.makeBlind();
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

  /** An image that the reader has asked for, whether or not it is in their queue. */
  async open(imageId) {
    return new QueuedImage({ ...(await request("POST", `images/${imageId}/reservation/`, { tab })), opened: true });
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
    if (holding.length) request("POST", "queue/release/", { holding, tab }, { keepalive: true }).catch(() => {});
  }

  #holding(current) {
    return [current, ...this.ahead].filter(Boolean).map((held) => held.id).slice(0, MOST_HELD);
  }
}
