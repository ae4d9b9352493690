// Runs each function that a script exports, and prints the results as JSON. A function is given:
//
//   input                    what the Go test passed
//   open(url, options)       a new page; options are those of Playwright's newContext
//   screenshot(page, name)   keeps it light and dark, wide and narrow, if PAWL_TEST_SCREENSHOTS names a folder
//
// A test also fails if one of its pages throws, opens a dialog, breaks its content security policy, or asks another origin for anything.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const { PAWL_TEST_NODE, PAWL_TEST_CHROMIUM, PAWL_TEST_SCREENSHOTS, PAWL_TEST_BROWSER_ONLY } = process.env;
const { chromium } = createRequire(join(PAWL_TEST_NODE, "index.js"))("playwright-core");
const input = JSON.parse(readFileSync(0, "utf8"));
const tests = await import(pathToFileURL(process.argv[1]).href);
console.log = console.error; // Standard output is for the results.

async function screenshot(page, name) {
  if (!PAWL_TEST_SCREENSHOTS) return;
  const wide = page.viewportSize();
  for (const [size, viewport] of Object.entries({ narrow: { width: 390, height: 800 }, wide })) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(PAWL_TEST_SCREENSHOTS, `${name}-${size}-${colorScheme}.png`), fullPage: true });
    }
  }
}

async function run(browser, test) {
  const problems = [];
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
    problems.push(error.stack);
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
