// What the charts over time share: axes, and a mark where each version begins.

/** @import {Release} from "./api.js" */
/** @import {Measure} from "./format.js" */
/** @import {Span} from "./view.js" */
import { shape } from "./dom.js";
import { amount, clipped, instant } from "./format.js";

const MARGIN = { left: 84, right: 16, top: 20, bottom: 22 };
const LETTER_PIXELS = 7;
const VERSION_LETTERS = 24;
const TIME_PIXELS = 190;

/** @typedef {ReturnType<typeof makeChart>} Chart */

/**
 * @param {{width: number, height: number}} size
 * @param {Span} span
 * @param {number} most the value at the top
 * @param {Measure} measure
 */
export function makeChart({ width, height }, { from, to }, most, measure) {
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const [length, highest] = [Math.max(to - from, 1), most > 0 ? most : 1];
  /** @param {number} time */
  const x = (time) => left + Math.min(Math.max((time - from) / length, 0), 1) * (right - left);
  /** @param {number} value */
  const y = (value) => bottom - (Math.max(value, 0) / highest) * (bottom - top);
  const svg = shape("svg", { class: "chart", width, height });
  for (const value of [0, highest / 2, highest]) {
    svg.append(
      shape("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, amount(value, measure)),
    );
  }
  const gaps = Math.max(Math.floor((right - left) / TIME_PIXELS), 1);
  for (let index = 0; index <= gaps; index++) {
    const time = from + (index / gaps) * length;
    const anchor = index === 0 ? "start" : index === gaps ? "end" : "middle";
    svg.append(shape("text", { x: x(time), y: height - 6, "text-anchor": anchor }, instant(time, length < 600e3)));
  }
  /** @param {number} clientX */
  const timeAt = (clientX) => from + ((clientX - svg.getBoundingClientRect().left - left) / (right - left)) * length;
  return { svg, x, y, timeAt, right, top, bottom };
}

/**
 * Where names would overlap, the newer one stays. Each mark has its own on hover.
 * @param {Chart} chart
 * @param {Release[]} releases
 */
export function markReleases({ svg, x, right, bottom }, releases) {
  let room = right + MARGIN.right;
  const marks = releases
    .toSorted((one, other) => other.time - one.time)
    .map(({ version, time }, index) => {
      const name = clipped(version, VERSION_LETTERS);
      const [at, length] = [x(time), LETTER_PIXELS * name.length + 10];
      const line = shape("line", { x1: at, x2: at, y1: 2, y2: bottom });
      const mark = shape("g", { class: "version" }, line, shape("title", {}, version));
      const fits = at + length <= room;
      if (fits || index === 0) {
        mark.append(shape("text", { x: at + (fits ? 5 : -5), y: 12, "text-anchor": fits ? "start" : "end" }, name));
        room = fits ? at : at - length;
      }
      return mark;
    });
  svg.append(...marks.reverse());
}
