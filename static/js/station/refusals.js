// A decision that the server refused, mostly because another reader got there first. The reader has the last word.
import { element, focusStage, say } from "./dom.js";
import { newStep } from "./outbox.js";
import { describe } from "./scheme.js";
import { clearTrouble, showTrouble } from "./troubles.js";

async function codeLine(whose, code) {
  const title = await describe(code).then((described) => described.title, () => "");
  return element("p", {}, `${whose}: ${title}`, element("code", {}, code));
}

export async function showRefusal({ entry, error }, outbox, sitting) {
  const theirs = error.body.current;
  const mine = entry.body?.code;
  const gone = error.status === 404;
  if (gone || (theirs && theirs === mine && !entry.slices)) {
    outbox.forget(entry);
    return say(gone ? `Image ${entry.image} has been erased.` : `Image ${entry.image} already had this code.`);
  }
  const choice = (label, then) => {
    const onclick = () => {
      then?.();
      outbox.forget(entry);
      clearTrouble(entry.step);
      focusStage();
    };
    return element("button", { onclick }, label);
  };
  const insist = () => {
    const step = newStep();
    sitting.send({ ...entry, step, body: { ...entry.body, step, replaces: theirs, saw_state: undefined } });
  };
  showTrouble(
    entry.step,
    element("img.thumbnail.small", { src: `/api/v1/images/${entry.image}/thumbnail/`, alt: "" }),
    element(
      "div",
      {},
      element("strong", {}, theirs ? `Not saved: someone else has coded image ${entry.image}.` : `Not saved: ${error.message}`),
      theirs && (await codeLine("Theirs", theirs)),
      mine ? await codeLine("Yours", mine) : element("p", {}, `Yours: ${entry.body?.note ?? entry.summary}`),
      element(
        "div.row",
        {},
        choice(theirs ? "Keep theirs" : "Drop mine"),
        theirs && choice("Save mine instead", insist),
        choice("Open the image", () => sitting.open(entry.image, mine)),
      ),
    ),
  );
}
