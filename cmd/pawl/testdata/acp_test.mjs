// Usage, in an empty folder: node acp_test.mjs FOLDER_OF_NODE_MODULES COMMAND [ARGUMENT...]
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

const [modules, program, ...args] = process.argv.slice(2);
const { resolve } = createRequire(join(modules, "index.js"));
const acp = await import(pathToFileURL(resolve("@agentclientprotocol/sdk")));
const { agent, client } = acp.methods;

// A Queue hands over items in order, whether they come before or after they are wanted.
class Queue extends EventEmitter {
  items = [];
  add(item) {
    this.items.push(item);
    this.emit("item");
  }
  async next() {
    while (this.items.length === 0) await once(this, "item");
    return this.items.shift();
  }
}

// newModel serves chat completions, and has the test write each reply.
async function newModel(t) {
  const calls = new Queue();
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    response.setHeader("Content-Type", "text/event-stream");
    const send = (delta, finish_reason) => response.write(`data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`);
    const finish = (reason, delta = {}) => (send(delta, reason), response.end("data: [DONE]\n\n"));
    const use = (name, input) => finish("tool_calls", { tool_calls: [{ index: 0, id: "x", function: { name, arguments: JSON.stringify(input) } }] });
    calls.add({ body, send, finish, use });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(calls, { url: `http://127.0.0.1:${server.address().port}/v1` });
}

// newEditor starts the command, and folds its updates as an editor does.
async function newEditor(t, model) {
  const child = spawn(program, [...args, "--model=openai-chat:m", `--base-url=${model.url}`], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  t.after(() => child.kill("SIGKILL"));
  let stdout = "";
  child.stdout.on("data", (data) => (stdout += data));
  const changes = new EventEmitter();
  const e = { asks: new Queue(), calls: {}, user_message_chunk: "", agent_message_chunk: "", agent_thought_chunk: "" };
  const connection = acp
    .client({ name: "test" })
    .onRequest(client.session.requestPermission, ({ params }) =>
      new Promise((reply) => e.asks.add({ ...params, choose: (optionId) => reply({ outcome: { outcome: "selected", optionId } }) })))
    .onNotification(client.session.update, ({ params: { update } }) => {
      if (update.toolCallId) e.calls[update.toolCallId] = { ...e.calls[update.toolCallId], ...update };
      else e[update.sessionUpdate] += update.content.text ?? `<${update.content.type}>`;
      changes.emit("change");
    })
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  e.request = (method, params) => connection.agent.request(method, params);
  e.notify = (method, params) => connection.agent.notify(method, params);
  e.say = (sessionId, text, ...more) => e.request(agent.session.prompt, { sessionId, prompt: [{ type: "text", text }, ...more] });
  e.until = async (check) => {
    while (!check()) await once(changes, "change");
  };
  e.kill = () => (child.kill("SIGKILL"), exited);
  e.quit = async () => {
    child.stdin.end();
    assert.deepEqual(await exited, [0, null]);
    for (const line of stdout.trimEnd().split("\n")) assert.equal(JSON.parse(line).jsonrpc, "2.0");
  };
  const hello = await e.request(agent.initialize, { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
  assert.equal(hello.protocolVersion, acp.PROTOCOL_VERSION);
  assert.equal(hello.agentCapabilities.loadSession, true);
  return e;
}

function newProject(name, mcpServers = []) {
  mkdirSync(name);
  return { cwd: realpathSync(name), mcpServers };
}

test("a run goes on after a kill at an approval, in a reply and in a tool", async (t) => {
  const model = await newModel(t);
  const project = newProject("killed");
  const path = join(project.cwd, "a.txt");
  writeFileSync(path, "one two\n");
  let editor = await newEditor(t, model);
  const { sessionId, modes } = await editor.request(agent.session.new, project);
  assert.equal(modes.currentModeId, "manual");
  const restart = async () => {
    await editor.kill();
    editor = await newEditor(t, model);
    await editor.request(agent.session.load, { sessionId, ...project });
  };

  const cutOff = assert.rejects(editor.say(sessionId, "Edit", { type: "resource", resource: { uri: "file:///notes", text: "Use digits." } }));
  let reply = await model.next();
  assert.match(reply.body, /Use digits/);
  reply.send({ reasoning_content: "Easy." });
  reply.send({ content: "I will." });
  await editor.until(() => editor.agent_message_chunk === "I will." && editor.agent_thought_chunk === "Easy.");
  reply.use("edit_file", { path: "a.txt", old: "two", new: "2 two" });
  const first = await editor.asks.next();
  const diff = { type: "diff", path, oldText: "one two\n", newText: "one 2 two\n" };
  assert.deepEqual([first.toolCall.kind, first.toolCall.locations, first.toolCall.content], ["edit", [{ path }], [diff]]);

  await restart();
  await cutOff;
  const again = await editor.asks.next();
  assert.deepEqual([editor.user_message_chunk, editor.agent_message_chunk], ["Edit<resource>", "I will."]);
  assert.deepEqual(again.toolCall, first.toolCall);
  assert.equal(readFileSync(path, "utf8"), diff.oldText);
  again.choose("allow");
  (await model.next()).send({ content: " Lost" });
  await editor.until(() => editor.agent_message_chunk.endsWith("Lost"));
  assert.deepEqual([editor.calls.c1.status, editor.calls.c1.content[0]], ["completed", diff]);

  await restart();
  (await model.next()).use("shell", { command: "echo ran >> log; while echo ran; do sleep 0.1; done" });
  (await editor.asks.next()).choose("allow");
  await editor.until(() => editor.calls.c2?.content?.[0]?.content.text.includes("ran"));
  assert.deepEqual([editor.calls.c2.kind, editor.calls.c2.status], ["execute", "in_progress"]);

  await restart();
  const unknown = await editor.asks.next();
  assert.deepEqual(unknown.options.map((o) => o.optionId), ["worked", "rerun", "failed"]);
  unknown.choose("worked");
  (await model.next()).finish("stop", { content: " Done." });
  await editor.until(() => editor.agent_message_chunk.endsWith("Done."));
  assert.equal(editor.agent_message_chunk, "I will. Done.");
  assert.deepEqual([readFileSync(path, "utf8"), readFileSync(join(project.cwd, "log"), "utf8")], [diff.newText, "ran\n"]);
  await editor.quit();
});

test("a turn uses the editor's MCP server, and another is cancelled", async (t) => {
  const model = await newModel(t);
  const everything = join(modules, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");
  const project = newProject("served", [
    { name: "all", command: process.execPath, args: [everything], env: [{ name: "FROM_EDITOR", value: "yes" }] },
    { name: "broken", command: join(realpathSync("."), "missing"), args: [], env: [] },
  ]);
  const editor = await newEditor(t, model);
  const { sessionId } = await editor.request(agent.session.new, project);
  await assert.rejects(editor.say(sessionId, "x".repeat(11 << 20)), { code: -32600 });

  let turn = editor.say(sessionId, "Look");
  (await model.next()).use("get-env", {});
  (await editor.asks.next()).choose("allow");
  (await model.next()).finish("stop", { content: "Done." });
  assert.deepEqual(await turn, { stopReason: "end_turn" });
  assert.equal(editor.agent_message_chunk, "Done.");
  assert.match(editor.calls.c1.content[0].content.text, /"FROM_EDITOR": "yes"/);

  turn = editor.say(sessionId, "More");
  await model.next();
  await editor.notify(agent.session.cancel, { sessionId });
  assert.deepEqual(await turn, { stopReason: "cancelled" });
  await editor.quit();
});

test("a run is not picked up in another folder", async (t) => {
  const model = await newModel(t);
  const [here, there] = [newProject("here"), newProject("there")];
  let editor = await newEditor(t, model);
  const { sessionId } = await editor.request(agent.session.new, here);
  const turn = editor.say(sessionId, "Write").catch(() => {});
  (await model.next()).use("write_file", { path: "a", content: "a" });
  await editor.asks.next();
  await editor.quit();
  await turn;

  editor = await newEditor(t, model);
  await editor.request(agent.session.load, { sessionId, ...there });
  const { options, toolCall } = await editor.asks.next();
  assert.deepEqual(options.map((o) => o.optionId), ["reject"]);
  assert.equal(toolCall.content[0].content.text, `This cannot run here: it is bound to the workspace ${here.cwd}`);
  await editor.request(agent.session.load, { sessionId, ...here });
  (await editor.asks.next()).choose("allow");
  (await model.next()).finish("stop", { content: "Done." });
  assert.equal(readFileSync(join(here.cwd, "a"), "utf8"), "a");
  assert.throws(() => readFileSync(join(there.cwd, "a")));
  await editor.quit();
});
