// Usage: node client_test.mjs FOLDER_OF_NODE_MODULES SERVER_URL
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterEach, test } from "node:test";

const [modules, url] = process.argv.slice(2);
const { HttpAgent } = createRequire(join(modules, "index.js"))("@ag-ui/client");
const headers = { Authorization: "Bearer acme/ann" };

// The client only warns of what it has to strip or cannot place.
const warnings = [];
console.warn = (...words) => warnings.push(words.join(" "));
afterEach(() => assert.deepEqual(warnings.splice(0), []));

async function api(method, path, body) {
  const response = await fetch(url + path, { method, headers: { ...headers, "Content-Type": "application/json" }, body: body && JSON.stringify(body) });
  assert.ok(response.ok, `${path}: ${response.status}`);
  return response.text();
}

const describe = (m) =>
  `${m.role}: ${typeof m.content === "object" ? JSON.stringify(m.content) : m.content ?? ""}` +
  (m.toolCalls ?? []).map((c) => ` ${c.function.name}${c.function.arguments}`).join("");

class Tab extends HttpAgent {
  constructor(threadId = randomUUID()) {
    super({ url: `${url}/v1/agui`, headers, threadId });
  }
  // go runs the agent, and returns the last event. It calls back once the reply has some text.
  async go(parameters, text, then) {
    this.events = [];
    await this.runAgent(parameters, {
      onEvent: ({ event }) => void this.events.push(event),
      onMessagesChanged: ({ messages }) => {
        if (text && messages.at(-1)?.content === text) {
          text = undefined;
          then();
        }
      },
    });
    return this.events.at(-1);
  }
  say(content, ...rest) {
    this.addMessage({ id: randomUUID(), role: "user", content });
    return this.go(...rest);
  }
  resume(...payloads) {
    const entry = (payload) => (payload ? { status: "resolved", payload } : { status: "cancelled" });
    return this.go({ resume: this.pendingInterrupts.map(({ id }, i) => ({ interruptId: id, ...entry(payloads[i]) })) });
  }
  give(toolCallId, result) {
    this.addMessage({ id: randomUUID(), role: "tool", toolCallId, content: "", ...result });
  }
  get shown() {
    return this.messages.map(describe).filter((line) => line !== "reasoning: ");
  }
  get types() {
    return this.events.map((e) => e.type).filter((type, i, all) => type !== all[i - 1]);
  }
  // A new tab must show the same.
  async agrees() {
    const other = new Tab(this.threadId);
    await other.go();
    assert.deepEqual(this.shown, other.shown);
    assert.deepEqual(this.pendingInterrupts, other.pendingInterrupts);
  }
}

test("reasoning, a tool and an approval stream without a snapshot", async () => {
  const tab = new Tab();
  assert.equal((await tab.go()).outcome.type, "success");
  await tab.say("use weather pay");
  const call = ["TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END"];
  const text = ["TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"];
  assert.deepEqual(tab.types, [
    "RUN_STARTED", "REASONING_START", "REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT", "REASONING_MESSAGE_END", "REASONING_END",
    ...text, ...call, ...call, "TOOL_CALL_RESULT", "RUN_FINISHED",
  ]);
  const [interrupt] = tab.pendingInterrupts;
  assert.deepEqual([interrupt.reason, interrupt.toolCallId, interrupt.metadata.call.input], ["tool_call", "c2", { n: 5 }]);
  await tab.agrees();
  assert.equal((await tab.resume({ approved: true })).outcome.type, "success");
  assert.deepEqual(tab.types, ["RUN_STARTED", "TOOL_CALL_RESULT", ...text, "RUN_FINISHED"]);
  assert.deepEqual(tab.shown, [
    "user: use weather pay", "reasoning: Tools help.", 'assistant: One moment. weather{} pay{"n":5}', "tool: clear", "tool: paid 5", "assistant: Heard clear paid 5",
  ]);
  await tab.say("thanks");
  assert.deepEqual(tab.types, ["RUN_STARTED", ...text, "RUN_FINISHED"]);
  await tab.agrees();
});

test("approvals are edited, denied and cancelled, and a question is answered", async () => {
  const tab = new Tab();
  await tab.say("use pay pay pay ask_user");
  for (const payload of [{ approved: true, editedArgs: { n: 7 } }, { approved: false, reason: "too dear" }, null, { answer: "Oslo" }]) {
    const [{ id, reason, message }] = tab.pendingInterrupts;
    assert.deepEqual([reason, message], payload?.answer ? ["input_required", "Which city?"] : ["tool_call", "Run pay?"]);
    tab.pendingInterrupts = []; // so that the client lets them be answered one at a time
    await tab.go({ resume: [payload ? { interruptId: id, status: "resolved", payload } : { interruptId: id, status: "cancelled" }] });
  }
  assert.match(tab.shown.at(-1), /^assistant: Heard .*paid 7.*too dear.*Oslo/s);
  const outcomes = tab.messages.filter((m) => m.role === "tool").map((m) => `${m.toolCallId} ${m.metadata.outcome}`);
  assert.deepEqual(outcomes.sort(), ["c1 success", "c2 denied", "c3 denied", "c4 success"]);
});

test("a sub-agent's approval is an interrupt on its call", async () => {
  const tab = new Tab();
  await tab.say("use clerk:use-pay");
  assert.deepEqual(tab.pendingInterrupts.map((i) => [i.toolCallId, i.metadata.call.name]), [["c1", "pay"]]);
  await tab.resume({ approved: true });
  assert.equal(tab.shown.at(-1), "assistant: Heard Heard paid 5");
});

test("the client runs the host's tools and its own, after any approval", async () => {
  const tab = new Tab();
  await tab.say("use locate zoom show", { tools: [{ name: "zoom", description: "Zooms", parameters: { type: "object" } }] });
  assert.deepEqual((await tab.resume({ approved: true, editedArgs: { n: 6 } })).outcome.pendingToolCallIds, ["c1", "c2", "c3"]);
  assert.equal(tab.shown.at(-1), 'assistant: One moment. locate{} zoom{} show{"n":6}');
  tab.give("c1", { content: "Oslo" });
  assert.deepEqual((await tab.go()).outcome.pendingToolCallIds, ["c2", "c3"]);
  tab.give("c2", { error: "no map" });
  tab.give("c3", { content: "shown" });
  assert.deepEqual((await tab.go()).outcome, { type: "success" });
  assert.match(tab.shown.at(-1), /^assistant: Heard Oslo .*no map.*shown/s);
  assert.equal(tab.messages.filter((m) => m.role === "tool").length, 3);
  await tab.agrees();
});

test("a result and the next message can come together", async () => {
  const tab = new Tab();
  await tab.say("use locate");
  tab.give("c1", { content: "Oslo" });
  await tab.say("next");
  assert.deepEqual(tab.shown.slice(3), ["tool: Oslo", "assistant: Heard Oslo", "user: next", "assistant: Heard next"]);
});

test("a client that is cut off picks up the reply, and so does a new tab", async () => {
  const tab = new Tab();
  await tab.say("slow", {}, "Half ", () => tab.abortRun());
  const other = new Tab(tab.threadId);
  let again;
  await other.go({}, "Half ", () => {
    const { unsubscribe } = tab.subscribe({ onRunStartedEvent: () => void api("POST", "/gate").then(unsubscribe) });
    again = tab.go();
  });
  await again;
  assert.deepEqual(tab.shown, ["user: slow", "assistant: Half and whole."]);
  assert.deepEqual(other.messages, tab.messages);
});

test("a discarded reply is taken back", async () => {
  const tab = new Tab();
  await tab.say("flaky", {}, "Lost ", () => api("POST", "/gate"));
  assert.deepEqual(tab.shown, ["user: flaky", "assistant: Heard flaky"]);
  await tab.say("again");
  assert.ok(!tab.types.includes("MESSAGES_SNAPSHOT"));
});

test("a message from a stale tab interrupts, and goes after what it had missed", async () => {
  const tab = new Tab();
  const stale = new Tab(tab.threadId);
  stale.addMessage({ id: "own", role: "system", content: "ignored" });
  let second;
  assert.equal((await tab.say("slow", {}, "Half ", () => (second = stale.say("stop")))).outcome.type, "cancelled");
  await second;
  assert.deepEqual(stale.shown, ["system: ignored", "user: slow", "assistant: Half ", "user: stop", "assistant: Heard stop"]);
});

test("a detached call interrupts nothing, and its outcome is an activity", async () => {
  const tab = new Tab();
  assert.equal((await tab.say("use refund")).outcome.type, "success");
  const { run } = JSON.parse(await api("POST", `/v1/sessions/${tab.threadId}/calls/c1/decide`, { choice: "approve" }));
  await api("GET", `/v1/sessions/${tab.threadId}/runs/${run}?wait=60`);
  await tab.say("thanks");
  assert.deepEqual(tab.shown.slice(-4), [
    'activity: {"name":"refund","outcome":"success","text":"refunded","toolCallId":"c1"}', "assistant: It is done.", "user: thanks", "assistant: Heard thanks",
  ]);
  await tab.agrees();
});

const photo = (bytes) => ({ type: "image", source: { type: "data", value: Buffer.alloc(bytes).toString("base64"), mimeType: "image/png" }, metadata: { filename: "a.png" } });

test("a photo reaches the model and a new tab", async () => {
  const tab = new Tab();
  await tab.say([photo(3), { type: "text", text: "look" }]);
  assert.equal(tab.shown.at(-1), "assistant: Heard [a.png image/png 3] look");
  const other = new Tab(tab.threadId);
  await other.go();
  assert.deepEqual(other.messages, tab.messages);
});

test("a thread outgrows the body limit unless old files are left out", async () => {
  const agent = new Tab();
  await agent.say([photo(3_300_000)]);
  assert.equal((await agent.say([photo(3_300_000)])).code, "too_large");
  agent.use((input, next) => {
    const textOnly = (m) => (Array.isArray(m.content) ? { ...m, content: m.content.filter((p) => p.type === "text") } : m);
    return next.run({ ...input, messages: input.messages.map((m, i, all) => (i < all.length - 1 ? textOnly(m) : m)) });
  });
  assert.equal((await agent.go()).outcome.type, "success");
  const other = new Tab(agent.threadId);
  await other.go();
  assert.deepEqual(other.messages.filter((m) => m.role === "user").map((m) => m.metadata?.omittedFiles), [1, undefined]);
});

test("a fault is a run's error, and the thread goes on", async () => {
  const tab = new Tab();
  assert.equal((await tab.say("fail")).code, "model_failed");
  assert.equal((await tab.say("hi")).outcome.type, "success");
});
