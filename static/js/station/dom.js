// Building and finding elements. Text is only ever set as text.

export const $ = (selector) => document.querySelector(selector);

/** `element("span.quiet", {title: "…"}, child, …)`. Children that are null or false are left out. */
export function element(description, attributes = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

/** Settles once what has been drawn so far is on the screen. */
export const afterPaint = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

export const focusStage = () => $("#stage").focus({ preventScroll: true });

export function say(text, { caution = false } = {}) {
  Object.assign($("#status"), { textContent: text, title: text }).classList.toggle("caution", caution);
}

export const warn = (text) => say(text, { caution: true });

export const counted = (count, noun) => `${count.toLocaleString("en-GB")} ${noun}${count === 1 ? "" : "s"}`;

/** What the server put in the page: the reader, the queue that they asked for, and an image to open first. */
export const start = JSON.parse($("#start").textContent);
