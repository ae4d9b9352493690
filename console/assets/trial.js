// A what-if from one model call: the form, and then the report.

/** @import { Screen } from "./types.js" */
import { get, post, sessionPath } from "./api.js";
import { button, el, fill, joined } from "./dom.js";
import { alertLine, field, loading, oneAtATime, select, sessionHeading, submitting } from "./parts.js";
import { keep, recall } from "./storage.js";
import { showReport } from "./whatif.js";

/** @typedef {{system: string, model: string, tools: string[]}} Choice */

/** @param {HTMLElement} root @param {Screen} screen */
export async function showTrial(root, { session, query, signal }) {
  const path = sessionPath(session, "whatif");
  const from = { run: query.get("run") ?? undefined, request: Number(query.get("request")) || undefined };
  const body = el("div", { class: "stack" }, loading());
  fill(root, sessionHeading(session, "whatif"), body);
  /** @type {Choice & {models: string[]}} */
  const agent = await get(path, from, signal);

  const name = `whatif ${session} ${from.run} ${from.request}`;
  /** @type {Choice} */
  const draft = recall(name) ?? agent;
  const system = el("textarea", { class: "tall", rows: 4 }, draft.system);
  const model = select("model", agent.models.map((m) => [m, m]), draft.model);
  const tools = agent.tools.map((tool) => el("input", { type: "checkbox", value: tool, checked: draft.tools.includes(tool) }));
  /** @returns {Choice} */
  const chosen = () => ({ system: system.value, model: model.value, tools: tools.filter((box) => box.checked).map((box) => box.value) });

  let trying = new AbortController();
  const cancel = button("Cancel", () => trying.abort(new Error("the what-if was cancelled")), { hidden: true });
  const [alert, status, result] = [alertLine(), el("span", { class: "dim", role: "status" }), el("div")];
  const submit = el("button", { class: "primary" }, "Run the what-if");

  async function tryIt() {
    const choice = chosen();
    const changes = {
      ...(choice.system !== agent.system.replace(/\r\n?/g, "\n") && { system: choice.system }),
      ...(choice.model !== agent.model && { model: choice.model }),
      ...(choice.tools.length < agent.tools.length && { tools: choice.tools }),
    };
    trying = new AbortController();
    cancel.hidden = false;
    fill(status, "The model is at work…");
    fill(result);
    try {
      const report = await post(path, { ...from, ...changes }, { signal: AbortSignal.any([signal, trying.signal]) });
      keep("report", { name, report }); // so that a reload need not pay for it again
      showReport(result, report);
      result.scrollIntoView({ block: "nearest" });
    } finally {
      if (document.activeElement === cancel) submit.focus();
      cancel.hidden = true;
      fill(status, result.firstChild && "The report is below.");
    }
  }

  const form = el("form", { class: "card stack", oninput: () => keep(name, chosen()), onsubmit: submitting(() => run(tryIt)) },
    el("h2", {}, joined("What if", from.request && `from request ${from.request} of its run`)),
    field("System prompt", system),
    el("div", { class: "row choices" }, field("Model", model),
      tools.length > 0 && el("fieldset", {}, el("legend", {}, "Tools"), el("div", { class: "row" }, tools.map((box) => el("label", {}, box, el("code", {}, box.value)))))),
    alert,
    el("div", { class: "row actions" }, submit, cancel, status,
      el("span", { class: "aside" }, "This calls the model. No tool runs, and the session is not changed.")));
  const run = oneAtATime(submit, alert);
  fill(body, form, result);
  if (recall("report")?.name === name) showReport(result, recall("report").report);
}
