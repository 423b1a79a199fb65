// Keys for the bulk grid. Confirming waits until every picture can be seen.
const form = document.querySelector("#bulk");
const confirmButton = form.querySelector("#confirm");
const boxes = [...form.querySelectorAll("[name=image]")];

function count() {
  if (confirmButton) confirmButton.querySelector("span").textContent = boxes.filter((box) => box.checked).length;
}

function move(event) {
  const columns = getComputedStyle(form.querySelector(".cards")).gridTemplateColumns.split(" ").length;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
  boxes[boxes.indexOf(event.target) + steps[event.key]]?.focus();
}

form.addEventListener("change", count);

document.addEventListener("keydown", (event) => {
  const inGrid = boxes.includes(event.target);
  if (!inGrid && event.target !== document.body) return;
  if (inGrid && event.key.startsWith("Arrow")) move(event);
  else if (event.key === "Enter") event.repeat || confirmButton?.click();
  else if (event.key === "Backspace") event.repeat || form.querySelector("#undo").click();
  else return;
  event.preventDefault();
});

await Promise.all(
  boxes.map((box) =>
    box.closest("label").querySelector("img").decode().catch(() => (box.checked = false)),
  ),
);
count();
if (confirmButton) confirmButton.disabled = false;
