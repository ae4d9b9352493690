// The data of a replay, as package timeline builds it, and what the panels ask of it.

/** @import { Usage } from "./dom.js" */
import { count, joined } from "./dom.js";

/**
 * A number that stands for a text is an index into Data.texts. One that stands for a step is an index into Data.steps.
 * @typedef {[name: number, summary: number, json: number, config: number]} Item
 * @typedef {{type: string, title?: number, text?: number}} Block
 * @typedef {{role: string, status?: string, tokens: number, blocks: Block[]}} Turn
 * @typedef {{commit: number, at: number, phase: string, run: number, agent?: number, outcome?: number, signal: Item, effects?: Item[],
 *   context: number, system: number, notes?: number, tools: number, output?: number, reply?: boolean,
 *   delta?: {index: number, block: Block}, usage: number, estimate: number, window?: number}} Step
 * @typedef {"run" | "model" | "summary" | "wait" | "tool" | "step" | "hook" | "transfer" | "revision" | "event"} Kind
 * @typedef {{kind: Kind, run: number, title: number, status?: number, result?: "ok" | "failed" | "stopped", from: number, to: number,
 *   number?: number, request?: number, revised?: boolean, call?: number, detached?: boolean, session?: number,
 *   stages?: {stage: string, from: number}[], fields?: [label: number, text: number][], usage?: Usage}} Entry
 * @typedef {{session: string, parent?: string, floor: number, until?: boolean, cut?: boolean, error?: string, usage: Usage, texts: string[],
 *   turns: Turn[], nodes: [before: number, turn: number][], steps: Step[], entries: Entry[], base?: Step}} Data
 * @typedef {{step: number, entry?: Entry}} Place a step, and what is chosen in it
 * @typedef {Place & {text: string}} Match
 */

/** @type {Record<Kind, string>} */
const TONES = {
  run: "settled", model: "streaming", summary: "compacting", wait: "idle", tool: "dispatching", step: "dispatching",
  hook: "invoking", transfer: "compacting", revision: "held", event: "idle",
};

/** @param {Entry} entry @returns {boolean} whether it is of a kind that takes no time */
export const isMark = ({ kind }) => ["hook", "transfer", "revision", "event"].includes(kind);

/** @param {Entry} entry @returns {string} a colour of theme.css */
export function toneOf({ kind, result, stages }) {
  if (result === "failed") return "faulted";
  if (result === "stopped") return "idle";
  if (!result && stages?.at(-1)?.stage === "held") return "held";
  return kind === "run" && !result ? "streaming" : TONES[kind];
}

/** @param {Data} data @param {Entry} entry @returns {string} such as "Model call 3" */
export function nameOf({ texts }, { kind, number, title }) {
  if (kind === "run") return `Run ${number}`;
  if (kind === "model") return `Model call ${number}`;
  if (kind === "summary") return "Summary";
  return texts[title] || "A call with no name";
}

/** @param {Data} data @param {Entry} entry @returns {string} what follows its name */
export function captionOf({ texts }, { kind, title, call, detached, session }) {
  return ["run", "model", "summary"].includes(kind) ? texts[title] : joined(texts[call ?? 0], detached && "detached", session && "sub-agent");
}

/** @param {Data} data @param {Entry} entry @returns {string} */
export const statusOf = ({ texts }, { status, result }) => texts[status ?? 0] || (result ? "" : "under way");

/** @param {Data} data @param {Entry} entry @returns {number} in microseconds, so far */
export const durationOf = ({ steps }, { from, to }) => steps[to < 0 ? steps.length - 1 : to].at - steps[from].at;

/** @param {Entry} entry @returns {Place} where it is best seen: a call where it ended, and a model call with what it was sent */
export function placeOf(entry) {
  const atEnd = entry.to >= 0 && (entry.result === "failed" || Boolean(entry.call));
  return { step: atEnd ? entry.to : entry.from, entry };
}

/** @param {Data} data @returns {string} */
export function totalsOf({ steps, entries }) {
  /** @param {Kind} kind */
  const total = (kind) => entries.filter((entry) => entry.kind === kind).length;
  const summaries = total("summary");
  return joined(count(steps.length, "step"), count(total("run"), "run"), count(total("model"), "model call"),
    summaries && (summaries === 1 ? "1 summary" : `${summaries} summaries`), count(total("tool"), "tool call"));
}

/** @param {Data} data @returns {Entry[][]} for each step, the entries that it bears on, the most notable first */
export function entriesByStep({ steps, entries }) {
  /** @type {Entry[][]} */
  const byStep = steps.map(() => []);
  for (const entry of entries) {
    const touched = new Set([entry.from, entry.to, ...(entry.stages ?? []).map((stage) => stage.from)]);
    if (entry.kind === "model") for (let i = entry.from; i < (entry.to < 0 ? steps.length : entry.to); i++) touched.add(i);
    for (const step of touched) byStep[step]?.push(entry);
  }
  /** @param {Entry} entry @param {number} step */
  const rank = (entry, step) => {
    if (entry.to === step && entry.result === "failed") return 0;
    if (isMark(entry) || (entry.kind === "run" && entry.from === step)) return 1;
    if (entry.kind === "run") return 4;
    return entry.to === step ? 2 : 3;
  };
  return byStep.map((found, step) => found.toSorted((a, b) => rank(a, step) - rank(b, step)));
}

/**
 * Finds the entries that have a pattern, and the steps that have it where no such entry is under way.
 * @param {Data} data
 * @param {RegExp} pattern
 * @returns {Match[]} in the order of their steps
 */
export function search(data, pattern) {
  const { texts, steps } = data;
  const has = texts.map((text) => pattern.test(text));
  /** @param {(number | undefined)[]} candidates */
  const first = (candidates) => texts[candidates.find((text) => has[text ?? 0]) ?? 0];
  /** @type {Match[]} */
  const matches = [];
  const covered = new Uint8Array(steps.length);
  for (const entry of data.entries) {
    const own = [...(entry.fields ?? []).map(([, text]) => text), entry.title, entry.status, entry.call, entry.session, entry.kind === "run" ? entry.run : 0];
    const text = first(own) || (entry.number && pattern.test(nameOf(data, entry)) ? nameOf(data, entry) : "");
    if (!text) continue;
    matches.push({ ...placeOf(entry), text });
    covered.fill(1, entry.from, entry.to < 0 ? steps.length : entry.to + 1);
  }
  let node = 0;
  steps.forEach((step, i) => {
    /** @type {(number | undefined)[]} */
    const fresh = /** @type {const} */ (["system", "notes", "tools", "output"]).map((key) => (step[key] === steps[i - 1]?.[key] ? 0 : step[key]));
    while (node < step.context) for (const block of data.turns[data.nodes[++node][1]].blocks) fresh.push(block.text);
    const text = first([...fresh, ...step.signal.slice(0, 3), ...(step.effects ?? []).map(([, summary]) => summary)]);
    if (text && !covered[i]) matches.push({ step: i, text });
  });
  return matches.toSorted((a, b) => a.step - b.step);
}

/**
 * Returns the place after or before another, and goes round at the ends.
 * @param {Place[]} places in the order of their steps; there is at least one
 * @param {Place} from
 * @param {1 | -1} by
 * @returns {number} its index
 */
export function nextPlace(places, from, by) {
  const here = places.findIndex(({ step, entry }) => step === from.step && (!entry || entry === from.entry));
  if (here >= 0) return (here + by + places.length) % places.length;
  const found = by > 0 ? places.findIndex(({ step }) => step >= from.step) : places.findLastIndex(({ step }) => step <= from.step);
  return found >= 0 ? found : by > 0 ? 0 : places.length - 1;
}
