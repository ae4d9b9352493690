// The replay as a page of its own. Its address names the step, so that it can be passed on.

import { showReplay } from "./replay.js";

const stepInAddress = () => (location.hash ? Number(location.hash.slice(1)) : undefined);

/** @param {HTMLElement} root @param {import("./replay.js").Data} data */
export function showPage(root, data) {
  root.classList.add("replay-page");
  const replay = showReplay(root, data, { step: stepInAddress(), onStep: (n) => history.replaceState(null, "", `#${n}`) });
  addEventListener("hashchange", () => replay.go(stepInAddress()));
}
