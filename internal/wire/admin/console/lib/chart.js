// Lines over time, in the colours of the style sheet.

import { fill, h } from "./dom.js";
import { clock } from "./format.js";

const HEIGHT = 190;
const LEAST_SECONDS = 60;

/** @typedef {{label: string, tint: string, values: (number | null)[]}} Line */

/**
 * A canvas cannot use the style sheet, so this asks an element.
 * @param {HTMLElement} within
 * @param {string} className
 */
function colourOf(within, className) {
  const probe = within.appendChild(h("i", { class: className }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

/**
 * @param {string} label
 * @param {import("./format.js").Format} format
 * @param {AbortSignal} signal
 * @param {{top?: number, least?: number, steps?: number[], log?: boolean}} scale has a fixed top or else its least,
 *   and the steps that it may take. A log scale spans whole powers of ten.
 */
export function chart(label, format, signal, scale = {}) {
  const [area, legend] = [h("div", { class: "plot", role: "img", "aria-label": label }), h("div", { class: "legend" })];
  /** @type {any} */
  let plot;
  /** @type {{times: number[], lines: Line[]}} */
  let shown = { times: [], lines: [] };
  let drawnWith = "";

  function describe(at = shown.times.length - 1, pointed = false) {
    fill(
      legend,
      shown.lines.map((line) =>
        h("span", {}, h("i", { class: `dot tint-${line.tint}` }), line.label, h("b", {}, format(line.values[at]))),
      ),
      shown.lines.length === 0 && h("span", {}, "No requests lately"),
      pointed && h("time", {}, clock(shown.times[at] * 1000)),
    );
  }

  /** @param {string[]} colours */
  function create([text, rule, ...colours]) {
    const axis = { stroke: text, font: `11px ${getComputedStyle(area).fontFamily}`, ticks: { show: false } };
    const xRange = () => {
      const end = shown.times.at(-1) ?? Date.now() / 1000;
      return [Math.min(shown.times[0] ?? end, end - LEAST_SECONDS), end];
    };
    const yRange = (/** @type {unknown} */ _, /** @type {number} */ min, /** @type {number} */ max) => {
      const top = scale.top ?? Math.max(max * 1.15, scale.least ?? 1);
      return scale.log
        ? [10 ** Math.floor(Math.log10(Math.min(min > 0 ? min : top, top / 11))), 10 ** Math.ceil(Math.log10(top))]
        : [0, top];
    };
    const powers = (
      /** @type {unknown} */ _,
      /** @type {unknown} */ _axis,
      /** @type {number} */ min,
      /** @type {number} */ max,
    ) => Array.from({ length: Math.round(Math.log10(max / min)) + 1 }, (_, i) => 10 ** (Math.round(Math.log10(min)) + i));
    const logAxis = scale.log && { splits: powers, filter: (/** @type {unknown} */ _, /** @type {number[]} */ all) => all };
    return new uPlot(
      {
        width: area.clientWidth,
        height: HEIGHT,
        padding: [10, 4, 0, 0],
        legend: { show: false },
        cursor: { y: false, drag: { x: false, y: false }, points: { size: 7 } },
        scales: { x: { range: xRange }, y: { range: yRange, distr: scale.log ? 3 : 1 } },
        axes: [
          {
            ...axis,
            size: 28,
            space: 90,
            grid: { show: false },
            values: (/** @type {unknown} */ _, /** @type {number[]} */ all) => all.map((at) => clock(at * 1000)),
          },
          {
            ...axis,
            ...logAxis,
            size: 62,
            space: 36,
            incrs: scale.steps,
            grid: { stroke: rule, width: 1 },
            values: (/** @type {unknown} */ _, /** @type {number[]} */ all) => all.map(format),
          },
        ],
        series: [
          {},
          ...(colours.length ? colours : [rule]).map((stroke) => ({
            stroke,
            width: 1.75,
            fill: colours.length <= 2 ? stroke.replace(")", ", 0.08)").replace("rgb(", "rgba(") : undefined,
            points: { show: false, filter: alone, size: 4, fill: stroke },
          })),
        ],
        hooks: {
          setCursor: [
            (/** @type {any} */ u) => describe(u.cursor.idx ?? undefined, u.cursor.idx !== null && shown.times.length > 0),
          ],
        },
      },
      [[]],
      area,
    );
  }

  function draw() {
    if (!area.isConnected) return;
    const colours = ["muted", "rule", ...shown.lines.map((line) => `tint-${line.tint}`)].map((name) => colourOf(area, name));
    if (String(colours) !== drawnWith) {
      plot?.destroy();
      plot = create(colours);
      drawnWith = String(colours);
    }
    plot.setSize({ width: area.clientWidth, height: HEIGHT });
    plot.setData([
      shown.times,
      ...(shown.lines.length ? shown.lines.map((line) => line.values) : [shown.times.map(() => null)]),
    ]);
    describe();
  }

  const sizes = new ResizeObserver(() => plot && draw());
  sizes.observe(area);
  addEventListener("theme", draw, { signal });
  signal.addEventListener("abort", () => {
    sizes.disconnect();
    plot?.destroy();
  });
  return {
    element: h("div", { class: "chart" }, area, legend),
    /**
     * @param {number[]} times are in seconds
     * @param {Line[]} lines
     */
    show(times, lines) {
      shown = { times, lines };
      draw();
    },
  };
}

/**
 * Picks the values that have no neighbour, and so would not be seen as a line.
 * @param {{data: (number | null)[][]}} plot
 * @param {number} series
 */
function alone({ data }, series) {
  const values = data[series];
  return (values ?? []).flatMap((value, i) =>
    value !== null && (values[i - 1] ?? null) === null && (values[i + 1] ?? null) === null ? [i] : [],
  );
}
