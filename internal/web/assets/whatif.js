// The report of a what-if: its totals, and each trial beside its recording.
import { badge, button, count, el, fill, formatCount, formatMoney, formatNumber, formatUsage, joined, passage, showJSON } from "./dom.js";

/** @typedef {import("./dom.js").Usage} Usage */
/** @typedef {import("./dom.js").Count} Count */
/** @typedef {{name: string, input: string, outcome?: string, result?: string, differs?: boolean}} Call */
/** @typedef {{model?: string, calls: Call[], text: string, ending: string, usage: Usage, scores?: Record<string, {value: number, reason?: string}>}} Side */
/** @typedef {{run?: string, request?: number, agent?: string, prompt: string, setup_changes?: string[], differences?: string[], recorded?: Side, trial: Side}} Comparison */
/** @typedef {"changed" | "failed" | "skipped" | "same"} Status */
/** @typedef {{case: string, status: Status, error?: string, comparisons?: Comparison[]}} Result */
/** @typedef {{name: string, model_labelled: boolean, count: number, recorded?: number, trial: number}} Mean */
/** @typedef {Record<Status, number> & {compared: number, recorded: Usage, trial: Usage, spent: Usage, scores?: Mean[], results: Result[]}} Report */

const CASES_AT_ONCE = 200;

/** @type {Record<Status, string>} in the order in which cases are listed */
const TONES = { changed: "held", failed: "faulted", skipped: "idle", same: "settled" };
const STATUSES = /** @type {Status[]} */ (Object.keys(TONES));

/** @type {Record<string, string>} */
const ENDINGS = { stop: "answered", other_call: "stopped at another call", end_of_recording: "went as far as the recording" };

/** @param {HTMLElement} root @param {Report} report */
export function showPage(root, report) {
  const body = el("div");
  fill(root, el("h1", { class: "whatif-title" }, "Pawl what-if"), body);
  showReport(body, report);
}

/** @param {HTMLElement} root @param {Report} report */
export function showReport(root, report) {
  const [only, ...others] = report.results;
  const cases = only && others.length === 0 ? el("section", { class: "card" }, el("div", { class: "row" }, heading(only)), detail(only, report)) : list(report);
  fill(root, el("div", { class: "whatif" }, others.length > 0 && totals(report), cases));
}

/** @param {number} n @param {(n: number) => string} format @returns {string} */
const signed = (n, format) => (n > 0 ? "+" : "") + format(n);

/** @param {...(Count | undefined)} counts @returns {string} the mark of a figure that comes from an estimate */
const roughly = (...counts) => (counts.some((c) => c?.provenance === "estimated") ? "about " : "");

/** @param {Usage} from @param {Usage} to @returns {boolean} */
const priced = (from, to) => from.cost?.value !== undefined && to.cost?.value !== undefined && from.currency === to.currency;

/** @param {Count | undefined} from @param {Count | undefined} to @param {(n: number) => string} format @returns {string} */
const difference = (from, to, format) => roughly(from, to) + signed((to?.value ?? 0) - (from?.value ?? 0), format);

/** @param {Usage} from @param {Usage} to @returns {string} such as "about 519 tokens fewer · 0.002 USD less" */
function change(from, to) {
  /** @param {Usage} u @returns {number} */
  const tokens = (u) => (u.input?.value ?? 0) + (u.output?.value ?? 0);
  const [more, dearer] = [tokens(to) - tokens(from), priced(from, to) ? (to.cost?.value ?? 0) - (from.cost?.value ?? 0) : 0];
  return joined(
    roughly(from.input, from.output, to.input, to.output) + (more ? `${count(Math.abs(more), "token")} ${more > 0 ? "more" : "fewer"}` : "as many tokens"),
    dearer !== 0 && `${roughly(from.cost, to.cost)}${formatMoney(Math.abs(dearer), to.currency)} ${dearer > 0 ? "more" : "less"}`);
}

/** @param {Report} report @returns {HTMLElement} */
function totals(report) {
  /** @param {string} name @param {string} note @param {string[]} cells @returns {HTMLElement} */
  const row = (name, note, ...cells) =>
    el("tr", {}, el("th", { scope: "row" }, name, el("span", { class: "dim" }, ` ${note}`)), cells.map((cell) => el("td", { class: "number" }, cell)));
  const rows = (report.scores ?? []).map((mean) => row(
    mean.name, joined(`mean of ${mean.count}`, mean.model_labelled && "model-labelled"), mean.recorded?.toFixed(2) ?? "", mean.trial.toFixed(2),
    mean.recorded === undefined ? "" : signed(Math.round((mean.trial - mean.recorded) * 100) / 100, (n) => n.toFixed(2)),
  ));
  if (report.compared > 0) {
    const { recorded, trial } = report;
    /** @param {string} name @param {"input" | "output" | "cost"} key @param {(n: number) => string} format @returns {HTMLElement} */
    const used = (name, key, format) =>
      row(name, "", formatCount(recorded[key], format), formatCount(trial[key], format), difference(recorded[key], trial[key], format));
    rows.push(used("Tokens in", "input", formatNumber), used("Tokens out", "output", formatNumber));
    if (priced(recorded, trial)) rows.push(used(`Cost in ${trial.currency}`, "cost", formatMoney));
  }
  const head = el("tr", {}, el("td"), ["Recorded", "Trials", "Difference"].map((title) => el("th", { class: "number", scope: "col" }, title)));
  return el("section", { class: "card", "aria-label": "Totals" },
    el("div", { class: "row" },
      el("strong", {}, `${formatNumber(report.changed)} of ${count(report.results.length, "case")} changed`),
      el("span", { class: "dim" }, `Spent: ${formatUsage(report.spent)}`)),
    rows.length > 0 && el("div", { class: "whatif-scroll" }, el("table", {}, el("thead", {}, head), el("tbody", {}, rows))),
    report.compared > 0 && el("p", { class: "dim" }, `Usage is that of the ${count(report.compared, "trial")} that ran to an end.`));
}

/** @param {Report} report @returns {HTMLElement} the cases, those that changed first */
function list(report) {
  const shown = new Set(STATUSES);
  const cases = el("div");
  const search = el("input", { type: "search", placeholder: "Find a case or a prompt", "aria-label": "Find a case or a prompt", oninput: () => draw() });
  /** @param {Result} r @returns {boolean} */
  const matches = (r) => [r.case, ...(r.comparisons ?? []).map((c) => c.prompt)].some((text) => text.toLowerCase().includes(search.value.toLowerCase()));

  function draw() {
    const left = STATUSES.filter((s) => shown.has(s)).flatMap((s) => report.results.filter((r) => r.status === s && matches(r)));
    const more = button("Show more", () => add()?.querySelector("summary")?.focus());
    const add = () => {
      const folds = left.splice(0, CASES_AT_ONCE).map((r) => fold(r, report));
      more.before(...folds);
      more.hidden = left.length === 0;
      return folds[0];
    };
    fill(cases, left.length === 0 && el("p", { class: "dim" }, "No case matches."), more);
    add();
  }
  const filters = STATUSES.filter((s) => report[s] > 0).map((status) => {
    const toggle = () => {
      if (!shown.delete(status)) shown.add(status);
      draw();
    };
    return el("label", {}, el("input", { type: "checkbox", checked: true, onchange: toggle }), ` ${formatNumber(report[status])} ${status}`);
  });
  draw();
  return el("section", { class: "card", "aria-label": "Cases" }, el("div", { class: "row whatif-filters" }, search, filters), cases);
}

/** @param {Result} result @returns {HTMLElement[]} */
function heading({ status, comparisons, case: name }) {
  // The replies' words are not compared, and a case that starts from a prompt has no recording.
  const same = comparisons?.some((c) => c.recorded) ? "same calls and ending" : "as expected";
  return [badge(status === "same" ? same : status, TONES[status]), el("strong", {}, name)];
}

/** @param {Result} result @param {Report} report @returns {HTMLElement} a case, which is drawn when it is opened */
function fold(result, report) {
  const last = result.comparisons?.at(-1);
  const gist = el("span", { class: "dim" }, (result.error ?? last?.differences?.[0] ?? last?.prompt ?? "").slice(0, 160));
  const e = el("details", { class: "whatif-case" }, el("summary", {}, heading(result), gist));
  e.addEventListener("toggle", () => e.append(detail(result, report)), { once: true });
  return e;
}

/** @param {Result} result @param {Report} report @returns {HTMLElement} */
const detail = (result, report) => el("div", {},
  (result.comparisons ?? []).map((c) => comparison(c, report)),
  result.error && el("p", { class: "notice", "data-tone": TONES[result.status] }, result.error));

/** @param {Comparison} c @param {Report} report @returns {HTMLElement} */
function comparison(c, report) {
  const where = joined(c.agent, c.run && `run ${c.run}`, c.request && `from request ${c.request}`, c.setup_changes && `with another: ${c.setup_changes.join(", ")}`,
    c.recorded && c.trial.ending !== "other_call" && change(c.recorded.usage, c.trial.usage));
  return el("article", { class: "whatif-comparison" },
    el("div", { class: "dim" }, where),
    el("div", { class: "whatif-prompt" }, passage(c.prompt)),
    (c.differences ?? []).map((text) => el("p", { class: "notice" }, text.charAt(0).toUpperCase() + text.slice(1))),
    el("div", { class: "whatif-sides" }, c.recorded && side("Recorded", c.recorded, report), side("Trial", c.trial, report)));
}

/** @param {string} title @param {Side} s @param {Report} report @returns {HTMLElement} */
function side(title, s, report) {
  /** @param {string} name @returns {boolean} */
  const byModel = (name) => (report.scores ?? []).some((mean) => mean.name === name && mean.model_labelled);
  return el("section", { "aria-label": title },
    el("h2", {}, title),
    el("div", { class: "row" }, badge(Object.hasOwn(ENDINGS, s.ending) ? ENDINGS[s.ending] ?? "" : s.ending, s.ending === "stop" ? "settled" : "idle"),
      el("span", { class: "dim" }, joined(s.model, formatUsage(s.usage)))),
    s.calls.map((call) => el("details", { class: "whatif-call", open: call.differs, "data-tone": call.differs ? "held" : "queued" },
      el("summary", {}, el("code", {}, call.name), call.differs && badge("differs", "held"), el("span", { class: "dim" }, call.outcome?.replace("_", " ") ?? "no result")),
      showJSON(call.input),
      call.result && el("div", { class: "dim" }, showJSON(call.result)))),
    s.text && el("div", { class: "whatif-text" }, passage(s.text)),
    Object.entries(s.scores ?? {}).map(([name, score]) => el("p", {},
      el("strong", {}, `${name}: ${score.value.toFixed(2)} `), el("span", { class: "dim" }, joined(byModel(name) && "model-labelled", score.reason)))));
}
