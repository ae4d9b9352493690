// The form that starts a session.

/** @import { Screen } from "./types.js" */
import { Problem, post, sessionPath } from "./api.js";
import { el, fill } from "./dom.js";
import { SESSION_ID, address, alertLine, enterSubmits, field, heading, oneAtATime, submitting } from "./parts.js";
import { dropDraft, keep, keyFor, randomHex, recall } from "./storage.js";

const DRAFT = "new session";

/** @param {HTMLElement} root @param {Screen} screen */
export function showStart(root, { signal }) {
  /** @type {{session: string, agent: string, text: string}} */
  const draft = recall(DRAFT) ?? { session: `chat-${randomHex(4)}`, agent: "", text: "" };
  const text = el("textarea", { class: "tall", rows: 5, required: true, autofocus: true, onkeydown: enterSubmits }, draft.text);
  const session = el("input", { value: draft.session, required: true, pattern: SESSION_ID, title: "Up to 128 letters, digits and _ . : @ -" });
  const agent = el("input", { value: draft.agent, placeholder: "The default" });
  const written = () => ({ session: session.value, agent: agent.value.trim(), text: text.value });

  async function start() {
    const { session: id, ...input } = written();
    try {
      await post(sessionPath(id, "runs"), { ...input, expect: 0 }, { key: keyFor(DRAFT, written()) });
    } catch (error) {
      throw error instanceof Problem && error.kind === "stale" ? new Error(`there is already a session ${id}; choose another id`) : error;
    }
    dropDraft(DRAFT);
    if (!signal.aborted) location.hash = address(sessionPath(id));
  }

  const alert = alertLine();
  const form = el("form", { class: "card stack", oninput: () => keep(DRAFT, written()), onsubmit: submitting(() => run(start)) },
    field("Message", text),
    el("div", { class: "filters" }, field("Session id", session), field("Agent", agent)),
    alert, el("div", {}, el("button", { class: "primary" }, "Start")));
  const run = oneAtATime(form, alert);
  fill(root, heading("New session"), form).classList.add("narrow");
}
