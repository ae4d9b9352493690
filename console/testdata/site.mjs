// What the tests of browse.mjs do to a site of browser_test.go, and to its pages.
import assert from "node:assert/strict";

let sites = 0;

async function ask(url, init) {
  const response = await fetch(url, { ...init, signal: AbortSignal.timeout(120_000) });
  const text = await response.text();
  assert.ok(response.ok, `${url}: ${response.status} ${text}`);
  return text;
}

/** Starts a site on an empty store in memory. The names "week" and "durable" have other stores. */
export async function newSite({ input, open, screenshot }, name = `site${++sites}`) {
  const url = await ask(`${input.control}/sites/${name}`, { method: "POST" });
  const token = (principal = "ann", ...refused) => `${input.token}|${principal}|${refused.join("|")}`;
  const site = {
    url,
    token,
    steer: async (command) => JSON.parse(await ask(`${input.control}/sites/${name}/${command}`, { method: "POST" })),
    api: async (path, body, as = token()) => JSON.parse(await ask(`${url}v1/${path}`, {
      method: body ? "POST" : "GET", body: JSON.stringify(body), headers: { Authorization: `Bearer ${as}`, "Content-Type": "application/json" },
    })),
    /** Submits an input, and waits until its run ends or is held. */
    async say(session, text, as, more) {
      const { run } = await site.api(`sessions/${session}/runs`, { text, ...more }, as);
      return site.api(`sessions/${session}/runs/${run}?wait=60`, undefined, as);
    },
    remove: (session) => ask(`${url}v1/sessions/${session}`, { method: "DELETE", headers: { Authorization: `Bearer ${token()}` } }),
    said: async (session) => (await site.api(`sessions/${session}/turns?role=user`)).turns.map((turn) => turn.blocks.at(-1).text),
    visit: async (address, options) => tabOf(await open(`${url}console/#/${address}`, options), screenshot),
    /** Opens a screen, and signs in. */
    async tab(address, as = token()) {
      const tab = await site.visit(address);
      await tab.signIn(as);
      return tab;
    },
  };
  return site;
}

function tabOf(page, screenshot) {
  const named = (role, name) => page.getByRole(role, { name, exact: true });
  const tab = {
    page,
    sees: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    loses: (text) => page.getByText(text).filter({ visible: true }).first().waitFor({ state: "detached" }),
    click: (name) => named("button", name).first().click(),
    follow: (name) => page.getByRole("link", { name }).first().click(),
    box: (name) => named("textbox", name),
    texts: (selector) => page.locator(selector).allInnerTexts(),
    rows: async (table) => (await named("table", table).waitFor(), named("table", table).locator("tbody tr")
      .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.innerText.trim())))),
    shot: (name) => screenshot(page, name),
    async signIn(token) {
      await page.getByLabel("Token").fill(token);
      const dialog = await page.getByRole("dialog").elementHandle();
      await page.keyboard.press("Enter");
      await page.waitForFunction((e) => !e.isConnected, dialog);
    },
    async send(text) {
      await tab.box("Message").fill(text);
      await page.keyboard.press("Enter");
      await page.waitForFunction(() => !document.querySelector("form[data-busy]"));
    },
    /** Waits for a text, and hurries the page's polling as a return to the tab does. */
    polls: (text) => page.waitForFunction((text) => document.body.innerText.includes(text) || !dispatchEvent(new Event("focus")), text, { polling: 100 }),
    /** Presses Tab until the control with a name has the focus, and then a key or some. */
    async keys(name, ...keys) {
      const focused = () => page.evaluate(() => {
        const e = document.activeElement;
        return e === document.body ? "" : (e.ariaLabel ?? e.labels?.[0]?.firstChild.textContent ?? e.textContent).trim();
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
