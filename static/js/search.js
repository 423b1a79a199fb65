// The search form posts itself through htmx. This adds dropping a file, enables the fields that apply to the method,
// and keeps the search in the browser's history, so that Back returns to it.
import { element } from "./dom.js";

const form = document.querySelector("#search");
const result = form.querySelector("#result");
const { file, image, method, options } = form.elements;
const settings = ["method", "options", "label", "within"].map((name) => form.elements[name]);

const enableOptions = () => (options.disabled = !method.selectedOptions[0].hasAttribute("data-options"));
const showNotice = (kind, text) => result.prepend(element(`p.notice.${kind}`, { role: "alert" }, text));

// In the capturing phase, so that it runs before htmx reads the form.
form.addEventListener(
  "change",
  ({ target }) => {
    enableOptions();
    if (target === file) {
      image.value = "";
      result.replaceChildren(); // The last file's results must not pass for this one's.
    }
    // Marks belong to one method, and an image has only one of the two.
    const marks = [...form.querySelectorAll("[name$=relevant]")];
    if (target === method) for (const mark of marks) mark.disabled = true;
    if (marks.includes(target)) for (const mark of marks) if (mark !== target && mark.value === target.value) mark.checked = false;
  },
  true,
);

document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  if (!event.dataTransfer.files.length) return;
  file.files = event.dataTransfer.files;
  file.dispatchEvent(new Event("change", { bubbles: true }));
});

for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  form.addEventListener(failure, () => {
    result.replaceChildren();
    showNotice("error", "The server did not answer. Try again shortly.");
  });
}

// Browsers write their history to disk, so the pictures made from the file are left out.
form.addEventListener("htmx:afterSettle", () => {
  const found = result.cloneNode(true);
  for (const picture of found.querySelectorAll(".warp, img[src^='data:']")) picture.remove();
  const values = settings.map((field) => field.value);
  history.replaceState({ user: form.dataset.user, image: image.value, values, found: found.innerHTML }, "");
});

function start() {
  const earlier = history.state?.user === form.dataset.user && history.state;
  if (earlier) {
    settings.forEach((field, place) => (field.value = earlier.values[place]));
    image.value = earlier.image;
    result.innerHTML = earlier.found;
    enableOptions();
  }
  if (image.value || file.files.length) form.requestSubmit();
  else if (result.querySelector(".found")) {
    for (const control of result.querySelectorAll("input, button")) control.disabled = true;
    showNotice("warning", "These are your last results. The file was not stored, so choose it again to refine them.");
  }
}

// By then the browser has put back the chosen file, if it keeps one.
addEventListener("pageshow", ({ persisted }) => persisted || start());
