// Requests from the station: they time out, and none is made in the name of someone who signed in later.
import { api, ApiError } from "../api.js";
import { start } from "./dom.js";

const PATIENCE_MS = 20_000;

// Signing in replaces this cookie, in every tab.
const signInMark = () => document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
let checkedMark = signInMark();

export const isSignedOut = (error) => error.status === 401 || error.status === 403;

/** Whether the same request may succeed later. */
export const isPassing = (error) => isSignedOut(error) || [0, 408, 429].includes(error.status) || !(error.status >= 400 && error.status < 500);

export async function ask(method, path, body, options = {}) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const mark = signInMark();
  if (method !== "GET" && mark !== checkedMark) {
    const { id, username } = await api("GET", "queue/reader/", undefined, { signal });
    if (id !== start.reader) throw new ApiError(401, { detail: `This browser is now signed in as ${username}.` });
    checkedMark = mark;
  }
  return api(method, path, body, { signal, ...options });
}

/** The response of an endpoint that answers with bytes. */
export async function download(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new ApiError(0, { detail: "The server cannot be reached." });
  });
  if (response.ok) return response;
  throw new ApiError(response.status, await response.json().catch(() => ({ detail: `The server answered ${response.status}.` })));
}

/** A picture, decoded and ready to draw. */
export async function picture(url) {
  const response = await download(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  return createImageBitmap(await response.blob());
}
