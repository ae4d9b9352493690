// Opens each NAME#STEP.html in a folder, moves its slider to STEP, and prints what it shows as JSON.
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const { PAWL_TEST_NODE, PAWL_TEST_CHROMIUM, PAWL_TEST_SCREENSHOTS } = process.env;
const { chromium } = createRequire(join(PAWL_TEST_NODE, "index.js"))("playwright-core");
const browser = await chromium.launch({ executablePath: PAWL_TEST_CHROMIUM });
const views = {};
try {
  for (const file of readdirSync(process.argv[2])) {
    const [, name, step] = file.match(/^(.*)#(\d+)\.html$/);
    const page = await browser.newPage({ viewport: { width: 1180, height: 740 }, offline: true });
    page.setDefaultTimeout(120_000);
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => problems.push(message.text()));
    page.on("dialog", (dialog) => problems.push("a dialog") && dialog.dismiss());
    page.on("request", (request) => request.isNavigationRequest() || problems.push(request.url()));
    await page.goto(pathToFileURL(join(process.argv[2], file)).href);
    await page.fill(".slider", step);
    await page.locator(".slider").blur();

    for (const colorScheme of PAWL_TEST_SCREENSHOTS ? ["light", "dark"] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(PAWL_TEST_SCREENSHOTS, `${name}-${colorScheme}.png`) });
    }
    const view = await page.evaluate(() => {
      for (const details of document.querySelectorAll("details")) details.open = true;
      const ids = ["verdict", "error", "floor", "state", "signal", "effects", "usage", "size", "context"];
      const canvas = document.querySelector("canvas");
      const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
      const all = [...document.querySelectorAll("*")];
      return {
        ...Object.fromEntries(ids.map((id) => [id, document.querySelector(`.${id}`).textContent])),
        tags: [...new Set(all.map((e) => e.tagName))],
        nodes: all.length,
        colours: new Set(new Uint32Array(pixels.buffer)).size,
      };
    });
    await page.keyboard.press("ArrowLeft");
    const afterKey = Number(await page.inputValue(".step"));
    await page.selectOption(".axis", "steps");
    await page.click(".timeline", { position: { x: 70, y: 10 } });
    const afterClick = Number(await page.inputValue(".step"));
    await page.click(".zoom-in");
    views[name] = { ...view, problems, number: { afterKey, afterClick } };
    await page.close();
  }
} finally {
  await browser.close();
}
console.log(JSON.stringify(views));
