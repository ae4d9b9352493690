// The approvals that have ended, latest first.

/** @import { Child } from "./dom.js" */
/** @import { Call, Page, Screen } from "./types.js" */
import { get } from "./api.js";
import { badge, el, fill, formatNumber, passage, showJSON } from "./dom.js";
import { inboxHeading } from "./inbox.js";
import { address, empty, loading, pageEnd, sessionLink, table, tabs, time } from "./parts.js";

const MOST = 1000; // of each state, which is the most that one request gives
const PAGE = 50;

/** @type {Record<string, string>} */
const TONES = { approved: "settled", denied: "faulted", expired: "idle", cancelled: "idle", superseded: "idle" };
/** @type {[hours: number, text: string][]} */
const PERIODS = [[1, "1 hour"], [24, "1 day"], [168, "7 days"], [720, "30 days"], [8760, "1 year"]];

/** @param {HTMLElement} root @param {Screen} screen */
export async function showHistory(root, { query, signal }) {
  const hours = PERIODS.find(([n]) => String(n) === query.get("hours"))?.[0] ?? 720;
  const state = Object.keys(TONES).find((name) => name === query.get("state")) ?? "";
  const list = el("div", { class: "stack" }, loading());
  fill(root, inboxHeading(true), el("div", { class: "row spread" },
    tabs("Outcome", ["", ...Object.keys(TONES)].map((name) => [name || "all", address("inbox/history", { hours, state: name }), name === state])),
    el("div", { class: "row" }, el("span", { class: "aside" }, "Asked within"),
      tabs("Period", PERIODS.map(([n, text]) => [text, address("inbox/history", { hours: n, state }), n === hours])))), list);

  // The server lists one state at a time, oldest first.
  const since = new Date(Date.now() - hours * 3_600_000).toISOString();
  /** @type {(Page & {approvals: Call[]})[]} */
  const pages = await Promise.all((state ? [state] : Object.keys(TONES)).map((name) => get("approvals", { state: name, since, limit: MOST }, signal)));
  const calls = pages.flatMap((page) => page.approvals).sort((a, b) => Date.parse(endOf(b)) - Date.parse(endOf(a)));
  const from = Math.max(Number(query.get("after")) || 0, 0);
  const rows = calls.slice(from, from + PAGE).map(row);
  fill(list,
    pages.some((page) => page.next) && el("p", { class: "notice" },
      `The latest are missing, since only the first ${formatNumber(MOST)} of each outcome are read. Choose a shorter period.`),
    el("div", { class: "card flush" }, rows.length === 0
      ? empty("No approval matches these filters.")
      : table("Approvals", ["Call", "Outcome", "Session", "Requester", "Decided by", "When"], rows)),
    pageEnd("inbox/history", query, { next: calls.length > from + PAGE ? String(from + PAGE) : undefined, unreadable: pages.find((page) => page.unreadable)?.unreadable }));
}

/** @param {Call} call @returns {string} */
const endOf = (call) => call.decided ?? call.asked ?? "";

/** @param {Call} call @returns {Child[]} */
const row = (call) => [
  el("details", { class: "arguments" }, el("summary", {}, el("b", { class: "name" }, call.name)), showJSON(call.raw_input),
    call.proposed && [el("span", { class: "aside" }, "Before the edit"), showJSON(call.proposed.raw_input)]),
  el("div", {}, badge(call.proposed && call.state === "approved" ? "approved as edited" : (call.state ?? ""), TONES[call.state ?? ""]),
    call.reason && el("div", { class: "prose dim" }, passage(call.reason))),
  sessionLink(call.session ?? ""), call.asked_by, call.decided_by, time(endOf(call)),
];
