// Runs each function that a script exports, and prints the results as JSON.
//
// A test also fails if one of its pages throws, opens a dialog, breaks its content security policy, or asks another origin for anything.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/** @import { BrowserContextOptions, Page } from "playwright-core" */

/**
 * What a test is given.
 * @template Input
 * @typedef {object} Test
 * @property {Input} input what the Go test passed
 * @property {(url: string, options?: BrowserContextOptions) => Promise<Page>} open opens a tab. With options, it has a context of its own, which costs more
 * @property {(page: Page, name: string) => Promise<void>} screenshot keeps it light and dark, wide and narrow, if PAWL_TEST_SCREENSHOTS names a folder
 */

const { PAWL_TEST_NODE, PAWL_TEST_CHROMIUM, PAWL_TEST_SCREENSHOTS, PAWL_TEST_BROWSER_ONLY } = process.env;
const { chromium } = createRequire(join(PAWL_TEST_NODE, "index.js"))("playwright-core");
const WIDE = { width: 1280, height: 800 };
const input = JSON.parse(readFileSync(0, "utf8"));
const tests = await import(pathToFileURL(process.argv[1]).href);
console.log = console.error; // Standard output is for the results.

/** @param {Page} page @param {string} name */
async function screenshot(page, name) {
  if (!PAWL_TEST_SCREENSHOTS) return;
  const wide = page.viewportSize() ?? WIDE;
  for (const [size, viewport] of Object.entries({ narrow: { width: 390, height: 800 }, wide })) {
    await page.setViewportSize(viewport);
    for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(PAWL_TEST_SCREENSHOTS, `${name}-${size}-${colorScheme}.png`), fullPage: true, animations: "disabled" });
    }
  }
}

/** @param {(test: Test<unknown>) => Promise<void>} test @returns {Promise<string>} why it failed */
async function run(test) {
  /** @type {unknown[]} */
  const problems = [];
  /** @type {Page[]} */
  const pages = [];
  /** @param {string} url @param {BrowserContextOptions} [options] */
  async function open(url, options) {
    const page = await (options ? browser.newPage({ viewport: WIDE, ...options }) : shared.newPage());
    pages.push(page);
    page.setDefaultTimeout(60_000);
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
  await Promise.all(pages.map((page) => page.close()));
  return problems.join("\n");
}

const browser = await chromium.launch({ executablePath: PAWL_TEST_CHROMIUM, args: ["--disable-gpu"] });
const shared = await browser.newContext({ viewport: WIDE });
await shared.newPage(); // It keeps the window open, which costs more than a tab.
const results = [];
try {
  for (const [name, test] of Object.entries(tests)) {
    if (new RegExp(PAWL_TEST_BROWSER_ONLY ?? "").test(name)) results.push({ name, failure: await run(test) });
  }
} finally {
  await browser.close();
}
process.stdout.write(JSON.stringify(results));
