// Puts amounts and times into words.

import { splitLabel } from "./labels.js";

/** @typedef {{unit: string, isRate: boolean}} Measure */

/** @type {Record<string, {step: number, names: string[]}>} */
const SCALES = {
  nanoseconds: { step: 1000, names: ["ns", "µs", "ms", "s"] },
  bytes: { step: 1024, names: ["B", "KiB", "MiB", "GiB", "TiB"] },
};

/** @param {number} number */
function threeDigits(number) {
  const size = Math.abs(number);
  return number.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2).replace("-", "−");
}

/**
 * @param {number} value
 * @param {Measure} measure
 */
export function amount(value, { unit, isRate }) {
  if (value === 0) return "0";
  const { step, names } = Object.hasOwn(SCALES, unit) ? SCALES[unit] : { step: 1000, names: ["", "k", "M", "G"] };
  let index = 0;
  for (; index < names.length - 1 && Math.abs(value) >= step; index++) value /= step;
  return `${threeDigits(value)} ${names[index]}`.trim() + (isRate ? "/s" : "");
}

/**
 * @param {number} value
 * @param {Measure} measure
 */
export function signedAmount(value, measure) {
  return (value > 0 ? "+" : "") + amount(value, measure);
}

/** @param {number} nanoseconds of CPU time in each second */
export function cores(nanoseconds) {
  const number = nanoseconds / 1e9;
  return `${number < 0.1 ? number.toFixed(3) : threeDigits(number)} cores`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/**
 * How a value grew or shrank, relative to what it was.
 * @param {number} value
 * @param {number} base
 */
export function growth(value, base) {
  if (value === base) return "same";
  if (base === 0) return "new";
  if (value === 0) return "gone";
  if (value >= 1.995 * base) return `${(value / base).toFixed(value >= 9.95 * base ? 0 : 1)}×`;
  const size = (100 * Math.abs(value - base)) / base;
  return `${value > base ? "+" : "−"}${size.toFixed(size >= 9.95 ? 0 : 1)}%`;
}

/**
 * A function's name for a narrow place: without its arguments and the packages around it, as far as need be.
 * @param {string} name
 * @param {number} letters how many fit
 * @returns {string}
 */
export function shortName(name, letters) {
  const [bare, fileEnding] = splitLabel(name);
  if (fileEnding !== undefined) return shortName(bare, letters - (name.length - bare.length)) + name.slice(bare.length);
  if (name.length <= letters || name.startsWith("[")) return name;
  let short = name.includes("::") ? name.replace(/(?<=[\w>])\(.*\)( const)?$/, "") : name;
  for (let cut; short.length > letters && (cut = /^[^\s<[]*?(?:::|[./])(?=[\w(~]{2})/.exec(short));) {
    if (/^(func\d|isra|constprop|part|cold)\b/.test(short.slice(cut[0].length))) break; // a suffix says nothing alone
    short = short.slice(cut[0].length);
  }
  return short;
}

/** @type {(text: string, letters: number) => string} */
export const clipped = (text, letters) => (text.length > letters ? `${text.slice(0, letters - 1)}…` : text);

/** @param {number} difference */
export function direction(difference) {
  return difference > 0 ? "grown" : difference < 0 ? "shrunk" : "";
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${Number(seconds.toFixed(1))} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/**
 * @param {number} time milliseconds since 1970
 * @param {boolean} [withSeconds]
 */
export function instant(time, withSeconds = false) {
  const clock = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
  const second = withSeconds ? "2-digit" : undefined;
  return new Date(time).toLocaleString(undefined, { month: "short", day: "numeric", ...clock, second });
}
