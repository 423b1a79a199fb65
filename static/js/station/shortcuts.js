// Maps keys and buttons to actions.
import { characterOf, isHeld, letterOf } from "./keys.js";
import { $, focusStage, showStatus } from "./page.js";
import { AXES } from "./scheme.js";

const AXIS_KEYS = Object.fromEntries(AXES.map((axis) => [axis[0], axis]));
const SUGGESTION_KEYS = { j: 1, k: 2, l: 3 };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ACTIONS = {
  " ": "search", "/": "search", e: "type", n: "takeNeighbour", g: "series",
  u: "undo", s: "skip", x: "uncodable", q: "question", f: "flag", m: "queue", "?": "help",
  w: "preset", i: "invert", r: "rotate", z: "actualSize", v: "resetView", c: "compare",
};
/** These only change the view, so they may be held. */
const REPEATING = { "+": "zoomIn", "=": "zoomIn", "-": "zoomOut", PageDown: "nextFrame", PageUp: "previousFrame" };

let awaited = null;

/** The next key, if it is a digit, passes that neighbour's position to `then` instead of saving its code. */
export function awaitNeighbour(question, then) {
  awaited = then;
  showStatus(`${question} Press its digit.`);
  $("main").classList.add("awaits-digit");
}

export function stopAwaiting() {
  const then = awaited;
  if (then) showStatus("");
  awaited = null;
  $("main").classList.remove("awaits-digit");
  return then;
}

const placeOf = (character) => (/^[0-9]$/.test(character) ? (Number(character) + 9) % 10 : null);

function commandFor(event, character, actions) {
  const place = placeOf(character);
  const take = event.shiftKey;
  if (character === "Enter") return actions.save;
  if (character === "Escape") return actions.dropChanges;
  if (place !== null) return () => actions.saveNeighbour(place);
  if (character in SUGGESTION_KEYS) return () => actions[take ? "takeSuggestion" : "saveSuggestion"](SUGGESTION_KEYS[character]);
  if (character in AXIS_KEYS) return () => actions[take ? "takeAxis" : "openAxis"](AXIS_KEYS[character]);
  if (character === "o") return take ? actions.takeOtherSide : actions.saveOtherSide;
  if (character === "p") return take ? actions.takePrevious : actions.savePrevious;
  return actions[ACTIONS[character]];
}

function viewingFor(event, character, actions) {
  if (character in ARROWS) return () => actions[event.shiftKey ? "pan" : "window"](...ARROWS[character]);
  return actions[REPEATING[character]];
}

function onKey(event, actions, paintedAt) {
  const target = document.activeElement;
  // Held down, Enter would go on to press whichever button gets the focus next.
  if (event.key === "Enter" && isHeld(event)) return event.preventDefault();
  if (event.defaultPrevented || $("dialog[open]") || target.closest(".bar")) return;
  const isUndo = (event.ctrlKey || event.metaKey) && !event.altKey && !event.shiftKey && letterOf(event) === "z";
  const character = isUndo ? "u" : characterOf(event);
  if (target.matches("input, select, textarea")) {
    if (character === "Escape") return focusStage();
    if (character !== "Enter" || !target.closest("#editor")) return;
  } else if (target.matches("button, a") && ["Enter", " "].includes(character)) return;
  if (["", "Shift", "CapsLock"].includes(character)) return;

  const then = isHeld(event) ? null : stopAwaiting();
  if (then) {
    event.preventDefault();
    return placeOf(character) === null ? undefined : then(placeOf(character));
  }
  const viewing = viewingFor(event, character, actions);
  const command = viewing ?? commandFor(event, character, actions);
  if (!command) return;
  event.preventDefault();
  // A key that was pressed before this image appeared was meant for the one before.
  const meantForThis = event.timeStamp >= paintedAt() || ["u", "?", "m"].includes(character);
  if (viewing || (!isHeld(event) && meantForThis)) command();
}

/** `paintedAt()` tells when the current image appeared. */
export function listen(actions, paintedAt) {
  document.addEventListener("keydown", (event) => onKey(event, actions, paintedAt));
  $("main").addEventListener("click", (event) => {
    const button = event.target.closest("[data-action]");
    if (!button) return;
    // Otherwise the next Enter would press this button again instead of saving.
    if (event.detail > 0 || button.closest("#editor")) focusStage();
    const isDoubleClick = event.detail > 1 && ["save", "skip"].includes(button.dataset.action);
    if (!isDoubleClick) actions[button.dataset.action]();
  });
}
