// The calls that wait for a person, oldest first.

/** @import { Call, Page, Screen } from "./types.js" */
import { get } from "./api.js";
import { decisionCards } from "./decision.js";
import { el, fill } from "./dom.js";
import { address, alertLine, empty, heading, keepFresh, pageEnd, tabs, update } from "./parts.js";

const PAGE = 25;

/** @param {boolean} history @returns {HTMLElement} */
export const inboxHeading = (history) =>
  heading("Inbox", tabs("Inbox", [["Waiting", address("inbox"), !history], ["History", address("inbox/history"), history]]));

/** Shows in the navigation how many calls wait. */
export async function countWaiting() {
  /** @type {Page & {pending: Call[]}} */
  const { pending, next } = await get("pending", { limit: PAGE });
  const count = /** @type {HTMLElement} */ (document.getElementById("waiting"));
  fill(count, pending.length, next && "+").hidden = pending.length === 0;
}

/** @param {HTMLElement} root @param {Screen} screen */
export function showInbox(root, { query, signal }) {
  const [alert, list, end] = [alertLine(), el("div", { class: "stack" }), el("div", { class: "stack" })];
  fill(root, inboxHeading(false), alert, list, end).classList.add("narrow");
  // A card that has ended stays, so that no other slides under the pointer.
  const show = decisionCards(list, () => {});
  return keepFresh(signal, alert, async () => {
    /** @type {Page & {pending: Call[]}} */
    const page = await get("pending", { limit: PAGE, after: query.get("after") }, signal);
    show(page.pending);
    update(end, page.pending.length === 0 && el("div", { class: "card" }, empty("Nothing waits for a person.")), pageEnd("inbox", query, page));
  });
}
