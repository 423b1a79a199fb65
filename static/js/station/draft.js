// The code in the editor, which Enter saves, and where it came from.
import { AXES, partOf, UNSPECIFIED, withPart } from "./scheme.js";

/**
 * An offer is a code that could be saved: `{code, title, how, source}`. `source` is the image that it was adopted
 * from, as `{id, code, axes}`. Fires `change`.
 */
export class Draft extends EventTarget {
  offer = null;
  /** Once the reader has changed it, no new suggestion replaces it. */
  touched = false;
  /** Why the typed text is not a code. */
  problem = "";

  get code() {
    return this.offer?.code ?? UNSPECIFIED;
  }

  reset(offer) {
    this.#set(offer, false);
  }

  take(offer) {
    this.#set(offer, true);
  }

  edit(code, problem = "") {
    const unchanged = code === this.offer?.code;
    this.#set(unchanged ? this.offer : { code, how: "menus", source: this.offer?.source }, true, problem);
  }

  setAxis(axis, path) {
    this.edit(withPart(this.code, axis, path));
  }

  adoptAxis(axis, offer) {
    const code = withPart(this.code, axis, partOf(offer.code, axis));
    this.take(code === offer.code ? offer : { code, how: "menus", source: { ...offer.source, axes: [axis] } });
  }

  #set(offer, touched, problem = "") {
    Object.assign(this, { offer, touched, problem });
    this.dispatchEvent(new Event("change"));
  }
}

export const adopted = ({ id, code, title }, how) => ({ code, title, how, source: { id, code, axes: AXES } });

/** The image that an offer owes something to: one whose adopted axes have not all been changed since. */
export function adoptedFrom({ code, source }) {
  return source?.axes.some((axis) => partOf(code, axis) === partOf(source.code, axis)) ? source.id : null;
}
