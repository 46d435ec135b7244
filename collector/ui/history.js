// One function's amount over time: a dot for each profile, and lines for the means.

/** @import {Point, Series} from "./api.js" */
/** @import {Measure} from "./format.js" */
import { makeChart, markReleases } from "./chart.js";
import { button, byId, element, heading, redraw, shape } from "./dom.js";
import { amount, count, instant, percent } from "./format.js";
import { notesOnNames } from "./summary.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { change } from "./view.js";

const HEIGHT = 130;
const MEAN_STRETCHES = 24;

/** @type {(points: Point[], key: "self" | "total" | "seconds" | "profiles") => number} */
const sum = (points, key) => points.reduce((total, point) => total + point[key], 0);

/**
 * @param {Point[]} points in the order of time
 * @param {Measure} measure
 * @param {number} width
 */
function plot(points, measure, width) {
  /** @type {(some: Point[], key: "self" | "total") => number} */
  const mean = (some, key) => sum(some, key) / (sum(some, measure.isRate ? "seconds" : "profiles") || 1);
  /** @type {(point: Point) => number} a sum's dot stands for its highest profile */
  const peak = (point) => point.peak / ((measure.isRate && point.seconds / point.profiles) || 1);
  /** @type {(some: Point[]) => Point} */
  const highest = (some) => some.reduce((one, other) => (peak(other) > peak(one) ? other : one));
  const [from, to] = [points[0].time, points[points.length - 1].time];
  const chart = makeChart({ width, height: HEIGHT }, { from, to }, peak(highest(points)), measure);
  const { svg, x, y } = chart;
  svg.role = "img";
  svg.ariaLabel = "The amount in each profile, over time";

  const versions = [...Map.groupBy(points, (point) => point.version).values()];
  markReleases(
    chart,
    versions.map((some) => some[0]),
  );
  for (const ofVersion of versions) {
    const stretches = Map.groupBy(ofVersion, ({ time }) =>
      Math.floor(((time - from) / (to - from + 1)) * MEAN_STRETCHES),
    );
    for (const key of /** @type {const} */ (["total", "self"])) {
      const corners = [...stretches.values()].map((some) => [
        x((some[0].time + some[some.length - 1].time) / 2),
        y(mean(some, key)),
      ]);
      svg.append(shape("polyline", { class: key, points: corners.join(" ") }));
    }
  }

  const isCrowded = points.length > width;
  for (const column of Map.groupBy(points, (point, index) =>
    isCrowded ? Math.round(x(point.time)) : index,
  ).values()) {
    const point = highest(column);
    const rows = [
      ["Total", amount(mean([point], "total"), measure), percent(point.total, point.all)],
      ["Self", amount(mean([point], "self"), measure), percent(point.self, point.all)],
    ];
    const isSum = point.profiles > 1;
    if (isSum) rows.push(["Peak, at least", amount(peak(point), measure)]);
    const basis = isSum && `A sum of ${count(point.profiles, "profile")}, up to ${instant(point.last)}`;
    /** @param {MouseEvent} event */
    const mouseenter = (event) => showTooltip(event, instant(point.time, true), rows, point.version, basis);
    const place = { cx: x(point.time), cy: y(peak(point)), r: isCrowded ? 2 : 3 };
    svg.append(shape("circle", { ...place, "data-value": peak(point), mouseenter, mouseleave: hideTooltip }));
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
  const unlike = sum(series.points, "profiles") - sum(points, "profiles");
  points.sort((one, other) => one.time - other.time);
  redraw(
    panel,
    heading(
      ["History of ", element("code", {}, name)],
      element(
        "span",
        { class: "legend" },
        element("b", { class: "total" }),
        "total",
        element("b", { class: "self" }),
        "self",
      ),
      element("span", { class: "quiet" }, `${count(sum(points, "profiles"), "profile")}, all versions, unfiltered`),
      button("Close", () => change({ history: undefined })),
    ),
    points.length > 0 && plot(points, measure, panel.clientWidth),
    untimed > 0 && element("div", { class: "caution" }, `Left out: ${count(untimed, "profile")} with no duration.`),
    unlike > 0 && element("div", { class: "caution" }, `Left out: ${count(unlike, "profile")} in other units.`),
    ...notesOnNames(series.comments).map((note) => element("div", { class: "caution" }, note)),
  );
}
