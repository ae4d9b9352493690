// The console over a real pawl serve; see console_test.go.
import assert from "node:assert/strict";

/** @param {import("../../../internal/browsertest/run.mjs").Test<Record<"url" | "control" | "token", string>>} test */
export async function goesOnWhereItWas({ open, input, screenshot }) {
  const page = await open(`${input.url}/console/#token=${input.token}`);
  /** @param {...string} steps */
  const steer = async (...steps) => {
    for (const step of steps) await fetch(`${input.control}/${step}`, { method: "POST" });
  };
  /** Waits for a text, and hurries the page's retries as a return to the tab does. @param {string} text */
  const sees = (text, there = true) => page.waitForFunction(
    (want) => document.body.innerText.includes(want.text) === want.there || !dispatchEvent(new Event("focus")), { text, there }, { polling: 100 });
  /** @param {string} name */
  const click = (name) => page.getByRole("button", { name, exact: true }).click();
  /** @param {string} step */
  const restart = async (step) => {
    await steer("kill");
    await sees("not available");
    await steer(step);
    await sees("not available", false);
  };

  await page.getByRole("link", { name: "New session" }).click();
  await page.getByLabel("Message").fill("Do it.");
  await click("Start");
  await steer("begin");
  await sees("Lost words");

  await restart("start-another");
  await sees("stranded");
  await screenshot(page, "stranded");
  await restart("start");
  await sees("stranded", false);
  await steer("call");
  await page.getByLabel("Reason").fill("half a thought");

  await restart("start");
  assert.equal(await page.getByLabel("Reason").inputValue(), "half a thought");
  await click("Approve");
  await page.locator(".progress", { hasText: "working" }).waitFor();

  await restart("start");
  await steer("release");
  await sees("outcome unknown");
  await screenshot(page, "unknown");
  await page.getByLabel("Result").fill("It went through");
  await click("Give the result");
  await steer("answer");
  await sees("finished");
  await sees("Lost words", false);
  assert.deepEqual(await page.locator(".message:visible > .prose").allInnerTexts(), ["Do it.", "One moment.", "All done."]);
  assert.equal(await page.locator(".decision").count(), 0);
}
