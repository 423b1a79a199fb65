// All pages call the REST API through this module.

const SIGNED_OUT = "Your sign-in has ended. Sign in again in another tab, and then try again here.";

export class ApiError extends Error {
  /** `status` is 0 when the server could not be reached. `body` is the API's error response. */
  constructor(status, body) {
    super(body.error === "not_signed_in" ? SIGNED_OUT : body.detail);
    this.status = status;
    this.body = body;
  }
}

// Read each time: signing in again in another tab changes it.
export const csrfToken = () => document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1] ?? "";

/** `body` is a FormData, or anything to be sent as JSON. */
export async function api(method, path, body, options = {}) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const headers = { "X-CSRFToken": csrfToken(), ...(isJson && { "Content-Type": "application/json" }) };
  let response;
  try {
    response = await fetch(`/api/v1/${path}`, { method, headers, body: isJson ? JSON.stringify(body) : body, ...options });
  } catch {
    throw new ApiError(0, { error: "unreachable", detail: "The server cannot be reached." });
  }
  const answer = response.status === 204 ? null : await response.json().catch(() => undefined);
  if (response.ok && answer !== undefined) return answer;
  throw new ApiError(response.status, answer ?? { error: "error", detail: `The server answered ${response.status}.` });
}
