// The menus that choose a service, and which of its profiles.

/** @import {Choice, Choices, Service, Tree} from "./api.js" */
/** @import {Option} from "./fields.js" */
/** @import {Side, View} from "./view.js" */
import { byId, element, redraw } from "./dom.js";
import { menu } from "./fields.js";
import { goTo, switchType } from "./moves.js";
import { TYPES } from "./picture.js";
import { ALL } from "./view.js";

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

/**
 * @param {Service[]} services
 * @param {View} view
 */
export function drawSubject(services, view) {
  const here = services.filter((each) => each.namespace === (view.namespace ?? each.namespace));
  /** @type {(service: string | undefined) => Service["types"]} */
  const typesOf = (service) => here.find((each) => each.service === service)?.types ?? {};
  /** @type {(names: string[]) => Option[]} */
  const named = (names) => [
    [undefined, "All"],
    ...[...new Set(names)].map((name) => /** @type {Option} */ ([name, name || "(none)"])),
  ];
  /** @type {Option[]} */
  const types = Object.keys(typesOf(view.service)).map((type) => [type, TYPES[type].title]);
  /** @type {(service: string | undefined) => View} */
  const toService = (service) =>
    goTo(view, { namespace: view.namespace, service, type: typesOf(service)[view.type ?? ""] ? view.type : undefined });
  redraw(
    byId("subject"),
    menu("namespace", "Namespace", named(services.map((each) => each.namespace)), view.namespace, (namespace) =>
      goTo(view, { namespace }),
    ),
    menu("service", "Service", named(here.map((each) => each.service)), view.service, toService),
    types.length > 0 && menu("type", "Type", types, view.type, (type) => switchType(view, type)),
  );
}

/**
 * @param {View} view
 * @param {Side} side
 * @param {Choices} choices
 * @param {Tree["labels"]} labels
 */
export function drawMenus(view, side, choices, labels) {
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
  redraw(
    byId(`${side}menus`),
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
  );
}
