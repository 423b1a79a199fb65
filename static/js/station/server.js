// Requests from the coding screen. They time out, and are stopped if another user has signed in since the page loaded.
import { api, ApiError, csrfToken } from "../api.js";
import { start } from "./page.js";

const TIMEOUT_MS = 20_000;

// Signing in replaces the CSRF token in every tab, so a new token may mean a new user.
let checkedToken = csrfToken();

export const isSignedOut = (error) => error.status === 401 || error.status === 403;

/** Whether the same request may succeed later. */
export const isTransient = (error) => isSignedOut(error) || [0, 408, 429].includes(error.status) || !(error.status >= 400 && error.status < 500);

/** Puts an expired sign-in in plain words, and fires `signedout` on the window. */
function explained(error) {
  if (!isSignedOut(error)) return error;
  dispatchEvent(new Event("signedout"));
  return new ApiError(error.status, { detail: "You are no longer signed in." });
}

export const request = (...parts) => send(...parts).catch((error) => Promise.reject(explained(error)));

async function send(method, path, body, options = {}) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const token = csrfToken();
  if (method !== "GET" && token !== checkedToken) {
    const { id, username } = await api("GET", "queue/reader/", undefined, { signal });
    if (id !== start.reader) throw new ApiError(401, { detail: `This browser is now signed in as ${username}.` });
    checkedToken = token;
  }
  return api(method, path, body, { signal, ...options });
}

/** The response of an endpoint that answers with bytes. */
export async function download(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new ApiError(0, { detail: "The server cannot be reached." });
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw explained(new ApiError(response.status, body));
}

/** A picture, decoded and ready to draw. */
export async function picture(url) {
  const response = await download(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  return createImageBitmap(await response.blob());
}
