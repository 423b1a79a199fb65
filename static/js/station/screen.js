// Updates all parts of the screen for the current image. `main` carries its state for scripts:
// data-current-image once the image is painted, data-settled once its result reflects every save.
import { Advice } from "./advice.js";
import { Candidates, REACTION_MS } from "./candidates.js";
import { captionImage } from "./captions.js";
import { Draft } from "./draft.js";
import { Editor } from "./editor.js";
import { Menus } from "./menus.js";
import { Neighbours } from "./neighbours.js";
import { $, afterPaint, focusStage } from "./page.js";
import { SearchField } from "./search_field.js";
import { stopAwaiting } from "./shortcuts.js";
import { Viewer } from "./viewer.js";

export class Screen {
  draft = new Draft();
  candidates = new Candidates();
  viewer = new Viewer();
  menus = new Menus(this.draft);
  editor = new Editor(this.draft, this.candidates);
  search = new SearchField(this.draft);
  #advice = new Advice(this.draft, this.candidates);
  #neighbours = new Neighbours(this.draft, this.candidates, this.viewer);
  /** The image that the reader can see, and when it was painted. It is null between two images. */
  image = null;
  paintedAt = 0;
  /** The image that has been drawn, one animation frame before it becomes `image`. */
  showing = null;
  #settling;

  get finished() {
    return !$("#finished").hidden;
  }

  /** Called when the reader is done with the current image, before the next is shown. */
  leave() {
    this.image = this.showing = null;
    this.unsettle();
    stopAwaiting();
    $("#stage").setAttribute("aria-busy", true);
  }

  /** `image` is null at the end of the queue. `candidate` goes into the editor in place of the best suggestion. */
  async show(image, candidate) {
    this.showing = image;
    $("#stage").setAttribute("aria-busy", false);
    $("#finished").hidden = image !== null;
    this.viewer.show(image, image?.preview);
    captionImage(image);
    this.search.clear();
    this.candidates.clear();
    this.draft.reset(null);
    this.showResult(image?.result ?? null);
    if (candidate) this.draft.take(candidate);
    if (!$("dialog[open]") && !document.activeElement.closest(".bar")) focusStage();
    const drawnAt = performance.now();
    await afterPaint();
    if (this.showing !== image) return;
    Object.assign(this, { image, paintedAt: drawnAt });
    $("main").dataset.currentImage = image?.preview ? image.id : "";
  }

  /** `emptyMessage` is shown when there is no result. `fresh` means that the result reflects every saved code. */
  showResult(result, { emptyMessage = "", fresh = false } = {}) {
    const isNew = !result || JSON.stringify(result) !== JSON.stringify(this.candidates.result);
    const heldBack = isNew && this.candidates.show(result);
    if (isNew) {
      this.#advice.render(emptyMessage);
      this.#neighbours.render();
      if (!this.draft.touched) this.dropChanges();
    }
    this.unsettle();
    if (fresh) this.#settling = setTimeout(() => ($("main").dataset.settled = this.showing.id), heldBack ? REACTION_MS : 0);
  }

  /** Reset the editor to the image's own code, or else to the best suggestion. */
  dropChanges() {
    const { code, title } = this.showing ?? {};
    this.draft.reset(code ? { code, title } : (this.candidates.suggestion(0) ?? null));
  }

  unsettle() {
    clearTimeout(this.#settling);
    delete $("main").dataset.settled;
  }
}
