// One function's amount over time: a dot for each profile, lines for the means, and a mark where a version begins.

/** @import {Point, Series} from "./api.js" */
/** @import {Measure} from "./format.js" */
import { button, byId, element, redraw, shape } from "./dom.js";
import { amount, count, instant, percent } from "./format.js";
import { notesOnNames } from "./notices.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { change } from "./view.js";

const HEIGHT = 130;
const MARGIN = { left: 84, right: 24, top: 24, bottom: 24 };
const MEAN_STRETCHES = 24;
const LABEL_PIXELS = 64;

/**
 * @template T, K
 * @param {T[]} items
 * @param {(item: T) => K} keyOf
 */
function groups(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const found = new Map();
  for (const item of items) found.set(keyOf(item), [...(found.get(keyOf(item)) ?? []), item]);
  return [...found.values()];
}

/**
 * @param {Point[]} points in the order of time
 * @param {Measure} measure
 * @param {number} width
 */
function chart(points, measure, width) {
  /** @type {(some: Point[], key: "self" | "total") => number} */
  const mean = (some, key) =>
    some.reduce((sum, point) => sum + point[key], 0) /
    (some.reduce((sum, point) => sum + (measure.isRate ? point.seconds : 1), 0) || 1);
  const [first, last] = [points[0].time, points[points.length - 1].time];
  const span = Math.max(last - first, 1);
  const top = Math.max(...points.map((point) => mean([point], "total"))) || 1;
  /** @param {number} time */
  const x = (time) => MARGIN.left + ((time - first) / span) * (width - MARGIN.left - MARGIN.right);
  /** @param {number} value */
  const y = (value) => HEIGHT - MARGIN.bottom - (value / top) * (HEIGHT - MARGIN.top - MARGIN.bottom);

  const svg = shape("svg", {
    width,
    height: HEIGHT,
    role: "img",
    "aria-label": "The amount in each profile, over time",
  });
  for (const part of [0, 0.5, 1]) {
    const [level, time] = [y(part * top), first + part * span];
    const anchor = ["start", "middle", "end"][2 * part];
    svg.append(
      shape("line", { class: "grid", x1: MARGIN.left, x2: width - MARGIN.right, y1: level, y2: level }),
      shape("text", { x: MARGIN.left - 8, y: level + 4, "text-anchor": "end" }, amount(part * top, measure)),
      shape("text", { x: x(time), y: HEIGHT - 5, "text-anchor": anchor }, instant(time, span < 600e3)),
    );
  }

  let lastLabel = -Infinity;
  for (const ofVersion of groups(points, (point) => point.version)) {
    const { version, time } = ofVersion[0];
    const at = x(time);
    const mark = shape(
      "g",
      { class: "version" },
      shape("line", { x1: at, x2: at, y1: 4, y2: y(0) }),
      shape("title", {}, version),
    );
    if (at - lastLabel >= LABEL_PIXELS) {
      const isAtEnd = at > width - LABEL_PIXELS - MARGIN.right;
      mark.append(
        shape("text", { x: at + (isAtEnd ? -5 : 5), y: 14, "text-anchor": isAtEnd ? "end" : "start" }, version),
      );
      lastLabel = at;
    }
    svg.append(mark);
    const stretches = groups(ofVersion, (point) => Math.floor(((point.time - first) / (span + 1)) * MEAN_STRETCHES));
    for (const key of /** @type {const} */ (["total", "self"])) {
      const corners = stretches.map((some) => [x((some[0].time + some[some.length - 1].time) / 2), y(mean(some, key))]);
      svg.append(shape("polyline", { class: key, points: corners.join(" ") }));
    }
  }

  for (const point of points) {
    const [total, self] = [mean([point], "total"), mean([point], "self")];
    const rows = [
      ["Total", amount(total, measure), percent(point.total, point.all)],
      ["Self", amount(self, measure), percent(point.self, point.all)],
    ];
    /** @param {MouseEvent} event */
    const mouseenter = (event) => showTooltip(event, instant(point.time, true), rows, point.version);
    svg.append(
      shape("circle", {
        cx: x(point.time),
        cy: y(total),
        r: 3,
        "data-value": total,
        mouseenter,
        mouseleave: hideTooltip,
      }),
    );
  }
  return svg;
}

/**
 * @param {string | undefined} name
 * @param {Series | undefined} series
 * @param {Measure} measure
 */
export function drawHistory(name, series, measure) {
  const panel = byId("history");
  panel.hidden = !series;
  if (!series) return;
  const { untimed } = series;
  const points = series.points.filter((point) => point.unit === measure.unit);
  const unlike = series.points.length - points.length;
  const inOrder = [...points].sort((one, other) => one.time - other.time);
  redraw(
    panel,
    element(
      "div",
      { class: "heading" },
      element("h2", {}, "History of ", element("code", {}, name)),
      element(
        "span",
        { class: "legend" },
        element("b", { class: "total" }),
        "total",
        element("b", { class: "self" }),
        "self",
      ),
      element("span", { class: "quiet" }, `${count(points.length, "profile")}, all versions, unfiltered`),
      button("Close", () => change({ history: undefined })),
    ),
    points.length > 0 && chart(inOrder, measure, panel.clientWidth),
    untimed > 0 && element("div", { class: "caution" }, `Left out: ${count(untimed, "profile")} with no duration.`),
    unlike > 0 && element("div", { class: "caution" }, `Left out: ${count(unlike, "profile")} in other units.`),
    ...notesOnNames(series.comments).map((note) => element("div", { class: "caution" }, note)),
  );
}
