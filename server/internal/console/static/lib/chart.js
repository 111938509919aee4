import { fill, h, svg } from "./dom.js";
import { time } from "./format.js";

/** @typedef {{at: number, values: number[]}} Point A time in milliseconds, and a value for each series. */

const [height, top, bottom, left, right] = [184, 10, 156, 68, 18];
const shortestSpan = 30_000;
const longestSpan = 600_000;
// Nothing is sampled while the tab is hidden, and the line shows that.
const longestGap = 15_000;

/** @type {(points: Point[], point: Point) => void} Adds a point, and drops those too old to show. */
export function record(points, point) {
  points.push(point);
  points.splice(0, points.findIndex(({ at }) => at >= point.at - longestSpan));
}

/** @type {(highest: number) => number[]} Round values from 0 to the highest or past it. */
function ticks(highest) {
  const rough = Math.max(highest / 4, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.max(2, Math.ceil(highest / step)) + 1 }, (_, i) => i * step);
}

/** @type {(points: Point[]) => Point[][]} */
function stretches(points) {
  const starts = points.flatMap(({ at }, i) => (i === 0 || at - points[i - 1].at > longestGap ? [i] : []));
  return starts.map((start, i) => points.slice(start, starts[i + 1]));
}

/** A card with lines over time. Its legend has the newest values, or those under the pointer. */
export class Chart {
  /** @type {Point[]} */
  #points = [];
  /** @type {number | null} */
  #pointer = null;
  #series;
  #format;
  #values;
  #plot;

  /**
   * @param {string} title The card's heading.
   * @param {{name: string, tone: string}[]} series A name and a colour for each line.
   * @param {(value: number) => string} format Writes a value.
   * @param {AbortSignal} signal Ends the watch on the chart's width.
   */
  constructor(title, series, format, signal) {
    this.#series = series;
    this.#format = format;
    this.#values = series.map(() => h("strong", {}, "–"));
    this.#plot = svg("svg", {
      role: "img", "aria-label": `${title}, over time`,
      pointermove: ({ clientX }) => this.#point(clientX - this.#plot.getBoundingClientRect().left),
      pointerleave: () => this.#point(null),
    });
    const legend = series.map(({ name, tone }, i) => h("span", { class: `legend ${tone}` }, name, this.#values[i]));
    this.element = h("section", { class: "card chart" }, h("header", {}, h("h2", {}, title), legend), this.#plot);
    const observer = new ResizeObserver(() => this.#draw());
    observer.observe(this.#plot);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /** @param {Point[]} points The points, oldest first. */
  show(points) {
    this.#points = points;
    this.#draw();
  }

  /** @type {(x: number | null) => void} */
  #point(x) {
    this.#pointer = x;
    this.#draw();
  }

  #draw() {
    const [points, width] = [this.#points, this.#plot.clientWidth];
    if (width === 0) return;
    const end = points.at(-1)?.at ?? Date.now();
    const span = Math.max(shortestSpan, end - (points[0]?.at ?? end));
    const levels = ticks(Math.max(0, ...points.flatMap(({ values }) => values)));
    const x = (at) => width - right - ((end - at) / span) * (width - left - right);
    const y = (value) => bottom - (value / levels.at(-1)) * (bottom - top);
    const distance = ({ at }) => Math.abs(x(at) - (this.#pointer ?? width));
    const marked = points.reduce((best, point) => (distance(point) < distance(best) ? point : best), points[0]);
    const clock = (at, anchor) => svg("text", { x: x(at), y: height - 10, "text-anchor": anchor }, time(at).slice(11, 19));

    fill(this.#plot,
      levels.flatMap((level) => [
        svg("line", { class: "grid", x1: left, x2: width - right, y1: y(level), y2: y(level) }),
        svg("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, this.#format(level)),
      ]),
      marked && this.#pointer !== null
        ? [svg("line", { class: "cursor", x1: x(marked.at), x2: x(marked.at), y1: top, y2: bottom }), clock(marked.at, "end")]
        : [clock(end - span, "start"), clock(end - span / 2, "middle"), clock(end, "end")],
      this.#series.map(({ tone }, i) => svg("g", { class: tone },
        stretches(points).flatMap((stretch) => {
          const line = `M${stretch.map(({ at, values }) => `${x(at).toFixed(1)} ${y(values[i]).toFixed(1)}`).join("L")}`;
          return [svg("path", { class: "area", d: `${line}V${bottom}H${x(stretch[0].at)}z` }), svg("path", { class: "line", d: line })];
        }),
        marked && svg("circle", { cx: x(marked.at), cy: y(marked.values[i]), r: 4 }))));
    this.#values.forEach((element, i) => fill(element, marked ? this.#format(marked.values[i]) : "–"));
  }
}
