// Search by words. Enter saves the marked code, but only from a list that belongs to the text as it now stands.
import { $, counted, element, focusStage } from "./dom.js";
import { restOf } from "./scheme.js";
import { ask } from "./server.js";

export class WordSearch {
  #field = $("#words");
  #list = $("#found");
  #found = [];
  #marked = 0;
  #answered = "";

  constructor(draft) {
    this.draft = draft;
    this.#field.addEventListener("input", () => this.#search());
    this.#field.addEventListener("keydown", (event) => this.#onKey(event));
    this.#field.addEventListener("blur", () => document.hasFocus() && this.clear());
    this.#list.addEventListener("mousedown", (event) => event.preventDefault()); // The field keeps the focus.
  }

  focus() {
    this.#field.focus();
  }

  get hasText() {
    return this.#text !== "";
  }

  /** The marked code, as an offer. */
  get chosen() {
    const found = this.#answered === this.#text && this.#found[this.#marked];
    return found ? { code: found.code, title: found.title, how: "words" } : null;
  }

  get #text() {
    return this.#field.value.trim();
  }

  clear() {
    this.#field.value = "";
    this.#show("", []);
  }

  async #search() {
    const q = this.#text;
    if (!q) return this.#show("", []);
    if (q === this.#answered) return;
    const query = new URLSearchParams({ q, ...(this.draft.offer && { base: this.draft.code }) });
    try {
      const { results } = await ask("GET", `scheme/search/?${query}`);
      if (q === this.#text) this.#show(q, results, "No code fits all of these words. Try fewer, or their first letters.");
    } catch (error) {
      if (q === this.#text) this.#show(q, [], error.message);
    }
  }

  #show(text, found, absence) {
    [this.#answered, this.#found] = [text, found];
    const rows = found.map((code, place) =>
      element(
        "li",
        { role: "option", id: `found-${place}`, "data-code": code.code, onclick: () => this.#take(place) },
        element("span.cut", {}, code.title, " ", code.local && element("span.badge", {}, "own code")),
        element("code", {}, code.code),
        element("span.quiet.cut", {}, [restOf(code), ...code.guidance].join(" · ")),
        element("span.quiet", {}, code.images ? counted(code.images, "image") : "not used yet"),
      ),
    );
    if (text && !rows.length) rows.push(element("li.quiet", { role: "option", "aria-disabled": true }, absence));
    this.#list.replaceChildren(...rows);
    this.#list.hidden = !text;
    this.#list.dataset.text = text;
    this.#field.setAttribute("aria-expanded", Boolean(text));
    this.#mark(0);
  }

  #mark(place) {
    this.#marked = place;
    this.#found.forEach((_, n) => this.#list.children[n].setAttribute("aria-selected", n === place));
    if (this.#found.length) this.#field.setAttribute("aria-activedescendant", `found-${place}`);
    else this.#field.removeAttribute("aria-activedescendant");
  }

  #take(place) {
    const { code, title } = this.#found[place];
    this.draft.take({ code, title, how: "words" });
    this.clear();
    focusStage();
  }

  #onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !this.#found.length) return;
    if (step) this.#mark((this.#marked + step + this.#found.length) % this.#found.length);
    else if (event.key !== "Tab" || event.shiftKey) return;
    else if (this.chosen) this.#take(this.#marked);
    event.preventDefault();
  }
}
