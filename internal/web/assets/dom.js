// What every page builds its elements with. A string reaches the document only as text.

/** @typedef {Node | string | number | false | null | undefined} Child false, null and undefined are left out */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */
/** @typedef {{value?: number, provenance?: string}} Count */
/** @typedef {Partial<Record<"input" | "output" | "reasoning" | "cache_read" | "cache_write" | "cost", Count>> & {currency?: string}} Usage */

const CHARACTERS_AT_ONCE = 3000;
const DEEPEST_INDENT = 20;

/**
 * Builds an element: `el("button", { class: "primary", onclick: save }, "Save")`.
 * An attribute that is false, null or undefined is left out. An address must be relative, or http or https.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, attributes = {}, ...children) {
  const e = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === "function") e.addEventListener(name.slice(2), value);
    else if (/^(on|srcdoc$|style$)/i.test(name)) throw new TypeError(`the attribute ${name} cannot be text`);
    else if (!/^(href|src|action|formaction)$/i.test(name) || isWebAddress(String(value))) e.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(e, ...children);
}

/** @param {string} address @returns {boolean} */
const isWebAddress = (address) => /^https?:$/.test(URL.parse(address, "http://localhost")?.protocol ?? "");

/**
 * Replaces an element's children.
 * @template {Element} E
 * @param {E} e
 * @param {...(Child | Child[])} children
 * @returns {E}
 */
export function fill(e, ...children) {
  const nodes = document.createDocumentFragment();
  for (const child of children.flat()) {
    if (child !== false && child !== null && child !== undefined) nodes.append(typeof child === "number" ? String(child) : child);
  }
  e.replaceChildren(nodes);
  return e;
}

/** @param {string} label @param {(event: MouseEvent) => unknown} onclick @param {Attributes} [attributes] @returns {HTMLButtonElement} */
export const button = (label, onclick, attributes = {}) => el("button", { type: "button", onclick, ...attributes }, label);

/** @param {string} label @param {string} [tone] a colour of theme.css, such as "held" @returns {HTMLElement} */
export const badge = (label, tone = label) => el("span", { class: "badge", "data-tone": tone }, label);

/**
 * Shows a text, or its start and a button for the rest.
 * @param {string} text
 * @param {(part: string) => Child[]} [render]
 * @returns {HTMLElement}
 */
export function passage(text, render = (part) => [part]) {
  const e = el("pre", {}, render(text.slice(0, CHARACTERS_AT_ONCE)));
  const showAll = () => {
    fill(e, text.length > 100 * CHARACTERS_AT_ONCE ? text : render(text)).tabIndex = -1;
    e.focus({ preventScroll: true });
  };
  if (text.length > CHARACTERS_AT_ONCE) e.append("… ", button(`Show all ${count(text.length, "character")}`, showAll, { class: "small" }));
  return e;
}

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;

/** @param {string} text @returns {boolean} */
export function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * Indents JSON. It works on the text, so numbers keep every digit and keys their order. Other text is returned as it is.
 * @param {string} text
 * @returns {string}
 */
export function indentJSON(text) {
  if (!isJSON(text)) return text;
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  return (text.match(JSON_TOKEN) ?? []).map((token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === "{" || token === "[" || token === ",") return token + line();
    if (token === "}" || token === "]") return line() + token;
    if (token === ":") return ": ";
    // Go escapes <, > and &. Other escapes stay, since they may stand for characters that cannot be seen.
    if (token[0] === '"') return token.replace(/\\(?:u00(3c|3e|26)|.)/gi, (all, hex) => (hex ? String.fromCodePoint(parseInt(hex, 16)) : all));
    return token.replace(/\s/g, "");
  }).join("");
}

/** @param {string} text JSON is indented and coloured; anything else is shown as it is @returns {HTMLElement} */
export function showJSON(text) {
  /** @param {string} part @returns {Child[]} */
  const colour = (part) => part.split(/("[^"\\]*(?:\\.[^"\\]*)*(?:":?|\\?$)|[\w.+-]+)/).map((token, i) => {
    const kind = token[0] === '"' ? (token.endsWith('":') ? "key" : "string") : "literal";
    return i % 2 ? el("span", { class: kind }, token) : token;
  });
  const e = isJSON(text) ? passage(indentJSON(text), colour) : passage(text);
  e.classList.add("json");
  return e;
}

/** @param {number} n @returns {string} such as "1,024" */
export const formatNumber = (n) => n.toLocaleString("en");

/** @param {number} n @param {string} noun @returns {string} such as "2 steps" */
export const count = (n, noun) => `${formatNumber(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {...(string | false | 0 | null | undefined)} parts @returns {string} those that are not empty, with dots between them */
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {Count | undefined} c @param {(n: number) => string} [format] @returns {string} "?" if it is unknown, and after "~" if it is estimated */
export const formatCount = (c, format = formatNumber) => (c?.value === undefined ? "?" : `${c.provenance === "estimated" ? "~" : ""}${format(c.value)}`);

/** @param {number} billionths @param {string} [currency] @returns {string} such as "0.0123 USD" or "1,204.50 USD" */
export function formatMoney(billionths, currency = "") {
  const amount = billionths / 1e9;
  const digits = Math.abs(amount) < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return `${amount.toLocaleString("en", digits)} ${currency}`.trim();
}

/** @param {Usage | undefined} usage @returns {string} */
export const formatCost = (usage) => formatCount(usage?.cost, (n) => formatMoney(n, usage?.currency));

/** @param {Usage | undefined} usage @returns {string} such as "1,200 in · 85 out · 0.0049 USD" */
export const formatUsage = (usage) =>
  joined(`${formatCount(usage?.input)} in`, `${formatCount(usage?.output)} out`, usage?.cost?.value !== undefined && formatCost(usage));

/** @param {number} micros @returns {string} such as "1.5 s" */
export function formatDuration(micros) {
  /** @type {[below: number, size: number, unit: string][]} */
  const units = [[1e6, 1e3, "ms"], [120e6, 1e6, "s"], [7200e6, 60e6, "min"], [172_800e6, 3600e6, "h"]];
  const [, size, unit] = units.find(([below]) => micros < below) ?? [0, 86_400e6, "days"];
  return `${+(micros / size).toPrecision(3)} ${unit}`;
}

/** @param {number | string} time in microseconds since 1970, or RFC 3339 @returns {string} in the reader's zone */
export function formatTime(time) {
  const date = new Date(typeof time === "number" ? time / 1e3 : time);
  return Number.isNaN(date.getTime()) ? "" : date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
}
