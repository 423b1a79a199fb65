// The field of review/parts/code_field.html, which takes a code or finds one by its words.
import { element } from "../dom.js";
import { WordSearch } from "../word_search.js";

const RESULTS_SHOWN = 6;

const row = ({ code, title, words, local }) => [
  element("span", { title: Object.values(words).join(" · ") }, title, local && " (own code)", element("small", {}, words.technique)),
  element("code", {}, code),
];

function setUp(field) {
  const [input, list, output] = ["input", "ul", "output"].map((name) => field.querySelector(name));
  const search = new WordSearch(input, list, { base: () => input.dataset.base, row, onPick: choose, limit: RESULTS_SHOWN });
  let chosen = "";

  function choose({ code, title, guidance }) {
    input.value = chosen = code;
    output.value = [title, ...guidance].join(" · ");
    search.close();
  }

  input.addEventListener("input", () => (chosen = output.value = ""));
  input.addEventListener("blur", () => search.close());
  input.addEventListener("keydown", async (event) => {
    if (event.key === "Escape") search.close();
    if (event.key !== "Enter" || !search.text || input.value === chosen) return;
    // The first Enter chooses the code and shows its words. Only the second submits the form.
    event.preventDefault();
    await search.pending;
    if (!search.hasResults) {
      search.close(); // The list may have been closed, or the request may have failed: search again.
      await search.search();
    }
    if (search.marked) choose(search.marked);
  });
}

document.querySelectorAll(".code-field").forEach(setUp);
