// What each key would save. A result can be replaced while it is on the screen, so this remembers what the reader
// has had time to read: a key that has only just changed its meaning saves nothing.
import { adopted } from "./draft.js";

export const SUGGESTIONS_SHOWN = 4;
/** Shown for less than this, a result cannot have been read and acted on. */
const READABLE_MS = 200;
export const REACTION_MS = 400;

export class Offers {
  result = null;
  #since = Infinity;
  #replaced = [];

  clear() {
    this.result = null;
    this.#since = Infinity;
    this.#replaced = [];
  }

  /** True if keys are now held back for a moment. */
  show(result, now = performance.now()) {
    const wasRead = now - this.#since >= READABLE_MS;
    if (wasRead) this.#replaced.push({ result: this.result, at: now });
    this.result = result;
    this.#since = now;
    return wasRead;
  }

  /** It counts as adopted from the nearest neighbour with that code, so that a mistake there can be traced here. */
  suggestion(place) {
    const found = this.result?.suggestions[place];
    if (!found) return undefined;
    const witness = this.result.neighbours.find(({ code }) => code === found.code);
    return witness ? adopted(witness, "suggestion") : { code: found.code, title: found.title, how: "suggestion" };
  }

  neighbour(place) {
    const found = this.result?.neighbours[place];
    return found?.code ? adopted(found, "neighbour") : undefined;
  }

  /** `list` is "suggestions" or "neighbours". */
  justChanged(list, place, now = performance.now()) {
    const code = this.result?.[list][place]?.code;
    return this.#replaced.some(({ result, at }) => now - at < REACTION_MS && result?.[list][place]?.code !== code);
  }
}
