// The panel that shows one step: what it bears on, its signal and its effects.

/** @import { Child, Usage } from "./dom.js" */
/** @import { Data, Entry, Item, Place } from "./replay-data.js" */
/** @import { Folds } from "./replay-folds.js" */
/** @import { Options } from "./replay.js" */
import { badge, button, el, formatCost, formatCount, formatDuration, formatNumber, formatTime, formatUsage, isJSON, joined, passage, showJSON } from "./dom.js";
import { captionOf, durationOf, isMark, nameOf, statusOf, toneOf } from "./replay-data.js";
import { heading, redraw } from "./replay-folds.js";

const MOST_OPEN_CARDS = 4;
const MOST_LINES = 30;

/** @param {string} json @returns {HTMLElement} a signal or an effect, with the arguments and schemas that it has as strings unfolded */
function showRecord(json) {
  return showJSON(json.replace(/("(?:input|proposed|schema)":)("\{[^"\\]*(?:\\.[^"\\]*)*")/g, (all, key, quoted) => {
    const inner = isJSON(quoted) ? JSON.parse(quoted) : "";
    return isJSON(inner) ? key + inner : all;
  }));
}

/** @param {Usage} usage @returns {HTMLElement} */
function showUsage(usage) {
  const names = /** @type {const} */ (["input", "output", "reasoning", "cache_read", "cache_write", "cost"]);
  return el("dl", { class: "replay-usage" }, names.map((name) => el("div", { title: usage[name]?.provenance },
    el("dt", {}, name.replace("_", " ")), el("dd", {}, name === "cost" ? formatCost(usage) : formatCount(usage[name])))));
}

export class StepPanel {
  /** @param {Data} data @param {Folds} folds @param {Options} options @param {(place: Place) => void} go */
  constructor(data, folds, options, go) {
    this.data = data;
    this.folds = folds;
    this.options = options;
    this.go = go;
    this.revised = new Set(data.entries.filter((entry) => entry.revised).map((entry) => entry.run));
    this.title = el("h2");
    this.body = el("div", { class: "replay-scroll", tabindex: 0, role: "group", "aria-label": "Details" });
    this.element = el("section", { class: "card replay-step", "aria-label": "This step" }, this.title, this.body);
  }

  /** @param {Place} place @param {Entry[]} entries those that its step bears on */
  show({ step: at, entry: chosen }, entries) {
    const { steps, texts } = this.data;
    const step = steps[at];
    const effects = step.effects ?? [];
    const cards = chosen ? [chosen, ...entries.filter((entry) => entry !== chosen)] : entries;
    /** @type {Map<number, number>} how many effects have had each name */
    const seen = new Map();
    this.title.replaceChildren(`Step ${formatNumber(at + 1)} `, el("span", {}, joined(formatTime(step.at), `commit ${step.commit}`)));
    redraw(this.body,
      el("div", { class: "row replay-state" }, badge(step.phase), this.revised.has(step.run) && badge("replaced by a revision", "held"),
        step.outcome && el("span", {}, texts[step.outcome].slice(0, 300)),
        el("span", { class: "dim" }, joined(step.run && `run ${texts[step.run]}`, step.agent && `agent ${texts[step.agent]}`))),
      this.some("cards", cards, (entry) => this.card(entry, entry === chosen, cards.length <= MOST_OPEN_CARDS)),
      el("h2", {}, "Signal"),
      el("div", { class: "replay-signal" }, this.item("signal", step.signal, cards.length === 0)),
      effects.length > 0 && el("h2", {}, "Effects"),
      el("div", { class: "replay-effects" }, this.some("effects", effects, (item) => {
        seen.set(item[0], (seen.get(item[0]) ?? 0) + 1);
        return el("div", {}, this.item(`effect ${item[0]} ${seen.get(item[0])}`, item, false));
      })),
      el("h2", {}, "Usage of the run so far"),
      showUsage(JSON.parse(texts[step.usage])));
  }

  /**
   * Shows the first of a list, and folds the rest away.
   * @template T
   * @param {string} key
   * @param {T[]} list
   * @param {(item: T) => HTMLElement} render
   * @returns {Child[]}
   */
  some(key, list, render) {
    const rest = list.slice(MOST_LINES);
    return [...list.slice(0, MOST_LINES).map(render), rest.length > 0 && this.folds.fold(key, [`${formatNumber(rest.length)} more`], () => rest.map(render))];
  }

  /** @param {string} key @param {Item} item @param {boolean} open @returns {Child[]} */
  item(key, [name, summary, json, config], open) {
    const { texts } = this.data;
    const line = heading(texts[name], texts[summary]);
    return [
      json ? this.folds.fold(key, line, () => showRecord(texts[json]), open) : el("div", { class: "replay-plain" }, line),
      config !== 0 && this.folds.fold("config", heading("config", ""), () => showRecord(texts[config])),
    ];
  }

  /** @param {Entry} entry @param {boolean} chosen @param {boolean} open @returns {HTMLElement} */
  card(entry, chosen, open) {
    const { data } = this;
    const [key, status] = [`entry ${data.entries.indexOf(entry)}`, statusOf(data, entry)];
    const summary = [...heading(nameOf(data, entry), entry.kind === "run" ? "" : captionOf(data, entry)), " ", status !== "" && badge(status, toneOf(entry))];
    const e = this.folds.fold(key, summary, () => [this.actions(entry, key), this.fields(entry)], chosen || open);
    e.className = "replay-card";
    e.dataset.tone = toneOf(entry);
    return e;
  }

  /** @param {Entry} entry @param {string} key @returns {Child} */
  actions(entry, key) {
    if (isMark(entry)) return null;
    const { data } = this;
    const { onWhatIf, onSession } = this.options;
    const { request, session, usage } = entry;
    /** @param {string} label @param {number} step */
    const link = (label, step) => button(`${label} #${step + 1}`, () => this.go({ step, entry }), { class: "small", "data-key": `${key} ${label}` });
    return el("div", { class: "row" },
      entry.to === entry.from ? link("At", entry.from) : [link("From", entry.from), entry.to >= 0 && link("To", entry.to)],
      onWhatIf && request && button("What if…", () => onWhatIf(data.texts[entry.run], request), { class: "small primary", "data-key": `${key} what if` }),
      onSession && session && button("Open the sub-agent's session", () => onSession(data.texts[session]), { class: "small", "data-key": `${key} session` }),
      el("small", { class: "dim" }, joined(entry.to > entry.from && formatDuration(durationOf(data, entry)), usage && formatUsage(usage), request && `request ${request} of its run`)));
  }

  /** @param {Entry} entry @returns {HTMLElement} */
  fields({ fields = [], session, call }) {
    const { texts } = this.data;
    /** @param {string} label @param {string} text */
    const field = (label, text) => [el("dt", {}, label), el("dd", {}, call || /^\s*[{[]/.test(text) ? showJSON(text) : passage(text))];
    return el("dl", {}, fields.flatMap(([label, text]) => field(texts[label], texts[text])), session ? field("The sub-agent's session", texts[session]) : null);
  }
}
