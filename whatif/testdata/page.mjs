// The tests of the report's page; see internal/browsertest.
import assert from "node:assert/strict";

/** @typedef {import("../../internal/browsertest/run.mjs").Test<Record<"many" | "none" | "marked" | "markup", string>>} Test */

/** @param {Test} test */
export async function listsManyCasesForTheKeyboard({ open, input, screenshot }) {
  const page = await open(input.many);
  const cases = page.locator(".whatif-case");
  /** @param {...string} keys */
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  assert.match(await page.getByLabel("Totals").innerText(), /2 of 211 cases changed[^]*model-labelled[^]*Tokens in\s+62,400\s+62,400\s+0/);
  assert.equal(await cases.count(), 200);
  await page.getByRole("button", { name: "Show more" }).press("Enter");
  assert.equal(await cases.count(), 211);
  assert.equal(await cases.nth(200).locator("summary:focus").count(), 1);

  await page.getByRole("searchbox").fill("DAY 20");
  assert.equal(await cases.count(), 11);
  await press("Tab", "Tab", "Tab", "Tab", "Enter");
  assert.match(await cases.first().getByLabel("Trial").innerText(), /stopped at another call[^]*differs[^]*"order": 70/);
  await screenshot(page, "whatif");
  await page.setViewportSize({ width: 390, height: 800 });
  assert.ok(await page.locator(".whatif-scroll").evaluate((e) => e.scrollWidth <= e.clientWidth), "the totals fit a phone");
  await press("Shift+Tab", "Space");
  assert.deepEqual(await cases.locator("> summary strong").allInnerTexts(), ["ticket-200"]);
}

/** @param {Test} test */
export async function keepsMarkupAsText({ open, input }) {
  const page = await open(input.marked);
  await page.locator("summary").first().click();
  await page.getByLabel("Trial").waitFor();
  assert.equal(await page.locator("img, b").count(), 0);
  // One in the totals, two in each case's line, five and an error in the open case, and nine on each side.
  assert.equal((await page.locator("main").textContent() ?? "").split(input.markup).length - 1, 1 + 2 * 2 + 5 + 1 + 2 * 9);
}

/** @param {Test} test */
export async function showsAnEmptyReport({ open, input }) {
  assert.match(await (await open(input.none)).locator("main").innerText(), /No case/);
}
