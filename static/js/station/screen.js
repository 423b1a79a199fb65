// Everything that shows the current image, kept in step. `main` carries its state for scripts:
// data-current-image once the image is painted, data-settled once its result reflects every save.
import { Advice } from "./advice.js";
import { captionImage } from "./captions.js";
import { $, afterPaint, focusStage } from "./dom.js";
import { Draft } from "./draft.js";
import { Editor } from "./editor.js";
import { Menus } from "./menus.js";
import { Neighbours } from "./neighbours.js";
import { Offers, REACTION_MS } from "./offers.js";
import { stopAwaiting } from "./shortcuts.js";
import { Viewer } from "./viewer.js";
import { WordSearch } from "./word_search.js";

export class Screen {
  draft = new Draft();
  offers = new Offers();
  viewer = new Viewer();
  menus = new Menus(this.draft);
  editor = new Editor(this.draft, this.offers);
  search = new WordSearch(this.draft);
  #advice = new Advice(this.draft, this.offers);
  #neighbours = new Neighbours(this.draft, this.offers, this.viewer);
  /** The image that the reader can see, and since when. Between two images there is none. */
  image = null;
  paintedAt = 0;
  /** The image that has been drawn, which is a frame ahead of `image`. */
  showing = null;
  #settling;

  get finished() {
    return !$("#finished").hidden;
  }

  /** The image on the screen has been dealt with, and the next is on its way. */
  leave() {
    this.image = this.showing = null;
    this.unsettle();
    stopAwaiting();
    $("#stage").setAttribute("aria-busy", true);
  }

  /** Null for the end of the queue. `offer` goes into the editor in place of the best suggestion. */
  async show(image, offer) {
    this.showing = image;
    $("#stage").setAttribute("aria-busy", false);
    $("#finished").hidden = image !== null;
    this.viewer.show(image, image?.preview);
    captionImage(image);
    this.search.clear();
    this.offers.clear();
    this.draft.reset(null);
    this.showResult(image?.result ?? null);
    if (offer) this.draft.take(offer);
    if (!$("dialog[open]") && !document.activeElement.closest(".bar")) focusStage();
    const drawnAt = performance.now();
    await afterPaint();
    if (this.showing !== image) return;
    Object.assign(this, { image, paintedAt: drawnAt });
    $("main").dataset.currentImage = image?.preview ? image.id : "";
  }

  /** `absence` says why there is no result. With `fresh`, no save is missing from it. */
  showResult(result, { absence = "", fresh = false } = {}) {
    const isNew = !result || JSON.stringify(result) !== JSON.stringify(this.offers.result);
    const heldBack = isNew && this.offers.show(result);
    if (isNew) {
      this.#advice.render(absence);
      this.#neighbours.render();
      if (!this.draft.touched) this.dropChanges();
    }
    this.unsettle();
    if (fresh) this.#settling = setTimeout(() => ($("main").dataset.settled = this.showing.id), heldBack ? REACTION_MS : 0);
  }

  /** Back to the image's own code, or else the best suggestion. */
  dropChanges() {
    const { code, title } = this.showing ?? {};
    this.draft.reset(code ? { code, title } : (this.offers.suggestion(0) ?? null));
  }

  unsettle() {
    clearTimeout(this.#settling);
    delete $("main").dataset.settled;
  }
}
