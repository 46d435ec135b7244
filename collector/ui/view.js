// The whole view lives in the URL's fragment, so that a link or the Back button restores it.
// A key with the prefix "base." describes the baseline of a comparison; one that is absent follows the main selection.
// `at` is the moment that "last hour" counts back from. Taking it out asks for the present.

/** @typedef {Record<string, string | undefined>} View */
/** @typedef {"" | "base."} Side */
/** @typedef {{from: number, to: number}} Span milliseconds since 1970; `to` is left out */

/** For a baseline that must not follow the main selection's version, pod, age or the like. */
export const ALL = "*";
export const DEFAULT_RANGE = "24h";
export const LABELS = ["version", "zone", "pod", "process", "thread", "ended"];
export const TIME_KEYS = ["range", "from", "to"];
export const SELECTION_KEYS = [...LABELS, "age", ...TIME_KEYS];

const UNITS = { m: 60e3, h: 3600e3, d: 86400e3 };

/** @type {(text: string) => View} */
export const decode = (text) => Object.fromEntries(new URLSearchParams(text));

/** @param {View} view */
export function encode(view) {
  const parameters = new URLSearchParams();
  for (const [key, value] of Object.entries(view)) if (value !== undefined) parameters.set(key, value);
  return String(parameters);
}

export const currentView = () => decode(location.hash.slice(1));

/** @type {(changes: View) => string} */
export const addressWith = (changes) => `#${encode({ ...currentView(), ...changes })}`;

/**
 * Sets keys, and removes those given as undefined.
 * @param {View} changes
 * @param {"push" | "replace" | "quietly"} [how] only a "push" that changes something makes a step for Back; "quietly"
 *   draws nothing
 */
export function change(changes, how = "push") {
  const address = addressWith(changes);
  history[how === "push" && address !== addressWith({}) ? "pushState" : "replaceState"](null, "", address);
  if (how !== "quietly") dispatchEvent(new Event("hashchange"));
}

/**
 * @param {string[]} keys
 * @param {Side} [side]
 * @returns {View}
 */
export function without(keys, side = "") {
  return Object.fromEntries(keys.map((key) => [side + key, undefined]));
}

/** @type {(view: View, keys: string[]) => View} */
export const only = (view, keys) => Object.fromEntries(keys.map((key) => [key, view[key]]));

/** @type {(view: View) => Side[]} */
export const sidesOf = (view) => (view.compare ? ["", "base."] : [""]);

/** @type {(time: number) => string} */
export const iso = (time) => new Date(time).toISOString().replace(".000", "");

/** @param {string | undefined} text such as "6h" */
function milliseconds(text) {
  const parts = /^(\d{1,5})([mhd])$/.exec(text ?? "");
  return parts ? Number(parts[1]) * UNITS[/** @type {"m" | "h" | "d"} */ (parts[2])] : undefined;
}

/**
 * The main side's range is a length up to `at`, or "custom". The baseline's is "previous", a shift back, or "custom".
 * @param {View} view
 * @param {Side} side
 * @returns {Span}
 */
export function timeRange(view, side) {
  const range = view[`${side}range`];
  const now = Date.parse(view.at ?? "") || Date.now(); // `at` is out while a refresh waits for the collector
  if (range === "custom") {
    return { from: Date.parse(view[`${side}from`] ?? "") || 0, to: Date.parse(view[`${side}to`] ?? "") || now };
  }
  if (!side) return { from: now - (milliseconds(range) ?? milliseconds(DEFAULT_RANGE) ?? 0), to: now };
  const main = timeRange(view, "");
  const shift = range === "previous" ? main.to - main.from : (milliseconds(range) ?? 0);
  return { from: main.from - shift, to: main.to - shift };
}

/** @type {(spans: Span[]) => Span} */
export const union = (spans) => ({
  from: Math.min(...spans.map((span) => span.from)),
  to: Math.max(...spans.map((span) => span.to)),
});

/** @type {(view: View) => Span} */
export const bothPeriods = (view) => union(sidesOf(view).map((side) => timeRange(view, side)));

/**
 * What the timeline covers. After a drag, `timeline` holds what it covered before, so that there is room for another.
 * @param {View} view
 */
export function timelineSpan(view) {
  const [from, to] = (view.timeline ?? "").split("/").map(Date.parse);
  return from < to ? union([bothPeriods(view), { from, to }]) : bothPeriods(view);
}

/**
 * @param {View} view
 * @param {Side} side
 * @param {string} key
 * @returns {string | undefined} undefined for all
 */
export function selected(view, side, key) {
  const value = view[side + key] ?? view[key];
  return value === ALL ? undefined : value;
}

/** @type {(span: Span) => View} */
export const during = ({ from, to }) => ({ from: String(Math.max(from, 0)), to: String(Math.max(to, 0)) });

/** @type {(view: View) => View} */
export const subjectOf = (view) => only(view, ["namespace", "service", "type"]);

/**
 * The parameters that ask the collector for one side's profiles.
 * @param {View} view
 * @param {Side} side
 * @returns {View}
 */
export function selection(view, side) {
  const [minAge, maxAge] = selected(view, side, "age")?.split("-") ?? [];
  return {
    ...subjectOf(view),
    ...Object.fromEntries(LABELS.map((label) => [label, selected(view, side, label)])),
    minAge,
    maxAge,
    ...only(view, ["heaviest", "groupBy"]),
    ...during(timeRange(view, side)),
  };
}

/**
 * The functions from the top of the graph down to the frame that fills its width.
 * @param {View} view
 * @returns {string[]}
 */
export function zoomPath(view) {
  try {
    const path = JSON.parse(view.zoom ?? "[]");
    return Array.isArray(path) ? path : [];
  } catch {
    return [];
  }
}

/** @type {(view: View, fewest: number) => number} how many rows a list shows */
export const rowLimit = (view, fewest) => Math.max(Number(view.rows) || 0, fewest);
