// The panel that lists the runs with what happened in each, or else what a search has found.

/** @import { Child } from "./dom.js" */
/** @import { Data, Entry, Match, Place } from "./replay-data.js" */
import { badge, button, el, fill, formatDuration, formatNumber } from "./dom.js";
import { captionOf, durationOf, nameOf, nextPlace, placeOf, search, statusOf, toneOf } from "./replay-data.js";
import { keepingFocus } from "./replay-folds.js";

const ROWS_AT_ONCE = 40;

/**
 * A list that holds only the rows near the one in use, with buttons for more.
 * @template T
 */
class Rows {
  /** @type {Map<number, HTMLElement>} */
  rows = new Map();
  from = 0;
  to = 0;

  /** @param {T[]} items @param {(item: T) => HTMLElement} render @param {string} noun */
  constructor(items, render, noun) {
    this.items = items;
    this.render = render;
    this.noun = noun;
    this.list = el("div");
    this.earlier = button("", () => this.extend(this.from - 1, this.from - ROWS_AT_ONCE, this.to), { class: "small", tabindex: -1 });
    this.later = button("", () => this.extend(this.to, this.from, this.to + ROWS_AT_ONCE), { class: "small", tabindex: -1 });
    this.element = el("div", { class: "replay-rows" }, this.earlier, this.list, this.later);
    this.show(0, ROWS_AT_ONCE);
  }

  /** @param {number} from @param {number} to */
  show(from, to) {
    [this.from, this.to] = [Math.max(from, 0), Math.min(to, this.items.length)];
    for (const [i, row] of this.rows) if ((i < this.from || i >= this.to) && this.rows.delete(i)) row.remove();
    for (let i = this.to - 1; i >= this.from; i--) {
      if (!this.rows.has(i)) this.rows.set(i, this.list.insertBefore(this.render(this.items[i]), this.rows.get(i + 1) ?? null));
    }
    const after = this.items.length - this.to;
    fill(this.earlier, `Show earlier ${this.noun} (${formatNumber(this.from)} more)`).hidden = this.from === 0;
    fill(this.later, `Show later ${this.noun} (${formatNumber(after)} more)`).hidden = after === 0;
  }

  /** @param {number} next the row that gets the focus @param {number} from @param {number} to */
  extend(next, from, to) {
    this.show(from, to);
    const row = this.rows.get(next);
    (row?.querySelector("summary") ?? row)?.focus();
  }

  /** @param {T} item @returns {HTMLElement | undefined} its row, if it is one of the items */
  reveal(item) {
    const i = this.items.indexOf(item);
    if (i >= 0 && !this.rows.has(i)) this.show(i - ROWS_AT_ONCE / 2, i + ROWS_AT_ONCE / 2);
    return this.rows.get(i);
  }
}

/** @typedef {{run?: Entry, entries: Entry[], rows?: Rows<Entry>, open?: boolean}} Group the entries of a run; open is the reader's choice */

/** @param {string} text @param {RegExp} pattern @returns {Child[]} the words around its first match */
function excerpt(text, pattern) {
  const { index = 0, 0: found = "" } = pattern.exec(text) ?? {};
  const [start, end] = [Math.max(index - 30, 0), index + found.length];
  return [start > 0 && "…", text.slice(start, index), el("mark", {}, found), text.slice(end, end + 60), end + 60 < text.length && "…"];
}

/** @param {Data} data @returns {Entry[]} the entries, with each step moved up to its call */
function withStepsUnderCalls({ entries, texts }) {
  /** @type {Map<string | Entry, Entry[]>} */
  const families = new Map();
  for (const entry of entries) {
    const key = entry.call ? texts[entry.call].split(":")[0] : entry;
    families.set(key, [...(families.get(key) ?? []), entry]);
  }
  return [...families.values()].flat();
}

export class OutlinePanel {
  /** By the text of the run's id. @type {Map<number, Group>} */
  groups = new Map();
  /** @type {Rows<Match> | undefined} */
  matches;
  /** @type {Place} */
  place = { step: 0 };
  /** The run that is open only because it has the current step. @type {{group: Group, row: HTMLDetailsElement} | undefined} */
  followed;

  /** @param {Data} data @param {(place: Place) => void} go */
  constructor(data, go) {
    this.data = data;
    this.go = go;
    for (const entry of withStepsUnderCalls(data)) {
      const group = this.groups.get(entry.run) ?? { entries: [] };
      this.groups.set(entry.run, group);
      if (entry.kind === "run") group.run = entry;
      else group.entries.push(entry);
    }
    this.runs = new Rows([...this.groups.values()], (group) => this.runRow(group), "runs");
    this.query = el("input", {
      type: "search", placeholder: "Search", "aria-label": "Search this session", "aria-keyshortcuts": "/",
      oninput: () => this.find(), onkeydown: (event) => this.onQueryKey(event),
    });
    this.found = el("small", { class: "dim replay-found", role: "status" });
    this.results = el("div");
    this.scroller = el("div", {
      class: "replay-scroll", tabindex: 0, role: "group", "aria-label": "Runs and matches; move with the up and down arrows", onkeydown: (event) => this.onListKey(event),
    }, this.runs.element, this.results);
    this.element = el("section", { class: "card replay-outline", "aria-label": "Runs" }, el("div", { class: "row" }, this.query, this.found), this.scroller);
  }

  /** @param {Group} group @returns {HTMLDetailsElement} */
  runRow(group) {
    const { data } = this;
    const { run, entries } = group;
    const failures = entries.filter((entry) => entry.result === "failed").length;
    const onclick = (/** @type {MouseEvent} */ event) => {
      event.preventDefault();
      group.open = !row.open;
      this.unfold(group, row, group.open);
      if (group.open && run) this.go(placeOf(run));
    };
    const row = el("details", { class: "replay-run", "data-revised": run?.revised },
      el("summary", { tabindex: -1, onclick }, el("b", {}, run ? nameOf(data, run) : "Outside these runs"), " ",
        run?.revised && badge("revised", "held"), run && run.result !== "ok" && badge(statusOf(data, run), toneOf(run)),
        failures > 0 && run?.result !== "failed" && badge(`${failures} failed`, "faulted"),
        run && el("span", { class: "dim replay-caption" }, captionOf(data, run))));
    this.unfold(group, row, group.open ?? false);
    return row;
  }

  /** @param {Group} group @param {HTMLDetailsElement} row @param {boolean} open */
  unfold(group, row, open) {
    row.open = open;
    if (!open) return;
    group.rows ??= new Rows(group.entries, (entry) => this.entryRow(entry), "calls");
    if (group.rows.element.parentNode !== row) row.append(group.rows.element);
  }

  /** @param {Entry} entry @returns {HTMLElement} */
  entryRow(entry) {
    const { data } = this;
    const note = entry.result === "ok" ? entry.to > entry.from && formatDuration(durationOf(data, entry)) : statusOf(data, entry);
    return el("button", { type: "button", class: "replay-entry", tabindex: -1, "data-kind": entry.kind, "data-tone": toneOf(entry), onclick: () => this.go(placeOf(entry)) },
      el("span", { class: "replay-caption" }, nameOf(data, entry), " ", entry.call && el("span", { class: "dim" }, captionOf(data, entry))), " ",
      el("small", { "data-result": entry.result }, note));
  }

  find() {
    const { data } = this;
    const words = this.query.value.trim();
    const pattern = new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    /** @param {Match} match */
    const render = (match) => el("button", { type: "button", class: "replay-match", tabindex: -1, onclick: () => this.go(match) },
      el("b", {}, match.entry ? nameOf(data, match.entry) : data.texts[data.steps[match.step].signal[0]]), " ",
      el("small", { class: "dim" }, `#${match.step + 1}`), " ", el("span", {}, excerpt(match.text, pattern)));
    this.matches = words ? new Rows(search(data, pattern), render, "matches") : undefined;
    const n = this.matches?.items.length;
    this.found.textContent = n === undefined ? "" : `${formatNumber(n)} ${n === 1 ? "match" : "matches"}`;
    this.runs.element.hidden = Boolean(words);
    fill(this.results, this.matches?.element);
    this.scroller.scrollTop = 0;
    this.show(this.place);
  }

  /** @param {KeyboardEvent} event */
  onQueryKey(event) {
    const matches = this.matches?.items ?? [];
    if (event.key === "Enter" && matches.length > 0) this.go(matches[nextPlace(matches, this.place, event.shiftKey ? -1 : 1)]);
    if (event.key === "ArrowDown") this.onListKey(event);
  }

  /** @param {KeyboardEvent} event */
  onListKey(event) {
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const rows = /** @type {HTMLElement[]} */ ([...this.scroller.querySelectorAll("summary, button")]).filter((row) => row.checkVisibility());
    const focused = rows.findIndex((row) => row === event.target);
    (focused >= 0 ? rows[focused + by] : rows.find((row) => row.ariaCurrent) ?? rows[0])?.focus();
  }

  /** @param {Place} place is marked, and brought into view */
  show(place) {
    this.place = place;
    keepingFocus(this.scroller, () => {
      for (const row of this.scroller.querySelectorAll("[aria-current]")) row.ariaCurrent = null;
      const match = this.matches?.items.find(({ step, entry }) => step === place.step && (!entry || entry === place.entry));
      const row = this.matches ? match && this.matches.reveal(match) : this.follow(place);
      if (!row) return;
      row.ariaCurrent = "step";
      // scrollIntoView would move the page too.
      const [box, view] = [row.getBoundingClientRect(), this.scroller.getBoundingClientRect()];
      if (box.top < view.top || box.bottom > view.bottom) this.scroller.scrollTop += box.top - view.top - view.height / 2;
    });
  }

  /** @param {Place} place @returns {HTMLElement | null | undefined} its row, in a run that is open unless the reader has closed it */
  follow({ step, entry }) {
    const group = this.groups.get(entry?.run ?? this.data.steps[step].run);
    const row = group && this.runs.reveal(group);
    const left = this.followed;
    if (left && left.group !== group) this.unfold(left.group, left.row, left.group.open ?? false);
    if (!group || !(row instanceof HTMLDetailsElement)) return null;
    this.followed = { group, row };
    this.unfold(group, row, group.open ?? true);
    return (row.open && entry && group.rows?.reveal(entry)) || row.querySelector("summary");
  }
}
