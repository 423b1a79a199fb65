// The box in the table's head ticks every study on the page.

document.querySelector("#tick-all")?.addEventListener("change", (event) => {
  for (const box of document.querySelectorAll("#studies [name=studies]")) box.checked = event.target.checked;
});
