// Decisions on their way to the server, in order. Each is in the browser's storage until the server has answered,
// so a failure, a reload or a new sign-in loses none; its `step` makes sending it twice harmless.
import { counted } from "../dom.js";
import { clearAlert, showRequestFailure } from "./alerts.js";
import { start } from "./page.js";
import { isTransient, request } from "./server.js";

const PREFIX = `irma-unsent:${start.site}:${start.reader}:`;
const RETRY_MS = 2000;
const SLOW_MS = 2500;

/** A UUID. `crypto.randomUUID` is missing on plain HTTP. */
export function newStep() {
  const hex = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-a$4-");
}

/** Fires `saved` and `refused` with the entry, and `drained` once nothing is left to send. */
export class Outbox extends EventTarget {
  // An item for each entry, so that two tabs do not overwrite each other's.
  entries = Object.keys(localStorage)
    .filter((key) => key.startsWith(PREFIX))
    .map((key) => JSON.parse(localStorage.getItem(key)))
    .sort((a, b) => a.at - b.at);
  failing = false;
  #sending = null;
  #retry;

  get empty() {
    return !this.entries.length;
  }

  /** `entry` has `step`, `image`, `method`, `path` and `body`, and anything else that its sender needs later. */
  add(entry) {
    const stamped = { ...entry, at: performance.timeOrigin + performance.now() };
    localStorage.setItem(PREFIX + entry.step, JSON.stringify(stamped));
    this.entries.push(stamped);
    this.send();
  }

  /** A refused entry stays stored, and comes up again after a reload, until the reader has dealt with it. */
  forget(entry) {
    localStorage.removeItem(PREFIX + entry.step);
  }

  /** Resolves when every entry has been answered, or a request has failed. */
  send() {
    clearTimeout(this.#retry);
    this.#sending ??= this.#sendAll().finally(() => {
      this.#sending = null;
      if (this.failing) this.#retry = setTimeout(() => this.send(), RETRY_MS);
      else if (this.empty) this.dispatchEvent(new Event("drained"));
      else this.send();
    });
    return this.#sending;
  }

  async #sendAll() {
    while (!this.empty) {
      const entry = this.entries[0];
      const slow = setTimeout(() => this.failing || this.#report({ message: "The server is slow to answer." }), SLOW_MS);
      let outcome;
      try {
        const answer = await request(entry.method, entry.path, entry.body, { keepalive: true });
        this.forget(entry);
        outcome = new CustomEvent("saved", { detail: { entry, answer } });
      } catch (error) {
        this.failing = isTransient(error);
        if (this.failing) return this.#report(error);
        outcome = new CustomEvent("refused", { detail: { entry, error } });
      } finally {
        clearTimeout(slow);
      }
      this.entries.shift();
      this.failing = false;
      clearAlert("outbox");
      this.dispatchEvent(outcome);
    }
  }

  #report(error) {
    clearAlert("queue");
    const heading = `${counted(this.entries.length, "decision")} not saved yet`;
    showRequestFailure("outbox", heading, error, "Nothing is lost: this browser keeps your work and goes on trying.");
  }
}
