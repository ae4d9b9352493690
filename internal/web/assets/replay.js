// A session's timeline, for the replay page and the console. It needs theme.css and replay.css.

/** @import { Child } from "./dom.js" */
/** @import { Place } from "./replay-data.js" */
import { badge, button, el, fill, formatNumber, formatUsage, joined } from "./dom.js";
import { Chart } from "./replay-chart.js";
import { ContextPanel } from "./replay-context.js";
import { entriesByStep, nameOf, nextPlace, placeOf, totalsOf } from "./replay-data.js";
import { Folds } from "./replay-folds.js";
import { OutlinePanel } from "./replay-outline.js";
import { StepPanel } from "./replay-step.js";

/** @typedef {import("./replay-data.js").Data} Data */

/**
 * @typedef {object} Options
 * @property {number} [step] the number of the step to show first
 * @property {(step: number) => void} [onStep] is told the number of the step that is shown, whenever that is another than the host knows of
 * @property {(run: string, request: number) => void} [onWhatIf] gives each model call a "What if…" button
 * @property {(session: string) => void} [onSession] gives each sub-agent, and a sub-agent's parent, a button that opens its session
 */

// Browsers ignore or refuse more than 100 changes of address in 10 seconds.
const REPORT_EVERY = 120;

/** @param {Data} data @param {Options} options @returns {Child[]} */
function showHeader(data, { onSession }) {
  const { steps, floor, error, parent, usage } = data;
  const last = `step ${formatNumber(steps.length)}`;
  let verdict = badge("verified", "settled");
  if (error) verdict = badge("stopped by an error", "faulted");
  else if (data.until || data.cut) verdict = badge(`verified through ${last}`, "held");
  else if (floor) verdict = badge(steps.length > 0 ? "verified from the floor" : "pruned", "held");

  /** @param {...Child} text */
  const notice = (...text) => el("p", { class: "notice" }, text);
  return [
    el("header", { class: "row" }, el("h1", {}, data.session),
      el("span", { class: "dim replay-totals" }, joined(totalsOf(data), usage.input?.value !== undefined && formatUsage(usage))), verdict),
    parent && notice(`This is the session of a sub-agent of ${parent}. `, onSession && button("Open the parent's session", () => onSession(parent), { class: "small" })),
    floor !== 0 && notice(`This session was pruned at commit ${floor}, its floor, and the steps before that are gone. `,
      steps.length > 0 ? "Steps and calls are counted from there." : "There is no later step to show. Below is the context that it was left with."),
    data.until && notice(`This replay was asked to stop after ${last}. Any later steps are neither shown nor checked.`),
    data.cut && notice(`This session is too large for the server to show whole, so it stops after ${last}. To see all of it, use pawl replay --html.`),
    error && el("pre", { class: "notice replay-error", "data-tone": "faulted", tabindex: 0 }, error),
  ];
}

/**
 * Returns a function that calls another at once, or if it has just done so, a moment later.
 * @param {() => void} report
 * @param {AbortSignal} removed
 * @returns {() => void}
 */
function throttled(report, removed) {
  let [resting, due] = [false, false];
  return function call() {
    due = resting;
    if (resting || removed.aborted) return;
    resting = true;
    setTimeout(() => {
      resting = false;
      if (due) call();
    }, REPORT_EVERY);
    report();
  };
}

/**
 * Adds the chart, the controls and the panels to a view.
 * @param {HTMLElement} view
 * @param {Data} data it has at least one step
 * @param {Options} options
 * @param {AbortSignal} removed
 * @returns {(step: number | undefined) => void} shows the step with a number
 */
function showSteps(view, data, options, removed) {
  const { steps } = data;
  const byStep = entriesByStep(data);
  const failures = data.entries.filter((entry) => entry.result === "failed").map(placeOf).toSorted((a, b) => a.step - b.step);
  const folds = new Folds();
  const chart = new Chart(data, go, removed);
  const outline = new OutlinePanel(data, go);
  const detail = new StepPanel(data, folds, options, go);
  const context = new ContextPanel(data, folds);
  const report = throttled(() => options.onStep?.(current.step + 1), removed);
  /** @type {Place} */
  let current = { step: -1 };

  const range = { min: 1, max: steps.length };
  /** @type {HTMLInputElement} */
  const slider = el("input", { type: "range", ...range, "aria-label": "Step", oninput: () => go({ step: slider.valueAsNumber - 1 }) });
  /** @type {HTMLInputElement} */
  const number = el("input", { type: "number", ...range, "aria-label": "Step number", onchange: () => goToNumber(number.valueAsNumber, true) });
  const missing = el("p", { class: "notice", role: "alert", hidden: true });
  const spoken = el("span", { class: "unseen", role: "status" });
  /** @type {HTMLSelectElement} */
  const axis = el("select", { onchange: () => chart.setAxis(axis.value) }, el("option", {}, "time"), el("option", {}, "steps"));

  /** @param {Place} to @param {boolean} [tell] whether the host is told */
  function go(to, tell = true) {
    const step = Math.min(Math.max(to.step, 0), steps.length - 1);
    const entry = to.entry ?? byStep[step][0];
    slider.value = number.value = String(step + 1);
    missing.hidden = true;
    if (step === current.step && entry === current.entry) return;
    current = { step, entry };
    slider.ariaValueText = joined(`Step ${step + 1}`, entry ? nameOf(data, entry) : steps[step].phase);
    spoken.textContent = document.activeElement === slider ? "" : slider.ariaValueText;
    detail.show(current, byStep[step]);
    if (to.entry) detail.body.scrollTop = 0;
    context.show(steps[step], step);
    outline.show(current);
    chart.show(current);
    if (tell) report();
  }

  /** @param {number | undefined} n @param {boolean} tell */
  function goToNumber(n = data.error || data.until ? steps.length : 1, tell) {
    const exists = Number.isInteger(n) && n >= 1 && n <= steps.length;
    go({ step: Number.isNaN(n) ? current.step : Math.trunc(n) - 1 }, false);
    if (tell || !exists) report();
    missing.hidden = exists;
    if (!exists) fill(missing, `There is no ${Number.isNaN(n) ? "such step" : `step ${n}`}: the steps here are 1 to ${steps.length}. This is step ${current.step + 1}.`);
  }

  /** @param {1 | -1} by */
  const goToFailure = (by) => failures.length > 0 && go(failures[nextPlace(failures, current, by)]);

  /** @type {Record<string, () => unknown>} */
  const keys = {
    ArrowLeft: () => go({ step: current.step - 1 }), ArrowRight: () => go({ step: current.step + 1 }),
    f: () => goToFailure(1), F: () => goToFailure(-1), "/": () => outline.query.focus(),
  };
  document.addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    const ours = view.contains(target) || target.contains(view);
    const typing = target.matches("input, select") && (target !== slider || event.key.startsWith("Arrow"));
    if (!ours || typing || !keys[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  }, { signal: removed });

  view.append(missing,
    el("section", { class: "card replay-controls", "aria-label": "Timeline" },
      chart.element,
      el("div", { class: "row" },
        el("span", { class: "row replay-stepper" },
          button("‹", keys.ArrowLeft, { "aria-label": "Previous step", title: "Previous step (←)" }),
          button("›", keys.ArrowRight, { "aria-label": "Next step", title: "Next step (→)" }), slider, number),
        button(failures.length > 0 ? `Next failure (${formatNumber(failures.length)})` : "No failures", keys.f,
          { class: failures.length > 0 && "danger", disabled: failures.length === 0, title: "Next failure (F); previous failure (Shift+F)", "aria-keyshortcuts": "f" }),
        el("label", { class: "dim" }, "Axis ", axis),
        el("span", { class: "row" },
          button("−", () => chart.zoom(3), { "aria-label": "Zoom out" }), button("+", () => chart.zoom(1 / 3), { "aria-label": "Zoom in" }),
          button("All", () => chart.zoom(Infinity), { "aria-label": "All steps" })), spoken)),
    el("div", { class: "replay-panels" }, outline.element, detail.element, context.element));
  return (n) => goToNumber(n, false);
}

/**
 * Shows a timeline inside root.
 * @param {HTMLElement} root
 * @param {Data} data
 * @param {Options} [options]
 * @returns {(() => void) & {go: (step: number | undefined) => void}} removes it; its go shows another step, and keeps folds and search
 */
export function showReplay(root, data, options = {}) {
  const removal = new AbortController();
  const view = el("div", { class: "replay" }, showHeader(data, options));
  fill(root, view);
  if (data.base) {
    const context = new ContextPanel(data, new Folds());
    view.append(context.element);
    context.show(data.base);
  }
  const go = data.steps.length > 0 ? showSteps(view, data, options, removal.signal) : () => {};
  go(options.step);
  return Object.assign(() => {
    removal.abort();
    view.remove();
  }, { go });
}
