// The cards on which a person decides calls, in the inbox and in a conversation.

/** @import { Call, Session } from "./types.js" */
import { Problem, get, post, sessionPath } from "./api.js";
import { badge, button, el, fill, formatTime, indentJSON, isJSON, joined, passage, showJSON } from "./dom.js";
import { alertLine, explain, field, oneAtATime, sessionLink } from "./parts.js";
import { keep, recall } from "./storage.js";

/** @typedef {{title: string, text: string, choices: [choice: string, label: string, done: string][]}} Kind */

/** @type {Record<string, Kind>} */
const KINDS = {
  approval: { title: "approval", text: "Reason (optional)", choices: [["approve", "Approve", "Approved."], ["deny", "Deny", "Denied."]] },
  question: { title: "question", text: "Answer", choices: [["answer", "Answer", "Answered."], ["deny", "Decline", "Declined."]] },
  indeterminate: {
    title: "outcome unknown", text: "Result",
    choices: [["answer", "Give the result", "Answered."], ["rerun", "Run again", "It runs again."], ["deny", "Say that it failed", "It counts as failed."]],
  },
  client: { title: "client's tool", text: "Result", choices: [["answer", "Give the result", "Answered."], ["deny", "Decline", "Declined."]] },
};

/**
 * Names all that a person decides on. An id is not enough: a call can be held again, and a deleted session's id can be used again.
 * @param {string} session @param {Call} call @returns {string}
 */
const holdName = (session, call) => JSON.stringify(["call", session, call.id, call.name, call.raw_input, call.kind, call.expires, call.prompt]);

/** Escapes the characters that are invisible or reorder text, so that an approver sees what will run. @param {string} text @returns {string} */
const revealed = (text) => text.replace(/[\p{Cf}\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}]/gu, (found) =>
  found.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`));

/**
 * Keeps an element filled with a card for each call that waits. A card is never drawn twice, so
 * that what is typed in it stays.
 * @param {HTMLElement} list
 * @param {(card: HTMLElement) => void} onDone is told of a card that has ended and has nothing more to tell
 * @param {string} [session] that of the calls, if they do not name theirs
 * @returns {(calls: Call[]) => void} takes the calls that wait now
 */
export function decisionCards(list, onDone, session = "") {
  /** @type {Map<string, () => void>} */
  const shown = new Map();
  return (calls) => {
    const waiting = new Map(calls.map((call) => [holdName(call.session ?? session, call), call]));
    for (const [name, gone] of shown) {
      if (waiting.has(name)) continue;
      shown.delete(name);
      gone();
    }
    for (const [name, call] of waiting) {
      if (shown.has(name)) continue;
      const { card, gone } = decisionCard(call.session ?? session, call, onDone);
      list.append(card);
      shown.set(name, gone);
    }
  };
}

/**
 * @param {string} session
 * @param {Call} call
 * @param {(card: HTMLElement) => void} onDone
 * @returns {{card: HTMLElement, gone: () => void}} gone says that the call no longer waits
 */
function decisionCard(session, call, onDone) {
  const kind = KINDS[call.kind ?? ""] ?? KINDS.client;
  const name = holdName(session, call);
  const proposed = indentJSON(revealed(call.raw_input || "{}"));
  /** @type {{text?: string, input?: string}} */
  const draft = recall(name) ?? {};
  let [editing, ended, missing] = [draft.input !== undefined, false, false];

  /** @returns {void} */
  const save = () => keep(name, text.value || editing ? { text: text.value, input: editing ? input.value : undefined } : undefined);
  const text = el("textarea", { rows: 1, oninput: save }, draft.text);
  const input = el("textarea", { class: "code", rows: 6, spellcheck: "false", oninput: save }, draft.input ?? proposed);
  const [viewer, editor] = [showJSON(proposed), field("Arguments", input)];
  const edited = () => editing && input.value !== proposed;
  const choices = kind.choices.map(([choice, label, done], i) =>
    // The second click of a double click may land on a card that has taken this one's place.
    button(label, (event) => event.detail > 1 || choose(choice, done), { class: i === 0 ? "primary" : choice === "deny" && "danger" }));
  const edit = button("Edit", () => {
    [editing, input.value] = [!editing, proposed];
    save();
    showEditing();
    if (editing) input.focus();
  });
  const [alert, actions] = [alertLine(), el("div", { class: "row actions" }, choices, call.kind === "approval" && edit)];
  const card = el("article", { class: "card stack decision", "data-tone": "held", "aria-label": `${kind.title}: ${call.name} in ${session}` },
    el("header", { class: "row" }, badge(kind.title, "held"), el("b", { class: "name" }, call.name), call.session && el("span", { class: "dim" }, "in ", sessionLink(session)),
      el("span", { class: "dim" }, joined(call.asked_by && `for ${call.asked_by}`, call.asked && formatTime(call.asked)))),
    call.prompt && el("div", { class: "prose" }, passage(call.kind === "approval" ? revealed(call.prompt) : call.prompt)),
    !(call.kind === "question" && call.name === "ask_user") && viewer, editor,
    call.blocked && el("p", { class: "notice" }, `This server would not run it: ${call.blocked}`),
    field(kind.text, text), alert, actions);
  if (call.expires) actions.append(el("span", { class: "aside" }, `Expires ${formatTime(call.expires)}`));
  const run = oneAtATime(card, alert);
  showEditing();

  function showEditing() {
    [viewer.hidden, editor.hidden] = [editing, !editing];
    fill(edit, editing ? "Discard the edit" : "Edit");
    fill(choices[0], editing ? "Approve as edited" : kind.choices[0][1]);
  }

  /** @param {string} choice @returns {string} */
  function bodyOf(choice) {
    if (choice === "answer" && !text.value.trim()) throw new Error(`write the ${kind.text.toLowerCase()} first`);
    const body = JSON.stringify({ choice, text: text.value });
    if (choice !== "approve" || !edited()) return body;
    if (!isJSON(input.value) || !input.value.trim().startsWith("{")) throw new Error("the arguments must be one JSON object");
    return `${body.slice(0, -1)},"input":${input.value}}`; // as typed, since parsing would round long numbers
  }

  /** @param {string} choice @param {string} done */
  async function choose(choice, done) {
    await run(async () => {
      const body = bodyOf(choice);
      // A decision names only the call's id, and this card may be older than what waits under that.
      /** @type {Session} */
      const { pending } = await get(sessionPath(session), {});
      if (pending?.some((now) => now.id === call.id && holdName(session, now) !== name)) {
        return end("This came too late. Something else waits in its place.", "faulted", false);
      }
      try {
        await post(sessionPath(session, "calls", call.id, "decide"), body);
        end(done, choice === "deny" ? "idle" : "settled", true);
      } catch (error) {
        if (!(error instanceof Problem && /^(decided|expired|unknown)$/.test(error.kind ?? ""))) throw error;
        end(`This came too late. ${explain(error)}`, "faulted", false);
      }
    });
    if (missing) gone();
  }

  /** @param {string} outcome @param {string} tone @param {boolean} done if not, the card stays until it is dismissed */
  function end(outcome, tone, done) {
    const focused = actions.contains(document.activeElement);
    const status = el("b", { class: "outcome", role: "status", tabindex: -1 }, outcome);
    ended = text.readOnly = input.readOnly = true;
    card.dataset.tone = tone;
    keep(name, undefined);
    fill(actions, status, !done && button("Dismiss", () => {
      onDone(card);
      card.remove();
    }));
    if (focused) status.focus({ preventScroll: true });
    if (done) onDone(card);
  }

  function gone() {
    missing = true;
    if (!ended && !card.hasAttribute("data-busy")) end("This no longer waits for a decision.", "idle", !text.value && !edited() && !alert.textContent);
  }
  return { card, gone };
}
