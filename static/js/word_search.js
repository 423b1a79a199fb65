// A text field that searches codes by their words, with a list of results. The coding screen and review pages use it.
import { api } from "./api.js";
import { element } from "./dom.js";

const NO_MATCH = "No code fits all of these words. Try fewer, or their first letters.";

export class WordSearch {
  #field;
  #list;
  #options;
  #results = [];
  #marked = 0;
  /** The text that the results were found for. */
  #searched = "";
  /** Resolves when the search for the last typed text has been answered. */
  pending = Promise.resolve();

  /**
   * `base()` gives the code that fills the axes which the words leave out, `row(result)` the contents of a row,
   * and `onPick(result)` is called for a row that is clicked. `limit` is the most rows shown.
   */
  constructor(field, list, { base, row, onPick, limit = Infinity, request = api }) {
    this.#field = field;
    this.#list = list;
    this.#options = { base, row, onPick, limit, request };
    field.addEventListener("input", () => (this.pending = this.search()));
    field.addEventListener("keydown", (event) => this.#onArrow(event));
    list.addEventListener("mousedown", (event) => event.preventDefault()); // The field keeps the focus.
  }

  get text() {
    return this.#field.value.trim();
  }

  get hasResults() {
    return this.#results.length > 0;
  }

  /** The marked result, or null while the list still shows the results for an earlier text. */
  get marked() {
    return (this.#searched === this.text && this.#results[this.#marked]) || null;
  }

  close() {
    this.#show("", []);
  }

  async search() {
    const q = this.text;
    if (!q) return this.close();
    if (q === this.#searched) return;
    const base = this.#options.base();
    const query = new URLSearchParams({ q, ...(base && { base }) });
    try {
      const { results } = await this.#options.request("GET", `scheme/search/?${query}`);
      if (q === this.text) this.#show(q, results.slice(0, this.#options.limit), NO_MATCH);
    } catch (error) {
      if (q === this.text) this.#show(q, [], error.message);
    }
  }

  #show(text, results, emptyMessage) {
    const { row, onPick } = this.#options;
    [this.#searched, this.#results] = [text, results];
    const rows = results.map((result, place) =>
      element("li", { role: "option", id: `${this.#list.id}-${place}`, "data-code": result.code, onclick: () => onPick(result) }, ...row(result)),
    );
    if (text && !rows.length) rows.push(element("li.quiet", { role: "option", "aria-disabled": true }, emptyMessage));
    this.#list.replaceChildren(...rows);
    this.#list.hidden = !text;
    this.#list.dataset.text = text;
    this.#field.setAttribute("aria-expanded", Boolean(text));
    this.#mark(0);
  }

  #mark(place) {
    this.#marked = place;
    this.#results.forEach((_, n) => this.#list.children[n].setAttribute("aria-selected", n === place));
    if (this.hasResults) this.#field.setAttribute("aria-activedescendant", this.#list.children[place].id);
    else this.#field.removeAttribute("aria-activedescendant");
  }

  #onArrow(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.isComposing || !this.hasResults) return;
    event.preventDefault();
    this.#mark((this.#marked + step + this.#results.length) % this.#results.length);
  }
}
