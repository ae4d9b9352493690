// The replay as a page of its own. Its address names the step, so that it can be passed on.

import { showReplay } from "./replay.js";

/** @param {HTMLElement} root @param {import("./replay.js").Data} data */
export function showPage(root, data) {
  const show = () => showReplay(root, data, {
    step: location.hash ? Number(location.hash.slice(1)) : undefined,
    onStep: (n) => history.replaceState(null, "", `#${n}`),
  });
  let dispose = show();
  addEventListener("hashchange", () => {
    dispose();
    dispose = show();
  });
}
