// The rule that a key decides only an image that has been on the screen long enough to be seen.
// `main` carries the state for scripts: data-ready, data-refreshed, and data-settled once both hold.
import { $ } from "./page.js";

/** Less than anyone needs to see a picture and press a key, and more than lies between a key pressed twice by accident. */
export const SEEN_MS = 250;

export class Guard {
  #imageId = null;
  #readyAt = Infinity;
  /** When the result that counts every save can be acted on. */
  #refreshedAt = Infinity;
  #timers = [];

  /** Whether a key or a click that came at this time may decide the image. */
  allows(time) {
    return time >= this.#readyAt;
  }

  /** The image is about to be replaced. */
  close() {
    this.#imageId = null;
    this.#readyAt = this.#refreshedAt = Infinity;
    this.#publish();
  }

  painted(imageId) {
    this.#imageId = imageId;
    this.restart();
  }

  /** Wait again, because something else has just had the reader's attention, such as a dialog. */
  restart() {
    if (this.#imageId === null) return;
    this.#readyAt = performance.now() + SEEN_MS;
    this.#publish();
  }

  /** `usableAt` is when keys may act on the result, or Infinity while it is out of date. */
  refreshed(usableAt) {
    this.#refreshedAt = usableAt;
    this.#publish();
  }

  #publish() {
    const { dataset } = $("main");
    const times = {
      ready: this.#readyAt,
      refreshed: this.#refreshedAt === Infinity ? Infinity : 0,
      settled: Math.max(this.#readyAt, this.#refreshedAt),
    };
    this.#timers.splice(0).forEach(clearTimeout);
    for (const [name, time] of Object.entries(times)) {
      const wait = this.#imageId === null ? Infinity : time - performance.now();
      const set = () => (dataset[name] = this.#imageId);
      if (wait <= 0) set();
      else delete dataset[name];
      // Clocks are coarse in some browsers, and a script's key must never come just too early.
      if (wait > 0 && wait < Infinity) this.#timers.push(setTimeout(set, wait + 5));
    }
  }
}
