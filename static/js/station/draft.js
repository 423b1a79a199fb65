// The code in the editor, which Enter saves, and where it came from.
import { contradiction, NOTHING_FIXED, withFixed } from "./fixed_part.js";
import { partOf, UNSPECIFIED, withPart } from "./scheme.js";

/**
 * A candidate is a code that could be saved: `{code, title, how, source}`. `source` is the id of the image that it was
 * adopted from. A code that the reader has typed or changed is their own, and has none. Fires `change`.
 */
export class Draft extends EventTarget {
  candidate = null;
  /** Once the reader has changed it, no new suggestion replaces it. */
  touched = false;
  /** Why the typed text cannot be saved. */
  problem = "";
  /** The image that the code is for. */
  image = null;

  get fixed() {
    return this.image?.fixed ?? NOTHING_FIXED;
  }

  get code() {
    return this.candidate?.code ?? withFixed(UNSPECIFIED, this.fixed);
  }

  /** The candidate as it would be saved for this image, with its batch's fixed characters. */
  fitted(candidate) {
    if (!candidate || !this.contradiction(candidate.code)) return candidate;
    return { ...candidate, code: withFixed(candidate.code, this.fixed), title: undefined };
  }

  reset(candidate) {
    this.#set(this.fitted(candidate), false);
  }

  take(candidate) {
    this.#set(this.fitted(candidate), true);
  }

  edit(code, problem = "") {
    const unchanged = code === this.candidate?.code;
    this.#set(unchanged ? this.candidate : { code, how: "menus" }, true, problem || this.contradiction(code));
  }

  setAxis(axis, path) {
    this.edit(this.fitted({ code: withPart(this.code, axis, path) }).code);
  }

  adoptAxis(axis, candidate) {
    const code = withPart(this.code, axis, partOf(candidate.code, axis));
    this.take(code === candidate.code ? candidate : { code, how: "menus", source: candidate.source });
  }

  contradiction(code) {
    return contradiction(code, this.fixed, this.image?.code);
  }

  #set(candidate, touched, problem = "") {
    Object.assign(this, { candidate, touched, problem });
    this.dispatchEvent(new Event("change"));
  }
}

export const adopted = ({ id, code, title }, how) => ({ code, title, how, source: id });
