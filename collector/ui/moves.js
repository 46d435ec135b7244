// The changes of view that touch many keys. Each takes a view and gives what to change; none touches the page.

/** @import {Choice, JudgedRelease} from "./api.js" */
/** @import {Side, Span, View} from "./view.js" */
import {
  ALL,
  SELECTION_KEYS,
  TIME_KEYS,
  decode,
  encode,
  iso,
  only,
  selected,
  timeRange,
  timelineSpan,
  without,
} from "./view.js";

/** @typedef {{all: Choice[], here: Choice[]}} Versions the newest first; `here` is as they ran in the zone and pod */

/** What starting a comparison may change. `before` holds their values until it stops. */
const RESTORED_KEYS = [...SELECTION_KEYS, "timeline", "sort"];
const HEAP_KEYS = ["age", "ended"];
const TYPES_THAT_LEAK = ["heap", "threads"];

/** @type {(view: View) => boolean} */
export const canLeak = (view) => TYPES_THAT_LEAK.includes(view.type ?? "");

/** @type {(side: Side, span: Span) => View} */
export const customTime = (side, { from, to }) => ({
  [`${side}range`]: "custom",
  [`${side}from`]: iso(from),
  [`${side}to`]: iso(to),
});

/**
 * @param {View} view
 * @returns {View}
 */
export function stopComparing(view) {
  return {
    ...without(["compare", "scale", "drag", "before"]),
    ...without(SELECTION_KEYS, "base."),
    ...(view.before === undefined ? {} : only(decode(view.before), RESTORED_KEYS)),
  };
}

/** @type {(view: View) => View} the whole view, and not what to change */
export const beforeComparing = (view) => ({ ...view, ...stopComparing(view) });

/**
 * To another service, or with none to the fleet. Only the time comes along.
 * @param {View} view
 * @param {View} subject
 * @returns {View}
 */
export function goTo(view, subject) {
  const time = only(beforeComparing(view), [...TIME_KEYS, "at", "timeline"]);
  return { ...without(Object.keys(view)), ...time, ...subject };
}

/**
 * @param {View} view
 * @param {string | undefined} type
 * @returns {View}
 */
export function switchType(view, type) {
  const before = view.before && encode({ ...decode(view.before), ...without(HEAP_KEYS) });
  return { ...without([...HEAP_KEYS, "zoom"]), ...without(HEAP_KEYS, "base."), before, type };
}

/** @type {(view: View) => View} */
export const showEverything = (view) => ({
  ...stopComparing(view),
  ...without([...SELECTION_KEYS, "heaviest", "at", "timeline"]),
  range: "30d",
});

/** @type {(view: View, pod: string) => View} */
export const showLastHeap = (view, pod) => ({
  ...goTo(view, { ...only(view, ["namespace", "service"]), type: "heap", ended: "oom-kill", pod }),
  ...(view.compare ? customTime("", timelineSpan(view)) : {}),
});

/**
 * Starts a comparison, or replaces one, from the view that was there before it.
 * @param {View} view
 * @returns {View}
 */
function freshComparison(view) {
  const before = encode(only(beforeComparing(view), RESTORED_KEYS));
  return { ...stopComparing(view), compare: "1", before, sort: undefined };
}

/** @type {(view: View) => View} */
function keepTimeline(view) {
  const { from, to } = timelineSpan(view);
  return { timeline: `${iso(from)}/${iso(to)}` };
}

/**
 * The chosen or newest version against the one before it.
 * @param {View} view
 * @param {Versions} versions
 * @returns {View | undefined}
 */
export function compareVersions(view, { all: versions }) {
  if (versions.length < 2) return undefined;
  const index = Math.max(
    versions.findIndex(({ name }) => name === view.version),
    0,
  );
  const other = versions[index + 1] ?? versions[index - 1];
  return { ...freshComparison(view), version: versions[index].name, "base.version": other.name, pod: undefined };
}

/**
 * A release against its base, each over the time in which it ran.
 * @param {View} view
 * @param {string} type
 * @param {JudgedRelease} release
 * @param {JudgedRelease} [base]
 * @returns {View}
 */
export function compareRelease(view, type, release, base) {
  const span = { from: Math.min(release.first, base?.first ?? 0), to: Math.max(release.last, base?.last ?? 0) + 1 };
  return {
    ...goTo(view, { ...only(view, ["namespace", "service"]), type }),
    ...customTime("", span),
    compare: "1",
    before: encode(only(beforeComparing(view), TIME_KEYS)),
    version: release.version,
    "base.version": release.base,
    scale: canLeak({ type }) ? undefined : "share",
    timeline: undefined,
  };
}

/**
 * The later half of one version's time against its earlier half, so that no release can pass for a leak.
 * @param {View} view
 * @param {Versions} versions
 * @returns {View | undefined}
 */
export function compareHalves(view, { all, here }) {
  const version = here.find(({ name, first, last }) => name === (view.version ?? name) && first < last);
  if (!version) return undefined;
  const middle = Math.ceil((version.first + version.last) / 2);
  return {
    ...freshComparison(view),
    ...keepTimeline(view),
    ...customTime("", { from: middle, to: version.last + 1 }),
    ...customTime("base.", { from: version.first, to: middle }),
    version: all.length > 1 ? version.name : view.version,
  };
}

/**
 * The comparison that is most likely wanted.
 * @param {View} view
 * @param {Versions} versions
 * @returns {View}
 */
export function startComparing(view, versions) {
  const [halves, releases] = [compareHalves(view, versions), compareVersions(view, versions)];
  const periods = { ...freshComparison(view), "base.range": "previous" };
  return (canLeak(view) ? (halves ?? releases) : (releases ?? halves)) ?? periods;
}

/**
 * Gives a side a time from the timeline. The other side stays where it is. A baseline starts a comparison.
 * @param {View} view
 * @param {Side} side
 * @param {Span} span
 * @param {Choice[]} versions of the whole timeline
 * @returns {View}
 */
export function selectTime(view, side, span, versions) {
  const version = selected(view, side, "version");
  const ranThen = versions.some(({ name, first, last }) => name === version && first < span.to && last >= span.from);
  const changes = { ...keepTimeline(view), ...customTime(side, span) };
  if (version !== undefined && !ranThen) changes[`${side}version`] = side ? ALL : undefined;
  if (side && !view.compare) return { ...freshComparison(view), ...changes };
  if (side || !view.compare) return changes;
  const baseVersion = view["base.version"] ?? (ranThen ? undefined : version);
  return { ...changes, ...customTime("base.", timeRange(view, "base.")), "base.version": baseVersion };
}
