// Usage: node agui_test.mjs FOLDER_OF_NODE_MODULES, with each new server's URL on a line of the input
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";

const { HttpAgent } = createRequire(join(process.argv[2], "index.js"))("@ag-ui/client");
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const nextURL = async () => `${(await lines.next()).value}/v1/agui`;
const open = (url) => new HttpAgent({ url, headers: { Authorization: "Bearer t" }, threadId: "s" });
const at = (text, news) => ({ onMessagesChanged: ({ messages }) => void (messages.at(-1).content === text && console.log(news)) });

const agent = open(await nextURL());
agent.addMessage({ id: "m1", role: "user", content: "Shop" });
await agent.runAgent({ tools: [{ name: "locate", description: "Says where the user is" }] });
agent.addMessage({ id: "m2", role: "tool", toolCallId: "c2", content: "Oslo" });
await agent.runAgent();
assert.deepEqual(agent.pendingInterrupts.map((i) => i.metadata.call.name), ["write_file"]);
console.log("is held");

agent.url = await nextURL();
const reloaded = open(agent.url);
await reloaded.runAgent();
assert.deepEqual(reloaded.pendingInterrupts, agent.pendingInterrupts);
const resume = [{ interruptId: agent.pendingInterrupts[0].id, status: "resolved", payload: { approved: true } }];
await assert.rejects(agent.runAgent({ resume }, at("Lost ", "has half a reply")));

agent.url = await nextURL();
await agent.runAgent({ resume }, at("Found ", "has picked it up"));
assert.deepEqual(agent.pendingInterrupts, []);
assert.deepEqual(
  agent.messages.map((m) => m.toolCalls?.[0].function.name ?? m.toolCallId ?? m.content),
  ["Shop", "read_file", "c1", "locate", "c2", "write_file", "c3", "Found it."],
);
assert.match(agent.messages[2].content, /milk/);
