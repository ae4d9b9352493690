// Requests to the public routes, which are the console's only source.

import { askForToken, token } from "./token.js";

const UNAVAILABLE = new Set([0, 502, 503, 504]);

const root = new URL("../v1/", location.href);
const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));

/** A request that failed. The status is 0 if no whole answer came. */
export class Problem extends Error {
  /** @param {number} status @param {{message: string, kind?: string, digest?: string}} error */
  constructor(status, { message, kind, digest }) {
    super(message);
    this.status = status;
    this.kind = kind;
    this.digest = digest;
  }
}

/** @param {unknown} error @returns {boolean} whether the same request may do better later */
export const mayPass = (error) => error instanceof Problem && (error.status === 429 || UNAVAILABLE.has(error.status));

/** @param {string} id @param {...string} more @returns {string} the path of a session, or of something in it */
export const sessionPath = (id, ...more) => ["sessions", id, ...more].map(encodeURIComponent).join("/");

/** @typedef {Record<string, string | number | null | undefined>} Query */

/** @param {string} path @param {Query} [query] its empty values are left out @returns {string} */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value).map(([name, value]) => [name, String(value)]);
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/**
 * Sends a request. After a 401 it asks for another token, and then reads again. A command is not repeated,
 * since the new token may be of another tenant, whose sessions and calls have the same ids.
 * @param {string} path under /v1/
 * @param {RequestInit} init
 * @returns {Promise<Response>} one that succeeded
 */
export async function request(path, init) {
  const sent = token();
  const headers = new Headers(init.headers);
  if (sent) headers.set("Authorization", `Bearer ${sent}`);
  const response = await fetch(new URL(path, root), { ...init, headers, redirect: "manual" }).catch(() => undefined);
  init.signal?.throwIfAborted();
  offline.hidden = !UNAVAILABLE.has(response?.status ?? 0) || response?.type === "opaqueredirect";
  if (!response) throw new Problem(0, { message: "the server did not answer" });
  if (response.ok) return response;
  if (response.type === "opaqueredirect") throw new Problem(302, { message: "the server asks for a sign-in elsewhere; reload the page" });
  const body = await response.json().catch(() => undefined);
  if (response.status !== 401) {
    throw new Problem(response.status, typeof body?.error?.message === "string" ? body.error : { message: `the server answered ${response.status}` });
  }
  if (sent === token()) await askForToken();
  if (init.method === "POST") throw new Problem(401, { message: "this was not done, since you had to sign in; try it again" });
  return request(path, init);
}

/** @param {string} path @param {RequestInit} init @returns {Promise<any>} */
async function json(path, init) {
  const body = await (await request(path, init)).json().catch(() => undefined);
  init.signal?.throwIfAborted();
  if (body === undefined) throw new Problem(0, { message: "the server's answer was cut short, or is not JSON" });
  return body;
}

/** @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<any>} */
export const get = (path, query, signal) => json(withQuery(path, query), { signal });

/**
 * @param {string} path
 * @param {object | string} body a string is JSON already
 * @param {{key?: string, signal?: AbortSignal}} [options]
 * @returns {Promise<any>}
 */
export const post = (path, body, { key, signal } = {}) => json(path, {
  method: "POST",
  headers: { "Content-Type": "application/json", ...(key && { "Idempotency-Key": key }) },
  body: typeof body === "string" ? body : JSON.stringify(body),
  signal,
});

/**
 * Waits for a time, and then for the tab to be visible. Coming back to the tab cuts the wait short.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const waiting = new AbortController();
    const wake = () => {
      if (document.hidden && !signal.aborted) return;
      clearTimeout(timer);
      waiting.abort();
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    signal.addEventListener("abort", wake, { signal: waiting.signal });
    document.addEventListener("visibilitychange", wake, { signal: waiting.signal });
    addEventListener("focus", wake, { signal: waiting.signal });
  });
}
