// A bar chart. Its places are percentages, so it fits any width while its text keeps its size.

/** @typedef {{label: string, title: string, value: number}} Bar */

const LABELS = 5;

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...(Node | string)} children @returns {SVGElement} */
function svg(tag, attributes, ...children) {
  const e = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) e.setAttribute(name, String(value));
  e.append(...children);
  return e;
}

/** @param {number} most @returns {number[]} round values from 0 to at least that */
function ticks(most) {
  const power = 10 ** Math.max(Math.floor(Math.log10(most / 4)), 0);
  const step = power * ([1, 2, 5].find((n) => n * power * 4 >= most) ?? 10);
  return Array.from({ length: Math.max(Math.ceil(most / step), 1) + 1 }, (_, i) => i * step);
}

/** @param {string} label @param {Bar[]} bars of whole numbers @param {(value: number) => string} format @returns {SVGElement} */
export function barChart(label, bars, format) {
  const lines = ticks(Math.max(...bars.map((bar) => bar.value)));
  const width = 100 / bars.length;
  /** @param {number} value */
  const y = (value) => 100 - (100 * value) / lines[lines.length - 1];
  const every = Math.ceil(bars.length / LABELS);
  return svg("svg", { class: "bars", role: "img", "aria-label": label },
    ...lines.flatMap((value) => [
      svg("line", { x1: 0, x2: "100%", y1: `${y(value)}%`, y2: `${y(value)}%` }),
      svg("text", { x: -8, y: `${y(value)}%`, dy: 4, "text-anchor": "end" }, format(value)),
    ]),
    ...bars.map(({ label: day, title, value }, i) => svg("g", {},
      svg("title", {}, title),
      svg("rect", { class: "slot", x: `${i * width}%`, width: `${width}%`, y: 0, height: "100%" }),
      svg("rect", { class: "value", x: `${(i + 0.15) * width}%`, width: `${0.7 * width}%`, y: `${y(value)}%`, height: `${100 - y(value)}%`, rx: 2 }),
      (bars.length - 1 - i) % every === 0 ? svg("text", { x: `${(i + 0.5) * width}%`, y: "100%", dy: 18, "text-anchor": "middle" }, day) : "")));
}
