// The list of sessions, newest first.

/** @import { Child } from "./dom.js" */
/** @import { Page, Screen, Session } from "./types.js" */
import { get } from "./api.js";
import { el, fill, formatCost, formatNumber } from "./dom.js";
import { address, alertLine, empty, field, heading, keepFresh, pageEnd, select, sessionLink, stateBadge, submitting, table, time, update } from "./parts.js";

const PAGE = 50;
const FILTERS = ["prefix", "phase", "principal", "agent"];

/** @type {[string, string][]} */
const PHASES = [
  ["", "Any"], ["settled", "Finished"], ["faulted", "Failed or stopped"], ["dispatching", "In a tool, or held"],
  ["invoking", "Asking the model"], ["compacting", "Compacting"], ["idle", "Not started"],
];

/** @param {HTMLElement} root @param {Screen} screen */
export function showSessions(root, { query, signal }) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, query.get(name)]));
  const filtered = Object.values(filters).some(Boolean);
  const [alert, list] = [alertLine(), el("div", { class: "stack" })];
  /** @param {string} name */
  const input = (name) => el("input", { name, id: name, value: filters[name], autocomplete: "off" });
  const onsubmit = submitting((form) => {
    location.hash = address("sessions", Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()])));
  });
  fill(root,
    heading("Sessions", el("a", { href: address("new"), class: "button primary" }, "New session")),
    el("form", { class: "filters", role: "search", onsubmit },
      field("Id starts with", input("prefix")), field("State", select("phase", PHASES, filters.phase)),
      field("Principal", input("principal")), field("Agent", input("agent")),
      el("div", { class: "row" }, el("button", { id: "filter" }, "Filter"), filtered && el("a", { href: address("sessions") }, "Clear"))),
    alert, list);

  return keepFresh(signal, alert, async () => {
    /** @type {Page & {sessions: Session[]}} */
    const page = await get("sessions", { ...filters, order: "newest", limit: PAGE, after: query.get("after") }, signal);
    const shown = page.sessions.length === 0
      ? empty(filtered ? "No session matches these filters." : "There are no sessions yet.")
      : table("Sessions", ["Session", "State", "Agent", "Principal", "Started", "Turns#", "Cost#"], page.sessions.map(row));
    update(list, el("div", { class: "card flush" }, shown), pageEnd("sessions", query, page));
  });
}

/** @param {Session} s @returns {Child[]} */
function row(s) {
  const why = s.stranded ?? (s.status || s.error?.kind === "aborted" ? "" : s.error?.message);
  return [
    el("div", {}, sessionLink(s.session), s.parent && el("div", { class: "aside" }, `sub-agent of ${s.parent}`)),
    el("div", {}, stateBadge(s), why && el("div", { class: "aside", title: why.slice(0, 1000) }, why.slice(0, 200))),
    s.agent, s.principal, time(s.created), formatNumber(s.depth), formatCost(s.total_usage),
  ];
}
