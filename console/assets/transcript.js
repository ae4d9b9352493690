// A conversation's turns, with each call's result under the call.

/** @import { Child } from "./dom.js" */
/** @import { Block, Call, Run, Turn } from "./types.js" */
import { badge, el, fill, joined, passage, showJSON } from "./dom.js";
import { time } from "./parts.js";

/** @type {Record<string, string>} */
const TONES = { success: "settled", error: "faulted", denied: "faulted", unknown: "held", held: "held", running: "streaming" };

export class Transcript {
  /** @type {Map<string, {status: HTMLElement, progress: HTMLElement, result: HTMLElement}>} */
  #calls = new Map();
  /** A result can be read before its call, which is in an earlier page. @type {Map<string, Block>} */
  #results = new Map();
  #turns = el("div", { class: "stack", role: "log", "aria-label": "Turns" });
  #partial = { reasoning: el("pre", { class: "dim" }), text: el("pre") };
  #reply = el("article", { class: "message partial", hidden: true },
    el("header", {}, el("b", {}, "Assistant")), el("div", { class: "prose" }, this.#partial.reasoning, this.#partial.text));
  #actions;

  element = el("div", { class: "stack" }, this.#turns, this.#reply);

  /** @param {(turn: Turn) => Child[]} actions gives the controls of a user's message */
  constructor(actions) {
    this.#actions = actions;
  }

  /** @param {Turn} turn */
  append(turn) {
    this.discard();
    this.#turns.append(...this.#turn(turn));
  }

  /** @param {Turn[]} turns */
  prepend(turns) {
    this.#turns.prepend(...turns.flatMap((turn) => this.#turn(turn)));
  }

  /** @param {{type: "text" | "reasoning", text: string}} delta */
  extend({ type, text }) {
    this.#reply.hidden = false;
    this.#partial[type]?.append(text);
  }

  /** Drops the reply in progress. */
  discard() {
    this.#reply.hidden = true;
    for (const part of Object.values(this.#partial)) fill(part);
  }

  /** Tells of a run's ending, unless that is the usual one. @param {Run} run */
  end({ error, reason, detail, invalidated }) {
    if (invalidated || reason === "stop") return;
    const failed = error && error.kind !== "aborted";
    const text = failed ? `The run failed: ${joined(error.kind, error.message)}` : error ? "The run was stopped." : `The run ended: ${joined(reason, detail)}`;
    this.#turns.append(el("p", { class: "notice", "data-tone": failed ? "faulted" : "idle" }, text));
  }

  /** @param {Call} call one that has no result yet */
  stage({ id, stage, outcome }) {
    if (!this.#results.has(id)) this.#mark(id, outcome ?? stage);
  }

  /** @param {{call: string, text: string}} progress */
  progress({ call, text }) {
    this.#calls.get(call)?.progress.replaceChildren(text.slice(-300));
  }

  /** @param {string} id @param {string} status */
  #mark(id, status) {
    this.#calls.get(id)?.status.replaceChildren(badge(status.replace("_", " "), TONES[status] ?? "idle"));
  }

  /** @param {Turn} turn @returns {HTMLElement[]} */
  #turn(turn) {
    const blocks = turn.blocks.map((block) => this.#block(block));
    if (turn.role === "tool") return [];
    const typed = turn.role === "user" && turn.status !== "runtime";
    return [el("article", { class: typed ? "message user" : "message" },
      el("header", {}, el("b", {}, typed ? "User" : turn.role === "user" ? "Runtime" : "Assistant"), time(turn.at),
        turn.status && turn.status !== "runtime" && badge(turn.status, "idle"),
        typed && el("span", { class: "row" }, this.#actions(turn))),
      blocks)];
  }

  /** @param {Block} block @returns {Child} */
  #block(block) {
    const id = block.id ?? "";
    switch (block.type) {
      case "text":
        return el("div", { class: "prose" }, passage(block.text ?? ""));
      case "reasoning":
        return block.text && el("details", { class: "prose dim" }, el("summary", {}, "Reasoning"), passage(block.text));
      case "tool_call":
        return this.#call(id, block);
      case "tool_result":
        this.#results.set(id, block);
        this.#showResult(id);
        return null;
      case "opaque":
        return null;
      default:
        return attachment(block);
    }
  }

  /** @param {string} id @param {Block} block @returns {HTMLElement} */
  #call(id, { name, raw_input = "" }) {
    const parts = { status: el("span"), progress: el("span", { class: "progress" }), result: el("div") };
    this.#calls.set(id, parts);
    this.#showResult(id);
    return el("details", { class: "call" },
      el("summary", {}, el("b", { class: "name" }, name), el("code", { class: "dim" }, raw_input.slice(0, 200)), parts.status, parts.progress),
      el("h2", {}, "Arguments"), showJSON(raw_input), parts.result);
  }

  /** @param {string} id */
  #showResult(id) {
    const [call, result] = [this.#calls.get(id), this.#results.get(id)];
    if (!call || !result) return;
    this.#mark(id, result.outcome ?? "success");
    fill(call.progress);
    fill(call.result, el("h2", {}, "Result"), showJSON(result.text ?? ""), result.files?.map(attachment));
  }
}

/** A file or a source is named, and never loaded. @param {Block} block @returns {HTMLElement} */
const attachment = ({ type, name, media_type, url }) => el("p", { class: "dim" }, `${type}: ${joined(name, media_type, url)}`);
