// The timeline: a canvas, so that its cost does not depend on the number of bars.

/** @import { Data, Span } from "./replay.js" */
/** @typedef {{row: number, from: number, to: number, tone: string, label: string, hint: string}} Bar */

const GUTTER = 56;
const ROW = 22;
const RULER = 18;
const MAX_LANES = 8;
const STEPS_IN_VIEW = 150; // at first
const LONGEST_PAUSE = 2e6; // in microseconds: a longer wait for a person is drawn as this

/**
 * Lays out phases, model calls and tool calls. Calls that overlap get lanes of their own.
 * @param {Data} data
 * @returns {Bar[]}
 */
function layOut({ steps, spans, texts }) {
  /** @type {Bar[]} */
  const bars = [];
  steps.forEach(({ phase }, i) => {
    if (i > 0 && phase === steps[i - 1].phase) bars[bars.length - 1].to = i + 1;
    else bars.push({ row: 0, from: i, to: i + 1, tone: phase, label: phase, hint: phase });
  });
  /** @type {Map<number, number>} */
  const ends = new Map();
  /** @type {Map<number, number>} */
  const laneOf = new Map();
  /** @type {number[]} */
  const freeAt = [];
  /** @param {Span} span */
  const endOf = (span) => (span.to < 0 ? steps.length : span.to);
  for (const span of spans) if (span.call) ends.set(span.call, endOf(span));
  for (const span of spans) {
    if (span.call && !laneOf.has(span.call)) {
      let lane = freeAt.findIndex((at) => at <= span.from);
      if (lane < 0) lane = freeAt.length < MAX_LANES ? freeAt.length : freeAt.indexOf(Math.min(...freeAt));
      freeAt[lane] = ends.get(span.call) ?? 0;
      laneOf.set(span.call, lane);
    }
    const tone = { model: "streaming", summary: "compacting", running: "dispatching" }[span.kind] ?? span.kind;
    const label = texts[span.label] || span.kind;
    bars.push({
      row: span.call ? 2 + (laneOf.get(span.call) ?? 0) : 1,
      from: span.from,
      to: endOf(span),
      tone: span.failed ? "faulted" : tone,
      label: span.kind === "queued" ? "" : span.failed && !span.call ? "failed" : label,
      hint: [label, texts[span.call ?? 0], span.kind, span.failed && "failed"].filter(Boolean).join(" · "),
    });
  }
  return bars;
}

/**
 * @param {number} micros
 * @returns {string}
 */
function duration(micros) {
  if (micros < 1e6) return `${+(micros / 1e3).toPrecision(3)} ms`;
  if (micros < 120e6) return `${+(micros / 1e6).toPrecision(3)} s`;
  if (micros < 7200e6) return `${+(micros / 60e6).toPrecision(3)} min`;
  return `${+(micros / 3600e6).toPrecision(3)} h`;
}

export class Timeline {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Data} data
   * @param {(step: number) => void} pick is called with the index of a step that was clicked
   */
  constructor(canvas, data, pick) {
    this.canvas = canvas;
    this.steps = data.steps;
    this.bars = layOut(data);
    this.rows = this.bars.reduce((n, bar) => Math.max(n, bar.row + 1), 3);
    this.current = 0;
    /** Where each step, and the end, is on the axis. */
    this.places = new Float64Array(data.steps.length + 1);
    this.left = 0;
    this.span = 1;
    canvas.style.height = `${this.rows * ROW + RULER}px`;

    /** @param {PointerEvent} event */
    const point = (event) => {
      const step = this.stepAt(event.offsetX);
      if (event.buttons & 1) pick(step);
      const row = Math.floor(event.offsetY / ROW);
      const bar = this.bars.find((b) => b.row === row && b.from <= step && step < b.to);
      canvas.title = bar ? `${bar.hint} · ${duration(this.timeOf(bar.to) - this.timeOf(bar.from))}` : "";
    };
    canvas.addEventListener("pointerdown", point);
    canvas.addEventListener("pointermove", point);
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.left += (event.deltaX / this.width()) * this.span;
      this.zoom(Math.exp(event.deltaY / 400), this.placeAt(event.offsetX));
    }, { passive: false });
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  /** @param {string} axis "time" or "steps" */
  setAxis(axis) {
    const { steps, places } = this;
    /** @param {number} i */
    const pause = (i) => {
      const gap = this.timeOf(i + 1) - this.timeOf(i);
      return ["idle", "held", "settled", "faulted"].includes(steps[i].phase) ? Math.min(gap, LONGEST_PAUSE) : gap;
    };
    // Deltas have no time of their own, so each step gets a least width.
    const least = steps.reduce((sum, _, i) => sum + pause(i), 1) / steps.length / 8;
    steps.forEach((_, i) => (places[i + 1] = places[i] + (axis === "time" ? pause(i) + least : 1)));
    this.span = (places[steps.length] * STEPS_IN_VIEW) / steps.length;
    this.show(this.current);
  }

  /** @param {number} step @returns {number} */
  timeOf(step) {
    return this.steps[Math.min(step, this.steps.length - 1)].at;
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
    let [low, high] = [0, this.steps.length - 1];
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
  zoom(factor, anchor = this.places[this.current]) {
    const total = this.places[this.steps.length];
    const span = Math.min(Math.max(this.span * factor, total / this.steps.length), total);
    this.left = Math.min(Math.max(anchor - ((anchor - this.left) * span) / this.span, 0), total - span);
    this.span = span;
    this.draw();
  }

  /** @param {number} step is marked, and brought into view */
  show(step) {
    this.current = step;
    const place = this.places[step];
    if (this.places[step + 1] < this.left || place > this.left + this.span) this.left = place - this.span / 2;
    this.zoom(1);
  }

  draw() {
    const { canvas } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const theme = getComputedStyle(canvas);
    /** @param {string} name */
    const use = (name) => (pen.fillStyle = theme.getPropertyValue(`--${name}`));
    /** @param {number} step */
    const xOf = (step) => GUTTER + ((this.places[step] - this.left) / this.span) * (width - GUTTER);

    use("inset");
    for (let row = 0; row < this.rows; row++) pen.fillRect(GUTTER, row * ROW + 1, width, ROW - 3);
    /** @type {number[]} how far each row is painted: a bar within that pixel adds nothing */
    const painted = [];
    for (const bar of this.bars) {
      const [from, to] = [Math.max(xOf(bar.from), GUTTER), Math.min(xOf(bar.to), width)];
      const notable = bar.tone === "faulted" || bar.tone === "held";
      if (to < from || (to - from < 1 && !notable && (to < painted[bar.row] || bar.tone === "queued"))) continue;
      painted[bar.row] = Math.max(to, from + 1);
      use(bar.tone);
      pen.beginPath();
      pen.roundRect(from, bar.row * ROW + 1, Math.max(to - from - 1, 1), ROW - 3, to - from > 8 ? 3 : 0);
      pen.fill();
      if (to - from > 36) {
        pen.save();
        pen.clip();
        use("on-bar");
        pen.fillText(bar.label.slice(0, 200), from + 5, bar.row * ROW + ROW / 2);
        pen.restore();
      }
    }

    use("dim");
    ["Phase", "Model", "Tools"].forEach((name, row) => pen.fillText(name, 0, row * ROW + ROW / 2));
    for (let x = GUTTER, last = -1; x < width - 120; x += 150) {
      const step = this.stepAt(x + 1);
      const at = Math.max(xOf(step), GUTTER);
      if (step === last || x - at > 40) continue;
      last = step;
      pen.fillRect(at, height - RULER, 1, RULER - 4);
      pen.fillText(`#${step + 1} · ${duration(this.timeOf(step) - this.timeOf(0))}`, at + 5, height - RULER / 2);
    }
    use("ink");
    if (xOf(this.current) >= GUTTER) pen.fillRect(xOf(this.current) - 1, 0, 2, height - RULER);
  }
}
