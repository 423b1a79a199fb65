// The coding screen's search by words. Enter saves the marked code, and Tab puts it in the editor.
import { counted, element } from "../dom.js";
import { WordSearch } from "../word_search.js";
import { $, focusStage } from "./page.js";
import { describe, subtitleOf } from "./scheme.js";
import { request } from "./server.js";

const asCandidate = ({ code, title }) => ({ code, title, how: "words" });

const row = (result) => [
  element("span.cut", {}, result.title, " ", result.local && element("span.badge", {}, "own code")),
  element("code", {}, result.code),
  element("span.quiet.cut", {}, [subtitleOf(result), ...result.guidance].join(" · ")),
  element("span.quiet", {}, result.images ? counted(result.images, "image") : result.images === 0 && "not used yet"),
];

export class SearchField {
  #field = $("#words");
  #search;

  constructor(draft) {
    this.draft = draft;
    const base = () => draft.candidate?.code;
    const find = async (...parts) => ({ results: await this.#fitted((await request(...parts)).results) });
    this.#search = new WordSearch(this.#field, $("#found"), { base, row, request: find, onPick: (result) => this.#take(result) });
    this.#field.addEventListener("keydown", (event) => this.#onTab(event));
    this.#field.addEventListener("blur", () => document.hasFocus() && this.clear());
  }

  focus() {
    this.#field.focus();
  }

  get hasText() {
    return this.#search.text !== "";
  }

  /** The marked code as a candidate, or null. */
  get chosen() {
    return this.#search.marked && asCandidate(this.#search.marked);
  }

  clear() {
    this.#field.value = "";
    this.#search.close();
  }

  /** The list shows each code as it would be saved, with the batch's fixed characters. */
  async #fitted(results) {
    const codes = new Set(results.map((result) => this.draft.fitted(result).code));
    return Promise.all([...codes].map((code) => results.find((result) => result.code === code) ?? describe(code)));
  }

  #take(result) {
    this.draft.take(asCandidate(result));
    this.clear();
    focusStage();
  }

  #onTab(event) {
    if (event.key !== "Tab" || event.shiftKey || event.isComposing || !this.#search.hasResults) return;
    event.preventDefault();
    if (this.#search.marked) this.#take(this.#search.marked);
  }
}
