// Usage: node browse.mjs PAGE_URL
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, test } from "node:test";

const { PAWL_TEST_NODE, PAWL_TEST_CHROMIUM, PAWL_TEST_SCREENSHOTS } = process.env;
const { chromium } = createRequire(join(PAWL_TEST_NODE, "index.js"))("playwright-core");
const url = process.argv[2];
const browser = await chromium.launch({ executablePath: PAWL_TEST_CHROMIUM });
const context = await browser.newContext({ viewport: { width: 800, height: 900 }, timezoneId: "Europe/Oslo" });
context.setDefaultTimeout(90_000);
const problems = [];
context.on("weberror", (error) => problems.push(error.error().message));
after(() => browser.close());

// A tab looks for news only when the test calls poll.
await context.addInitScript(() => {
  const timers = new Map();
  let last = 0;
  window.setInterval = (fn) => (timers.set(++last, fn), last);
  window.clearInterval = (id) => timers.delete(id);
  window.poll = () => timers.forEach((fn) => fn());
});

async function open(t, chat) {
  const page = await context.newPage();
  t.after(() => page.close());
  const loaded = () => page.waitForResponse(/\/messages/);
  await Promise.all([loaded(), page.goto(`${url}/#${chat}`)]);
  const tab = {
    page,
    sees: (text) => page.getByText(text).last().waitFor(),
    idle: () => page.locator("main[data-status=ready]").waitFor(),
    click: (name) => page.getByRole("button", { name }).click(),
    shown: () => page.locator("article").allInnerTexts(),
    reload: () => Promise.all([loaded(), page.reload()]),
    async say(text, reply) {
      await page.getByLabel("Message").fill(text);
      await tab.click("Send");
      await tab.sees(reply);
    },
    // polls looks for news until it has brought some text.
    polls: (text) => page.waitForFunction((text) => document.body.innerText.includes(text) || void window.poll(), text, { polling: 100 }),
    // survivesReload checks that a reload shows the same.
    async survivesReload() {
      await tab.idle();
      const before = await tab.shown();
      await tab.reload();
      await page.locator("article").nth(before.length - 1).getByText(/./).first().waitFor();
      await tab.idle();
      assert.deepEqual(await tab.shown(), before);
    },
    // regenerates waits for the whole of the server's answer, and returns its status.
    async regenerates(button = "Regenerate") {
      const [response] = await Promise.all([page.waitForResponse((r) => r.request().method() === "POST"), tab.click(button)]);
      await page.locator(response.ok() ? "main[data-status=ready]" : "[role=alert]").waitFor();
      return response.status();
    },
  };
  return tab;
}

const goOn = () => fetch(`${url}/go-on`);
const done = "That is all from me for now.";

test("a reply streams, and survives a reload during and after its run", async (t) => {
  const tab = await open(t, "story");
  await tab.say("a story", "Once upon");
  await tab.reload();
  await tab.sees("Once upon");
  await tab.page.locator("main[data-status=streaming]").waitFor();
  assert.deepEqual((await tab.shown()).map((text) => text.trim()), ["a story", "Once upon"]);
  await goOn();
  await tab.sees("70 tokens");
  assert.match((await tab.shown()).join("|"), /^a story\|Once upon a time (a parcel went from van to van, and ){8}it arrived\.\s+70 tokens$/);
  await tab.survivesReload();
});

test("Stop ends the run", async (t) => {
  const tab = await open(t, "stop");
  await tab.say("a story", "Once upon");
  await tab.click("Stop");
  await tab.sees("Ended early: aborted");
  await tab.reload();
  await tab.sees("Ended early: aborted");
  await tab.say("hello", "You said: hello");
});

test("an approval survives a reload, and regenerating after it asks first", async (t) => {
  const tab = await open(t, "refund");
  await tab.say("a refund", "Approve");
  await tab.survivesReload();
  await tab.click("Approve");
  await tab.sees(done);
  await tab.sees("Refunded A17.");
  await tab.survivesReload();
  assert.equal(await tab.regenerates(), 409);
  assert.equal(await tab.regenerates("Go on"), 200);
  await tab.click("Deny");
  await tab.sees(done);
  assert.match((await tab.shown()).join("|"), /^a refund\|refund {"order":"A17"} Denied\s+That is all[^|]*$/);
});

test("the browser runs tools, and a harmless one is regenerated unasked", async (t) => {
  const tab = await open(t, "tools");
  await tab.say("the time", done);
  await tab.sees("Europe/Oslo");
  assert.equal(await tab.regenerates(), 200);
  await tab.sees(done);
  await tab.say("my clipboard", "NotAllowedError");
  await tab.page.getByText(done).nth(1).waitFor();
  await tab.survivesReload();
  assert.equal((await tab.shown()).length, 4);
});

test("photos are sent once, and one that is too large is refused", async (t) => {
  const tab = await open(t, "photos");
  const attach = (name, size) =>
    tab.page.getByLabel("Photos").evaluate(async (input, [name, size]) => {
      const canvas = new OffscreenCanvas(96, 64);
      Object.assign(canvas.getContext("2d"), { fillStyle: "teal" }).fillRect(0, 0, 96, 64);
      const image = await canvas.convertToBlob();
      const files = new DataTransfer();
      files.items.add(new File([image, new Uint8Array(size - image.size)], name, { type: "image/png" }));
      input.files = files.files;
    }, [name, size]);
  for (const name of ["a.png", "b.png", "c.png"]) {
    await attach(name, 2_200_000);
    await tab.say("look", `I see ${name}, of 2200000 bytes.`);
  }
  await tab.say("thanks", "You said: thanks");
  await tab.survivesReload();
  assert.equal(await tab.page.getByAltText("c.png").evaluate((img) => img.decode().then(() => img.naturalWidth)), 96);
  await attach("huge.png", 6_400_000);
  await tab.say("look", "the body is longer than 8388608 bytes");
  await tab.say("sorry", "You said: sorry");
});

test("a stale tab is refused, and catches up, also with a late outcome", async (t) => {
  const first = await open(t, "tabs");
  await first.say("one", "You said: one");
  await first.idle();
  const second = await open(t, "tabs");
  await second.sees("You said: one");
  await second.say("the time", done);
  await second.idle();
  assert.equal(await first.regenerates(), 409);
  await first.sees("the conversation has changed");
  await first.click("Show the latest");
  await first.sees("Europe/Oslo");

  await first.say("a report", "only a receipt");
  await first.page.getByText(done).nth(1).waitFor();
  await first.idle();
  await goOn();
  for (const tab of [first, second]) {
    await tab.polls("Your report is ready.");
    await tab.sees('report has ended: "12 orders"');
    await tab.sees("4 tokens");
  }
  assert.deepEqual(await first.shown(), await second.shown());
  await second.say("a refund", "Approve");
  if (PAWL_TEST_SCREENSHOTS) await second.page.screenshot({ path: join(PAWL_TEST_SCREENSHOTS, "react.png"), fullPage: true });
  await first.polls("Approve");
  await first.click("Approve");
  await second.polls("Refunded A17.");
});

test("no page threw", () => assert.deepEqual(problems, []));
