// What the screen says while a run of automatic coding chooses its images.
import { counted } from "../dom.js";
import { start } from "./page.js";

export const runId = start.queue_request.autocoding;

const PHASES = {
  teaching: "Teaching: your codes show the method what it cannot yet tell apart.",
  checking: "Checking: you now code a random sample, without suggestions.",
  done: "The run is done. Any images that still come are those that it left to people.",
  stopped: "A reviewer has stopped the run.",
};

/** `run` is the queue's `autocoding`, which is null outside a run. */
export const isActive = (run) => ["teaching", "checking"].includes(run?.phase);

export const phaseInWords = (run) => PHASES[run.phase];

/** The title and the text for a screen without an image. */
export function whyNoImage(run, skipped) {
  if (isActive(run)) {
    const others = skipped ? "It may be waiting for an image that you skipped." : "It may be waiting for images that other readers have.";
    return ["The run is choosing the next images", `They appear here automatically. ${others}`];
  }
  if (run.phase === "stopped") return ["The run has been stopped", "The codes that people gave are kept, and no image was coded automatically."];
  return ["The run is done", `It coded ${counted(run.automatic, "image")} automatically, and has nothing more for you.`];
}
