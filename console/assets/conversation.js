// A session as it happens.

/** @import { Screen, Session, Turn } from "./types.js" */
import { get, post, sessionPath } from "./api.js";
import { composer } from "./composer.js";
import { decisionCards } from "./decision.js";
import { button, el, fill, formatTime, formatUsage, joined } from "./dom.js";
import { events } from "./events.js";
import { address, alertLine, explain, oneAtATime, sessionHeading, sessionLink, stateBadge, update } from "./parts.js";
import { Transcript } from "./transcript.js";

const TURNS_AT_ONCE = 100;
const SETTLING = 600; // milliseconds, in which a person can hold back a click
const AT_REST = new Set(["idle", "settled", "faulted"]);

/** @param {HTMLElement} root @param {Screen} screen */
export async function showConversation(root, { session, signal }) {
  const [status, facts] = [el("span", { role: "status" }), el("p", { class: "dim facts" })];
  const [alert, turns, cards, queue] = [alertLine(), el("div"), el("div", { class: "stack" }), el("div", { class: "stack" })];
  const earlier = button("Show earlier turns", () => run(showEarlier), { class: "earlier", hidden: true });
  const scroller = el("div", { class: "scroller stack", role: "region", "aria-label": "Conversation", tabindex: 0 }, earlier, turns, cards, queue);
  const end = followEnd(scroller);
  const box = composer(session, end.rejoin);
  const run = oneAtATime(earlier, alert);
  const showCards = decisionCards(cards, (card) => {
    if (card.contains(document.activeElement)) box.focus();
    card.remove();
  }, session);
  // When a card comes or goes, another may take its place under the pointer.
  new MutationObserver(() => cards.animate({ pointerEvents: ["none", "none"], opacity: [0.4, 1] }, SETTLING)).observe(cards, { childList: true });
  const [stranded, foot] = [el("p", { class: "notice", role: "alert" }), el("div")];
  fill(root, sessionHeading(session, "conversation", status), facts, alert, stranded, scroller, foot).classList.add("narrow", "conversation");

  /** @type {Transcript} */
  let transcript;
  let skipped = 0; // turns before the first that is shown
  let queued = "";
  /** @type {HTMLElement | undefined} the badge of the latest state */
  let standing;

  async function showEarlier() {
    const shown = transcript;
    /** @type {{turns: Turn[]}} */
    const page = await get(sessionPath(session, "turns"), { order: "newest", after: skipped + 1, limit: TURNS_AT_ONCE }, signal);
    if (shown !== transcript) return;
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    transcript.prepend(page.turns.reverse());
    skipped -= page.turns.length;
    if (skipped === 0) scroller.focus();
    earlier.hidden = skipped === 0;
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }

  /** Events leave out the total. @returns {Promise<Session>} */
  async function readTotal() {
    /** @type {Session} */
    const s = await get(sessionPath(session), {}, signal);
    fill(facts, joined(s.agent && `Agent ${s.agent}`, s.total_usage?.input?.value !== undefined && formatUsage(s.total_usage)));
    return s;
  }

  /** @param {string} id @param {string} text @returns {HTMLElement} */
  const queuedInput = (id, text) => el("p", { class: "notice row", "data-tone": "idle" }, text,
    button("Withdraw", () => run(() => post(sessionPath(session, "runs", id, "abort"), {}).then(box.focus)), { class: "small" }));

  /** @param {Session} s */
  function showState(s) {
    standing = stateBadge(s);
    for (const call of s.calls ?? []) transcript.stage(call);
    if (s.held || AT_REST.has(s.phase)) readTotal().catch(() => {}); // the next ending reads it again
    if (s.parent) return;
    showCards(s.pending ?? []);
    box.offerStop(AT_REST.has(s.phase) ? undefined : s.run);
    if (queued === (queued = JSON.stringify([s.waiting, s.scheduled]))) return;
    fill(queue, s.waiting?.map((id) => queuedInput(id, "A message waits for its turn.")),
      s.scheduled?.map((input) => queuedInput(input.run, `A message is scheduled for ${formatTime(input.not_before)}.`)));
  }

  /** @param {Turn} turn */
  const actions = (turn) => [
    button("Revise", () => box.revise(turn), { class: "small" }),
    turn.run && el("a", { href: address(sessionPath(session, "whatif"), { run: turn.run }) }, "What if…"),
  ];

  /** @param {string | undefined} parent */
  function showFoot(parent) {
    const note = parent && ["This sub-agent works for ", sessionLink(parent), ", where its calls are decided."];
    fill(foot, note ? el("p", { class: "notice", "data-tone": "idle" }, note) : box.element);
    // On a touch screen, the focus would bring up a keyboard over the conversation.
    if (document.activeElement?.matches("h1") && !matchMedia("(pointer: coarse)").matches) box.focus();
  }

  // Each pass shows one branch. A stream would send the next from its very first turn.
  while (!signal.aborted) {
    const { depth, parent } = await readTotal();
    if (!foot.firstChild) showFoot(parent);
    transcript = new Transcript(parent ? () => [] : actions);
    skipped = Math.max(depth - TURNS_AT_ONCE, 0);
    earlier.hidden = skipped === 0;
    fill(turns, transcript.element);
    for await (const [name, data] of events(session, skipped, signal)) {
      if (name === "reset") break;
      if (name === "turn") transcript.append(data);
      else if (name === "delta") transcript.extend(data);
      else if (name === "discard") transcript.discard();
      else if (name === "run") transcript.end(data);
      else if (name === "progress") transcript.progress(data);
      else if (name === "state") showState(data);
      // No event says that a run is no longer stranded. But any other, or another connection, means that it may have been taken.
      update(stranded, name === "stranded" && explain(data.message));
      update(status, name === "stranded" ? stateBadge({ ...data, status: name }) : standing?.cloneNode(true));
      end.follow();
    }
  }
}

/**
 * Keeps the end of a scrolling element in view, unless the reader has scrolled away from it.
 * @param {HTMLElement} e
 * @returns {{follow: () => void, rejoin: () => void}}
 */
function followEnd(e) {
  let [following, top, frame] = [true, 0, 0];
  e.addEventListener("scroll", () => {
    following = e.scrollHeight - e.scrollTop - e.clientHeight < 40 || (following && e.scrollTop >= top);
    top = e.scrollTop;
  });
  function follow() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => following && e.scrollTo(0, e.scrollHeight));
  }
  function rejoin() {
    following = true;
    follow();
  }
  new ResizeObserver(follow).observe(e);
  return { follow, rejoin };
}
