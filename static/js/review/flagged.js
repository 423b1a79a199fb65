// The grid of flagged images: black out or clear, one image or a selection.
import { api } from "../api.js";
import { counted } from "../dom.js";
import { BoxEditor } from "./boxes.js";

const images = (count) => counted(count, "image");
const QUESTIONS = {
  "black-out": (count) => `Black out the boxes in ${images(count)}? The stored pixels change for good.`,
  "clear-flag": (count) => `Clear ${images(count)}? ${count === 1 ? "It" : "They"} may then go to clients and exports with nothing blacked out.`,
};

class Card {
  blackouts = 0;

  constructor(element) {
    this.element = element;
    this.picture = element.querySelector("img");
    this.tick = element.querySelector("input");
    this.result = element.querySelector(".result");
    const sheet = element.querySelector(".sheet");
    const [add, enlarge] = element.querySelectorAll("[data-tool]");
    this.editor = new BoxEditor(sheet, add);
    this.views = element.querySelector("select");
    this.views.addEventListener("change", () => this.#showView());
    this.#show(JSON.parse(element.dataset.screening));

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
        const nothingToDo = action === "black-out" && !this.editor.boxes.length;
        if (!nothingToDo && !confirm(QUESTIONS[action](1))) return;
        await this.apply(action);
        this.result.focus({ preventScroll: true }); // The button is disabled now, and Tab should go on from here.
      });
    }
  }

  /** Show what screening found: the proposed boxes, on the first picture that has text. */
  #show(screening) {
    this.screening = screening;
    const { text_views: found, text_boxes: boxes, frames, screened } = screening;
    const option = ({ frame, title, picture }) => new Option(frames > 1 ? `Frame ${frame + 1}: ${title}` : title, picture);
    const preview = new Option("The default preview", this.picture.dataset.preview);
    const overlay = screening.overlay ? [new Option("The overlay planes alone", screening.overlay)] : [];
    // Earlier views stay, so that the reviewer can check a blackout where the text was.
    const options = [...found.map(option), ...this.views.options, preview, ...overlay];
    this.views.replaceChildren(...new Map(options.map((entry) => [entry.value, entry])).values());
    this.views.selectedIndex = 0;
    this.element.querySelector(".found").textContent = !screened
      ? "It has not been screened yet."
      : found.length > 1
        ? `Text was found in ${found.length} views.`
        : "";
    this.editor.replaceAll(boxes);
    this.#showView();
  }

  #showView() {
    // A browser would keep showing the old picture after a blackout if the address stayed the same.
    this.picture.src = this.views.value + (this.blackouts ? `?blackouts=${this.blackouts}` : "");
  }

  /** Black out or clear the image, and show the outcome on its card. Returns whether the flag is gone. */
  async apply(action) {
    const blackOut = action === "black-out";
    const { boxes } = this.editor;
    if (blackOut && !boxes.length) return this.#say("Draw a box first.", false);
    const image = `images/${this.element.dataset.image}`;
    this.#lock(true);
    this.#say(blackOut ? "Blacking out and screening again…" : "Clearing…", true);
    try {
      await api("POST", `${image}/${action}/`, blackOut ? { boxes } : { saw_boxes: this.screening.text_boxes });
      this.blackouts += blackOut;
      this.#show(await api("GET", `${image}/screening/`));
    } catch (error) {
      // A conflict means that the card is out of date.
      if (error.status === 409) await api("GET", `${image}/screening/`).then((now) => this.#show(now), () => {});
      this.#lock(false);
      return this.#say(error.message, false);
    }
    if (this.screening.flag) {
      this.#lock(false);
      return this.#say("Text remains, so the image stays flagged. Black out the new boxes, or clear it.", false);
    }
    this.tick.checked = false;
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
      done += await card.apply(action);
      outcome.textContent = `${done} of ${chosen.length} done.`;
    }
    if (done < chosen.length) outcome.textContent += " The others stay selected, and each shows the reason.";
    working = false;
    showSelection();
  });
}
