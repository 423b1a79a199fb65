// Notices over the image that stay until their cause has gone. They take no focus, so no key dismisses one unread.
import { $, element } from "./dom.js";
import { isSignedOut } from "./server.js";

const shown = new Map();

export function showTrouble(name, ...content) {
  const notice = element("div.trouble", {}, ...content);
  const earlier = shown.get(name);
  if (earlier?.textContent === notice.textContent) return;
  if (earlier) earlier.replaceWith(notice);
  else $("#troubles").append(notice);
  shown.set(name, notice);
}

export function clearTrouble(name) {
  shown.get(name)?.remove();
  shown.delete(name);
}

/** A request failed, and will be tried again. */
export function showOutage(name, heading, error, comfort) {
  const signedOut = isSignedOut(error);
  const cause = signedOut ? "You are no longer signed in." : error.message;
  const href = `/accounts/login/?next=${encodeURIComponent(location.pathname + location.search)}`;
  showTrouble(
    name,
    element("div", {}, element("strong", {}, `${heading}. `), `${cause} ${comfort}`),
    signedOut && element("a.button.primary", { href }, "Sign in again"),
  );
}
