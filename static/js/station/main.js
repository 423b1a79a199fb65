// The coding screen: puts its parts together and starts the sitting.
import { decidingActions } from "./deciding.js";
import { askReader } from "./dialogs.js";
import { $, start, warn } from "./dom.js";
import { loadScheme } from "./scheme.js";
import { Screen } from "./screen.js";
import { awaitNeighbour, listen } from "./shortcuts.js";
import { Sitting } from "./sitting.js";
import { clearTrouble, showOutage } from "./troubles.js";

const ZOOM_STEP = 1.25;
const WINDOW_STEP = 0.06;
const PAN_STEP = 60;
const RULINGS_KEY = `irma-rulings:${start.site}:${start.reader}`;

const screen = new Screen();
const sitting = new Sitting(screen);
const { viewer } = screen;

const viewingActions = {
  window: (x, y) => viewer.each((pane) => pane.windowBy(x * WINDOW_STEP, y * WINDOW_STEP)),
  pan: (x, y) => viewer.each((pane) => pane.panBy(-x * PAN_STEP, -y * PAN_STEP)),
  zoomIn: () => viewer.each((pane) => pane.zoomBy(ZOOM_STEP)),
  zoomOut: () => viewer.each((pane) => pane.zoomBy(1 / ZOOM_STEP)),
  actualSize: () => viewer.each((pane) => pane.toggleActualSize()),
  preset: () => viewer.each((pane) => pane.nextPreset()),
  invert: () => viewer.each((pane) => pane.invert()),
  rotate: () => viewer.main.rotate(), // It is mostly the new image that lies on its side, not the reference.
  resetView: () => viewer.each((pane) => pane.reset()),
  nextFrame: () => viewer.each((pane) => pane.goToFrame(pane.index + 1)),
  previousFrame: () => viewer.each((pane) => pane.goToFrame(pane.index - 1)),
  compare() {
    if (viewer.comparing) return viewer.stopComparing();
    awaitNeighbour("Side by side with which neighbour?", (place) => {
      const neighbour = screen.offers.result?.neighbours[place];
      if (neighbour) viewer.compare(neighbour);
      else warn("There is no neighbour with that digit.");
    });
  },
};

function markNewRulings() {
  const button = $("#rulings-button");
  if (button) button.lastElementChild.hidden = localStorage.getItem(RULINGS_KEY) === button.dataset.latest;
}

const actions = {
  ...decidingActions(screen, sitting),
  ...viewingActions,
  search: () => screen.search.focus(),
  type: () => screen.editor.focus(),
  openAxis: (axis) => screen.menus.focus(axis),
  dropChanges: () => screen.image && screen.dropChanges(),
  undo: () => sitting.undo(),
  unskip: () => sitting.bringBackSkipped(),
  queue: () => askReader("queue"),
  help: () => askReader("help"),
  rulings() {
    localStorage.setItem(RULINGS_KEY, $("#rulings-button").dataset.latest);
    markNewRulings();
    askReader("rulings");
  },
};

async function begin() {
  try {
    await loadScheme();
  } catch (error) {
    showOutage("scheme", "The code scheme cannot be loaded", error, "It is tried again by itself.");
    return setTimeout(begin, 4000);
  }
  clearTrouble("scheme");
  listen(actions, () => screen.paintedAt);
  sitting.begin();
}

markNewRulings();
begin();
