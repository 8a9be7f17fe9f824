// Figures as people read them. One that is not known is a dash.

const NONE = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const three = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @typedef {(value: number | null | undefined) => string} Format */

/**
 * @param {(value: number) => string} format
 * @returns {Format}
 */
const known = (format) => (value) => (value === null || value === undefined ? NONE : format(value));

export const count = known((n) => whole.format(n));
export const rate = known((n) => (n < 1000 ? three.format(Math.round(n * 10) / 10) : short.format(n)));
export const percent = known((share) => `${three.format(Math.round(share * 1000) / 10)}%`);

export const bytes = known((n) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  const scaled = n / 1024 ** power;
  return `${(power === 0 || scaled >= 100 ? whole : three).format(scaled)} ${units[power]}`;
});

/** @type {[number, string][]} */
const SPANS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
  [1e-3, "ms"],
  [1e-6, "µs"],
];

export const duration = known((seconds) => {
  const [size, unit] = SPANS.find(([size]) => seconds >= (size > 1 ? size : size * 0.9995)) ?? SPANS[SPANS.length - 1];
  return seconds === 0 ? "0" : `${size > 1 ? Math.floor(seconds / size) : three.format(seconds / size)} ${unit}`;
});

/** @param {number} milliseconds */
export const clock = (milliseconds) => new Date(milliseconds).toLocaleTimeString("en-GB");

/** @param {number} milliseconds */
export function moment(milliseconds) {
  const day = new Date(milliseconds);
  const today = day.toDateString() === new Date().toDateString();
  return (today ? "" : day.toLocaleDateString("en-GB", { day: "numeric", month: "short" }) + ", ") + clock(milliseconds);
}

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
