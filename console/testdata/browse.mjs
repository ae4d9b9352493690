// The console's tests, which browser_test.go runs.
import assert from "node:assert/strict";
import { newSite } from "./site.mjs";

/** @import { Tab, Test } from "./site.mjs" */

const PAYMENT = '{"amount":5,"account":12345678901234567891}';
/** @param {Tab} tab */
const messages = (tab) => tab.texts("[role=log] .message > div.prose");

/** @param {Test} t */
export async function talksFromAnEmptyStore(t) {
  const site = await newSite(t);
  const tab = await site.tab("");
  await tab.sees("There are no sessions yet.");
  for (const [link, text] of [["Inbox", "Nothing waits"], ["History", "No approval"], ["Usage", "Nothing was spent"], ["Sessions", "no sessions yet"]]) {
    await tab.follow(link);
    await tab.sees(text);
  }
  await tab.follow("New session");
  await tab.box("Session id").fill("ann:first@home");
  await tab.box("Message").fill("slow");
  await tab.page.reload();
  await tab.shot("new");
  await tab.click("Start");

  await tab.sees("Half");
  await tab.send("withdrawn");
  await tab.click("Withdraw");
  await tab.loses("A message waits");
  await tab.send("queued");
  await tab.sees("A message waits");
  await tab.shot("streaming");
  await site.steer("release");
  await tab.sees("You said queued");
  await tab.sees("2,000 in · 200 out · 0.006 USD");

  await tab.send("slow");
  await tab.page.locator(".partial").getByText("Half").waitFor();
  await tab.click("Stop");
  await tab.sees("The run was stopped.");
  await tab.send("fail");
  await tab.sees("out of credit");
  await tab.send("pay");
  await tab.sees("needs a person");
  await tab.shot("conversation");
  await tab.click("Approve");
  await tab.sees("Result: paid");
  assert.deepEqual(await site.steer("paid"), [PAYMENT]);
  assert.deepEqual(await site.said("ann:first@home"), ["slow", "queued", "slow", "fail", "pay"]);

  const before = await tab.texts("[role=log] > *");
  await tab.page.reload();
  await tab.sees("Result: paid");
  assert.deepEqual(await tab.texts("[role=log] > *"), before);

  await tab.follow("Sessions");
  await tab.follow("New session");
  await tab.box("Session id").fill("ann:first@home");
  await tab.send("taken");
  await tab.sees("There is already a session");
}

/** @param {Test} t */
export async function revises(t) {
  const site = await newSite(t);
  await site.say("s", "first", undefined, { files: [{ name: "a.txt", media_type: "text/plain", data: "YQ==" }] });
  await site.say("s", "look");
  await site.say("s", "last");
  const tab = await site.tab("sessions/s");
  await tab.sees("You said last");
  await tab.box("Message").fill("a message in the making");

  await tab.page.getByRole("button", { name: "Revise" }).last().click();
  assert.equal(await tab.box("Message").inputValue(), "last");
  await tab.send("latest");
  await tab.sees("You said latest");
  assert.equal(await tab.box("Message").inputValue(), "a message in the making");

  await tab.click("Revise");
  await tab.box("Message").fill("only");
  await tab.page.reload();
  await tab.click("Send the revision");
  await tab.sees("will not be undone");
  await tab.shot("revision");
  assert.deepEqual(await site.said("s"), ["first", "look", "latest"]);
  await tab.click("Revise anyway");
  await tab.sees("You said only");
  assert.deepEqual(await messages(tab), ["only", "You said only"]);
  await tab.sees("a.txt");
}

/** @param {Test} t */
export async function decidesInTheInbox(t) {
  const site = await newSite(t);
  for (const [session, text] of [["approved", "pay"], ["edited", "pay"], ["denied", "pay"], ["asked", "ask"], ["parent", "delegate"]]) {
    await site.say(session, text, site.token("bob"));
  }
  const tab = await site.tab("inbox");
  /** @param {string} session */
  const card = (session) => tab.page.getByRole("article", { name: `in ${session}` });
  /** @param {string} session @param {string} name */
  const press = (session, name) => card(session).getByRole("button", { name, exact: true }).click();
  /** @param {string} session @param {string} name @param {string} outcome */
  const decide = async (session, name, outcome) => {
    await press(session, name);
    await card(session).getByText(outcome).waitFor();
    await site.api(`sessions/${session}/runs/${(await site.api(`sessions/${session}`)).run}?wait=60`);
  };
  await tab.page.getByRole("link", { name: "Inbox 5" }).waitFor();
  await decide("approved", "Approve", "Approved.");

  await press("edited", "Edit");
  const editor = card("edited").getByLabel("Arguments");
  const edit = (await editor.inputValue()).replace("5,", "4,");
  await editor.fill('{}, "mode": "auto"');
  await press("edited", "Approve as edited");
  await tab.sees("The arguments must be one JSON object.");
  await editor.fill(edit);
  await card("denied").getByLabel("Reason").fill("Too much");
  await tab.shot("inbox");
  await site.say("late", "pay");
  await tab.polls("late");
  await tab.page.reload();
  await decide("edited", "Approve as edited", "Approved.");
  await decide("denied", "Deny", "Denied.");
  await press("asked", "Answer");
  await tab.sees("Write the answer first.");
  await card("asked").getByLabel("Answer").fill("Oslo");
  await decide("asked", "Answer", "Answered.");
  await decide("parent", "Approve", "Approved.");

  await card("asked").getByRole("link").click();
  await tab.sees("Result: Oslo");
  assert.deepEqual((await site.steer("paid")).sort(), [PAYMENT.replace("5,", "4,"), PAYMENT, PAYMENT]);

  await tab.follow("Inbox");
  await tab.follow("History");
  const rows = (await tab.rows("Approvals")).map(([, outcome, session, ...who]) => [outcome, session.replace(/^sub_.*/, "sub"), who[0], who[1]]);
  assert.deepEqual(rows, [
    ["approved", "sub", "bob", "ann"], ["denied\nToo much", "denied", "bob", "ann"],
    ["approved as edited", "edited", "bob", "ann"], ["approved", "approved", "bob", "ann"],
  ]);
  await tab.page.locator("summary").nth(2).click();
  await tab.sees("Before the edit");
  await tab.shot("history");
  await tab.follow(/^sub_/);
  await tab.sees("This sub-agent works for parent");
  assert.equal(await tab.box("Message").count(), 0);
  await tab.follow("Timeline");
  await tab.page.getByRole("slider").press("End");
  await tab.sees("request 2 of its run");
  assert.equal(await tab.page.getByRole("button", { name: "What if…" }).count(), 0);
  await tab.page.goto(tab.page.url().replace(/timeline.*/, "whatif"));
  await tab.sees("make the what-if of its parent, parent");
  await tab.follow("Timeline");
  await tab.click("Open the parent's session");
  await tab.page.getByRole("heading", { name: "parent", exact: true }).waitFor();
}

/** @param {Test} t */
export async function approvesOnlyWhatItShows(t) {
  const site = await newSite(t);
  await site.say("s", "disguise");
  const tab = await site.tab("inbox");
  await tab.sees(String.raw`"to": "\u202eeve\u200b\u3164"`);

  // Between two polls, the session's id and the call's come to mean another payment.
  await tab.page.route(/pending/, (route) => route.abort());
  await site.api("sessions/s/calls/c1/decide", { choice: "deny" });
  await site.api(`sessions/s/runs/${(await site.api("sessions/s")).run}?wait=60`);
  await site.remove("s");
  await site.say("s", "pay");
  await tab.click("Approve");
  await tab.sees("Something else waits in its place.");
  await tab.page.unroute(/pending/);
  await tab.polls("12345678901234567891");

  // A token lapses, and the next is of a tenant who has the same ids.
  await site.say("s", "pay twice", site.token("stranger"));
  await tab.page.route(/decide$/, (route) => route.fulfill({ status: 401 }), { times: 1 });
  await tab.click("Approve");
  await tab.signIn(site.token("stranger"));
  await tab.sees("This was not done");
  await tab.polls('"amount": 1000');
  assert.equal((await site.api("sessions/s", undefined, site.token("stranger"))).pending.length, 2);

  // The first of two cards goes while the pointer is on its button. Time stands still for the page's animations.
  await tab.page.goto(`${site.url}console/#/sessions/s`);
  await tab.sees("needs a person");
  const approve = tab.page.getByRole("button", { name: "Approve" });
  await approve.first().hover();
  const animations = await tab.page.context().newCDPSession(tab.page);
  await animations.send("Animation.setPlaybackRate", { playbackRate: 0 });
  await site.api("sessions/s/calls/c1/decide", { choice: "deny" }, site.token("stranger"));
  await approve.nth(1).waitFor({ state: "detached" });
  const box = await approve.boundingBox();
  assert.ok(box);
  await tab.page.mouse.click(box.x + 5, box.y + 5);
  await animations.send("Animation.setPlaybackRate", { playbackRate: 1 });
  await tab.click("Deny");
  await tab.sees("Result:");
  assert.deepEqual(await site.steer("paid"), []);
}

/** @param {Test} t */
export async function showsClientCallsSchedulesAndCurrencies(t) {
  const site = await newSite(t);
  await site.steer("euros");
  await site.say("s", "locate");
  const tab = await site.tab("sessions/s");
  await tab.sees("client's tool");
  await tab.box("Result").fill("Bergen");
  await tab.shot("client");
  await tab.click("Give the result");
  await tab.sees("Result: Bergen");

  await site.api("sessions/s/runs", { text: "later", not_before: new Date(Date.now() + 86_400_000) });
  await tab.sees("A message is scheduled for");
  await tab.shot("scheduled");
  await tab.click("Withdraw");
  await tab.loses("A message is scheduled for");
  assert.equal((await site.api("sessions/s")).scheduled, undefined);

  await tab.follow("Usage");
  await tab.sees("0.003 EUR + 0.006 USD");
  await tab.follow("USD");
  await tab.sees("Cost by day, in USD");
  assert.deepEqual(await tab.rows("Usage by model"), [["large", "2,000", "200", "0.006 USD"], ["abroad", "1,000", "100", "0.003 EUR"]]);
  await tab.shot("currencies");
}

/** @param {Test} t */
export async function decidesOnceInTwoTabs(t) {
  const site = await newSite(t);
  await site.say("s", "pay");
  const [first, second, watching] = [await site.tab("inbox"), await site.tab("inbox"), await site.tab("sessions/s")];
  await second.sees("Approve");
  await second.page.route(/pending/, (route) => route.abort()); // so that it has not heard of the first tab's decision
  await second.polls("The server did not answer.");
  await watching.box("Reason (optional)").fill("half a thought");

  await first.click("Approve");
  await first.sees("Approved.");
  await second.click("Deny");
  await second.sees("This came too late.");
  await watching.sees("Result: paid");
  await watching.sees("This no longer waits for a decision.");
  assert.equal(await watching.box("Reason (optional)").inputValue(), "half a thought");
  await watching.click("Dismiss");
  await watching.loses("no longer waits");
  assert.deepEqual(await site.steer("paid"), [PAYMENT]);
}

/** @param {Test} t */
export async function outlivesARestart(t) {
  const site = await newSite(t, "durable");
  await site.say("s", "hi");
  const tab = await site.tab("sessions/s");
  await tab.send("slow");
  await tab.sees("Half");
  await site.steer("stop");
  await tab.polls("The server is not available.");
  await tab.send("meanwhile");
  await tab.sees("it will not be taken twice");
  await tab.shot("offline");

  await site.steer("start");
  await site.steer("release");
  await tab.polls("Half and whole.");
  await tab.loses("not available");
  await tab.click("Send");
  await tab.sees("You said meanwhile");
  assert.deepEqual(await messages(tab), ["hi", "You said hi", "slow", "Half and whole.", "meanwhile", "You said meanwhile"]);

  // A screen that was opened while the server was down comes up by itself.
  await site.steer("stop");
  await tab.follow("Usage");
  await tab.sees("The server did not answer.");
  await site.steer("start");
  await tab.polls("Tokens in");
}

/** @param {Test} t */
export async function sendsOnceThoughTheAnswerIsLost(t) {
  const site = await newSite(t);
  const tab = await site.tab("new");
  const loseOne = () => tab.page.route(/\/runs$/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await tab.box("Session id").fill("s");
  await loseOne();
  await tab.send("one");
  await tab.sees("did not answer");
  await tab.click("Start");
  await tab.sees("You said one");

  await loseOne();
  await tab.send("two");
  await tab.sees("You said two");
  await tab.page.reload();
  assert.equal(await tab.box("Message").inputValue(), "two");
  await tab.send("two");
  assert.equal(await tab.box("Message").inputValue(), "");
  await tab.send("two");
  await tab.send("three");
  await tab.sees("You said three");
  assert.deepEqual(await site.said("s"), ["one", "two", "two", "three"]);
}

/** @param {Test} t */
export async function letsGoOfItsStreamWhileHidden(t) {
  const site = await newSite(t);
  await site.say("s", "hi");
  const tab = await site.tab("sessions/s");
  await tab.sees("You said hi");
  /** @param {boolean} hidden */
  const hide = (hidden) => tab.page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);
  await Promise.all([tab.page.waitForEvent("requestfailed", (request) => request.url().endsWith("/events")), hide(true)]);
  await site.say("s", "unseen");
  await hide(false);
  await tab.sees("You said unseen");
  assert.deepEqual(await messages(tab), ["hi", "You said hi", "unseen", "You said unseen"]);
}

/** @param {Test} t */
export async function asksForAToken(t) {
  const site = await newSite(t);
  await site.say("s", "hi");
  const tab = await site.tab("sessions/s", "wrong");
  await tab.sees("The server refused that token.");
  await tab.shot("token");
  await tab.signIn(site.token());
  await tab.sees("You said hi");
  await tab.page.reload();
  await tab.sees("You said hi");
  assert.deepEqual(await tab.page.evaluate(() => [localStorage.length, document.cookie, location.hash]), [0, "", "#/sessions/s"]);
  await tab.click("Sign out");
  await tab.page.getByLabel("Token").waitFor();
  assert.equal(await tab.page.evaluate(() => sessionStorage.length), 0);

  await tab.page.goto("about:blank");
  await Promise.all([tab.page.waitForRequest((r) => r.headers().authorization === "Bearer given"), tab.page.goto(`${site.url}console/#token=given`)]);
  assert.equal(tab.page.url(), `${site.url}console/#/sessions`);

  const cookie = { name: "user", value: site.token(), domain: "127.0.0.1", path: "/", expires: -1, httpOnly: true, secure: false, sameSite: /** @type {const} */ ("Lax") };
  const known = await site.visit("sessions/s", { storageState: { cookies: [cookie], origins: [] } });
  await known.send("by cookie");
  await known.sees("You said by cookie");
  assert.equal(await known.page.getByRole("button", { name: "Sign out" }).count(), 0);
}

/** @param {Test} t */
export async function saysWhatTheCallerLacks(t) {
  const site = await newSite(t);
  await site.say("s", "pay");
  const tab = await site.tab("sessions", site.token("ann", "list", "usage", "inspect", "submit", "edit"));
  await tab.sees("Not allowed: the caller may not list here.");
  await tab.follow("Usage");
  await tab.sees("may not usage");
  await tab.page.goto(`${site.url}console/#/sessions/s/timeline`);
  await tab.sees("may not inspect");
  await tab.follow("Conversation");
  await tab.follow("What if…");
  await tab.sees("may not inspect");
  await tab.follow("Conversation");
  await tab.send("kept");
  await tab.sees("may not submit");
  assert.equal(await tab.box("Message").inputValue(), "kept");
  await tab.click("Edit");
  await tab.box("Arguments").fill("{}");
  await tab.click("Approve as edited");
  await tab.sees("may not edit");
  await tab.click("Discard the edit");
  await tab.click("Approve");
  await tab.sees("Result: paid");

  await tab.click("Sign out");
  await tab.signIn(site.token("ann", "whatif"));
  await tab.follow("What if…");
  await tab.sees("may not whatif");

  for (const [address, text] of [["sessions/none", "not found|no such|does not exist"], ["sessions/../usage", "no screen"], ["sessions/%", "no screen"]]) {
    await tab.page.goto(`${site.url}console/#/${address}`);
    await tab.sees(new RegExp(text, "i"));
  }
}

/** @param {Test} t */
export async function asksWhatIf(t) {
  const site = await newSite(t);
  await site.say("s", "who");
  const { id } = await site.say("s", "look");
  const before = await site.api("sessions/s");
  const tab = await site.tab("sessions/s");
  await tab.follow("What if…");
  await tab.box("System prompt").fill("Be curt.");
  await tab.page.getByLabel("Model").selectOption("small");
  await tab.page.getByLabel("pay").uncheck();
  await tab.page.reload();
  await tab.click("Run the what-if");
  /** @param {string} name @param {string} text */
  const side = (name, text) => tab.page.getByRole("region", { name }).getByText(text).waitFor();
  await side("Recorded", "I am large, with 5 tools. Be kind.");
  await side("Trial", "I am small, with 4 tools. Be curt.");
  await tab.sees("same calls and ending");
  await tab.sees("as many tokens");
  await tab.shot("whatif");
  await tab.page.reload();
  await side("Trial", "Be curt.");

  // From the timeline, it starts at the last model call, which is the second of its run.
  await tab.page.goto(`${site.url}console/#/sessions/s/timeline?step=999`);
  const step = await tab.page.getByRole("spinbutton").inputValue();
  await tab.page.waitForURL(new RegExp(`step=${step}$`));
  await tab.shot("timeline");
  await tab.page.getByRole("button", { name: "What if…" }).click();
  await tab.sees("from request 2 of its run");
  await tab.click("Run the what-if");
  await side("Trial", "Result: seen");
  assert.ok(tab.page.url().endsWith(`whatif?run=${id}&request=2`), tab.page.url());
  await tab.page.goBack();
  assert.equal(await tab.page.getByRole("spinbutton").inputValue(), step);
  assert.deepEqual(await site.api("sessions/s"), before);
}

/** @param {Test} t */
export async function cancelsAWhatIf(t) {
  const site = await newSite(t);
  await Promise.all([site.say("s", "slow"), site.steer("release")]);
  const tab = await site.tab("sessions/s/whatif");
  await tab.click("Run the what-if");
  await tab.click("Cancel");
  await tab.sees("The what-if was cancelled.");
}

/** @param {Test} t */
export async function filtersSessions(t) {
  const site = await newSite(t);
  await site.say("a1", "hi");
  await site.say("a2", "pay");
  await site.say("b1", "fail", site.token("bob"));
  const tab = await site.tab("sessions");
  assert.deepEqual((await tab.rows("Sessions")).map(([id, state, agent, principal, , , cost]) => [id, state.split("\n")[0], agent, principal, cost]), [
    ["b1", "failed", "desk", "bob", "?"], ["a2", "needs a person", "desk", "ann", "0.003 USD"], ["a1", "finished", "desk", "ann", "0.003 USD"],
  ]);
  await tab.shot("sessions");
  await tab.box("Principal").fill("ann");
  await site.say("a3", "fail");
  await tab.polls("a3");
  await tab.page.getByLabel("State").selectOption("Failed or stopped");
  await tab.click("Filter");
  await tab.page.reload();
  assert.deepEqual((await tab.rows("Sessions")).map(([id]) => id), ["a3"]);
  await tab.box("Agent").fill("nobody&x=#");
  await tab.click("Filter");
  await tab.sees("No session matches");
  assert.equal(await tab.box("Agent").inputValue(), "nobody&x=#");
}

/** @param {Test} t */
export async function chartsUsage(t) {
  const site = await newSite(t, "week");
  const tab = await site.tab("usage");
  assert.deepEqual(await tab.rows("Usage by model"), [["large", "21,000", "2,100", "0.063 USD"]]);
  await tab.page.getByText("Show as a table").click();
  assert.deepEqual((await tab.rows("Usage by day")).map((row) => row[3]), [18, 15, 12, 9, 6, 3].map((n) => `${n / 1000} USD`));
  const heights = await tab.page.locator(".bars .value").evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().height));
  assert.equal(heights.length, 30);
  assert.deepEqual(heights.filter(Boolean).map((height) => Math.round((6 * height) / Math.max(...heights))), [6, 5, 4, 3, 2, 1]);
  await tab.shot("usage");
  await tab.follow("tokens");
  await tab.sees("Tokens by day");
  await tab.follow("principal");
  await tab.page.reload();
  assert.deepEqual(await tab.rows("Usage by principal"), [["bob", "21,000", "2,100", "0.063 USD"]]);
  await tab.sees("Tokens by day");
}

/** @param {Test} t */
export async function pagesThroughTenThousandSessions(t) {
  const site = await newSite(t);
  await site.steer("many");
  const tab = await site.tab("sessions");
  await tab.sees("s9999");
  await tab.follow("Next page");
  await tab.sees("s9949");
  await tab.page.reload();
  assert.deepEqual((await tab.rows("Sessions")).map(([id]) => id), Array.from({ length: 50 }, (_, i) => `s${9949 - i}`));
  await tab.box("Id starts with").fill("s000");
  await tab.click("Filter");
  await tab.sees("s0000");
  assert.equal((await tab.rows("Sessions")).length, 10);
  await tab.follow("Usage");
  await tab.follow(/^session$/i);
  await tab.sees("The top 20 of 10,000");
  await tab.sees("30.00 USD");
}

/** @param {Test} t */
export async function showsTenThousandSteps(t) {
  const site = await newSite(t);
  await site.steer("long");
  const tab = await site.tab("sessions/long");
  await tab.sees("Result: seen");
  assert.equal(await tab.page.locator(".call").count(), 49);
  await tab.click("Show earlier turns");
  await tab.page.locator(".call").nth(98).waitFor();
  assert.deepEqual(await tab.texts(".call .badge"), Array(99).fill("success"));

  await tab.page.goto(`${site.url}console/#/sessions/long/timeline?step=10000`);
  await tab.sees(`${t.input.rounds.toLocaleString("en")} tool calls`);
  assert.equal(await tab.page.getByRole("spinbutton").inputValue(), "10000");
}

/** @param {Test} t */
export async function keepsMarkupAsText(t) {
  const { markup } = t.input;
  const site = await newSite(t);
  const as = site.token(markup);
  await site.say("failed", "fail", as);
  const { pending } = await site.say("s", markup, as, { metadata: { [markup]: markup }, files: [{ name: markup, media_type: "text/plain", url: `http://127.0.0.1/${markup}` }] });
  const tab = await site.tab("sessions", as);
  /** @param {string} address @param {number} least */
  const shows = async (address, least) => {
    await tab.page.goto(`${site.url}console/#/${address}`);
    await tab.page.waitForFunction(({ text, n }) => (document.querySelector("main")?.textContent ?? "").split(text).length > n, { text: markup, n: least });
    assert.equal(await tab.page.locator("main img, main script").count(), 0, address);
  };
  await shows("sessions", 3); // two principals and a fault
  await shows(`sessions?principal=${encodeURIComponent(markup)}`, 3);
  await shows("sessions/failed", 1);
  await shows("inbox", 5); // two requesters, a key, a value and a question
  await shows("sessions/s", 14);
  await tab.shot("markup");
  for (const call of pending) await site.api(`sessions/s/calls/${call.id}/decide`, { choice: call.kind === "question" ? "answer" : "deny", text: markup }, as);
  await tab.sees("Result:");
  await shows("inbox/history", 5); // a key, a value, the reason and two principals
  await shows("sessions/s", 16);
  await shows("usage?by=principal", 1);
  await shows("sessions/s/timeline?step=999", 4);
  await tab.page.goto(`${site.url}console/#/sessions/s/whatif`);
  await tab.box("System prompt").fill(markup);
  await tab.click("Run the what-if");
  await tab.sees("The report is below.");
  await tab.page.reload();
  await shows("sessions/s/whatif", 8);
}

/** @param {Test} t */
export async function worksByKeyboardAlone(t) {
  const site = await newSite(t);
  const tab = await site.visit("");
  await tab.page.getByLabel("Token").waitFor();
  await tab.keys("Token", site.token(), "Enter");
  await tab.sees("no sessions yet");
  await tab.keys("New session", "Enter");
  await tab.sees("Session id");
  await tab.keys("Message", "slow", "Enter");
  await tab.sees("Half");
  await tab.keys("Stop", "Enter");
  await tab.sees("The run was stopped.");
  await tab.keys("Revise", "Enter", "Control+a", "pay", "Enter");
  await tab.sees("needs a person");
  await tab.keys("Edit", "Enter", "Control+a", '{"amount": 1}');
  await tab.keys("Approve as edited", "Space");
  await tab.sees("Result:");
  await tab.page.locator("textarea[aria-label=Message]:focus").waitFor();
  assert.deepEqual(await site.steer("paid"), ['{"amount":1}']);
  await tab.keys("Message", "ask", "Enter");
  await tab.sees("needs a person");

  await tab.keys("Inbox.*", "Enter");
  await tab.sees("History");
  await tab.sees("Which city?");
  await tab.keys("Answer", "oslo", "Tab", "Enter");
  await tab.sees("Answered.");
  await tab.keys("History", "Enter");
  await tab.sees("approved as edited");
  await tab.keys("chat-.*", "Enter");
  await tab.sees("Result: oslo");
  await tab.keys("Timeline", "Enter");
  const step = Number(await tab.page.getByRole("spinbutton").inputValue());
  await tab.page.keyboard.press("ArrowRight");
  await tab.page.waitForURL(new RegExp(`step=${step + 1}$`));

  await tab.keys("Conversation", "Enter");
  await tab.sees("Result: oslo");
  await tab.keys("What if…", "Enter");
  await tab.sees("System prompt");
  await tab.keys("System prompt", "End", " and brief.");
  await tab.keys("Run the what-if", "Enter");
  await tab.sees("The report is below.");

  await tab.keys("Usage", "Enter");
  await tab.sees("Cost by day");
  await tab.keys("agent", "Enter");
  await tab.sees("desk");
  await tab.page.locator("a:focus", { hasText: "agent" }).waitFor();
}
