// The ten most similar references. A click adopts a whole code, or one axis of it.
import { element } from "../dom.js";
import { $, focusStage } from "./page.js";
import { AXES, partOf, shortTitle } from "./scheme.js";

export class Neighbours {
  constructor(draft, candidates, viewer) {
    Object.assign(this, { draft, candidates, viewer });
    draft.addEventListener("change", () => this.#markDifferences());
  }

  render() {
    const neighbours = this.candidates.result?.neighbours ?? [];
    $("#neighbours").replaceChildren(...neighbours.map((neighbour, place) => this.#card(neighbour, place)));
    this.#markDifferences();
  }

  #card(neighbour, place) {
    const candidate = this.candidates.neighbour(place);
    if (!candidate) return element("li"); // Its code was undone during the search. The gap keeps the others' digits.
    const click = (action) => () => {
      action();
      focusStage();
    };
    const part = (axis) => {
      const title = `Adopt only the ${axis}: ${neighbour.words[axis]}`;
      const onclick = click(() => this.draft.adoptAxis(axis, candidate));
      return element("button", { onclick, title, tabindex: -1, "data-part": axis }, partOf(candidate.code, axis));
    };
    const finding = `A similar case, not a diagnosis. Its finding: ${neighbour.finding}`;
    return element(
      "li",
      { "data-image": neighbour.id, "data-code": candidate.code },
      element(
        "button.adopt",
        { onclick: click(() => this.draft.take(candidate)), title: ["Adopt this code", ...Object.values(neighbour.words)].join("\n") },
        element("img", { src: neighbour.thumbnail, alt: "" }),
        element("kbd", {}, String((place + 1) % 10)),
        element("span.title", {}, shortTitle(neighbour.title)),
      ),
      element("div.parts", {}, ...AXES.flatMap((axis, n) => [n > 0 && "-", part(axis)])),
      element("button.beside", { onclick: click(() => this.viewer.compare(neighbour)), tabindex: -1 }, "Compare"),
      neighbour.finding && element("span.finding.cut", { title: finding }, `That case: ${neighbour.finding}`),
    );
  }

  #markDifferences() {
    const { candidate } = this.draft;
    for (const card of $("#neighbours").children) {
      card.classList.toggle("agrees", Boolean(candidate) && card.dataset.code === candidate.code);
      for (const part of card.querySelectorAll("[data-part]")) {
        part.classList.toggle("differs", Boolean(candidate) && part.textContent !== partOf(candidate.code, part.dataset.part));
      }
    }
  }
}
