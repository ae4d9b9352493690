// What the tests of browse.mjs do to a site of browser_test.go, and to its pages.
import assert from "node:assert/strict";

/** @import { BrowserContextOptions, Page } from "playwright-core" */
/** @typedef {import("../../internal/browsertest/run.mjs").Test<{control: string, token: string, markup: string, rounds: number}>} Test */
/** @typedef {ReturnType<typeof tabOf>} Tab */

let sites = 0;

/** @param {string} url @param {RequestInit} init */
async function ask(url, init) {
  const response = await fetch(url, { ...init, signal: AbortSignal.timeout(120_000) });
  const text = await response.text();
  assert.ok(response.ok, `${url}: ${response.status} ${text}`);
  return text;
}

/** Starts a site on an empty store in memory. The names "week" and "durable" have other stores. @param {Test} test */
export async function newSite({ input, open, screenshot }, name = `site${++sites}`) {
  const url = await ask(`${input.control}/sites/${name}`, { method: "POST" });
  /** @param {string} [principal] @param {...string} refused */
  const token = (principal = "ann", ...refused) => `${input.token}|${principal}|${refused.join("|")}`;
  const site = {
    url,
    token,
    /** @param {string} command */
    steer: async (command) => JSON.parse(await ask(`${input.control}/sites/${name}/${command}`, { method: "POST" })),
    /** @param {string} path @param {object} [body] */
    api: async (path, body, as = token()) => JSON.parse(await ask(`${url}v1/${path}`, {
      method: body ? "POST" : "GET", body: JSON.stringify(body), headers: { Authorization: `Bearer ${as}`, "Content-Type": "application/json" },
    })),
    /** Submits an input, and waits until its run ends or is held. @param {string} session @param {string} text @param {string} [as] @param {object} [more] */
    async say(session, text, as, more) {
      const { run } = await site.api(`sessions/${session}/runs`, { text, ...more }, as);
      return site.api(`sessions/${session}/runs/${run}?wait=60`, undefined, as);
    },
    /** @param {string} session */
    remove: (session) => ask(`${url}v1/sessions/${session}`, { method: "DELETE", headers: { Authorization: `Bearer ${token()}` } }),
    /** @param {string} session */
    said: async (session) => (await site.api(`sessions/${session}/turns?role=user`)).turns.map((/** @type {any} */ turn) => turn.blocks.at(-1).text),
    /** @param {string} address @param {BrowserContextOptions} [options] */
    visit: async (address, options) => tabOf(await open(`${url}console/#/${address}`, options), screenshot),
    /** Opens a screen, and signs in. @param {string} address */
    async tab(address, as = token()) {
      const tab = await site.visit(address);
      await tab.signIn(as);
      return tab;
    },
  };
  return site;
}

/** @param {Page} page @param {Test["screenshot"]} screenshot */
function tabOf(page, screenshot) {
  /** @param {"button" | "textbox" | "table"} role @param {string} name */
  const named = (role, name) => page.getByRole(role, { name, exact: true });
  const tab = {
    page,
    /** @param {string | RegExp} text */
    sees: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    /** @param {string} text */
    loses: (text) => page.getByText(text).filter({ visible: true }).first().waitFor({ state: "detached" }),
    /** @param {string} name */
    click: (name) => named("button", name).first().click(),
    /** @param {string | RegExp} name */
    follow: (name) => page.getByRole("link", { name }).first().click(),
    /** @param {string} name */
    box: (name) => named("textbox", name),
    /** @param {string} selector */
    texts: (selector) => page.locator(selector).allInnerTexts(),
    /** @param {string} table */
    rows: async (table) => (await named("table", table).waitFor(), named("table", table).locator("tbody tr")
      .evaluateAll((rows) => rows.map((row) => [...row.querySelectorAll("td")].map((cell) => cell.innerText.trim())))),
    /** @param {string} name */
    shot: (name) => screenshot(page, name),
    /** @param {string} token */
    async signIn(token) {
      await page.getByLabel("Token").fill(token);
      const dialog = await page.getByRole("dialog").elementHandle();
      await page.keyboard.press("Enter");
      await page.waitForFunction((e) => !e?.isConnected, dialog);
    },
    /** @param {string} text */
    async send(text) {
      await tab.box("Message").fill(text);
      await page.keyboard.press("Enter");
      await page.waitForFunction(() => !document.querySelector("form[data-busy]"));
    },
    /** Waits for a text, and hurries the page's polling as a return to the tab does. @param {string} text */
    polls: (text) => page.waitForFunction((text) => document.body.innerText.includes(text) || !dispatchEvent(new Event("focus")), text, { polling: 100 }),
    /** Presses Tab until the control with a name has the focus, and then a key or some. @param {string} name @param {...string} keys */
    async keys(name, ...keys) {
      const focused = () => page.evaluate(() => {
        const e = /** @type {HTMLInputElement} */ (document.activeElement);
        return e === document.body ? "" : (e.ariaLabel ?? e.labels?.[0]?.firstChild?.textContent ?? e.textContent).trim();
      });
      for (let presses = 0; !new RegExp(`^${name}$`).test(await focused()); presses++) {
        assert.ok(presses < 80, `Tab does not reach ${name}`);
        await page.keyboard.press("Tab");
      }
      for (const key of keys) await (/^[A-Z]/.test(key) ? page.keyboard.press(key) : page.keyboard.type(key));
    },
  };
  return tab;
}
