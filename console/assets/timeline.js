// A session's steps, as the replay page shows them.

/** @import { Screen } from "./types.js" */
import { get, sessionPath } from "./api.js";
import { el, fill } from "./dom.js";
import { address, loading, sessionHeading } from "./parts.js";
import { showReplay } from "./replay.js";

/** @param {HTMLElement} root @param {Screen} screen */
export async function showTimeline(root, { session, query, signal }) {
  const replay = el("div", { class: "timeline-view", tabindex: -1 }, loading());
  fill(root, sessionHeading(session, "timeline"), replay).classList.add("wide");
  const path = sessionPath(session, "timeline");
  const data = await get(path, {}, signal);

  let here = location.hash;
  signal.addEventListener("abort", showReplay(replay, data, {
    step: Number(query.get("step")) || undefined,
    // The address changes a moment before this screen hears that it is left.
    onStep: (step) => location.hash === here && history.replaceState(null, "", (here = address(path, { step }))),
    onWhatIf: data.parent ? undefined : (run, request) => location.assign(address(sessionPath(session, "whatif"), { run, request })),
    onSession: (other) => location.assign(address(sessionPath(other, "timeline"))),
  }));
  if (root.contains(document.activeElement)) replay.focus({ preventScroll: true }); // so that it gets the arrow keys
}
