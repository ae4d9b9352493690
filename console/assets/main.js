// Shows the screen that the address names.

/** @import { Screen } from "./types.js" */
import { mayPass, pause } from "./api.js";
import { showConversation } from "./conversation.js";
import { el, fill } from "./dom.js";
import { showHistory } from "./history.js";
import { countWaiting, showInbox } from "./inbox.js";
import { SESSION_ID, address, alertLine, empty, explain, heading, keepFresh } from "./parts.js";
import { showSessions } from "./sessions.js";
import { showStart } from "./start.js";
import { showTimeline } from "./timeline.js";
import { takeTokenFromAddress } from "./token.js";
import { showTrial } from "./trial.js";
import { showUsage } from "./usage.js";

const RETRY = 3000;

/** @type {[path: string, section: string, show: (root: HTMLElement, screen: Screen) => unknown][]} */
const screens = [
  ["|sessions", "sessions", showSessions],
  ["new", "sessions", showStart],
  [`sessions/(${SESSION_ID})`, "sessions", showConversation],
  [`sessions/(${SESSION_ID})/timeline`, "sessions", showTimeline],
  [`sessions/(${SESSION_ID})/whatif`, "sessions", showTrial],
  ["inbox", "inbox", showInbox],
  ["inbox/history", "inbox", showHistory],
  ["usage", "usage", showUsage],
];

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let leave = new AbortController();

/** @param {string} path @returns {{section: string, show: (root: HTMLElement, screen: Screen) => unknown, session: string}} */
function screenAt(path) {
  for (const [pattern, section, show] of screens) {
    const match = new RegExp(`^(?:${pattern})$`).exec(path.replace(/%3A/gi, ":").replace(/%40/g, "@"));
    if (match) return { section, show, session: match[1] ?? "" };
  }
  return { section: "", session: "", show: (root) => fill(root, heading("Not found"), empty("The console has no screen at this address.")) };
}

/** A screen draws its heading before it first waits. If it then fails in a way that may pass, it is shown again. */
async function navigate() {
  takeTokenFromAddress();
  leave.abort();
  const { signal } = (leave = new AbortController());
  const [, path, query] = /^#?\/?([^?]*)(.*)/.exec(location.hash) ?? [];
  const { section, show, session } = screenAt(path);
  for (const link of document.querySelectorAll(".top a")) link.ariaCurrent = link.getAttribute("href") === address(section) ? "page" : null;

  for (let first = true; !signal.aborted; first = false, await pause(RETRY, signal)) {
    const focused = document.activeElement?.id ?? "";
    const root = el("div", { class: "screen" });
    fill(main, root).scrollTo(0, 0);
    const shown = show(root, { session, query: new URLSearchParams(query), signal });
    const start = /** @type {HTMLElement | null} */ (root.querySelector("[autofocus]") ?? root.querySelector("h1"));
    if (first || document.activeElement === document.body) (document.getElementById(focused) ?? start)?.focus();
    try {
      await shown;
      // The control that had the focus may have come only with the data.
      if (!signal.aborted && document.activeElement === root.querySelector("h1")) document.getElementById(focused)?.focus();
      return;
    } catch (error) {
      root.querySelector(".loading")?.remove();
      root.querySelector(".heading")?.after(fill(alertLine(), explain(error)));
      if (!mayPass(error)) return;
    }
  }
}

addEventListener("hashchange", navigate);
void navigate();
void keepFresh(new AbortController().signal, alertLine(), countWaiting);
