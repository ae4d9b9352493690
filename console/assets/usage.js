// What was spent, by day and by one other thing.

/** @import { Query } from "./api.js" */
/** @import { Child, Count } from "./dom.js" */
/** @import { Page, Screen, Total } from "./types.js" */
import { get } from "./api.js";
import { barChart } from "./bars.js";
import { el, fill, formatCount, formatMoney, formatNumber } from "./dom.js";
import { address, empty, heading, loading, pageEnd, sessionLink, table, tabs } from "./parts.js";

const DAY = 86_400_000;
const PERIODS = [7, 30, 90, 365];
const GROUPS = ["model", "agent", "principal", "session"];
const TOP = 20;

/** @param {Total} total @returns {Record<string, Count>} by currency */
const costs = ({ usage, costs: several }) => several ?? (usage.cost?.value === undefined ? {} : { [usage.currency ?? ""]: usage.cost });

/** @param {Total} total @returns {string} */
const costText = (total) => Object.entries(costs(total)).map(([currency, c]) => formatCount(c, (n) => formatMoney(n, currency))).join(" + ") || "?";

/** @param {Total} total @returns {Child[]} */
const figures = (total) => [formatCount(total.usage.input), formatCount(total.usage.output), costText(total)];
const COLUMNS = ["Tokens in#", "Tokens out#", "Cost#"];

/** @param {HTMLElement} root @param {Screen} screen */
export async function showUsage(root, { query, signal }) {
  const days = PERIODS.find((n) => String(n) === query.get("days")) ?? 30;
  const by = GROUPS.find((name) => name === query.get("by")) ?? "model";
  /** @param {Query} change */
  const href = (change) => address("usage", { ...Object.fromEntries(query), ...change });
  const body = el("div", { class: "stack" }, loading());
  fill(root, heading("Usage", tabs("Period", PERIODS.map((n) => [`${n} days`, href({ days: n }), n === days]))), body);

  const dates = Array.from({ length: days }, (_, i) => new Date(Date.now() - (days - 1 - i) * DAY).toISOString().slice(0, 10));
  /** @type {(Page & {usage: Total[]})[]} */
  const [{ usage: [total], unreadable }, { usage: daily }, { usage: groups }] =
    await Promise.all(["", "day", by].map((name) => get("usage", { by: name, since: dates[0], until: dates.at(-1) }, signal)));
  const damaged = pageEnd("usage", new URLSearchParams(), { unreadable });
  if (!total || daily.length === 0) {
    fill(body, el("div", { class: "card" }, empty("Nothing was spent in this period.")), damaged);
    return;
  }

  const units = [...Object.keys(costs(total)).filter(Boolean), "tokens"];
  const unit = units.find((name) => name === query.get("unit")) ?? units[0];
  /** @param {Total | undefined} t @returns {number} */
  const measure = (t) => (!t ? 0 : unit === "tokens" ? (t.usage.input?.value ?? 0) + (t.usage.output?.value ?? 0) : (costs(t)[unit]?.value ?? 0));
  const title = unit === "tokens" ? "Tokens by day" : `Cost by day, in ${unit}`;
  const bars = dates.map((date) => {
    const value = measure(daily.find((t) => t.key === date));
    const label = new Date(date).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
    return { label, value, title: `${date}: ${unit === "tokens" ? `${formatNumber(value)} tokens` : formatMoney(value, unit)}` };
  });
  const top = groups.sort((a, b) => measure(b) - measure(a)).slice(0, TOP);
  const [input, output, cost] = figures(total);

  fill(body,
    el("dl", { class: "tiles" }, [["Cost", cost], ["Tokens in", input], ["Tokens out", output]].map(([name, value]) =>
      el("div", { class: "card" }, el("dt", {}, name), el("dd", {}, value)))),
    el("section", { class: "card stack" },
      el("div", { class: "row spread" }, el("h2", {}, title), units.length > 1 && tabs("Unit", units.map((name) => [name, href({ unit: name }), name === unit]))),
      barChart(`${title}. The table that follows has the figures.`, bars, (n) => (unit === "tokens" ? n : n / 1e9).toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 })),
      el("details", {}, el("summary", {}, "Show as a table"), table("Usage by day", ["Day", ...COLUMNS], daily.map((t) => [el("time", {}, t.key), ...figures(t)])))),
    el("section", { class: "card stack" },
      el("div", { class: "row spread" }, el("h2", {}, groups.length > TOP ? `The top ${TOP} of ${formatNumber(groups.length)}, by ${by}` : `By ${by}`),
        tabs("Group", GROUPS.map((name) => [name, href({ by: name }), name === by]))),
      table(`Usage by ${by}`, ["Name", ...COLUMNS], top.map((t) => [t.key ? (by === "session" ? sessionLink(t.key) : t.key) : el("i", { class: "dim" }, "none, or erased"), ...figures(t)]))),
    el("p", { class: "dim" }, "Days are in UTC. A figure after ~ is an estimate, and ? is unknown."), damaged);
}
