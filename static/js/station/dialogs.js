// The dialogs that ask the reader for a note or a confirmation.
import { $, focusStage } from "./page.js";

for (const button of document.querySelectorAll("dialog [data-close]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}

/** Resolves with the dialog's fields if the reader confirms it, else with null. */
export function askReader(name, question) {
  const dialog = $(`#${name}-dialog`);
  const form = dialog.querySelector("form");
  form?.reset();
  if (question) dialog.querySelector("[data-question]").textContent = question;
  dialog.returnValue = "";
  focusStage(); // Closing gives the focus back to where it was.
  dialog.showModal();
  return new Promise((resolve) => {
    const answer = () => resolve(dialog.returnValue === "yes" ? Object.fromEntries(new FormData(form)) : null);
    dialog.addEventListener("close", answer, { once: true });
  });
}
