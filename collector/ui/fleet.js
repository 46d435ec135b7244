// The first page: every service that the reader may see, and the functions that cost the most among them.

/** @import {Fleet, Ranking, Service, Usage} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {View} from "./view.js" */
import { barCell } from "./amounts.js";
import { getFleet, getRanking } from "./api.js";
import { byId, element, heading, redraw, shape, showOnly } from "./dom.js";
import { moreButton } from "./fields.js";
import { amount, clipped, cores, count, percent } from "./format.js";
import { labelsOf } from "./labels.js";
import { goTo } from "./moves.js";
import { addressWith, during, rowLimit, timeRange } from "./view.js";

const FIRST_ROWS = 12;
const TREND = { steps: 30, stepPixels: 3, height: 18 };
const MOST_LETTERS = 160;
const MOST_SERVICES_OF_FUNCTION = 3;

/** @typedef {{type: "cpu" | "heap", title: string, format: (value: number) => string}} Resource */
/** @type {Resource[]} */
const RESOURCES = [
  { type: "cpu", title: "CPU", format: cores },
  { type: "heap", title: "Memory", format: (value) => amount(value, { unit: "bytes", isRate: false }) },
];

/**
 * @param {View} view
 * @param {{namespace: string, service: string}} subject
 * @param {View} [more]
 */
function serviceLink(view, { namespace, service }, more) {
  const href = addressWith(goTo(view, { namespace, service, ...more }));
  return element("a", { href }, namespace && element("span", { class: "quiet" }, `${namespace}/`), service);
}

/** @param {Usage["trend"]} trend */
function trendChart(trend) {
  const most = Math.max(...trend.map((value) => value ?? 0)) || 1;
  const bars = trend.map((value, index) => {
    const height = Math.max((TREND.height * (value ?? 0)) / most, 1);
    const place = { x: index * TREND.stepPixels, y: TREND.height - height, width: TREND.stepPixels - 0.5, height };
    return value !== null && shape("rect", { "data-value": value, ...place });
  });
  const size = { width: TREND.steps * TREND.stepPixels, height: TREND.height };
  return shape("svg", { class: "trend", role: "img", "aria-label": "Trend", ...size }, ...bars);
}

/** @type {(resource: Resource, value: number, all: number) => HTMLElement} */
const amountCell = ({ format }, value, all) => barCell(value, all, format(value), percent(value, all));

/**
 * @template T
 * @param {View} view
 * @param {string} id
 * @param {string[]} titles
 * @param {T[]} items
 * @param {(item: T) => Child[]} cellsOf
 */
function ranked(view, id, titles, items, cellsOf) {
  if (!items.length) return [element("p", { class: "quiet" }, "No profile of this type in this time.")];
  const limit = rowLimit(view, FIRST_ROWS);
  const head = element("tr", {}, ...titles.map((title) => element("th", { scope: "col" }, title)));
  const rows = items.slice(0, limit).map((item) => element("tr", {}, ...cellsOf(item)));
  return [
    element("table", { class: "amounts" }, element("thead", {}, head), element("tbody", {}, ...rows)),
    items.length > limit && moreButton(`more-${id}`, limit),
  ];
}

/**
 * @param {View} view
 * @param {Resource} resource
 * @param {Fleet} fleet
 */
function drawServices(view, resource, fleet) {
  const { type, title, format } = resource;
  const users = fleet.services.flatMap((each) => (each[type] ? [{ ...each, ...each[type] }] : []));
  users.sort((one, other) => other.amount - one.amount);
  const all = users.reduce((total, each) => total + each.amount, 0);
  redraw(
    byId(`${type}-services`),
    heading(
      [`${title}, all replicas together`],
      element("span", { class: "quiet" }, `${format(all)} in ${count(users.length, "service")}`),
    ),
    ...ranked(view, `${type}-services`, ["Service", "Trend", "Replicas", "Mean"], users, (user) => [
      element("th", { scope: "row" }, serviceLink(view, user, { type })),
      element("td", {}, trendChart(user.trend)),
      element("td", {}, String(user.replicas)),
      amountCell(resource, user.amount, all),
    ]),
  );
}

/**
 * @param {View} view
 * @param {Resource} resource
 * @param {Ranking} ranking
 */
function drawFunctions(view, resource, { all, isSampled, functions }) {
  const { type, title } = resource;
  const costs = functions.map((cost) => ({ ...cost, file: cost.identityFile }));
  const labels = labelsOf(costs);
  redraw(
    byId(`${type}-functions`),
    heading(
      [`${title} by function, in all services`],
      isSampled && element("span", { class: "quiet" }, "from a part of the profiles"),
    ),
    ...ranked(view, `${type}-functions`, ["Function, and where", "Self"], costs, (cost) => {
      const label = labels.get(cost) ?? cost.name;
      const places = cost.services.slice(0, MOST_SERVICES_OF_FUNCTION);
      const where = element(
        "small",
        { class: "links" },
        ...places.map((place) => serviceLink(view, place, { type, focus: label })),
        cost.services.length > places.length && "and more",
      );
      return [
        element("th", { scope: "row" }, element("code", { title: label }, clipped(label, MOST_LETTERS)), where),
        amountCell(resource, cost.amount, all),
      ];
    }),
  );
}

/**
 * @param {View} view
 * @param {Service[]} services
 * @param {Fleet} fleet
 */
function drawOthers(view, services, fleet) {
  /** @type {(each: {namespace: string, service: string}) => string} */
  const keyOf = ({ namespace, service }) => JSON.stringify([namespace, service]);
  const measured = new Set(fleet.services.filter((each) => each.cpu ?? each.heap).map(keyOf));
  const others = services.filter((each) => !measured.has(keyOf(each)));
  byId("other-services").hidden = others.length === 0;
  redraw(
    byId("other-services"),
    heading(["With no CPU or heap profile in this time"]),
    element("p", { class: "links" }, ...others.map((each) => serviceLink(view, each))),
  );
}

/**
 * @param {View} view
 * @param {Service[]} services those of the view's namespace, if it has one
 * @param {() => boolean} isStale
 */
export async function drawFleet(view, services, isStale) {
  const period = { namespace: view.namespace, ...during(timeRange(view, "")) };
  const fleet = await getFleet({ ...period, steps: String(TREND.steps) });
  if (isStale()) return;
  showOnly("fleet");
  for (const resource of RESOURCES) drawServices(view, resource, fleet);
  drawOthers(view, services, fleet);

  // These take the collector longer, so the services do not wait for them.
  const panels = RESOURCES.map(({ type }) => byId(`${type}-functions`));
  for (const panel of panels) panel.ariaBusy = "true";
  const rankings = await Promise.all(RESOURCES.map(({ type }) => getRanking({ ...period, type })));
  if (isStale()) return;
  for (const panel of panels) panel.ariaBusy = "false";
  RESOURCES.forEach((resource, index) => drawFunctions(view, resource, rankings[index]));
}
