// The chart of phases and calls: a canvas, so that the number of its bars costs little.

/** @import { Data, Entry, Place } from "./replay-data.js" */
import { el, fill, formatDuration, joined } from "./dom.js";
import { captionOf, durationOf, isMark, nameOf, placeOf, statusOf, toneOf } from "./replay-data.js";

/** @typedef {"Phase" | "Model" | "Events" | "Tools"} Band */
/** @typedef {{band: Band, lane: number, from: number, to: number, tone: string, label: string, run: number, entry?: Entry}} Bar */
/** @typedef {{bar: Bar, left: number, right: number, top: number, bottom: number}} Box where a bar was drawn */

const GUTTER = 50;
const ROW = 20;
const RULER = 18;
const MARK = 9; // the width of what takes no time
const TOOLS_HEIGHT = 6 * ROW; // at most: more calls at once get thinner lanes
const REACH = 4; // in pixels: a pointer this near to a bar is on it
const STEPS_IN_VIEW = 150; // at first
const LONGEST_PAUSE = 2e6; // in microseconds: a longer wait is drawn as this
const PAUSES = ["idle", "held", "waiting", "settled", "faulted"];

/**
 * Lays out phases and entries. Calls that overlap get lanes of their own.
 * @param {Data} data
 * @returns {Bar[]}
 */
function layOut(data) {
  const { steps } = data;
  /** @type {Bar[]} */
  const bars = [];
  steps.forEach(({ phase, run }, i) => {
    if (i > 0 && phase === steps[i - 1].phase && run === steps[i - 1].run) bars[bars.length - 1].to = i + 1;
    else bars.push({ band: "Phase", lane: 0, from: i, to: i + 1, tone: phase === "waiting" ? "idle" : phase, label: phase, run });
  });
  /** For each lane, the step from which it is free. @type {Record<Band, number[]>} */
  const freeAt = { Phase: [], Model: [], Events: [], Tools: [] };
  for (const entry of data.entries.filter(({ kind }) => kind !== "run")) {
    const { from, run, stages = [] } = entry;
    const to = entry.to < 0 ? steps.length : Math.max(entry.to, from + 1);
    const band = entry.call ? "Tools" : isMark(entry) ? "Events" : "Model";
    const free = freeAt[band].findIndex((at) => at <= from);
    const lane = free < 0 ? freeAt[band].length : free;
    freeAt[band][lane] = to;
    /** @type {Bar} */
    const whole = { band, lane, from, to, run, entry, tone: toneOf(entry), label: nameOf(data, entry) };
    if (stages.length === 0) bars.push(whole);
    stages.forEach(({ stage, from: start }, i) => {
      const next = stages[i + 1]?.from;
      const tone = stage === "running" ? "dispatching" : stage;
      const ending = next === undefined && (entry.result === "failed" || stage === "running");
      bars.push({ ...whole, from: start, to: next ?? to, tone: ending ? whole.tone : tone });
    });
  }
  return bars;
}

export class Chart {
  /** @type {Place} */
  place = { step: 0 };
  /** @type {Box[]} */
  boxes = [];
  /** The part of the axis that is in view. */
  left = 0;
  span = 1;

  /** @param {Data} data @param {(place: Place) => void} go @param {AbortSignal} removed */
  constructor(data, go, removed) {
    this.data = data;
    this.bars = layOut(data);
    this.revised = new Set(data.entries.filter((entry) => entry.revised).map((entry) => entry.run));
    /** Where each step, and the end, is on the axis. */
    this.places = new Float64Array(data.steps.length + 1);

    /** @param {Band} band */
    const lanes = (band) => this.bars.reduce((n, bar) => (bar.band === band ? Math.max(n, bar.lane + 1) : n), 0);
    /** @type {Map<Band, {top: number, height: number}>} */
    this.bands = new Map();
    let top = 0;
    for (const band of /** @type {const} */ (["Phase", "Model", "Tools", "Events"])) {
      const height = band === "Tools" ? Math.min(lanes(band) * ROW, TOOLS_HEIGHT) : Math.min(lanes(band), 1) * ROW;
      if (height > 0) this.bands.set(band, { top, height });
      top += height;
    }

    this.tip = el("div", { class: "replay-tip", role: "tooltip", hidden: true });
    this.canvas = el("canvas", {
      role: "img", "aria-label": "A chart of phases, model calls and tool calls. The list of runs has the same calls.",
      onpointerdown: (event) => {
        const entry = this.barAt(event)?.entry;
        go(entry ? placeOf(entry) : { step: this.stepAt(event.offsetX) });
      },
      onpointermove: (event) => {
        if (event.buttons & 1 && !this.barAt(event)?.entry) go({ step: this.stepAt(event.offsetX) });
        this.hover(event);
      },
      onpointerleave: () => (this.tip.hidden = true),
      onwheel: (event) => this.wheel(event),
    });
    this.canvas.style.height = `${top + RULER}px`;
    this.element = el("div", { class: "replay-chart" }, this.canvas, this.tip);

    const resizing = new ResizeObserver(() => this.draw());
    resizing.observe(this.canvas);
    removed.addEventListener("abort", () => resizing.disconnect());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw(), { signal: removed });
    this.setAxis("time");
  }

  /** @param {PointerEvent} event @returns {Bar | undefined} the bar under the pointer, or else the nearest in its lane that is within reach */
  barAt({ offsetX: x, offsetY: y }) {
    /** @param {Box} box */
    const distance = (box) => Math.max(box.left - x, x - box.right, 0);
    const near = this.boxes.filter((box) => box.top <= y && y < box.bottom && distance(box) <= REACH);
    const thinFailure = near.find((box) => box.bar.tone === "faulted" && box.right - box.left < REACH);
    return (thinFailure ?? near.toSorted((a, b) => distance(a) - distance(b))[0])?.bar;
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const { data, tip } = this;
    const bar = this.barAt(event);
    tip.hidden = !bar;
    if (!bar) return;
    const { entry } = bar;
    const took = formatDuration(entry ? durationOf(data, entry) : this.timeOf(bar.to) - this.timeOf(bar.from));
    const [label, text] = entry?.fields?.find(([name]) => data.texts[name] === "Error") ?? entry?.fields?.[0] ?? [0, 0];
    fill(tip, el("b", {}, bar.label.slice(0, 200)), " ",
      joined(entry && captionOf(data, entry), entry && statusOf(data, entry), !(entry && isMark(entry)) && took, this.revised.has(bar.run) && "revised"),
      text !== 0 && el("div", { class: "dim" }, `${data.texts[label]}: ${data.texts[text].slice(0, 160)}`));
    tip.style.left = `${Math.max(Math.min(event.offsetX + 12, this.canvas.clientWidth - tip.offsetWidth), 0)}px`;
    tip.style.top = `${event.offsetY + 16}px`;
  }

  /** @param {WheelEvent} event a pinch comes with ctrlKey; a plain turn of the wheel is left to the page */
  wheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    this.left += (event.deltaX / this.width()) * this.span;
    this.zoom(zooms ? Math.exp(event.deltaY / 200) : 1, this.placeAt(event.offsetX));
  }

  /** @param {string} axis "time" or "steps" */
  setAxis(axis) {
    const { places, data: { steps } } = this;
    /** @param {number} i */
    const pause = (i) => {
      const gap = this.timeOf(i + 1) - this.timeOf(i);
      return PAUSES.includes(steps[i].phase) ? Math.min(gap, LONGEST_PAUSE) : gap;
    };
    // Deltas have no time of their own, so each step gets a least width.
    const least = steps.reduce((sum, _, i) => sum + pause(i), 1) / steps.length / 4;
    steps.forEach((_, i) => (places[i + 1] = places[i] + (axis === "time" ? pause(i) + least : 1)));
    this.span = (places[steps.length] * STEPS_IN_VIEW) / steps.length;
    this.show(this.place);
  }

  /** @param {number} step @returns {number} */
  timeOf(step) {
    const { steps } = this.data;
    return steps[Math.min(step, steps.length - 1)].at;
  }

  /** @returns {number} */
  width() {
    return Math.max(this.canvas.clientWidth - GUTTER, 1);
  }

  /** @param {number} x @returns {number} */
  placeAt(x) {
    return this.left + (Math.max(x - GUTTER, 0) / this.width()) * this.span;
  }

  /** @param {number} x @returns {number} the index of the step drawn there */
  stepAt(x) {
    const place = this.placeAt(x);
    let [low, high] = [0, this.data.steps.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.places[middle] <= place) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /**
   * @param {number} factor by which the part in view grows
   * @param {number} [anchor] the place that stays where it is
   */
  zoom(factor, anchor = this.places[this.place.step]) {
    const { length } = this.data.steps;
    const total = this.places[length];
    const span = Math.min(Math.max(this.span * factor, total / length), total);
    this.left = Math.min(Math.max(anchor - ((anchor - this.left) * span) / this.span, 0), total - span);
    this.span = span;
    this.draw();
  }

  /** @param {Place} place is marked, and brought into view */
  show(place) {
    this.place = place;
    const at = this.places[place.step];
    if (this.places[place.step + 1] < this.left || at > this.left + this.span) this.left = at - this.span / 2;
    this.zoom(1);
  }

  /** @param {(step: number) => number} xOf @param {number} width @returns {Box[]} the bars that are in view */
  arrange(xOf, width) {
    const seen = this.bars.filter((bar) => xOf(bar.to) > GUTTER && xOf(bar.from) < width);
    const lanes = { Phase: 1, Model: 1, Events: 1, Tools: Math.floor((this.bands.get("Tools")?.height ?? 0) / ROW) };
    for (const bar of seen) lanes[bar.band] = Math.max(lanes[bar.band], bar.lane + 1);
    return seen.map((bar) => {
      const { top = 0, height = 0 } = this.bands.get(bar.band) ?? {};
      const lane = height / lanes[bar.band];
      const left = Math.max(xOf(bar.from), GUTTER);
      return { bar, left, right: Math.min(bar.band === "Events" ? left + MARK : xOf(bar.to), width), top: top + bar.lane * lane, bottom: top + (bar.lane + 1) * lane };
    });
  }

  draw() {
    const { canvas } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    if (width === 0) return;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const theme = getComputedStyle(canvas);
    /** @param {string} name */
    const use = (name) => (pen.fillStyle = pen.strokeStyle = theme.getPropertyValue(`--${name}`));
    /** @param {number} step */
    const xOf = (step) => GUTTER + ((this.places[step] - this.left) / this.span) * (width - GUTTER);

    for (const [name, band] of this.bands) {
      use("inset");
      pen.fillRect(GUTTER, band.top + 1, width, band.height - 2);
      use("dim");
      pen.fillText(name, 0, band.top + ROW / 2);
    }
    this.boxes = this.arrange(xOf, width);
    /** How far each lane is painted, by its top: a bar within that pixel adds nothing. @type {Map<number, number>} */
    const painted = new Map();
    // Failures come last and are never too thin to see.
    const failures = this.boxes.filter((box) => box.bar.tone === "faulted");
    for (const { bar, left, right, top, bottom } of [...this.boxes.filter((box) => box.bar.tone !== "faulted"), ...failures]) {
      const least = bar.tone === "faulted" ? 3 : 1;
      if (right - left < 1 && least === 1 && right < (painted.get(top) ?? 0)) continue;
      painted.set(top, Math.max(right, left + 1));
      const gap = Math.min((bottom - top) / 8, 1);
      pen.globalAlpha = this.revised.has(bar.run) ? 0.4 : 1;
      use(bar.tone);
      pen.beginPath();
      pen.roundRect(left, top + gap, Math.max(right - left - 1, least), bottom - top - 2 * gap, right - left > 8 ? 3 : 0);
      pen.fill();
      pen.globalAlpha = 1;
      if (bar.entry && bar.entry === this.place.entry) {
        use("ink");
        pen.stroke();
      }
      if (right - left > 16 && bottom - top >= 13) {
        const label = [bar.label.slice(0, 200), String(bar.entry?.number ?? "")].find((text) => pen.measureText(text).width < right - left - 9);
        use(bar.tone === "queued" || this.revised.has(bar.run) ? "ink" : "on-bar");
        pen.fillText(label ?? "", left + 5, (top + bottom) / 2 + 0.5);
      }
    }

    use("dim");
    for (let step = this.stepAt(GUTTER); step < this.data.steps.length && xOf(step) < width - 110;) {
      const x = Math.max(xOf(step), GUTTER);
      pen.fillRect(x, height - RULER, 1, RULER - 4);
      pen.fillText(`#${step + 1} · ${formatDuration(this.timeOf(step) - this.timeOf(0))}`, x + 5, height - RULER / 2);
      step = this.stepAt(x + 130) + 1;
    }
    use("ink");
    if (xOf(this.place.step) >= GUTTER) pen.fillRect(xOf(this.place.step) - 1, 0, 2, height - RULER);
  }
}
