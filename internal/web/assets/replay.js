// The panels. Recorded text reaches the document only as text nodes.

import { Timeline } from "./chart.js";
import { el } from "./dom.js";

/**
 * A number that stands for a text is an index into Data.texts.
 * @typedef {[name: number, summary: number, json: number, config: number]} Item
 * @typedef {{type: string, title?: number, text?: number}} Block
 * @typedef {{role: string, status?: string, tokens: number, blocks: Block[]}} Turn
 * @typedef {{kind: string, label: number, call?: number, from: number, to: number, failed?: boolean}} Span
 * @typedef {{commit: number, at: number, phase: string, run: number, outcome?: number, signal: Item, effects?: Item[],
 *   context: number, system: number, notes?: number, tools: number, reply?: boolean, delta?: {index: number, block: Block},
 *   usage: number, estimate: number, window?: number}} Step
 * @typedef {{session: string, floor: number, error: string, texts: string[], turns: Turn[],
 *   nodes: [before: number, turn: number][], steps: Step[], spans: Span[]}} Data
 */

const TURNS_AT_ONCE = 40;
const CHARACTERS_AT_ONCE = 3000;

/**
 * @typedef {object} Options
 * @property {number} [step] the number of the step to show first
 * @property {(step: number) => void} [onStep] is told the number of each step that is shown
 * @property {(run: string, request: number) => void} [onWhatIf] gives each model call a "What if…" button
 * @property {(session: string) => void} [onSession] gives each sub-agent a button that opens its session
 */

/**
 * Shows a timeline inside root. It needs theme.css and replay.css.
 * @param {HTMLElement} root
 * @param {Data} data
 * @param {Options} [options]
 * @returns {() => void} removes it
 */
export function showReplay(root, data, options = {}) {
const { steps, texts } = data;
const ended = new AbortController();
/** @param {string} name @returns {HTMLElement} */
const byId = (name) => /** @type {HTMLElement} */ (root.querySelector(`.${name}`));
/** @param {string} name @returns {HTMLInputElement} */
const inputById = (name) => /** @type {HTMLInputElement} */ (byId(name));
/** @param {string} title @param {HTMLElement} content */
const card = (title, content) => el("section", { class: "card" }, el("h2", {}, title), content);
root.replaceChildren(el("div", { class: "replay" },
  el("header", { class: "row" }, el("h1", { class: "session" }), el("span", { class: "totals dim" }), el("span", { class: "verdict badge" })),
  el("p", { class: "floor notice" }), el("pre", { class: "error notice" }),
  el("section", { class: "card" },
    el("div", { class: "bar" }, el("span", { class: "legend" }),
      el("select", { class: "axis", "aria-label": "Axis" }, el("option", {}, "time"), el("option", {}, "steps")),
      el("button", { class: "zoom-out" }, "−"), el("button", { class: "zoom-in" }, "+"), el("button", { class: "zoom-all" }, "All")),
    el("canvas", { class: "timeline" }),
    el("div", { class: "bar" }, el("button", { class: "previous" }, "‹"), el("button", { class: "next" }, "›"),
      el("input", { class: "slider", type: "range", min: 1, "aria-label": "Step" }), el("input", { class: "step", type: "number", min: 1, "aria-label": "Step" }))),
  el("div", { class: "panels" },
    el("div", { class: "column" }, card("State", el("div", { class: "state" })), card("Signal", el("div", { class: "signal" })),
      card("Effects", el("div", { class: "effects" })), card("Usage of the run", el("dl", { class: "usage" }))),
    card("Context", el("div", {}, el("span", { class: "size dim" }), el("meter", { class: "fill" }), el("div", { class: "context", tabindex: 0 }))))));

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
function element(tag, className, ...children) {
  const e = document.createElement(tag);
  e.className = className;
  e.append(...children);
  return e;
}

/** @param {HTMLElement} e @param {string} tone a colour of the style sheet @returns {HTMLElement} */
function toned(e, tone) {
  e.style.setProperty("--tone", `var(--${tone})`);
  return e;
}

/** @param {string} label @param {() => void} action @returns {HTMLElement} */
function button(label, action) {
  const e = element("button", "", label);
  e.addEventListener("click", action);
  return e;
}

/** @param {number} n @param {string} noun @returns {string} */
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string} text @returns {HTMLElement} the text, or its start and a button for the rest */
function passage(text) {
  const e = element("pre", "", text.slice(0, CHARACTERS_AT_ONCE));
  if (text.length > CHARACTERS_AT_ONCE) {
    e.append("… ", button(`Show all ${count(text.length, "character")}`, () => e.replaceChildren(text)));
  }
  return e;
}

/** @param {string} json @returns {string} */
const indented = (json) => JSON.stringify(JSON.parse(json), null, 2);

/**
 * A line that unfolds, if it has anything to show.
 * @param {string} name
 * @param {string} summary
 * @param {(() => string) | null} content
 * @param {boolean} [open]
 * @returns {HTMLElement}
 */
function foldable(name, summary, content, open = false) {
  const line = [element("b", "", name), element("span", "dim", summary.slice(0, 300))];
  if (!content) return element("div", "plain", ...line);
  const e = element("details", "", element("summary", "", ...line));
  const fill = () => e.children.length > 1 || e.append(passage(content()));
  e.addEventListener("toggle", fill);
  if (e.toggleAttribute("open", open)) fill();
  return e;
}

/** @param {Item} item @param {boolean} open @returns {HTMLElement[]} */
function showItem([name, summary, json, config], open) {
  const lines = [foldable(texts[name], texts[summary], json ? () => indented(texts[json]) : null, open)];
  if (config) lines.push(foldable("config", "", () => indented(texts[config])));
  return lines;
}

/** @param {string} type @param {string} title @param {string} text @returns {HTMLElement} */
function showBlock(type, title, text) {
  const e = element("div", /^(text|reasoning|tool_call|tool_result|file)$/.test(type) ? type : "");
  if (type !== "text") e.append(element("div", "title", [type, title].filter(Boolean).join(" · ")));
  if (text) e.append(passage(text));
  return e;
}

/** @param {Turn} turn @returns {HTMLElement} */
function showTurn({ role, status, tokens, blocks }) {
  const note = [status, `~${count(tokens, "token")}`].filter(Boolean).join(" · ");
  const e = element("div", "turn", element("b", "", role), element("span", "", note));
  for (const b of blocks) e.append(showBlock(b.type, texts[b.title ?? 0], texts[b.text ?? 0]));
  return toned(e, status === "summary" ? "compacting" : { user: "invoking", assistant: "streaming" }[role] ?? "dispatching");
}

/** @param {number} at a step with a reply under way @returns {HTMLElement} that reply, joined from its deltas */
function showReply(at) {
  let first = at;
  while (first > 0 && steps[first - 1].reply) first--;
  /** @type {Map<string, {index: number, type: string, title: string, text: string}>} */
  const blocks = new Map();
  for (const { delta } of steps.slice(first, at + 1)) {
    if (!delta) continue;
    const key = `${delta.index} ${delta.block.type}`;
    const b = blocks.get(key) ?? { index: delta.index, type: delta.block.type, title: "", text: "" };
    blocks.set(key, { ...b, title: texts[delta.block.title ?? 0] || b.title, text: b.text + texts[delta.block.text ?? 0] });
  }
  const e = element("div", "turn partial", element("b", "", "assistant"), element("span", "", "streaming"));
  for (const b of [...blocks.values()].sort((a, b) => a.index - b.index)) e.append(showBlock(b.type, b.title, b.text));
  return toned(e, "streaming");
}

/** How many turns each context has. @type {number[]} */
const lengths = [];
data.nodes.forEach(([before], i) => lengths.push(i === 0 ? 0 : lengths[before] + 1));

/** @param {number} node @returns {HTMLElement[]} the last turns of a context, after a button for those before */
function showTurns(node) {
  const shown = [];
  for (; node !== 0 && shown.length < TURNS_AT_ONCE; node = data.nodes[node][0]) {
    shown.unshift(showTurn(data.turns[data.nodes[node][1]]));
  }
  if (node !== 0) {
    const more = button(`Show earlier turns (${lengths[node].toLocaleString("en")} more)`, () => more.replaceWith(...showTurns(node)));
    shown.unshift(more);
  }
  return shown;
}

/** @param {number} at */
function showContext(at) {
  const step = steps[at];
  const limit = step.window ? ` of ${step.window.toLocaleString("en")}` : "";
  byId("size").textContent = `${count(lengths[step.context], "turn")} · ~${count(step.estimate, "token")}${limit}`;
  byId("fill").hidden = !step.window;
  byId("fill").setAttribute("value", String(step.window ? step.estimate / step.window : 0));

  const system = [texts[step.system], texts[step.notes ?? 0]].filter(Boolean).join("\n\n");
  const panel = byId("context");
  panel.replaceChildren();
  if (system) panel.append(foldable("system", system.slice(0, 80), () => system));
  if (step.tools) panel.append(foldable("tools", "", () => indented(texts[step.tools])));
  panel.append(...showTurns(step.context));
  if (step.reply) panel.append(showReply(at));
  panel.scrollTop = panel.scrollHeight;
}

/** @param {Step} step */
function showUsage(step) {
  const usage = JSON.parse(texts[step.usage]);
  byId("usage").replaceChildren(...["input", "output", "reasoning", "cache_read", "cache_write", "cost"].map((name) => {
    /** @type {{value?: number, provenance: string}} */
    const { value, provenance } = usage[name];
    let text = name === "cost" ? `${+((value ?? 0) / 1e9).toPrecision(3)} ${usage.currency ?? ""}` : (value ?? 0).toLocaleString("en");
    if (provenance === "estimated") text = `~${text}`;
    const e = element("div", "", element("dt", "", name.replace("_", " ")), element("dd", "", value === undefined ? "?" : text));
    e.title = provenance;
    return e;
  }));
}

function showHeader() {
  byId("session").textContent = data.session;
  const runs = new Set(steps.map((step) => step.run).filter(Boolean)).size;
  const modelCalls = data.spans.filter((span) => !span.call).length;
  const toolCalls = new Set(data.spans.map((span) => span.call).filter(Boolean)).size;
  byId("totals").textContent = [count(steps.length, "step"), count(runs, "run"), count(modelCalls, "model call"), count(toolCalls, "tool call")].join(" · ");
  toned(byId("verdict"), data.error ? "faulted" : "settled").textContent = data.error ? "stopped by an error" : "verified";
  byId("error").hidden = !data.error;
  byId("error").textContent = data.error;
  byId("floor").hidden = !data.floor;
  byId("floor").textContent = `The replay starts at the floor, commit ${data.floor}. Older signals were dropped.`;
  for (const tone of ["invoking", "streaming", "dispatching", "queued", "held", "compacting", "settled", "faulted"]) {
    byId("legend").append(toned(element("span", "", tone), tone));
  }
}

function start() {
  const timeline = new Timeline(/** @type {HTMLCanvasElement} */ (byId("timeline")), data, go);
  const [slider, number, axis] = ["slider", "step", "axis"].map(inputById);
  let current = -1;

  /** @param {number} to the index of the step to show */
  function go(to) {
    const at = Math.min(Math.max(Math.trunc(to) || 0, 0), steps.length - 1);
    slider.value = number.value = String(at + 1);
    if (at === current) return;
    const step = steps[(current = at)];
    const time = new Date(step.at / 1e3).toJSON() ?? "";
    byId("state").replaceChildren(
      toned(element("span", "badge", step.phase), step.phase),
      element("span", "", texts[step.outcome ?? 0]),
      element("span", "dim", [step.run && `run ${texts[step.run]}`, `commit ${step.commit}`, time].filter(Boolean).join(" · ")),
    );
    byId("signal").replaceChildren(...showItem(step.signal, true));
    byId("effects").replaceChildren(...(step.effects ?? []).flatMap((item) => showItem(item, false)));
    showUsage(step);
    showContext(at);
    timeline.show(at);
    options.onStep?.(at + 1);
    const asked = data.spans.filter((span) => span.kind === "model" && steps[span.from].run === step.run).findIndex((span) => span.from === at);
    if (asked >= 0 && options.onWhatIf) byId("state").append(button("What if…", () => options.onWhatIf?.(texts[step.run], asked + 1)));
  }


  slider.max = number.max = String(steps.length);
  slider.addEventListener("input", () => go(slider.valueAsNumber - 1));
  number.addEventListener("change", () => go(number.valueAsNumber - 1));
  axis.addEventListener("change", () => timeline.setAxis(axis.value));
  byId("previous").addEventListener("click", () => go(current - 1));
  byId("next").addEventListener("click", () => go(current + 1));
  byId("zoom-in").addEventListener("click", () => timeline.zoom(1 / 3));
  byId("zoom-out").addEventListener("click", () => timeline.zoom(3));
  byId("zoom-all").addEventListener("click", () => timeline.zoom(Infinity));
  addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    if (by && !typing && !event.altKey && !event.metaKey) go(current + by);
  }, { signal: ended.signal });
  timeline.setAxis(axis.value);
  go((options.step ?? (data.error ? steps.length : 1)) - 1);
}

showHeader();
if (steps.length > 0) start();
return () => {
  ended.abort();
  root.replaceChildren();
};
}
