// What the reader has done in this tab, latest last, and how each kind of step is taken back. It survives a reload.
import { start } from "./page.js";
import { request } from "./server.js";

const KEY = `irma-steps:${start.site}:${start.reader}`;
const KEPT = 100;

/** Whether the step is a decision in the ledger. The others are skips, flags, and steps that changed nothing. */
export const isDecision = (step) => !step.skipped && !step.flags && !step.changedNothing;

/** Safe to call again if the answer was lost. */
export async function takeBack(step) {
  if (step.changedNothing) return;
  await (isDecision(step) ? request("POST", `decisions/${step.step}/undo/`) : request("DELETE", step.path));
}

/** Every step is listed, even one that changed nothing, so that undo never reaches past it. Fires `change`. */
export class Steps extends EventTarget {
  #all = JSON.parse(sessionStorage.getItem(KEY) ?? "[]");

  get last() {
    return this.#all.at(-1);
  }

  /** The last code that the reader gave, as `{id, code, title}`. */
  get previousCode() {
    return this.#all.findLast((step) => step.chosen)?.chosen;
  }

  hasDecided(imageId) {
    return this.#all.some((step) => step.image === imageId && isDecision(step));
  }

  add(step) {
    this.#keep([...this.#all, step].slice(-KEPT));
  }

  update({ step }, changes) {
    this.#keep(this.#all.map((each) => (each.step === step ? { ...each, ...changes } : each)));
  }

  remove({ step }) {
    this.#keep(this.#all.filter((each) => each.step !== step));
  }

  #keep(steps) {
    this.#all = steps;
    sessionStorage.setItem(KEY, JSON.stringify(steps));
    this.dispatchEvent(new Event("change"));
  }
}
