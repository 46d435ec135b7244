// A service's totals over time, on which the mouse or the keyboard selects a time.

/** @import {Choice, Step, Timeline} from "./api.js" */
/** @import {Chart} from "./chart.js" */
/** @import {Measure} from "./format.js" */
/** @import {Side, Span, View} from "./view.js" */
import { makeChart, markReleases } from "./chart.js";
import { button, byId, element, heading, isPlainKey, redraw, shape } from "./dom.js";
import { amount, count, instant } from "./format.js";
import { selectTime } from "./moves.js";
import { ONLY_SINGLE_PROFILES } from "./summary.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { change, selected, sidesOf, timeRange } from "./view.js";

const HEIGHT = 104;
/** @type {Map<string, number>} how many steps each key moves */
const STRIDES = new Map([
  ["ArrowLeft", -1],
  ["ArrowRight", 1],
  ["PageUp", -10],
  ["PageDown", 10],
  ["Home", -Infinity],
  ["End", Infinity],
]);

/** @type {(view: View) => Side} */
const draggedSide = (view) => (view.compare && view.drag === "baseline" ? "base." : "");

/**
 * @param {Element} rectangle
 * @param {Chart} chart
 * @param {Span} span
 */
function cover(rectangle, { x, top, bottom }, { from, to }) {
  const place = { x: x(from), y: top, width: Math.max(x(to) - x(from), 1), height: bottom - top };
  for (const [name, value] of Object.entries(place)) rectangle.setAttribute(name, String(value));
  return rectangle;
}

/**
 * The time that a side's profiles can come from.
 * @param {View} view
 * @param {Side} side
 * @param {Choice[]} versions
 * @returns {Span}
 */
function spanOfSide(view, side, versions) {
  const { from, to } = timeRange(view, side);
  const version = versions.find(({ name }) => name === selected(view, side, "version"));
  return version ? { from: Math.max(from, version.first), to: Math.min(to, version.last + 1) } : { from, to };
}

/**
 * @param {Chart} chart
 * @param {Timeline} timeline
 */
function drawBars({ svg, x, y, bottom }, { points, step }) {
  for (const [index, point] of points.entries()) {
    // Where profiles are a little further apart than steps, an empty step is no pause.
    const steps = point.profiles === 1 && points[index + 1]?.time === point.time + 2 * step ? 2 : 1;
    const [left, width] = [x(point.time), Math.max(x(point.time + steps * step) - x(point.time), 1)];
    for (const key of /** @type {const} */ (["max", "mean"])) {
      const place = { x: left, y: y(point[key]), width, height: bottom - y(point[key]) };
      svg.append(shape("rect", { class: key, "data-value": point[key], ...place }));
    }
  }
}

/**
 * The first and last of the steps between two times. With none there, the nearest one.
 * @param {Timeline} timeline
 * @param {number[]} times
 */
function stepsBetween({ points, step }, ...times) {
  const [from, to] = [Math.min(...times), Math.max(...times)];
  const first = points.findIndex(({ time }) => time + step > from);
  const last = points.findLastIndex(({ time }) => time <= to);
  if (first >= 0 && first <= last) return [first, last];
  const isLastNearer = first < 0 || (last >= 0 && from - points[last].time - step < points[first].time - to);
  return isLastNearer ? [last, last] : [first, first];
}

/**
 * @param {Step[]} steps
 * @param {Measure} measure
 */
function figuresOf(steps, measure) {
  const profiles = steps.reduce((total, step) => total + step.profiles, 0);
  const mean = steps.reduce((total, step) => total + step.mean * step.profiles, 0) / profiles;
  const highest = steps.reduce((one, other) => (other.max > one.max ? other : one));
  return [
    ["Highest", amount(highest.max, measure), instant(highest.maxTime, true)],
    ["Mean", amount(mean, measure), count(profiles, "profile")],
  ];
}

/**
 * Lets the mouse and the keyboard mark steps, from `anchor` to `cursor`, and hand them to a side.
 * @param {Chart} chart
 * @param {Timeline} timeline
 * @param {Measure} measure
 * @param {number} start the time at which the keyboard begins
 * @param {(span: Span, isBaseline: boolean) => void} choose
 */
function makeSelectable(chart, timeline, measure, start, choose) {
  const { points, step } = timeline;
  const marker = shape("rect", { class: "marker" });
  chart.svg.append(marker);
  let [anchor, cursor] = stepsBetween(timeline, start);
  /** @type {number | undefined} */
  let dragStart;
  const marked = () => points.slice(Math.min(anchor, cursor), Math.max(anchor, cursor) + 1);
  const span = () => ({ from: marked()[0].time, to: points[Math.max(anchor, cursor)].time + step });

  const show = () => {
    const { left: x, bottom: y } = cover(marker, chart, span()).getBoundingClientRect();
    const title = `${instant(span().from, true)} to ${instant(span().to, true)}`;
    const figures = figuresOf(marked(), measure);
    showTooltip({ x, y: y + 8 }, title, figures);
    area.ariaValueNow = String(cursor);
    area.ariaValueText = [title, ...figures.flat()].join(", ");
  };
  const hide = () => {
    dragStart = undefined;
    marker.removeAttribute("width");
    hideTooltip();
  };
  /** @param {PointerEvent} event */
  const pointermove = ({ clientX }) => {
    const time = chart.timeAt(clientX);
    [anchor, cursor] = stepsBetween(timeline, dragStart ?? time, time);
    show();
  };
  /** @param {PointerEvent} event */
  const pointerdown = (event) => {
    if (event.button !== 0) return;
    dragStart = chart.timeAt(event.clientX);
    area.setPointerCapture(event.pointerId);
    pointermove(event);
  };
  /** @param {PointerEvent} event */
  const pointerup = (event) => {
    if (dragStart === undefined) return;
    pointermove(event);
    hide();
    choose(span(), event.shiftKey);
  };
  /** @param {KeyboardEvent} event */
  const keydown = (event) => {
    const stride = STRIDES.get(event.key);
    if (!isPlainKey(event)) return;
    if (stride) {
      cursor = Math.min(Math.max(cursor + stride, 0), points.length - 1);
      if (!event.shiftKey) anchor = cursor;
      show();
    } else if (event.key === "Enter" || event.key === "b") choose(span(), event.key === "b");
    else if (event.key === "Escape") hide();
    else return;
    event.preventDefault();
  };
  const focus = () => area.matches(":focus-visible") && dragStart === undefined && show();
  const area = element(
    "div",
    {
      id: "timeline-area",
      role: "slider",
      tabindex: 0,
      "aria-label": "Time",
      "aria-valuemax": points.length - 1,
      "aria-valuenow": cursor,
      ...{ pointerdown, pointermove, pointerup, pointerleave: hide, pointercancel: hide, keydown, focus, blur: hide },
    },
    chart.svg,
  );
  return area;
}

/** @param {View} view */
function sideButtons(view) {
  /** @type {(side: Side, title: string, drag?: string) => HTMLElement} */
  const make = (side, title, drag) =>
    button(title, () => change({ drag }, "replace"), {
      id: `${side}drag`,
      class: side ? "baseline" : "now",
      "aria-pressed": String(draggedSide(view) === side),
    });
  return [element("span", { class: "quiet" }, "Dragging sets"), make("base.", "Baseline", "baseline"), make("", "Now")];
}

/**
 * @param {View} view
 * @param {Timeline | undefined} timeline
 * @param {Choice[]} versions over the whole of it
 * @param {boolean} isRate
 */
export function drawTimeline(view, timeline, versions, isRate) {
  const panel = byId("timeline");
  panel.hidden = !timeline?.points.length;
  if (!timeline?.points.length) return;
  const { points, releases, sums } = timeline;
  const measure = { unit: timeline.unit, isRate };
  const whole = { from: timeline.from, to: points[points.length - 1].time + timeline.step };
  const most = Math.max(...points.map((point) => point.max));
  const chart = makeChart({ width: panel.clientWidth, height: HEIGHT }, whole, most, measure);
  /** @type {(name: string, span: Span) => void} */
  const shade = (name, span) => chart.svg.append(cover(shape("rect", { class: name }), chart, span));

  const hasSums = sums.until >= timeline.from;
  if (hasSums) shade("sums", { from: timeline.from, to: sums.until });
  for (const side of sidesOf(view)) {
    const span = spanOfSide(view, side, versions);
    const isAll = span.from <= timeline.from && span.to >= timeline.to;
    if (span.from < span.to && !isAll) shade(side ? "baseline" : "now", span);
  }
  drawBars(chart, timeline);
  markReleases(chart, releases);

  /** @type {(span: Span, isBaseline: boolean) => void} */
  const choose = (span, isBaseline) =>
    change(selectTime(view, isBaseline ? "base." : draggedSide(view), span, versions));
  const hint = element("span", { class: "quiet" }, "Drag to select a time; with Shift, a baseline");
  redraw(
    panel,
    heading(
      ["Timeline"],
      ...(view.compare ? sideButtons(view) : [hint]),
      view.timeline && button("Zoom in", () => change({ timeline: undefined }), { id: "zoom-timeline" }),
    ),
    makeSelectable(chart, timeline, measure, timeRange(view, "").to - 1, choose),
    hasSums &&
      element(
        "p",
        { id: "sums", class: "quiet" },
        `Up to ${instant(sums.until)} only sums of hours or days are left. Totals are exact; ${ONLY_SINGLE_PROFILES}`,
      ),
  );
}
