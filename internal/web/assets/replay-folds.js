// Panels are drawn again at each step. These keep the reader's folds and focus through that.

/** @import { Child } from "./dom.js" */
import { el, fill } from "./dom.js";

/** Remembers which folds the reader has opened or closed. */
export class Folds {
  /** @type {Map<string, boolean>} */
  chosen = new Map();

  /**
   * @param {string} key the same for the same fold at another step
   * @param {Child[]} summary
   * @param {() => Child | Child[]} content is made once the fold is open
   * @param {boolean} [open] unless the reader has chosen
   * @returns {HTMLDetailsElement}
   */
  fold(key, summary, content, open = false) {
    const load = () => e.children.length > 1 || e.append(el("div", { class: "replay-fold" }, content()));
    const onclick = () => {
      this.chosen.set(key, !e.open);
      load();
    };
    const e = el("details", { open: this.chosen.get(key) ?? open }, el("summary", { "data-key": key, onclick }, summary));
    if (e.open) load();
    return e;
  }
}

/**
 * Runs a change to a panel. If that takes the focus away, it goes to the element with the same data-key, or else to the panel.
 * @param {HTMLElement} panel
 * @param {() => void} change
 */
export function keepingFocus(panel, change) {
  const focused = document.activeElement;
  const inside = panel.contains(focused);
  change();
  if (!inside || document.activeElement === focused) return;
  const key = focused?.getAttribute("data-key");
  const again = [...panel.querySelectorAll("[data-key]")].find((e) => e.getAttribute("data-key") === key) ?? focused;
  (again instanceof HTMLElement && again.isConnected ? again : panel).focus({ preventScroll: true });
}

/** @param {HTMLElement} panel @param {...(Child | Child[])} children */
export const redraw = (panel, ...children) => keepingFocus(panel, () => fill(panel, ...children));

/** @param {string} name @param {string} caption @returns {Child[]} the summary of a fold */
export const heading = (name, caption) => [el("b", {}, name), " ", el("span", { class: "dim" }, caption.slice(0, 300))];
