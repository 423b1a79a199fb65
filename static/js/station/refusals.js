// Shows a decision that the server refused, usually because another reader saved first, and lets the reader choose.
import { element } from "../dom.js";
import { clearAlert, showAlert } from "./alerts.js";
import { newStep } from "./outbox.js";
import { focusStage, showStatus } from "./page.js";
import { describe } from "./scheme.js";

async function codeLine(whose, code) {
  const title = await describe(code).then((described) => described.title, () => "");
  return element("p", {}, `${whose}: ${title}`, element("code", {}, code));
}

export async function showRefusal({ entry, error }, outbox, session) {
  const theirs = error.body.current;
  const mine = entry.body?.code;
  const gone = error.status === 404;
  if (gone || (theirs && theirs === mine && !entry.slices)) {
    outbox.forget(entry);
    return showStatus(gone ? `Image ${entry.image} has been erased.` : `Image ${entry.image} already had this code.`);
  }
  const choice = (label, then) => {
    const onclick = () => {
      then?.();
      outbox.forget(entry);
      clearAlert(entry.step);
      focusStage();
    };
    return element("button", { onclick }, label);
  };
  const saveAnyway = () => {
    const step = newStep();
    session.steps.remove(entry);
    session.send({ ...entry, step, body: { ...entry.body, step, replaces: theirs, saw_state: undefined } });
  };
  showAlert(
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
        choice(theirs ? "Keep theirs" : "Discard mine"),
        theirs && choice("Save mine instead", saveAnyway),
        choice("Open the image", () => session.open(entry.image, mine)),
      ),
    ),
  );
}
