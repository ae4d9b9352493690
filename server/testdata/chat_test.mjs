// Usage: node chat_test.mjs FOLDER_OF_NODE_MODULES SERVER_URL GATE_URL
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";

const [modules, url, gate] = process.argv.slice(2);
const ai = createRequire(join(modules, "index.js"))("ai");
const headers = { Authorization: "Bearer acme/ann" };

// Chat is what useChat makes, with plain state in place of React's.
class Chat extends ai.AbstractChat {
  constructor(id, messages = []) {
    const waiters = new Set();
    const changed = () => setImmediate(() => waiters.forEach((check) => check()));
    const state = {
      status: "ready",
      messages,
      snapshot: structuredClone,
      pushMessage: (m) => changed(state.messages = [...state.messages, structuredClone(m)]),
      replaceMessage: (i, m) => changed(state.messages = state.messages.with(i, structuredClone(m))),
    };
    const counts = { finished: 0 };
    super({
      id,
      state,
      transport: new ai.DefaultChatTransport({ api: `${url}/v1/chat`, headers }),
      sendAutomaticallyWhen: ai.lastAssistantMessageIsCompleteWithApprovalResponses,
      onToolCall: () => assert.fail("the client was asked to run a tool"),
      onFinish: () => changed(counts.finished++),
    });
    Object.assign(this, { waiters, counts });
  }

  until(holds) {
    return new Promise((resolve) => this.waiters.add(() => holds() && resolve()));
  }

  async respond(approved, reason) {
    const { approval } = this.lastMessage.parts.find((p) => p.state === "approval-requested");
    const before = this.counts.finished;
    await Promise.all([this.until(() => this.counts.finished > before), this.addToolApprovalResponse({ id: approval.id, approved, reason })]);
  }

  async shows(...parts) {
    assert.ifError(this.error);
    await ai.validateUIMessages({ messages: this.messages });
    const shown = this.lastMessage.parts.filter((p) => p.type !== "step-start");
    assert.deepEqual(shown.map((p) => `${p.type} ${p.text ?? p.state}`), parts);
  }
}

const get = async (path) => (await fetch(`${url}/v1/sessions/${path}`, { headers })).json();
const texts = async (id) => (await get(`${id}/turns`)).turns.map((t) => t.blocks.at(-1).text);
const asked = ["reasoning They want to pay.", "text One moment.", "tool-weather output-available"];

test("a tool run with an approval", async () => {
  const chat = new Chat("approve");
  await chat.sendMessage({ text: "pay" });
  await chat.shows(...asked, "tool-pay approval-requested");
  await chat.respond(true);
  await chat.shows(...asked, "tool-pay output-available", "text Result: success success");
  const calls = chat.lastMessage.parts.filter(ai.isToolUIPart);
  assert.deepEqual(calls.map((c) => [c.input, c.output]), [[{ city: "Oslo" }, { sky: "clear" }], [{ amount: 5 }, "paid"]]);
  await chat.sendMessage({ text: "thanks" });
  await chat.shows("text You said thanks");
  assert.equal(chat.messages.length, 4);
});

test("a denial, after the page is reloaded", async () => {
  await new Chat("deny").sendMessage({ text: "pay" });
  const chat = new Chat("deny");
  await chat.resumeStream();
  await chat.respond(false, "too dear");
  await chat.shows(...asked, "tool-pay output-denied", "text Result: success denied");
  assert.match((await texts("deny"))[2], /too dear/);
});

test("a question", async () => {
  const chat = new Chat("ask");
  await chat.sendMessage({ text: "ask" });
  assert.deepEqual(chat.lastMessage.parts.at(-1).approval.descriptor, { kind: "question", prompt: "Which city?" });
  await chat.respond(true, "Oslo");
  await chat.shows("tool-ask_user output-available", "text Result: success");
  assert.equal((await texts("ask"))[2], "Oslo");
});

test("a sub-agent's approval shows the call that will run", async () => {
  const chat = new Chat("nested");
  await chat.sendMessage({ text: "delegate" });
  await chat.shows("tool-pay approval-requested");
  assert.deepEqual(chat.lastMessage.parts.at(-1).input, { amount: 5 });
  await chat.respond(true);
  await chat.shows("tool-clerk output-available", "text Result: success");
});

test("a new message passes over an approval", async () => {
  const chat = new Chat("pass");
  await chat.sendMessage({ text: "pay" });
  await chat.sendMessage({ text: "no" });
  await chat.shows("text You said no");
});

test("editing and regenerating", async () => {
  const chat = new Chat("edit");
  await chat.sendMessage({ text: "one", files: [{ type: "file", mediaType: "text/plain", url: "data:text/plain;base64,aGk=" }] });
  assert.equal((await get("edit/turns")).turns[0].blocks[0].data, "aGk=");
  await chat.sendMessage({ text: "two" });
  await chat.regenerate();
  await chat.shows("text You said two");
  assert.deepEqual(await texts("edit"), ["one", "You said one", "two", "You said two"]);
  await chat.sendMessage({ text: "uno", messageId: chat.messages[0].id });
  await chat.shows("text You said uno");
  assert.deepEqual(await texts("edit"), ["uno", "You said uno"]);
  assert.equal((await get("edit/runs")).runs.length, 4);
});

test("regenerating a run that called tools needs confirming", async () => {
  const chat = new Chat("confirm");
  await chat.sendMessage({ text: "pay" });
  await chat.regenerate();
  const { kind, digest } = JSON.parse(chat.error.message).error;
  assert.equal(kind, "unconfirmed");
  await chat.regenerate({ body: { confirm: digest } });
  await chat.shows(...asked, "tool-pay approval-requested");
});

test("a fault is an error", async () => {
  const chat = new Chat("fail");
  await chat.sendMessage({ text: "fail" });
  assert.match(chat.error.message, /^model_failed: .*out of credit/);
});

test("stopping leaves the run going, and it can be resumed", async () => {
  const chat = new Chat("stop");
  await chat.resumeStream();
  assert.deepEqual([chat.status, chat.messages], ["ready", []]);
  const half = () => chat.until(() => chat.lastMessage.parts.at(-1)?.text === "Half ");
  await Promise.all([half().then(chat.stop), chat.sendMessage({ text: "slow" })]);
  await Promise.all([half().then(() => fetch(gate)), chat.resumeStream()]);
  await chat.shows("text Half and whole.");
  assert.equal(chat.messages.length, 2);
});
