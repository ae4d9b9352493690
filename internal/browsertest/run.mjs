// Runs each function that a script exports, and prints the results as JSON.
//
// A test also fails if one of its pages throws, opens a dialog, breaks its content security policy, or asks another origin for anything.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/** @import { Browser, BrowserContextOptions, Page } from "playwright-core" */

/**
 * What a test is given.
 * @template Input
 * @typedef {object} Test
 * @property {Input} input what the Go test passed
 * @property {(url: string, options?: BrowserContextOptions) => Promise<Page>} open opens a page, in a context of its own
 * @property {(page: Page, name: string) => Promise<void>} screenshot keeps it light and dark, wide and narrow, if PAWL_TEST_SCREENSHOTS names a folder
 */

const { PAWL_TEST_NODE, PAWL_TEST_CHROMIUM, PAWL_TEST_SCREENSHOTS, PAWL_TEST_BROWSER_ONLY } = process.env;
const { chromium } = createRequire(join(PAWL_TEST_NODE, "index.js"))("playwright-core");
const input = JSON.parse(readFileSync(0, "utf8"));
const tests = await import(pathToFileURL(process.argv[1]).href);
console.log = console.error; // Standard output is for the results.

/** @param {Page} page @param {string} name */
async function screenshot(page, name) {
  if (!PAWL_TEST_SCREENSHOTS) return;
  const wide = page.viewportSize() ?? { width: 1280, height: 800 };
  for (const [size, viewport] of Object.entries({ narrow: { width: 390, height: 800 }, wide })) {
    await page.setViewportSize(viewport);
    for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(PAWL_TEST_SCREENSHOTS, `${name}-${size}-${colorScheme}.png`), fullPage: true, animations: "disabled" });
    }
  }
}

/** @param {Browser} browser @param {(test: Test<unknown>) => Promise<void>} test @returns {Promise<string>} why it failed */
async function run(browser, test) {
  /** @type {unknown[]} */
  const problems = [];
  /** @param {string} url @param {BrowserContextOptions} options */
  async function open(url, options = {}) {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
    context.setDefaultTimeout(60_000);
    const page = await context.newPage();
    page.on("pageerror", (error) => problems.push(`the page threw: ${error.stack}`));
    page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && problems.push(message.text()));
    page.on("dialog", (dialog) => problems.push(`a dialog opened: ${dialog.message()}`) && dialog.dismiss());
    page.on("request", (request) => new URL(request.url()).origin === new URL(url).origin || problems.push(`a request for ${request.url()}`));
    await page.goto(url);
    return page;
  }
  try {
    await test({ input, open, screenshot });
  } catch (error) {
    problems.push(error instanceof Error ? error.stack : error);
  }
  await Promise.all(browser.contexts().map((context) => context.close()));
  return problems.join("\n");
}

const browser = await chromium.launch({ executablePath: PAWL_TEST_CHROMIUM });
const results = [];
try {
  for (const [name, test] of Object.entries(tests)) {
    if (new RegExp(PAWL_TEST_BROWSER_ONLY ?? "").test(name)) results.push({ name, failure: await run(browser, test) });
  }
} finally {
  await browser.close();
}
process.stdout.write(JSON.stringify(results));
