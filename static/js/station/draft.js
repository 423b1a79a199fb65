// The code in the editor, which Enter saves, and where it came from.
import { AXES, partOf, UNSPECIFIED, withPart } from "./scheme.js";

/**
 * A candidate is a code that could be saved: `{code, title, how, source}`. `source` is the image that it was adopted
 * from, as `{id, code, axes}`. Fires `change`.
 */
export class Draft extends EventTarget {
  candidate = null;
  /** Once the reader has changed it, no new suggestion replaces it. */
  touched = false;
  /** Why the typed text is not a code. */
  problem = "";

  get code() {
    return this.candidate?.code ?? UNSPECIFIED;
  }

  reset(candidate) {
    this.#set(candidate, false);
  }

  take(candidate) {
    this.#set(candidate, true);
  }

  edit(code, problem = "") {
    const unchanged = code === this.candidate?.code;
    this.#set(unchanged ? this.candidate : { code, how: "menus", source: this.candidate?.source }, true, problem);
  }

  setAxis(axis, path) {
    this.edit(withPart(this.code, axis, path));
  }

  adoptAxis(axis, candidate) {
    const code = withPart(this.code, axis, partOf(candidate.code, axis));
    this.take(code === candidate.code ? candidate : { code, how: "menus", source: { ...candidate.source, axes: [axis] } });
  }

  #set(candidate, touched, problem = "") {
    Object.assign(this, { candidate, touched, problem });
    this.dispatchEvent(new Event("change"));
  }
}

export const adopted = ({ id, code, title }, how) => ({ code, title, how, source: { id, code, axes: AXES } });

/** The id of the image that a candidate was adopted from, or null if every adopted axis has been changed since. */
export function adoptedFrom({ code, source }) {
  return source?.axes.some((axis) => partOf(code, axis) === partOf(source.code, axis)) ? source.id : null;
}
