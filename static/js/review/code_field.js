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

  // A pattern with * is sent as it is.
  const awaitsChoice = () => search.text && input.value !== chosen && !input.value.includes("*");

  async function chooseMarked() {
    await search.pending;
    if (!search.hasResults) {
      search.close(); // The list may have been closed, or the request may have failed: search again.
      await search.search();
    }
    if (search.marked) choose(search.marked);
  }

  input.addEventListener("input", () => (chosen = output.value = ""));
  input.addEventListener("blur", () => search.close());
  // The first Enter chooses the code and shows its words. Only the second submits the form.
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape") search.close();
    if (event.key !== "Enter" || !awaitsChoice()) return;
    event.preventDefault();
    chooseMarked();
  });
  // The button does the same with words. A button with a name has a meaning of its own, and ignores the field.
  input.form.addEventListener("submit", (event) => {
    if (event.submitter?.name || !awaitsChoice() || /^\s*\d/.test(input.value)) return;
    event.preventDefault();
    input.focus();
    chooseMarked();
  });
}

document.querySelectorAll(".code-field").forEach(setUp);
