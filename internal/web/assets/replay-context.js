// The panel that shows what the model is sent, as of a step.

/** @import { Data, Step, Turn } from "./replay-data.js" */
/** @import { Folds } from "./replay-folds.js" */
import { button, count, el, formatNumber, joined, passage, showJSON } from "./dom.js";
import { heading, keepingFocus, redraw } from "./replay-folds.js";

const TURNS_AT_ONCE = 40;

/** @param {string} type @param {string} title @param {string} text @returns {HTMLElement} */
function showBlock(type, title, text) {
  return el("div", { class: "replay-block", "data-type": type },
    type !== "text" && el("small", { class: "dim" }, joined(type, title)),
    text !== "" && (type.startsWith("tool_") ? showJSON(text) : passage(text)));
}

/** @param {string} role @param {string} note @param {string} tone @param {HTMLElement[]} blocks @returns {HTMLElement} */
const showTurn = (role, note, tone, blocks) =>
  el("div", { class: "replay-turn", "data-tone": tone, tabindex: -1 }, el("b", {}, role), " ", el("small", { class: "dim" }, note), blocks);

export class ContextPanel {
  /** The turns that are shown, by their nodes. @type {Map<number, HTMLElement>} */
  shown = new Map();
  node = 0;
  setup = "";
  /** The number of turns before the first that is shown, and whether the reader chose that. */
  hidden = 0;
  widened = false;

  /** @param {Data} data @param {Folds} folds */
  constructor(data, folds) {
    this.data = data;
    this.folds = folds;
    /** How many turns each context has. @type {number[]} */
    this.lengths = [];
    data.nodes.forEach(([before], i) => this.lengths.push(i === 0 ? 0 : this.lengths[before] + 1));

    this.size = el("span", { class: "replay-size" });
    this.meter = el("meter", { "aria-label": "Share of the context window" });
    this.head = el("div", { class: "replay-setup", tabindex: -1 });
    this.earlier = button("", () => this.showEarlier(), { class: "small" });
    this.turns = el("div");
    this.reply = el("div");
    this.scroller = el("div", { class: "replay-scroll", tabindex: 0, role: "group", "aria-label": "Turns" }, this.earlier, this.turns, this.reply);
    this.element = el("section", { class: "card replay-context", "aria-label": "Context" },
      el("h2", {}, "Context ", this.size), this.meter, this.head, this.scroller);
  }

  /** @param {Step} step @param {number} [at] its index, if it is one of the steps */
  show(step, at = -1) {
    const length = this.lengths[step.context];
    this.size.textContent = `${count(length, "turn")} · ~${count(step.estimate, "token")}${step.window ? ` of ${formatNumber(step.window)}` : ""}`;
    this.meter.hidden = !step.window;
    this.meter.value = step.window ? step.estimate / step.window : 0;
    this.showSetup(step);

    const nearby = Math.abs(length - this.lengths[this.node]) <= TURNS_AT_ONCE && this.hidden < length;
    this.widened &&= nearby;
    if (!this.widened) this.hidden = Math.max(length - TURNS_AT_ONCE, 0);
    const stays = this.widened || (step.context === this.node && !step.reply);
    this.node = step.context;
    this.keepingPlace(stays, () => {
      this.showTurns();
      this.reply.replaceChildren(step.reply && at >= 0 ? this.partialReply(at) : "");
    });
  }

  /** @param {Step} step */
  showSetup({ system, notes = 0, tools, output = 0 }) {
    const { texts } = this.data;
    const key = String([system, notes, tools, output]);
    if (key === this.setup) return;
    this.setup = key;
    const prompt = [texts[system], texts[notes]].filter(Boolean).join("\n\n");
    /** @type {{name?: string, description?: string, schema?: string, class?: string}[]} */
    const offered = JSON.parse(texts[tools] || "[]") ?? [];
    const showTools = () => offered.map(({ name = "", description = "", schema = "{}", class: kind }) =>
      this.folds.fold(`tool ${name}`, heading(String(name), joined(kind, String(description).slice(0, 80))),
        () => [description !== "" && passage(String(description)), showJSON(String(schema))]));
    redraw(this.head,
      prompt !== "" && this.folds.fold("system", heading("system", prompt.slice(0, 80)), () => passage(prompt)),
      offered.length > 0 && this.folds.fold("tools", heading("tools", offered.map((tool) => tool.name).join(", ").slice(0, 80)), showTools),
      output !== 0 && this.folds.fold("output", heading("output schema", ""), () => showJSON(texts[output])));
  }

  /** Shows the turns from the first that is not hidden. Those that were shown already stay as they are. */
  showTurns() {
    const { nodes, turns } = this.data;
    const wanted = [];
    for (let node = this.node; this.lengths[node] > this.hidden; node = nodes[node][0]) wanted.push(node);
    const before = this.shown;
    this.shown = new Map(wanted.toReversed().map((node) => [node, before.get(node) ?? this.turn(turns[nodes[node][1]])]));
    for (const [node, e] of before) if (!this.shown.has(node)) e.remove();
    [...this.shown.values()].forEach((e, i) => this.turns.children[i] === e || this.turns.insertBefore(e, this.turns.children[i] ?? null));
    this.earlier.textContent = `Show earlier turns (${formatNumber(this.hidden)} more)`;
    this.earlier.hidden = this.hidden === 0;
  }

  showEarlier() {
    const first = this.turns.firstElementChild;
    this.hidden = Math.max(this.hidden - TURNS_AT_ONCE, 0);
    this.widened = true;
    this.keepingPlace(true, () => this.showTurns());
    if (first?.previousElementSibling instanceof HTMLElement) first.previousElementSibling.focus({ preventScroll: true });
  }

  /**
   * Runs a change, and then shows the last turn, or keeps the turn that the reader is at in its place.
   * @param {boolean} stays whether to keep that place
   * @param {() => void} change
   */
  keepingPlace(stays, change) {
    const { scroller } = this;
    const top = scroller.getBoundingClientRect().top;
    const anchor = stays ? [...this.turns.children].find((e) => e.getBoundingClientRect().bottom > top) : undefined;
    const was = anchor?.getBoundingClientRect().top ?? 0;
    keepingFocus(scroller, change);
    scroller.scrollTop += anchor?.isConnected ? anchor.getBoundingClientRect().top - was : scroller.scrollHeight;
  }

  /** @param {Turn} turn @returns {HTMLElement} */
  turn({ role, status, tokens, blocks }) {
    const { texts } = this.data;
    const tone = status === "summary" ? "compacting" : { user: "invoking", assistant: "streaming" }[role] ?? "dispatching";
    return showTurn(role, joined(status, `~${count(tokens, "token")}`), tone, blocks.map((b) => showBlock(b.type, texts[b.title ?? 0], texts[b.text ?? 0])));
  }

  /** @param {number} at a step with a reply under way @returns {HTMLElement} that reply, joined from its deltas */
  partialReply(at) {
    const { steps, texts } = this.data;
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
    const e = showTurn("assistant", "streaming", "streaming", [...blocks.values()].toSorted((a, b) => a.index - b.index).map((b) => showBlock(b.type, b.title, b.text)));
    e.classList.add("replay-partial");
    return e;
  }
}
