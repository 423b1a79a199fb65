// A field that takes a code, or finds one by its words: review/parts/code_field.html.
import { api } from "../api.js";

const SHOWN = 6;

function enliven(field) {
  const [input, list, output] = ["input", "ul", "output"].map((name) => field.querySelector(name));
  let found = [];
  let active = 0;
  let searching = Promise.resolve();
  let chosen = "";

  function show(codes) {
    found = codes.slice(0, SHOWN);
    list.replaceChildren(...found.map(option));
    list.hidden = !found.length;
    input.ariaExpanded = String(!list.hidden);
    activate(0);
  }

  function option(described, place) {
    const item = document.createElement("li");
    const code = Object.assign(document.createElement("code"), { textContent: described.code });
    Object.assign(item, { id: `${list.id}-${place}`, role: "option", title: Object.values(described.words).join(" · ") });
    const words = document.createElement("span");
    const technique = Object.assign(document.createElement("small"), { textContent: described.words.technique });
    words.append(described.title + (described.local ? " (own code)" : ""), technique);
    item.append(words, code);
    item.addEventListener("mousedown", (event) => {
      event.preventDefault(); // Keeps the focus in the field.
      choose(described);
    });
    return item;
  }

  function activate(place) {
    active = place;
    [...list.children].forEach((item, index) => (item.ariaSelected = String(index === place)));
    if (found.length) input.setAttribute("aria-activedescendant", list.children[place].id);
    else input.removeAttribute("aria-activedescendant");
  }

  function choose(described) {
    input.value = chosen = described.code;
    output.value = [described.title, ...described.guidance].join(" · ");
    show([]);
  }

  async function search() {
    const q = input.value.trim();
    chosen = output.value = "";
    if (!q) return show([]);
    const query = new URLSearchParams({ q, ...(input.dataset.base && { base: input.dataset.base }) });
    const answer = await api("GET", `scheme/search/?${query}`).catch((error) => ({ results: [], failure: error.message }));
    if (input.value.trim() !== q) return;
    show(answer.results);
    if (!found.length) output.value = answer.failure ?? "No code fits.";
  }

  input.addEventListener("input", () => (searching = search()));
  input.addEventListener("blur", () => show([]));
  input.addEventListener("keydown", async (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move && found.length) {
      event.preventDefault();
      activate((active + move + found.length) % found.length);
    } else if (event.key === "Escape") {
      show([]);
    } else if (event.key === "Enter" && input.value.trim() && input.value !== chosen) {
      // The first Enter puts the code into words; only the second sends it.
      event.preventDefault();
      await searching;
      if (!found.length) await search();
      if (found.length) choose(found[active]);
    }
  });
}

document.querySelectorAll(".code-field").forEach(enliven);
