// The reader's actions on the current image: choosing a code, saving it, and the decisions that take its place.
import { captionImage } from "./captions.js";
import { askReader } from "./dialogs.js";
import { counted, say, warn } from "./dom.js";
import { adopted, adoptedFrom } from "./draft.js";
import { newStep } from "./outbox.js";
import { describe } from "./scheme.js";
import { awaitNeighbour } from "./shortcuts.js";

const seenOf = (image) => ({ replaces: image.code, saw_state: image.state });

export function decidingActions(screen, sitting) {
  const { draft, offers, search } = screen;

  /** Only an image that is painted can be decided, and only once. */
  const isOpen = (image = screen.image) => image !== null && image === screen.image && !sitting.undoing;

  function changedUnderTheKey(list, place) {
    const changed = offers.justChanged(list, place);
    if (changed) warn(`Not saved: the ${list} have just changed, with the last code counted. Look again.`);
    return changed;
  }
  const draftChangedUnderTheKey = () => !draft.touched && !screen.image?.code && changedUnderTheKey("suggestions", 0);

  function save(offer, absence, slices) {
    if (!isOpen()) return;
    const image = screen.image;
    if (!image.preview) return warn("An image that cannot be seen cannot be coded.");
    if (!offer) return warn(absence);
    if (offer.code === image.code && !slices) {
      say(`Image ${image.id} keeps its code.`);
      return sitting.moveOn();
    }
    const step = newStep();
    const { code, title = code, how = "menus" } = offer;
    sitting.decide({
      step,
      method: "PUT",
      path: `images/${image.id}/${slices ? "series/" : ""}code/`,
      body: { step, code, how, ...seenOf(image), adopted_from: adoptedFrom(offer), suggested: offers.suggestion(0)?.code ?? "" },
      summary: `${title}${title === code ? "" : ` ${code}`}${slices ? `, with ${counted(slices.length, "more slice")}` : ""}`,
      chosen: { id: image.id, code, title },
      slices,
    });
  }

  const take = (offer, absence) => isOpen() && (offer ? draft.take(offer) : warn(absence));
  const NO_CODE = "There is no code to save yet: press Space to search by words, or use the menus.";
  const NO_SUGGESTION = "There is no suggestion for that key.";
  const NO_NEIGHBOUR = "There is no neighbour with that digit.";
  const NO_PREVIOUS = "You have not coded an image in this sitting yet.";
  const previous = () => sitting.previous && adopted(sitting.previous, "previous");

  async function withOtherSide(then) {
    const { offer, problem } = draft;
    if (!offer || problem) return warn(problem || NO_CODE);
    if (draftChangedUnderTheKey()) return;
    const image = screen.image;
    try {
      const { mirror } = await describe(offer.code);
      const { title } = await describe(mirror);
      if (!isOpen(image) || draft.code !== offer.code) return;
      then(mirror === offer.code ? null : { code: mirror, title, how: "menus", source: offer.source }, "This code has no side.");
    } catch (error) {
      warn(error.message);
    }
  }

  async function withNote(kind, summary) {
    const image = screen.image;
    const answer = isOpen() && (await askReader(kind));
    if (!answer || sitting.current !== image) return;
    const step = newStep();
    sitting.decide({ step, method: "POST", path: `images/${image.id}/${kind}/`, body: { step, note: answer.note, ...seenOf(image) }, summary });
  }

  return {
    save() {
      if (search.hasText) return save(search.chosen, "Not saved: no code has been found for these words yet.");
      if (draft.problem) return warn(draft.problem);
      if (!draftChangedUnderTheKey()) save(draft.offer, NO_CODE);
    },
    saveSuggestion: (place) => changedUnderTheKey("suggestions", place) || save(offers.suggestion(place), NO_SUGGESTION),
    takeSuggestion: (place) => take(offers.suggestion(place), NO_SUGGESTION),
    saveNeighbour: (place) => changedUnderTheKey("neighbours", place) || save(offers.neighbour(place), NO_NEIGHBOUR),
    takeNeighbour: () => awaitNeighbour("Which neighbour's code?", (place) => take(offers.neighbour(place), NO_NEIGHBOUR)),
    takeAxis(axis) {
      const adopt = (offer) => (offer ? draft.adoptAxis(axis, offer) : warn(NO_NEIGHBOUR));
      awaitNeighbour(`Which neighbour's ${axis}?`, (place) => adopt(offers.neighbour(place)));
    },
    savePrevious: () => save(previous(), NO_PREVIOUS),
    takePrevious: () => take(previous(), NO_PREVIOUS),
    saveOtherSide: () => withOtherSide(save),
    takeOtherSide: () => withOtherSide(take),
    uncodable: () => withNote("uncodable", "cannot be coded"),
    question: () => withNote("question", "passed to a reviewer"),

    skip() {
      if (!isOpen()) return;
      sitting.decide({ step: newStep(), method: "POST", path: `images/${screen.image.id}/skip/`, summary: "skipped", skipped: true });
    },

    async series() {
      const { image } = screen;
      const { offer, problem } = draft;
      if (!isOpen()) return;
      if (!image.slices.length) return warn("No other slices wait with this image. Only a CT or MR series is coded at once.");
      if (!offer || problem) return warn(problem || NO_CODE);
      const slices = image.slices.filter((id) => !sitting.hasDecided(id));
      const question = `Give "${offer.title ?? offer.code}" (${offer.code}) to this image and ${counted(slices.length, "other slice")} of its series?`;
      if ((await askReader("series", question)) && isOpen(image)) save(offer, NO_CODE, slices);
    },

    async flag() {
      const { image } = screen;
      if (!isOpen() || !(await askReader("flag"))) return;
      sitting.outbox.add({ step: newStep(), image: image.id, method: "POST", path: `images/${image.id}/flag/`, summary: "flagged", flags: true });
      if (isOpen(image)) captionImage(Object.assign(image, { flag: "reader" }));
    },
  };
}
