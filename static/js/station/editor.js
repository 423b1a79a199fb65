// The typed code, the buttons that say what will be saved, and the guidance on the code in the editor.
import { verdictOf } from "./advice.js";
import { $ } from "./dom.js";
import { AXES, brief, describe, partOf, readTyped } from "./scheme.js";

function label(button, text, enabled, inFull = text) {
  button.lastElementChild.textContent = brief(text);
  button.title = inFull;
  button.disabled = !enabled;
}

/** The button has room for a word or two, so it names only what the other side changes: "left-right". */
function changedIn(other, title) {
  const kept = brief(title).split(", ");
  return brief(other).split(", ").filter((part) => !kept.includes(part)).join(", ") || "Other side";
}

export class Editor {
  #typing = false;

  constructor(draft, offers) {
    Object.assign(this, { draft, offers });
    draft.addEventListener("change", () => this.#render());
    $("#typed").addEventListener("input", ({ target }) => {
      const { code, problem } = readTyped(target.value);
      this.#typing = true;
      draft.edit(code, problem);
      this.#typing = false;
    });
  }

  focus() {
    $("#typed").select();
    $("#typed").focus();
  }

  showPrevious(offer) {
    label($("#previous"), offer?.title ?? "Previous code", offer);
  }

  #render() {
    const { offer, problem, touched } = this.draft;
    const best = this.offers.suggestion(0);
    if (!this.#typing) $("#typed").value = offer?.code ?? "";
    $("#typed").setAttribute("aria-invalid", Boolean(problem));
    for (const axis of AXES) {
      const changed = Boolean(offer && best) && partOf(offer.code, axis) !== partOf(best.code, axis);
      $(`[data-axis=${axis}]`).classList.toggle("changed", changed);
    }
    $("#save").classList.toggle("doubtful", !touched && !(offer && best && verdictOf(this.offers.result) === "sure"));
    this.#label(offer?.title ?? offer?.code);
    label($("#other-side"), "Other side", false);
    Object.assign($("#guidance"), { textContent: problem }).classList.toggle("danger", Boolean(problem));
    // Without its words the code can still be saved, and a lost connection is reported by whatever saves it.
    if (offer && !problem) this.#addWords(offer).catch(() => {});
  }

  #label(title) {
    const { offer, problem } = this.draft;
    const savable = offer && !problem;
    label($("#save"), savable ? `${offer.how ? "Save" : "Keep"}: ${title}` : "Save", savable);
  }

  async #addWords(offer) {
    const isCurrent = () => this.draft.offer === offer && !this.draft.problem;
    const { title, guidance, local, mirror } = await describe(offer.code);
    offer.title = title;
    if (!isCurrent()) return;
    this.#label(title);
    $("#guidance").textContent = [local && "Uses one of this site's own codes.", ...guidance].filter(Boolean).join(" ");
    if (mirror === offer.code) return;
    const other = await describe(mirror);
    if (isCurrent()) label($("#other-side"), changedIn(other.title, title), true, other.title);
  }
}
