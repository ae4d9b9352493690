// The box in which a person writes a message, or revises an earlier one.

/** @import { Turn } from "./types.js" */
import { Problem, mayPass, post, sessionPath } from "./api.js";
import { button, el, fill } from "./dom.js";
import { alertLine, enterSubmits, explain, oneAtATime, submitting } from "./parts.js";
import { dropDraft, keep, keyFor, recall } from "./storage.js";

/** @typedef {{turn: string, text: string, files: object[]}} Original the turn that is being revised */

/**
 * @param {string} session
 * @param {() => void} onSent
 * @returns {{element: HTMLElement, focus: () => void, revise: (turn: Turn) => void, offerStop: (run: string | undefined) => void}}
 */
export function composer(session, onSent) {
  /** @type {Original | undefined} */
  let original = recall(`revising ${session}`);
  /** @type {string | undefined} */
  let running;
  // A message and each revision have drafts of their own, so that none displaces another.
  const draft = () => `message ${session} ${original?.turn ?? ""}`;

  const box = el("textarea", { rows: 1, "aria-label": "Message", placeholder: "Write a message", onkeydown: enterSubmits, oninput: () => {
    keep(draft(), box.value);
    fill(question);
  } });
  const submit = el("button", { class: "primary" });
  const stop = button("Stop", () => runStop(async () => {
    await post(sessionPath(session, "runs", running ?? "", "abort"), {});
    box.focus();
  }), { class: "danger", hidden: true });
  const replaced = el("span", { class: "dim" });
  const revising = el("div", { class: "row" }, replaced,
    button("Cancel the revision", () => {
      dropDraft(draft());
      turnTo(undefined);
    }, { class: "small" }));
  const [alert, question] = [alertLine(), el("div", { class: "notice row", role: "alert" })];
  /** @type {HTMLElement} */
  const element = el("form", { class: "card stack composer", onsubmit: submitting(() => run(send)) },
    revising, question, alert, el("div", { class: "entry" }, box, stop, submit));
  const [run, runStop] = [oneAtATime(element, alert), oneAtATime(stop, alert)];
  show();

  function show() {
    box.value = recall(draft()) ?? original?.text ?? "";
    revising.hidden = !original;
    fill(replaced, original && `This replaces “${original.text.replace(/^(.{40}).+/su, "$1…")}” and all that followed it.`);
    fill(submit, original ? "Send the revision" : "Send");
    fill(question);
    fill(alert);
  }

  /** @param {Original | undefined} turn */
  function turnTo(turn) {
    keep(`revising ${session}`, (original = turn));
    show();
    box.focus();
  }

  /** @param {string} [confirm] */
  async function send(confirm) {
    const [name, text, revised] = [draft(), box.value, original];
    if (!text.trim() && !revised?.files.length) return;
    // A revision with no content asks the same words again.
    const body = revised ? { turn: revised.turn, confirm, ...(text !== revised.text && { text, files: revised.files }) } : { text };
    try {
      await post(sessionPath(session, revised ? "revise" : "runs"), body, { key: keyFor(name, text) });
    } catch (error) {
      if (error instanceof Problem && error.kind === "unconfirmed") return ask(error.digest);
      throw mayPass(error) ? new Error(`${explain(error)} Send it again: it will not be taken twice.`) : error;
    }
    // What was typed while it was on its way is the start of the next message.
    const now = recall(name) ?? text;
    const rest = now.startsWith(text) ? now.slice(text.length) : now;
    dropDraft(name);
    if (rest) keep(name, rest);
    if (name === draft()) turnTo(undefined);
    onSent();
  }

  /** @param {string | undefined} digest */
  function ask(digest) {
    const yes = button("Revise anyway", () => run(() => send(digest)), { class: "danger" });
    fill(question, "Tools were called after this message, and what they did will not be undone.", yes);
    yes.focus();
  }

  return {
    element,
    focus: () => box.focus(),
    revise: ({ id, blocks }) => turnTo({
      turn: id,
      text: blocks.filter((block) => block.type === "text").map((block) => block.text).join("\n"),
      files: blocks.filter((block) => block.type === "file").map(({ name, media_type, data, url }) => ({ name, media_type, data, url })),
    }),
    offerStop(id) {
      if (!id && document.activeElement === stop) box.focus();
      running = id;
      stop.hidden = !id;
    },
  };
}
