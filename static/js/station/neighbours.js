// The ten most similar references. A click adopts a whole code, or one axis of it.
import { $, element, focusStage } from "./dom.js";
import { AXES, brief, partOf } from "./scheme.js";

export class Neighbours {
  constructor(draft, offers, viewer) {
    Object.assign(this, { draft, offers, viewer });
    draft.addEventListener("change", () => this.#markDifferences());
  }

  render() {
    const neighbours = this.offers.result?.neighbours ?? [];
    $("#neighbours").replaceChildren(...neighbours.map((neighbour, place) => this.#card(neighbour, place)));
    this.#markDifferences();
  }

  #card(neighbour, place) {
    const offer = this.offers.neighbour(place);
    if (!offer) return element("li"); // Its code was taken back as we searched. The others keep their digits.
    const click = (action) => () => {
      action();
      focusStage();
    };
    const part = (axis) => {
      const title = `Adopt only the ${axis}: ${neighbour.words[axis]}`;
      const onclick = click(() => this.draft.adoptAxis(axis, offer));
      return element("button", { onclick, title, tabindex: -1, "data-part": axis }, partOf(offer.code, axis));
    };
    const finding = `A similar case, not a diagnosis. Its finding: ${neighbour.finding}`;
    return element(
      "li",
      { "data-image": neighbour.id, "data-code": offer.code },
      element(
        "button.adopt",
        { onclick: click(() => this.draft.take(offer)), title: ["Adopt this code", ...Object.values(neighbour.words)].join("\n") },
        element("img", { src: neighbour.thumbnail, alt: "" }),
        element("kbd", {}, String((place + 1) % 10)),
        element("span.title", {}, brief(neighbour.title)),
      ),
      element("div.parts", {}, ...AXES.flatMap((axis, n) => [n > 0 && "-", part(axis)])),
      element("button.beside", { onclick: click(() => this.viewer.compare(neighbour)), tabindex: -1 }, "Compare"),
      neighbour.finding && element("span.finding.cut", { title: finding }, `That case: ${neighbour.finding}`),
    );
  }

  #markDifferences() {
    const { offer } = this.draft;
    for (const card of $("#neighbours").children) {
      card.classList.toggle("agrees", Boolean(offer) && card.dataset.code === offer.code);
      for (const part of card.querySelectorAll("[data-part]")) {
        part.classList.toggle("differs", Boolean(offer) && part.textContent !== partOf(offer.code, part.dataset.part));
      }
    }
  }
}
