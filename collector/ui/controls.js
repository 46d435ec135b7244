// The menus that choose profiles, and the boxes that filter their stacks.

/** @import {Choice, Choices, Service, Tree} from "./api.js" */
/** @import {Side, View} from "./view.js" */
import { button, byId, element, redraw } from "./dom.js";
import { TYPES } from "./picture.js";
import { ALL, DEFAULT_RANGE, LABELS, SELECTION_KEYS, change, currentView, timeRange, without } from "./view.js";

/** @typedef {[value: string | undefined, title: string]} Option */

const TYPING_PAUSE_MILLISECONDS = 200;

/** @type {Option[]} */
const RANGES = [
  ["10m", "Last 10 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["custom", "From … to …"],
];
/** @type {Option[]} */
const BASE_RANGES = [
  [undefined, "Same"],
  ["previous", "The period before"],
  ["1d", "A day earlier"],
  ["7d", "A week earlier"],
  ["custom", "From … to …"],
];
/** @type {Option[]} in seconds */
const AGES = [
  ["0-600", "Under 10 minutes"],
  ["600-3600", "10 to 60 minutes"],
  ["3600-21600", "1 to 6 hours"],
  ["21600-86400", "6 to 24 hours"],
  ["86400-", "Over a day"],
];
/** @type {Option[]} */
const WEIGHTS = [
  [undefined, "All"],
  ...[50, 25, 10, 5, 1].map((n) => /** @type {Option} */ ([`${n}`, `Heaviest ${n}%`])),
];
/** @type {Option[]} */
const SCALINGS = [
  [undefined, "Amounts"],
  ["share", "Shares"],
];

/** @type {Option[]} */
const ENDINGS = [
  ["oom-kill", "Last before an OOM kill"],
  ["killed", "Last before another kill"],
];
/** @type {Record<string, string>} */
const LABEL_TITLES = { process_name: "Process", thread_name: "Thread" };

export const FILTERS = [
  { key: "search", title: "Search", help: "Highlights the functions that match, and lists only those" },
  { key: "showStacks", title: "Show stacks", help: "Keeps the stacks that have a matching function" },
  { key: "hideStacks", title: "Hide stacks", help: "Drops the stacks that have a matching function" },
  { key: "hideFrames", title: "Hide frames", help: "Takes matching frames out; their callers get their amounts" },
  { key: "showFrom", title: "Show from frame", help: "Starts each stack at its first match, and drops the others" },
];
const CLEARED = [...FILTERS.map(({ key }) => key), "ownCode", "focus", "zoom"];

/**
 * @param {string} title
 * @param {HTMLElement} control
 */
const field = (title, control) => element("label", {}, element("span", {}, title), control);

/**
 * @param {string} key
 * @param {string} title
 * @param {Option[]} options a value from the URL that they lack joins them
 * @param {string | undefined} value
 * @param {(value: string | undefined) => View} [changesFor]
 */
function menu(key, title, options, value, changesFor = (chosen) => ({ [key]: chosen })) {
  /** @type {Option[]} */
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value || "(none)"]];
  const select = element(
    "select",
    { id: key, change: () => change(changesFor(all[select.selectedIndex][0])) },
    ...all.map(([each, text]) => element("option", { value: each ?? "", selected: each === value }, text)),
  );
  return field(title, select);
}

/**
 * @param {Service[]} services
 * @param {View} view
 */
export function drawSubject(services, view) {
  const fresh = {
    ...without([...LABELS, "age", "groupBy", "compare", "focus", "zoom", "history"]),
    ...without(SELECTION_KEYS, "base."),
  };
  const here = services.filter((each) => each.namespace === view.namespace);
  const types = Object.keys(here.find((each) => each.service === view.service)?.types ?? {});
  /** @type {(names: string[]) => Option[]} */
  const named = (names) => [...new Set(names)].map((name) => [name, name || "(none)"]);
  redraw(
    byId("subject"),
    menu("namespace", "Namespace", named(services.map((each) => each.namespace)), view.namespace, (namespace) => ({
      ...fresh,
      ...without(["service", "type"]),
      namespace,
    })),
    menu("service", "Service", named(here.map((each) => each.service)), view.service, (service) => ({
      ...fresh,
      service,
      type: here.find((each) => each.service === service)?.types[view.type ?? ""] ? view.type : undefined,
    })),
    menu(
      "type",
      "Type",
      types.map((type) => [type, TYPES[type].title]),
      view.type,
      (type) => ({
        ...without(["zoom", "age", "base.age", "ended", "base.ended"]),
        type,
      }),
    ),
  );
}

/**
 * @param {View} view
 * @param {Side} side
 * @param {number} now
 */
function timeFields(view, side, now) {
  const key = `${side}range`;
  const range = timeRange(view, side, now);
  /** @param {number} time */
  const iso = (time) => new Date(time).toISOString().replace(/\.\d+/, "");
  const choice = menu(
    key,
    "Time",
    side ? BASE_RANGES : RANGES,
    view[key] ?? (side ? undefined : DEFAULT_RANGE),
    (value) =>
      value === "custom"
        ? { [key]: value, [`${side}from`]: iso(range.from), [`${side}to`]: iso(range.to) }
        : { [key]: value, ...without(["from", "to"], side) },
  );
  /** @type {(end: "from" | "to", title: string) => HTMLElement} */
  const picker = (end, title) => {
    const local = iso(range[end] - 60e3 * new Date(range[end]).getTimezoneOffset()).replace("Z", "");
    // Not on "change", which comes with each digit that is typed.
    const apply = () => {
      const time = Date.parse(input.value);
      if (time > 0 && iso(time) !== iso(range[end])) change({ [side + end]: iso(time) });
    };
    const keydown = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && apply();
    const input = element("input", {
      id: side + end,
      type: "datetime-local",
      step: 1,
      value: local,
      blur: apply,
      keydown,
    });
    return field(title, input);
  };
  const ends = view[key] === "custom" ? [picker("from", "From"), picker("to", "To")] : [];
  return element("div", { class: "fields" }, choice, ...ends);
}

/**
 * @param {View} view
 * @param {Side} side
 * @param {Choices} choices
 * @param {Tree["labels"]} labels
 * @param {number} now
 */
function sideRow(view, side, choices, labels, now) {
  /** @type {Option[]} */
  const general = side
    ? [
        [undefined, "Same"],
        [ALL, "All"],
      ]
    : [[undefined, "All"]];
  /** @type {(key: string, title: string, options: Option[]) => HTMLElement} */
  const narrowing = (key, title, options) => menu(side + key, title, [...general, ...options], view[side + key]);
  /** @type {(list: Choice[]) => Option[]} */
  const counted = (list) => list.map(({ name, profiles }) => [name, `${name || "(none)"} (${profiles})`]);
  /** @type {(key: string, label: string) => HTMLElement | false} */
  const byLabel = (key, label) => {
    const values = [...new Set(labels.filter(([each]) => each === label).map(([, value]) => value))].sort();
    const isOfUse = values.length > 1 || view[key] !== undefined || view[`base.${key}`] !== undefined;
    return (
      isOfUse &&
      narrowing(
        key,
        LABEL_TITLES[label],
        values.map((value) => [value, value]),
      )
    );
  };
  const keys = [...new Set(labels.map(([key]) => key))].sort();
  /** @type {Option[]} */
  const groupings = [
    [undefined, "Nothing"],
    ...keys.map((key) => /** @type {Option} */ ([key, Object.hasOwn(LABEL_TITLES, key) ? LABEL_TITLES[key] : key])),
  ];
  return element(
    "div",
    { class: "fields", role: "group", "aria-label": side ? "Baseline" : "Profiles" },
    view.compare && element("b", {}, side ? "Baseline" : "Now"),
    narrowing("version", "Version", counted(choices.versions)),
    narrowing("zone", "Zone", counted(choices.zones)),
    narrowing("pod", "Pod", counted(choices.pods)),
    byLabel("process", "process_name"),
    byLabel("thread", "thread_name"),
    ((view.type === "heap" && choices.hasLastHeaps) || view.ended) && narrowing("ended", "Snapshots", ENDINGS),
    (choices.hasAges || view.age || view["base.age"]) && narrowing("age", "Process age", AGES),
    side ? menu("scale", "Compare", SCALINGS, view.scale) : menu("heaviest", "Profiles", WEIGHTS, view.heaviest),
    !side &&
      (keys.length > 0 || view.groupBy) &&
      menu("groupBy", "Group by", groupings, view.groupBy, (groupBy) => ({ groupBy, zoom: undefined })),
    timeFields(view, side, now),
  );
}

/**
 * @param {View} view
 * @param {Choices} choices
 * @param {Tree["labels"]} labels
 * @param {number} now
 */
export function drawSelection(view, choices, labels, now) {
  const row = (/** @type {Side} */ side) => sideRow(view, side, choices, labels, now);
  redraw(byId("selection"), row(""), view.compare && row("base."));
}

/** The boxes are made once, since a redraw would take the caret from under the user's hands. */
export function setUpFilters() {
  const boxes = FILTERS.map(({ key, title, help }) => {
    let timer = 0;
    const input = () => {
      clearTimeout(timer);
      timer = setTimeout(() => change({ [key]: box.value || undefined }, "replace"), TYPING_PAUSE_MILLISECONDS);
    };
    const looks = { type: "search", placeholder: key === "search" ? "name or regex   /" : "regex", title: help };
    const box = element("input", { id: key, spellcheck: "false", autocomplete: "off", input, ...looks });
    return field(title, box);
  });
  const ownCode = button(
    "Own code",
    () => change({ ownCode: currentView().ownCode ? undefined : "1", zoom: undefined }),
    {
      id: "ownCode",
      title: "Takes the frames of libraries and of the runtime out; your functions that call them get their amounts",
    },
  );
  const clear = () => change(without(CLEARED));
  redraw(byId("filters"), ...boxes, ownCode, button("Clear", clear, { id: "clear-filters" }));
}

/** @param {View} view */
export function drawFilters(view) {
  for (const { key } of FILTERS) {
    const box = /** @type {HTMLInputElement} */ (byId(key));
    if (box !== document.activeElement) box.value = view[key] ?? "";
  }
  byId("ownCode").ariaPressed = String(Boolean(view.ownCode));
  byId("clear-filters").toggleAttribute("disabled", !CLEARED.some((key) => view[key]));
}

/**
 * The comparison that is most likely wanted: the chosen or newest version with the one before it. With only one
 * version, the later half of its time with the earlier half.
 * @param {View} view
 * @param {Choices} choices
 * @returns {View}
 */
export function likelyComparison(view, { versions }) {
  if (versions.length > 1) {
    const index = Math.max(
      0,
      versions.findIndex(({ name }) => name === view.version),
    );
    const other = versions[index + 1] ?? versions[index - 1];
    return { compare: "1", version: versions[index].name, "base.version": other.name, pod: undefined };
  }
  const [first, last] = versions.length ? [versions[0].first, versions[0].last] : [0, 0];
  if (first === last) return { compare: "1", "base.range": "previous" };
  const [from, to] = [Math.ceil((first + last) / 2), last + 1].map((time) => new Date(time).toISOString());
  const base = { "base.range": "custom", "base.from": new Date(first).toISOString(), "base.to": from };
  return { compare: "1", range: "custom", from, to, ...base };
}
