// The pieces that several screens are made of.

/** @import { Query } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Page, Session } from "./types.js" */
import { Problem, mayPass, pause, sessionPath, withQuery } from "./api.js";
import { badge, el, fill, formatTime } from "./dom.js";

const REFRESH = 3000;

/** What a session's id can be. */
export const SESSION_ID = "[A-Za-z0-9_][A-Za-z0-9_.:@\\-]{0,127}";

/** @param {string} path @param {Query} [query] @returns {string} the address of a screen */
export const address = (path, query) => `#/${withQuery(path, query)}`;

/** @param {string} id @returns {HTMLElement} */
export const sessionLink = (id) => el("a", { href: address(sessionPath(id)) }, id);

/** @param {string} title @param {...Child} more @returns {HTMLElement} a screen's first line. It names the tab too */
export function heading(title, ...more) {
  document.title = `${title} · Pawl`;
  return el("header", { class: "row heading" }, el("h1", { tabindex: -1 }, title), more);
}

/** @param {string} label @param {[text: string, href: string, current: boolean][]} links @returns {HTMLElement} */
export const tabs = (label, links) => el("nav", { class: "tabs", "aria-label": label },
  links.map(([text, href, current]) => el("a", { href, id: `${label} ${text}`.replaceAll(" ", "-"), "aria-current": current && "true" }, text)));

/** @param {string} session @param {string} current @param {...Child} more @returns {HTMLElement} */
export const sessionHeading = (session, current, ...more) => heading(session, ...more, tabs("Session", [
  ["Conversation", address(sessionPath(session)), current === "conversation"],
  ["Timeline", address(sessionPath(session, "timeline")), current === "timeline"],
]));

/** @param {string} label @param {HTMLElement} control @returns {HTMLElement} */
export const field = (label, control) => el("label", { class: "field" }, el("span", {}, label), control);

/** @param {string} name @param {[value: string, text: string][]} options @param {string | null} chosen @returns {HTMLSelectElement} */
export const select = (name, options, chosen) =>
  el("select", { name, id: name }, options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)));

/** @param {string} caption @param {string[]} columns one that ends in "#" has numbers @param {Child[][]} rows @returns {HTMLElement} */
export function table(caption, columns, rows) {
  const names = columns.map((column) => column.replace(/#$/, ""));
  /** @param {number} i */
  const kind = (i) => columns[i].endsWith("#") && "number";
  return el("table", { class: "list" }, el("caption", { class: "unseen" }, caption),
    el("thead", {}, el("tr", {}, names.map((name, i) => el("th", { scope: "col", class: kind(i) }, name)))),
    el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map((cell, i) => el("td", { class: kind(i), "data-column": names[i] }, cell))))));
}

/** @param {...Child} text @returns {HTMLElement} what stands in for a list with nothing in it */
export const empty = (...text) => el("p", { class: "empty dim" }, text);

/** @param {string | undefined} at in RFC 3339 @returns {Child} */
export const time = (at) => at && el("time", { datetime: at }, formatTime(at));

/** @param {Session} s @returns {HTMLElement} how it stands */
export function stateBadge(s) {
  if (s.status === "stranded") return badge("stranded", "faulted");
  if (s.status === "held" || s.held) return badge("needs a person", "held");
  if (s.status === "queued" || s.status === "scheduled") return badge(s.status, "idle");
  if (s.status) return badge("running", "streaming");
  if (s.phase === "faulted") return s.error?.kind === "aborted" ? badge("stopped", "idle") : badge("failed", "faulted");
  if (s.phase === "settled") return badge(s.reason === "stop" ? "finished" : `ended: ${s.reason}`, "settled");
  return s.phase === "idle" ? badge("idle") : badge("running", "streaming");
}

/** @param {string} path @param {URLSearchParams} query @param {Page} page @returns {Child[]} what follows a page of a list */
export function pageEnd(path, query, { next, unreadable }) {
  /** @param {string} [after] */
  const href = (after) => address(path, { ...Object.fromEntries(query), after });
  return [
    unreadable && el("p", { class: "notice" }, `These sessions cannot be read, and the server's log says why: ${unreadable.join(", ")}`),
    (next || query.has("after")) && el("nav", { class: "row pages", "aria-label": "Pages" },
      query.has("after") && el("a", { href: href(), class: "button" }, "First page"),
      next && el("a", { href: href(next), class: "button" }, "Next page")),
  ];
}

/** @param {unknown} error @returns {string} a sentence */
export function explain(error) {
  const text = (error instanceof Error ? error.message : String(error)).replace(/\.?$/, ".");
  return error instanceof Problem && error.status === 403 ? `Not allowed: ${text}` : text.replace(/^./, (first) => first.toUpperCase());
}

/** @returns {HTMLElement} a place for what went wrong, which takes no room while it is empty */
export const alertLine = () => el("p", { class: "notice", "data-tone": "faulted", role: "alert" });

/**
 * Fills an element, unless it would look the same. A link that had the focus keeps it.
 * @param {HTMLElement} e
 * @param {...(Child | Child[])} children
 */
export function update(e, ...children) {
  const next = fill(/** @type {HTMLElement} */ (e.cloneNode()), ...children);
  if (next.isEqualNode(e)) return;
  const focused = e.contains(document.activeElement) ? document.activeElement?.getAttribute("href") : null;
  e.replaceChildren(...next.childNodes);
  [...e.querySelectorAll("a")].find((a) => a.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

/**
 * Loads something now and every few seconds, until the screen is left or the server refuses.
 * @param {AbortSignal} signal
 * @param {HTMLElement} alert
 * @param {() => Promise<void>} load
 */
export async function keepFresh(signal, alert, load) {
  for (; !signal.aborted; await pause(REFRESH, signal)) {
    try {
      await load();
      update(alert);
    } catch (error) {
      update(alert, explain(error));
      if (error instanceof Problem && error.status < 500 && !mayPass(error)) return;
    }
  }
}

/**
 * Returns a function that runs one task at a time, and shows what a task throws.
 * @param {HTMLElement} e is marked as busy meanwhile. Its buttons stay enabled, so that one keeps the focus
 * @param {HTMLElement} alert
 * @returns {(task: () => Promise<unknown>) => Promise<void>}
 */
export const oneAtATime = (e, alert) => async (task) => {
  if (e.hasAttribute("data-busy")) return;
  e.toggleAttribute("data-busy", true);
  fill(alert);
  try {
    await task();
  } catch (error) {
    fill(alert, explain(error));
  }
  e.toggleAttribute("data-busy", false);
};

/** @param {(form: HTMLFormElement) => unknown} action @returns {(event: SubmitEvent) => void} a form's handler */
export const submitting = (action) => (event) => {
  event.preventDefault();
  action(/** @type {HTMLFormElement} */ (event.currentTarget));
};

/** Makes Enter in a text area submit its form. Shift+Enter begins a line. @param {KeyboardEvent} event */
export function enterSubmits(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  /** @type {HTMLTextAreaElement} */ (event.target).form?.requestSubmit();
}

/** @returns {HTMLElement} what a screen shows until its data has come */
export const loading = () => el("p", { class: "empty dim loading" }, "Loading…");
