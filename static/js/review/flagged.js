// The grid of flagged images: black out or clear, one image or a selection.
import { api } from "../api.js";
import { BoxEditor } from "./boxes.js";

const images = (count) => `${count} image${count === 1 ? "" : "s"}`;
const QUESTIONS = {
  "black-out": (count) => `Black out the boxes in ${images(count)}? The stored pixels change for good.`,
  "clear-flag": (count) => `Clear ${images(count)}? They may then go to clients and exports as they are.`,
};

class Card {
  constructor(element) {
    this.element = element;
    this.picture = element.querySelector("img");
    this.tick = element.querySelector("input");
    this.result = element.querySelector(".result");
    const sheet = element.querySelector(".sheet");
    const [add, enlarge] = element.querySelectorAll("[data-tool]");
    this.editor = new BoxEditor(sheet, JSON.parse(element.dataset.boxes), add);

    const fit = () => sheet.style.setProperty("--aspect", this.picture.naturalWidth / this.picture.naturalHeight || 1);
    this.picture.addEventListener("load", fit);
    fit();
    add.addEventListener("click", () => this.editor.add().focus());
    enlarge.addEventListener("click", () => {
      enlarge.ariaPressed = String(element.classList.toggle("enlarged"));
      element.scrollIntoView({ block: "nearest" });
    });
    this.tick.addEventListener("change", showSelection);
    for (const button of element.querySelectorAll("[data-action]")) {
      button.addEventListener("click", async () => {
        const { action } = button.dataset;
        if (action === "black-out" && this.editor.boxes.length && !confirm(QUESTIONS[action](1))) return;
        await this.settle(action);
        this.result.focus({ preventScroll: true }); // The button is disabled now, and Tab should go on from here.
      });
    }
  }

  /** Whether it worked. The card stays where it is, and shows the outcome. */
  async settle(action) {
    const blackOut = action === "black-out";
    const { boxes } = this.editor;
    if (blackOut && !boxes.length) return this.#say("Draw a box first.", false);
    this.#lock(true);
    try {
      await api("POST", `images/${this.element.dataset.image}/${action}/`, blackOut ? { boxes } : undefined);
    } catch (error) {
      this.#lock(false);
      return this.#say(error.message, false);
    }
    this.editor.removeAll();
    this.tick.checked = false;
    if (blackOut) this.picture.src += "?blacked-out";
    const count = document.querySelector("#flagged-count");
    count.textContent = (Number(count.textContent.replace(/\D/g, "")) - 1).toLocaleString("en-GB");
    showSelection();
    return this.#say(blackOut ? "Blacked out." : "Cleared.", true);
  }

  #lock(locked) {
    this.element.classList.toggle("settled", locked);
    for (const control of this.element.querySelectorAll("input, [data-action], [data-tool=add]")) control.disabled = locked;
  }

  #say(text, worked) {
    this.result.textContent = text;
    this.result.classList.toggle("danger", !worked);
    return worked;
  }
}

const cards = [...document.querySelectorAll(".flagged .card")].map((element) => new Card(element));
const selectAll = document.querySelector("#select-all");
const selectionButtons = document.querySelectorAll("[data-selection]");
const open = () => cards.filter((card) => !card.tick.disabled);
const selected = () => open().filter((card) => card.tick.checked);
let working = false;

function showSelection() {
  for (const button of selectionButtons) button.disabled = working || !selected().length;
  selectAll.checked = open().length > 0 && selected().length === open().length;
}

selectAll?.addEventListener("change", () => {
  for (const card of open()) card.tick.checked = selectAll.checked;
  showSelection();
});

for (const button of selectionButtons) {
  button.addEventListener("click", async () => {
    const [action, chosen, outcome] = [button.dataset.selection, selected(), document.querySelector("#outcome")];
    if (!confirm(QUESTIONS[action](chosen.length))) return;
    let done = 0;
    working = true;
    showSelection();
    for (const card of chosen) {
      done += await card.settle(action);
      outcome.textContent = `${done} of ${chosen.length} done.`;
    }
    if (done < chosen.length) outcome.textContent += " The others say why not, and stay selected.";
    working = false;
    showSelection();
  });
}
