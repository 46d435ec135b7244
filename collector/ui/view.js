// The whole view lives in the URL's fragment, so that a link or the Back button restores it.
// A key with the prefix "base." describes the baseline of a comparison; one that is absent follows the main selection.

/** @typedef {Record<string, string | undefined>} View */
/** @typedef {"" | "base."} Side */

/** For a baseline that must not follow the main selection's version, pod, age or the like. */
export const ALL = "*";
export const DEFAULT_RANGE = "24h";
export const LABELS = ["version", "zone", "pod", "process", "thread", "ended"];
export const SELECTION_KEYS = [...LABELS, "age", "range", "from", "to"];

const UNITS = { m: 60e3, h: 3600e3, d: 86400e3 };

/** @returns {View} */
export function currentView() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/**
 * Sets keys, and removes those given as undefined.
 * @param {View} changes
 * @param {"push" | "replace" | "quietly"} [how] only "push" makes a step for Back; "quietly" draws nothing
 */
export function change(changes, how = "push") {
  const parameters = new URLSearchParams();
  for (const [key, value] of Object.entries({ ...currentView(), ...changes })) {
    if (value !== undefined) parameters.set(key, value);
  }
  history[how === "push" ? "pushState" : "replaceState"](null, "", `#${parameters}`);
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

/** @param {string | undefined} text such as "6h" */
function milliseconds(text) {
  const parts = /^(\d{1,5})([mhd])$/.exec(text ?? "");
  return parts ? Number(parts[1]) * UNITS[/** @type {"m" | "h" | "d"} */ (parts[2])] : undefined;
}

/**
 * The main side's range is a length up to now, or "custom". The baseline's is "previous", a shift back, or "custom".
 * @param {View} view
 * @param {Side} side
 * @param {number} now
 * @returns {{from: number, to: number}}
 */
export function timeRange(view, side, now) {
  const range = view[`${side}range`];
  if (range === "custom") {
    return { from: Date.parse(view[`${side}from`] ?? "") || 0, to: Date.parse(view[`${side}to`] ?? "") || now };
  }
  if (!side) return { from: now - (milliseconds(range) ?? milliseconds(DEFAULT_RANGE) ?? 0), to: now };
  const main = timeRange(view, "", now);
  const shift = range === "previous" ? main.to - main.from : (milliseconds(range) ?? 0);
  return { from: main.from - shift, to: main.to - shift };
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

/**
 * The parameters that ask the collector for one side's profiles.
 * @param {View} view
 * @param {Side} side
 * @param {number} now
 * @returns {View}
 */
export function selection(view, side, now) {
  const { from, to } = timeRange(view, side, now);
  const [minAge, maxAge] = selected(view, side, "age")?.split("-") ?? [];
  return {
    namespace: view.namespace,
    service: view.service,
    type: view.type,
    ...Object.fromEntries(LABELS.map((label) => [label, selected(view, side, label)])),
    minAge,
    maxAge,
    heaviest: view.heaviest,
    groupBy: view.groupBy,
    from: String(Math.max(from, 0)),
    // Left open at the present, since the browser's clock may be behind the cluster's.
    to: to === now ? undefined : String(Math.max(to, 0)),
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
