// Usage: node chat_test.mjs FOLDER_OF_NODE_MODULES SERVER_URL GATE_URL FLAKY_SERVER_URL VERSION
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";

const [modules, url, gate, flaky, version] = process.argv.slice(2);
const ai = createRequire(join(modules, "index.js"))("ai");
const headers = { Authorization: "Bearer acme/ann", ...(version === "7" && { "Pawl-Chat-Features": "reset-step" }) };
assert.equal(createRequire(join(modules, "index.js"))("ai/package.json").version.split(".")[0], version);

// Chat is what useChat makes, with plain state in place of React's.
class Chat extends ai.AbstractChat {
  constructor(id, messages = [], base = url) {
    const waiters = new Set();
    const changed = () => setImmediate(() => waiters.forEach((check) => check()));
    const state = {
      status: "ready",
      messages,
      snapshot: structuredClone,
      pushMessage: (m) => changed(state.messages = [...state.messages, structuredClone(m)]),
      replaceMessage: (i, m) => changed(state.messages = state.messages.with(i, structuredClone(m))),
    };
    const counts = { finished: 0, ran: [] };
    super({
      id,
      state,
      transport: new ai.DefaultChatTransport({ api: `${base}/v1/chat`, headers }),
      sendAutomaticallyWhen: (s) => ai.lastAssistantMessageIsCompleteWithApprovalResponses(s) || ai.lastAssistantMessageIsCompleteWithToolCalls(s),
      onToolCall: ({ toolCall }) => {
        assert.match(toolCall.toolName, /^(locate|film)$/, "the client was asked to run the server's tool");
        counts.ran.push(toolCall.toolName);
      },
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

  async answer(result) {
    const { toolCallId } = this.lastMessage.parts.find((p) => p.state === "input-available" && !p.providerExecuted);
    const before = this.counts.finished;
    await Promise.all([this.until(() => this.counts.finished > before), this.addToolOutput({ toolCallId, ...result })]);
  }

  // reloaded checks that the server's messages are those that were streamed, and returns a chat that has them.
  async reloaded() {
    const { messages } = await (await fetch(`${url}/v1/chat/${this.id}/messages`, { headers })).json();
    await ai.validateUIMessages({ messages });
    const gist = (m) => [m.id, m.role, m.metadata, m.parts.map((p) => [p.type, p.text, p.url, p.toolCallId, p.toolCallId && p.state, p.input, p.output, p.errorText])];
    assert.deepEqual(messages.map(gist), this.messages.map(gist));
    return new Chat(this.id, messages);
  }

  get refusal() {
    return JSON.parse(this.error.message).error;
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
  assert.deepEqual(chat.lastMessage.metadata, { usage: (await get("approve")).usage });
  await chat.reloaded();
});

test("a denial, after the page is reloaded", async () => {
  await new Chat("deny").sendMessage({ text: "pay" });
  const chat = new Chat("deny");
  await chat.resumeStream();
  await chat.respond(false, "too dear");
  await chat.shows(...asked, "tool-pay output-denied", "text Result: success denied");
  assert.match((await texts("deny"))[2], /too dear/);
  chat.messages = [{ id: (await get("deny/turns")).turns[0].metadata.chat_message, role: "user", parts: [{ type: "text", text: "pay" }] }, chat.lastMessage];
  await chat.reloaded();
});

test("a question", async () => {
  const chat = new Chat("ask");
  await chat.sendMessage({ text: "ask" });
  assert.deepEqual(chat.lastMessage.parts.at(-1).approval.descriptor, { kind: "question", prompt: "Which city?" });
  await chat.respond(true, "Oslo");
  await chat.shows("tool-ask_user output-available", "text Result: success");
  assert.equal((await texts("ask"))[2], "Oslo");
});

test("a stale tab's approval does not answer the question that follows it", async () => {
  const chat = new Chat("followed");
  await chat.sendMessage({ text: "flow" });
  const tab = await chat.reloaded();
  await chat.respond(true);
  await tab.respond(true);
  await tab.shows("tool-flow approval-requested");
  await tab.respond(true, "Yes");
  await tab.shows("tool-flow output-available", "text Result: success");
  assert.equal((await texts("followed"))[2], "Yes");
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
  await chat.reloaded();
  await chat.regenerate();
  await chat.shows("text You said two");
  assert.deepEqual(await texts("edit"), ["one", "You said one", "two", "You said two"]);
  await chat.sendMessage({ text: "uno", messageId: chat.messages[0].id });
  await chat.shows("text You said uno");
  assert.deepEqual(await texts("edit"), ["uno", "You said uno"]);
  assert.equal((await get("edit/runs")).runs.length, 4);
  await chat.reloaded();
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
  assert.equal(chat.error.message, "model_failed: the model gave no usable reply");
  assert.equal(chat.lastMessage.metadata.error.kind, "model_failed");
  await fetch(`${url}/v1/chat/fail/messages`, { headers }).then((r) => r.json()).then(({ messages }) => assert.deepEqual(messages[1].metadata, chat.lastMessage.metadata));
});

test("a retry takes back the failed attempt's words, if the client can", async () => {
  const chat = new Chat("retry", [], flaky);
  const wrong = chat.until(() => chat.lastMessage.parts.at(-1)?.text === "Wrong");
  await Promise.all([wrong.then(() => fetch(`${flaky}/fail`)), chat.sendMessage({ text: "hi" })]);
  await chat.shows(...(version === "7" ? [] : ["text Wrong"]), "text Right.");
});

for (const [name, result, state, text] of [
  ["object", { output: { city: "Oslo" } }, "available", '{"city":"Oslo"}'],
  ["string", { output: "Oslo" }, "available", "Oslo"],
  ["nothing", { output: undefined }, "available", "null"],
  ["error", { state: "output-error", errorText: "no signal" }, "error", "no signal"],
]) {
  test(`a client's tool gives ${name}`, async () => {
    const first = new Chat(name);
    await first.sendMessage({ text: "locate" });
    const chat = await first.reloaded();
    await chat.resumeStream();
    await chat.answer(result);
    await chat.shows(`tool-locate output-${state}`, `text Result: ${state === "error" ? state : "success"}`);
    assert.deepEqual([first.counts.ran, chat.counts.ran, (await texts(name))[2]], [["locate"], ["locate"], text]);
    await chat.reloaded();
  });
}

test("a client's tool runs only once it is approved", async () => {
  const chat = new Chat("film");
  await chat.sendMessage({ text: "film" });
  assert.deepEqual(chat.counts.ran, []);
  await chat.respond(true);
  await chat.answer({ output: "filmed" });
  await chat.shows("tool-film output-available", "text Result: success");
  assert.deepEqual(chat.counts.ran, ["film"]);
});

test("a client's tool beside an approval", async () => {
  const chat = new Chat("both");
  await chat.sendMessage({ text: "both" });
  await chat.answer({ output: "Oslo" });
  await chat.shows("tool-locate output-available", "tool-pay approval-requested");
  await chat.respond(true);
  await chat.shows("tool-locate output-available", "tool-pay output-available", "text Result: success success");
  assert.deepEqual(chat.counts, { finished: 3, ran: ["locate"] });
});

test("a sub-agent uses a client's tool", async () => {
  const chat = new Chat("send");
  await chat.sendMessage({ text: "send" });
  await chat.answer({ output: "Oslo" });
  await chat.shows("tool-scout output-available", "text Result: success");
  await chat.reloaded();
});

const stop = async (id) => (await fetch(`${url}/v1/chat/${id}/stop`, { method: "POST", headers })).status;

test("the stop route ends the run and its stream", async () => {
  const chat = new Chat("abort");
  const half = chat.until(() => chat.lastMessage.parts.at(-1)?.text === "Half ");
  const [status] = await Promise.all([half.then(() => stop("abort")), chat.sendMessage({ text: "slow" })]);
  assert.deepEqual([status, chat.status, chat.lastMessage.metadata.error.kind, await stop("abort")], [202, "ready", "aborted", 204]);
});

test("a result that comes after a stop is posted once", async () => {
  const chat = new Chat("late");
  await chat.sendMessage({ text: "locate" });
  await stop("late");
  await chat.answer({ output: "Oslo" });
  await chat.shows("tool-locate output-error");
  assert.equal(ai.lastAssistantMessageIsCompleteWithToolCalls(chat), false);
  await chat.reloaded();
});

test("regenerating after a harmless tool needs no confirming", async () => {
  const chat = new Chat("look");
  await chat.sendMessage({ text: "look" });
  await chat.regenerate();
  await chat.shows("tool-look output-available", "text Result: success");
});

test("a stale tab revises nothing", async () => {
  const chat = new Chat("tabs");
  await chat.sendMessage({ text: "one" });
  await chat.sendMessage({ text: "two" });
  const seen = structuredClone(chat.messages);
  const body = { last: seen[3].id };
  const refuses = async (...acts) => {
    const before = await texts("tabs");
    for (const act of acts) {
      const tab = new Chat("tabs", structuredClone(seen));
      await act(tab);
      assert.equal(tab.refusal.kind, "stale", String(act));
    }
    assert.deepEqual(await texts("tabs"), before);
  };
  const always = [
    (tab) => tab.regenerate({ body }),
    (tab) => tab.regenerate({ messageId: seen[1].id, body }),
    (tab) => tab.sendMessage({ text: "dos", messageId: seen[2].id }, { body }),
  ];
  await chat.sendMessage({ text: "three" });
  await refuses(...always, (tab) => tab.regenerate());
  await chat.regenerate({ messageId: seen[3].id, body: { last: chat.lastMessage.id } });
  await refuses(...always, (tab) => tab.regenerate({ messageId: seen[3].id }));
  await chat.sendMessage({ text: "uno", messageId: seen[0].id }, { body: { last: chat.lastMessage.id } });
  await refuses(...always, (tab) => tab.regenerate(), (tab) => tab.sendMessage({ text: "dos", messageId: seen[2].id }));
  assert.deepEqual(await texts("tabs"), ["uno", "You said uno"]);
});

test("an approval of a run that another tab has replaced is stale", async () => {
  const chat = new Chat("replaced");
  await chat.sendMessage({ text: "pay" });
  const tab = await chat.reloaded();
  await chat.regenerate();
  await chat.regenerate({ body: { confirm: chat.refusal.digest } });
  await tab.respond(true);
  assert.equal(tab.refusal.kind, "stale");
});

test("regenerating a message that never arrived sends it", async () => {
  const chat = new Chat("unsent");
  await chat.sendMessage({ text: "one" });
  chat.messages = [...chat.messages, { id: "lost", role: "user", parts: [{ type: "text", text: "two" }] }];
  await chat.regenerate({ body: { last: "lost" } });
  assert.deepEqual(await texts("unsent"), ["one", "You said one", "two", "You said two"]);
});

test("stopping leaves the run going, and it can be resumed", async () => {
  const chat = new Chat("stop");
  await chat.resumeStream();
  assert.deepEqual([chat.status, chat.messages], ["ready", []]);
  const half = () => chat.until(() => chat.lastMessage.parts.at(-1)?.text === "Half ");
  await Promise.all([half().then(chat.stop), chat.sendMessage({ text: "slow" })]);
  const resumed = chat.until(() => chat.status === "streaming"); // a run that ended first would have no stream
  await Promise.all([resumed.then(() => fetch(gate)), chat.resumeStream()]);
  await chat.shows("text Half and whole.");
  assert.equal(chat.messages.length, 2);
});
