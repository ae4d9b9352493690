// The tests of the replay page, for internal/browsertest. browser_test.go writes the pages.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";

/** @import { Locator, Page } from "playwright-core" */
/** @typedef {import("../../internal/browsertest/run.mjs").Test<{dir: string, markup: string, modules: string, support: any}>} Test */

/** @param {Test} test @param {string} name @param {string} [hash] @param {object} [options] */
const show = ({ open, input }, name, hash = "", options) => open(pathToFileURL(`${input.dir}/${name}.html`) + hash, options);

/** @param {Locator} locator @param {...string} parts */
async function has(locator, ...parts) {
  const text = (await locator.allTextContents()).join("\n");
  for (const part of parts) assert.ok(text.includes(part), `${locator} lacks ${JSON.stringify(part)}: ${text.slice(0, 1500)}`);
}

/** @param {Page} page @param {number} step is shown, and named in the address */
async function isAt(page, step) {
  assert.equal(await page.getByLabel("Step number").inputValue(), String(step));
  await page.waitForFunction((hash) => location.hash === hash, `#${step}`);
}

/** @param {Page} page */
const chosen = (page) => page.locator(".replay-card").first();

/** @param {Page} page @param {string} selector presses Tab until the focus is on such an element */
async function tabTo(page, selector) {
  for (let presses = 0; presses < 40; presses++) {
    await page.keyboard.press("Tab");
    if (await page.locator(`${selector}:focus`).count()) return;
  }
  assert.fail(`Tab does not reach ${selector}`);
}

/** @param {Test} test */
export async function showsWhatHappened(test) {
  const page = await show(test, "support");
  await has(page.locator("header"), "4 runs", "10 model calls", "7 tool calls", "verified");
  await has(page.locator(".replay-outline"), "Model call 1", "Transfer to billing", "A hook narrowed the tools", "c7 · detached", "c7:pack", "c3 · sub-agent", "Run 3 revised");
  const rows = await page.locator(".replay-entry .replay-caption").allTextContents();
  assert.deepEqual(rows.slice(16, 19), ["replace c7 · detached", "reserve c7:reserve", "pack c7:pack"]);
  await page.getByRole("button", { name: "track c2" }).click();
  await has(chosen(page), "the carrier did not answer", '{\n  "order": 12345678901234567891\n}');
  await test.screenshot(page, "support");

  await page.getByRole("button", { name: "refund c5" }).click();
  await has(chosen(page), '"dollars": 45', '"dollars": 50', '"dollars": 80', "approved by ann");
  await page.locator("summary", { hasText: /^tool_finished/ }).click();
  await has(page.locator(".replay-effects"), '"input": {\n    "order": 12345678901234567891,');
  await page.locator("summary", { hasText: /^tools/ }).click();
  await page.locator(".replay-setup summary", { hasText: /^refund/ }).click();
  await has(page.locator(".replay-setup"), '"properties": {\n');
  await test.screenshot(page, "support-refund");

  await page.getByText("Run 3", { exact: true }).click();
  await has(page.locator(".replay-state"), "replaced by a revision");
  await page.locator(".replay-outline").getByText("Run 4", { exact: true }).click();
  await has(page.locator(".replay-step"), "Revision", "Replacesrun 3");
  await test.screenshot(page, "support-revision");
  await page.setViewportSize({ width: 360, height: 700 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
}

/** @param {Test} test */
export async function saysWhatItLacks(test) {
  for (const [name, ...parts] of [
    ["until", "verified through step 5", "asked to stop after step 5"],
    ["pruned", "pruned at commit 5", "no later step", "It is raining."],
    ["diverged", "stopped by an error", "diverged at step 3", "pruned at commit 5", "streamingMore snow."],
  ]) {
    const page = await show(test, name);
    await has(page.locator(".replay"), ...parts);
    await test.screenshot(page, name);
  }
}

/** @param {Test} test */
export async function givesEachCallItsOwnBar(test) {
  const page = await show(test, "crowded");
  await has(page.locator("header"), "2 model calls", "14 tool calls");
  await page.getByLabel("Axis").selectOption("steps");
  // In the step that makes the calls, each has a bar. That is step 16, after the submit and 14 deltas.
  const steps = Number(await page.getByLabel("Step number").getAttribute("max"));
  const box = await page.locator("canvas").boundingBox();
  assert.ok(box);
  const x = box.x + 50 + ((box.width - 50) * 15.5) / steps;
  const tips = [];
  for (let lane = 0; lane < 14; lane++) {
    await page.mouse.move(x, box.y + 40 + (120 * (lane + 0.5)) / 14);
    tips.push(await page.getByRole("tooltip").innerText());
  }
  tips.slice(0, 12).forEach((tip, i) => assert.match(tip, i === 9 ? /^weather c10 · error.*No such city/s : new RegExp(`^weather c${i + 1} · success.*"city":${i + 1}}`, "s")));
  assert.match(tips[12], /^weather c13 · error/);
  assert.match(tips[13], /^tides c14 · error/);

  await page.mouse.down();
  await page.mouse.up();
  await has(chosen(page), "tides c14");
  await page.mouse.click(x + 150, box.y + 40 + (120 * 9.5) / 14);
  await has(chosen(page), "weather c10", '"city": 10', "No such city");
  await isAt(page, 38);
  await test.screenshot(page, "crowded");
  await page.getByRole("button", { name: "Next failure (3)" }).click();
  await has(chosen(page), "weather c13", 'Arguments{"city":Error');
  await page.getByRole("button", { name: "Next failure (3)" }).click();
  await has(chosen(page), "tides c14");
}

/** @param {Test} test */
export async function findsAFailureAndAWordByKeyboard(test) {
  const page = await show(test, "haystack", "#10000");
  const { keyboard } = page;
  await has(page.locator("header"), "10,010 steps", "1,430 runs", "2,860 model calls");
  await has(page.locator(".replay-context"), "5,714 turns", "Question 1429");
  await keyboard.press("ArrowLeft");
  await isAt(page, 9999);

  await tabTo(page, "button.danger");
  await keyboard.press("Enter");
  await isAt(page, 7005);
  await has(chosen(page), "weather c1001", "The station is down");
  await has(page.locator("[aria-current]"), "weather c1001");
  await test.screenshot(page, "haystack");

  await tabTo(page, ".replay-outline .replay-scroll");
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await keyboard.press(key);
  await has(chosen(page), "Model call 2002", "Answer 1001");

  await keyboard.press("/");
  await keyboard.insertText("(and graupel");
  await has(page.locator(".replay-found"), "1 match");
  await keyboard.press("Enter");
  await isAt(page, 5444);
  await has(page.locator(".replay-context"), "Sleet (and Graupel)");
  await test.screenshot(page, "haystack-search");

  await page.getByRole("searchbox").fill("oslo");
  await has(page.locator(".replay-found"), "2,860 matches");
  assert.ok(await page.locator("*").count() < 1500);
  await keyboard.press("Tab");
  await keyboard.press("f");
  await isAt(page, 7005);
}

/** @param {Test} test */
export async function keepsFocusFoldsAndPlace(test) {
  const page = await show(test, "haystack", "#702");
  const { keyboard } = page;
  const turns = page.locator(".replay-turn");
  await tabTo(page, "summary[data-key=system]");
  await keyboard.press("Enter");
  await tabTo(page, ".replay-context button");
  const first = page.locator(".replay-turn", { hasText: "Answer 91" });
  const before = await first.boundingBox();
  await keyboard.press("Enter");
  assert.equal(await turns.count(), 81);
  assert.ok(Math.abs(Number((await first.boundingBox())?.y) - Number(before?.y)) < 1, "the turn has moved");
  await has(page.locator(".replay-turn:focus"), "Question 91");

  await keyboard.press("ArrowRight");
  await isAt(page, 703);
  assert.equal(await turns.count(), 81);
  assert.ok(Math.abs(Number((await first.boundingBox())?.y) - Number(before?.y)) < 1, "the turn has moved with the step");
  await has(page.locator(".replay-turn:focus"), "Question 91");

  await page.locator("summary[data-key=signal]").focus();
  await keyboard.press("Enter");
  await keyboard.press("ArrowRight");
  await has(page.locator("details[open] > summary:focus"), "tool_started");
  await page.evaluate(() => (location.hash = "#5"));
  await page.getByRole("heading", { name: "Step 5 " }).waitFor();
  await has(page.locator("details[open]"), "Be brief.", "tool_settled");
}

/** @param {Test} test */
export async function keepsTheAddressTrue(test) {
  const page = await show(test, "crowded", "#999", { hasTouch: true });
  await has(page.getByRole("alert"), "There is no step 999", "This is step 42");
  await isAt(page, 42);
  await page.evaluate(() => (location.hash = "#first"));
  await page.getByText("There is no such step").waitFor();
  await isAt(page, 42);

  const box = await page.getByRole("slider").boundingBox();
  assert.ok(box);
  const touch = await page.context().newCDPSession(page);
  for (const [type, share] of /** @type {const} */ ([["touchStart", 0.995], ["touchMove", 0.7], ["touchMove", 0.3], ["touchMove", 0], ["touchEnd", -1]])) {
    await touch.send("Input.dispatchTouchEvent", { type, touchPoints: share < 0 ? [] : [{ x: box.x + box.width * share, y: box.y + box.height / 2 }] });
  }
  await isAt(page, 1);
  assert.equal(await page.getByRole("alert").count(), 0);

  // A browser ignores changes of address that come too fast.
  await page.evaluate(() => {
    for (let i = 0; i <= 220; i++) document.body.dispatchEvent(new KeyboardEvent("keydown", { key: i % 2 && i < 218 ? "ArrowLeft" : "ArrowRight", bubbles: true }));
  });
  await isAt(page, 4);
}

/** @param {Test} test */
export async function showsMarkupAsText(test) {
  const { markup } = test.input;
  const page = await show(test, "marked");
  assert.equal(await page.title(), `${markup} · Pawl replay`);
  const { tags, text } = await page.evaluate(() => {
    const seen = { tags: new Set(), text: "" };
    const slider = /** @type {HTMLInputElement} */ (document.querySelector("[type=range]"));
    for (let step = 1; step <= Number(slider.max); step++) {
      slider.value = String(step);
      slider.dispatchEvent(new Event("input"));
      for (let closed; (closed = document.querySelector("details:not([open]) > summary"));) /** @type {HTMLElement} */ (closed).click();
      for (const e of document.querySelectorAll("main *")) seen.tags.add(e.tagName);
      seen.text += document.querySelector("main")?.textContent;
    }
    return { tags: [...seen.tags], text: seen.text };
  });
  assert.deepEqual(tags.filter((tag) => ["IMG", "SCRIPT", "A"].includes(tag)), []);
  for (const before of ["run ", "agent ", "From", "Input", "Context", "On offer", "Reasoning", "Reply", "Reason", "Asked", "approved by ", "Answered", "Result", "File", "session", "Arguments", '"']) {
    assert.ok(text.includes(before + markup), `no markup after ${before}`);
  }
  await page.locator("canvas").hover({ position: { x: 60, y: 30 } });
  await page.getByRole("searchbox").fill(markup);
  await has(page.locator("mark"), markup);
  assert.equal(await page.locator("img").count(), 0);
  await test.screenshot(page, "marked");
}

/** @param {Test} test */
export async function isMountedByAHost({ open, input }) {
  const page = await open(input.modules);
  await page.evaluate(async ({ support, modules }) => {
    const { showReplay } = await import(`${modules}/replay.js`);
    const [root, log] = [document.createElement("div"), document.createElement("output")];
    const note = (/** @type {unknown[]} */ ...said) => log.append(`${said.join(" ")};`);
    document.body.replaceChildren(root, log);
    const remove = showReplay(root, support, { step: 3, onStep: (/** @type {number} */ n) => note("step", n), onWhatIf: note, onSession: note });
    log.addEventListener("click", remove);
  }, input);
  const { entries, texts } = input.support;
  await page.getByRole("button", { name: "What if…" }).click();
  assert.equal(await page.locator("output").textContent(), `${texts[entries[0].run]} 2;`);
  await page.getByRole("button", { name: "research c3" }).click();
  await page.getByRole("button", { name: "Open the sub-agent's session" }).click();
  await has(page.locator("output"), `;step ${entries[5].to + 1};${texts[entries[5].session]};`);
  assert.equal(await page.locator("[id]").count(), 0);

  await page.locator("output").click();
  const said = await page.locator("output").textContent();
  await page.keyboard.press("ArrowRight");
  assert.deepEqual([await page.locator(".replay").count(), await page.locator("output").textContent()], [0, said]);
}

/** @param {Test} test */
export async function buildsElementsAndReadableJSON({ open, input }) {
  const page = await open(input.modules);
  const got = await page.evaluate(async (modules) => {
    const { el, showJSON, formatMoney } = await import(`${modules}/dom.js`);
    const texts = ['{"2":1.10,"1":[-9007199254740993,1e400,{ }],"a\\\\u003c":"\\u003c\\"{,"}', '{"a":'];
    return {
      json: texts.map((text) => showJSON(text).textContent),
      links: ["#a", "https://example.com/", " java\nscript:a", "data:text/html,a"].map((href) => el("a", { href }).hasAttribute("href")),
      money: [formatMoney(12_345, "USD"), formatMoney(1204.5e9, "USD")],
    };
  }, input.modules);
  assert.deepEqual(got, {
    json: ['{\n  "2": 1.10,\n  "1": [\n    -9007199254740993,\n    1e400,\n    {}\n  ],\n  "a\\\\u003c": "<\\"{,"\n}', '{"a":'],
    links: [true, true, false, false],
    money: ["0.0000123 USD", "1,204.50 USD"],
  });
}
