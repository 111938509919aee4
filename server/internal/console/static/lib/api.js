import { parseExactly } from "./json.js";
import { withQuery } from "./route.js";

/** An answer other than success. Its status is 0 if there was no answer. */
export class ApiError extends Error {
  /**
   * @param {number} status The HTTP status.
   * @param {string} message What went wrong.
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @typedef {{query?: import("./route.js").Query, body?: object, signal?: AbortSignal}} Options */

/**
 * Calls a route under /api. A session that has ended raises the window's "loggedout" event.
 * @template T
 * @param {"GET" | "POST" | "PUT" | "DELETE"} method The HTTP method.
 * @param {string} path The route.
 * @param {Options} [options] What to send.
 * @returns {Promise<T>} The answer.
 */
export async function api(method, path, { query, body, signal } = {}) {
  const request = { method, signal, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response, text;
  try {
    response = await fetch(withQuery(`api/${path}`, query), request);
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new ApiError(0, "The broker does not answer. Check that it is still running.");
  }
  const answer = response.headers.get("Content-Type")?.startsWith("application/json") ? parseExactly(text) : undefined;
  if (response.ok) return answer;
  if (response.status === 401 && path !== "login") dispatchEvent(new Event("loggedout"));
  throw new ApiError(response.status, answer?.error ?? `The server answered ${response.status} ${response.statusText}.`);
}
