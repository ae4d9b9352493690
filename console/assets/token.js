// The bearer token, for a host that wants one.

import { el } from "./dom.js";
import { forgetAll, keep, recall } from "./storage.js";

const HEADER_TEXT = "[ -~]+";
const signOut = /** @type {HTMLElement} */ (document.getElementById("sign-out"));

/** @returns {string} */
export const token = () => recall("token") ?? "";

/** @param {string} value */
function setToken(value) {
  keep("token", value || undefined);
  signOut.hidden = !value;
}

signOut.hidden = !token();
signOut.addEventListener("click", () => {
  forgetAll();
  location.reload();
});

/** Takes the token out of an address that ends in #token=…, as that of pawl demo does. A browser sends no fragment. */
export function takeTokenFromAddress() {
  const given = /^#token=(.+)$/.exec(location.hash);
  if (!given) return;
  setToken(given[1]);
  history.replaceState(null, "", "#/sessions");
}

/** @type {Promise<void> | undefined} */
let asking;

/** Asks for another token, once for all the requests that were refused. @returns {Promise<void>} */
export function askForToken() {
  asking ??= new Promise((resolve) => {
    const input = el("input", { type: "password", required: true, pattern: HEADER_TEXT, title: "A token has only ASCII characters.", autocomplete: "off" });
    /** @param {SubmitEvent} event */
    const onsubmit = (event) => {
      event.preventDefault();
      setToken(input.value.trim());
      dialog.close();
    };
    const onclose = () => {
      dialog.remove();
      asking = undefined;
      resolve();
    };
    const dialog = el("dialog", { class: "card", "aria-label": "Sign in", onclose, oncancel: (event) => event.preventDefault() },
      el("form", { class: "stack", onsubmit },
        el("h1", {}, "Sign in"),
        token() && el("p", { class: "notice", "data-tone": "faulted", role: "alert" }, "The server refused that token."),
        el("label", { class: "field" }, "Token", input),
        el("p", { class: "dim" }, "It is kept in this tab only. If this site has a sign-in of its own, use that and reload."),
        el("button", { class: "primary" }, "Sign in")));
    setToken("");
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}
