// Alerts over the image, which stay until their cause has gone. They never take the focus, so no key can dismiss one.
import { element } from "../dom.js";
import { $ } from "./page.js";
import { isSignedOut } from "./server.js";

const shown = new Map();

export function showAlert(name, ...content) {
  const notice = element("div.alert", {}, ...content);
  const earlier = shown.get(name);
  if (earlier?.textContent === notice.textContent) return;
  if (earlier) earlier.replaceWith(notice);
  else $("#alerts").append(notice);
  shown.set(name, notice);
}

export function clearAlert(name) {
  shown.get(name)?.remove();
  shown.delete(name);
}

/** A request failed, and will be tried again. */
export function showRequestFailure(name, heading, error, reassurance) {
  const href = `/accounts/login/?next=${encodeURIComponent(location.pathname + location.search)}`;
  showAlert(
    name,
    element("div", {}, element("strong", {}, `${heading}. `), `${error.message} ${reassurance}`),
    isSignedOut(error) && element("a.button.primary", { href }, "Sign in again"),
  );
}
