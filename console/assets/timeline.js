// A session's steps, as the replay page shows them.

/** @import { Screen } from "./types.js" */
import { get, sessionPath } from "./api.js";
import { el, fill } from "./dom.js";
import { address, loading, sessionHeading } from "./parts.js";
import { showReplay } from "./replay.js";

// Browsers limit how often the address may change, and a slider passes many steps.
const ADDRESS_DELAY = 150;

/** @param {HTMLElement} root @param {Screen} screen */
export async function showTimeline(root, { session, query, signal }) {
  const replay = el("div", { class: "timeline-view" }, loading());
  fill(root, sessionHeading(session, "timeline"), replay).classList.add("wide");
  const path = sessionPath(session, "timeline");
  const data = await get(path, {}, signal);

  let [noted, here, timer] = [location.hash, location.hash, 0];
  const noteStep = () => location.hash === noted && history.replaceState(null, "", (noted = here));
  /** @param {string} to */
  const go = (to) => {
    noteStep();
    location.hash = to;
  };
  const remove = showReplay(replay, data, {
    step: Number(query.get("step")) || undefined,
    onStep(step) {
      here = address(path, { step });
      clearTimeout(timer);
      timer = setTimeout(noteStep, ADDRESS_DELAY);
    },
    onWhatIf: (run, request) => go(address(sessionPath(session, "whatif"), { run, request })),
    onSession: (child) => go(address(sessionPath(child, "timeline"))),
  });
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    remove();
  });
}
