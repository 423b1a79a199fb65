// On every page: menus close on Escape or a click elsewhere, buttons can ask for confirmation, a form is sent once,
// and refused forms refill.
import "./refused_forms.js";

const openMenus = () => document.querySelectorAll(".bar details[open]");

document.addEventListener("click", (event) => {
  for (const menu of openMenus()) menu.open = menu.contains(event.target);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") for (const menu of openMenus()) menu.open = false;
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// The second click of a double click may land on the next page, where another image's button is in the same place.
addEventListener(
  "click",
  (event) => {
    const button = event.target.closest?.("button");
    if (event.detail > 1 && button?.type === "submit" && button.form?.method === "post") event.preventDefault();
  },
  true,
);

// The server handles a form once however often it is sent, but only its first answer shows a new token.
const REPEAT_MS = 1000;
let lastSent = {};
addEventListener("submit", (event) => {
  const { target: form, submitter, timeStamp, defaultPrevented } = event;
  if (defaultPrevented || form.method !== "post") return;
  const isRepeat = form === lastSent.form && submitter === lastSent.submitter && timeStamp - lastSent.timeStamp < REPEAT_MS;
  if (isRepeat) event.preventDefault();
  else lastSent = { form, submitter, timeStamp };
});
