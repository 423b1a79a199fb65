// What all parts of the coding screen need from the page: its elements, its status line and its start-up data.

export const $ = (selector) => document.querySelector(selector);

/** Resolves once what has been drawn so far is on the screen. */
export const afterPaint = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

export const focusStage = () => $("#stage").focus({ preventScroll: true });

export function showStatus(text, { caution = false } = {}) {
  Object.assign($("#status"), { textContent: text, title: text }).classList.toggle("caution", caution);
}

export const warn = (text) => showStatus(text, { caution: true });

/** From the server: the reader, the queue's order and filters, an image to open first, and the threshold for "sure". */
export const start = JSON.parse($("#start").textContent);
