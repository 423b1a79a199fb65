// The search form posts itself through htmx; this adds dropping a file, and enables the fields that apply to the method.
const form = document.querySelector("#search");
const { file, method, options } = form.elements;

// In the capturing phase, so that it runs before htmx reads the form.
form.addEventListener(
  "change",
  (event) => {
    options.disabled = !method.selectedOptions[0].hasAttribute("data-options");
    if (event.target !== file && event.target !== method) return;
    for (const mark of form.querySelectorAll("[name$=relevant]")) mark.disabled = true;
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
    const notice = Object.assign(document.createElement("p"), { className: "notice error", role: "alert" });
    notice.textContent = "The server did not answer. Try again shortly.";
    form.querySelector("#result").replaceChildren(notice);
  });
}
