// Draws the page from the URL whenever that changes, and wires up the buttons and keys.

/** @import {Choices, Service} from "./api.js" */
/** @import {Side, View} from "./view.js" */
import { forget, getChoices, getHistory, getPprof, getServices, getTree, useSessionKey } from "./api.js";
import { drawFilters, drawSelection, drawSubject, likelyComparison, setUpFilters } from "./controls.js";
import { byId, element, isPlainKey, redraw } from "./dom.js";
import { drawFlame } from "./flame.js";
import { drawHistory } from "./history.js";
import { drawOomKills, drawSummary, showFailure, showNoMatch, showNoneOfService, showNothingYet } from "./notices.js";
import { TYPES, makePicture } from "./picture.js";
import { drawTable } from "./table.js";
import { SELECTION_KEYS, change, currentView, selection, without } from "./view.js";

const LOOK_AGAIN_MILLISECONDS = 3000;

/** What "last hour" counts back from. It moves only on a refresh, so that zooms and filters keep their numbers. */
let now = Date.now();
let drawings = 0;
let lookAgain = 0;
/** @type {Choices | undefined} */
let choices;

/**
 * Fills in the service and type that the URL leaves open.
 * @param {Service[]} services
 */
function chooseSubject(services) {
  const view = currentView();
  const fitting = services.filter(
    (each) => each.namespace === (view.namespace ?? each.namespace) && each.service === (view.service ?? each.service),
  );
  const subject = fitting.find((each) => Object.keys(each.types).length) ?? fitting.at(0);
  if (subject) {
    const type = Object.hasOwn(TYPES, view.type ?? "") ? view.type : Object.keys(subject.types).at(0);
    change({ namespace: subject.namespace, service: subject.service, type }, "quietly");
  }
  return subject;
}

/**
 * The service and type, over the time of both sides.
 * @param {View[]} sides
 * @returns {View}
 */
function bothPeriods(sides) {
  const { namespace, service, type } = sides[0];
  const to = Math.max(...sides.map((side) => Number(side.to ?? Infinity)));
  const from = Math.min(...sides.map((side) => Number(side.from)));
  return { namespace, service, type, from: String(from), to: to < Infinity ? String(to) : undefined };
}

/**
 * @param {View} view
 * @param {Service} subject
 * @param {() => boolean} isStale
 */
async function drawProfiles(view, subject, isStale) {
  /** @type {Side[]} */
  const names = view.compare ? ["", "base."] : [""];
  const sides = names.map((side) => selection(view, side, now));
  const period = bothPeriods(sides);
  const [offered, history, trees] = await Promise.all([
    getChoices(period),
    view.history === undefined
      ? undefined
      : getHistory({ ...sides[0], ...period, version: undefined, function: view.history }),
    Promise.all(sides.map(getTree)),
  ]);
  if (isStale()) return;
  choices = offered;
  const labels = trees.flatMap((tree) => tree.labels);
  drawSelection(view, choices, labels, now);
  drawOomKills(view, choices.oomKills);
  if (trees.some((tree) => tree.profiles === 0)) {
    showNoMatch(view, trees[0].profiles > 0, subject.types[view.type ?? ""]);
    return;
  }
  const picture = makePicture(trees, view);
  byId("notice").hidden = true;
  byId("picture").hidden = false;
  drawSummary(picture);
  drawFilters(view);
  drawTable(picture);
  drawFlame(picture);
  drawHistory(view.history, history, picture.measure);
}

/** @param {() => boolean} isStale */
async function drawPage(isStale) {
  const services = await getServices();
  if (isStale()) return;
  const subject = chooseSubject(services);
  const view = currentView();
  if (services.length) drawSubject(services, view);
  document.title = subject && view.type ? `${view.service} ${view.type} · podprof` : "podprof";
  if (subject && view.type) {
    await drawProfiles(view, subject, isStale);
    return;
  }
  choices = undefined;
  redraw(byId("selection"));
  drawOomKills(view, []);
  if (services.length) showNoneOfService(view, Boolean(subject));
  else showNothingYet();
  if (subject || !services.length) lookAgain = setTimeout(refresh, LOOK_AGAIN_MILLISECONDS);
}

async function draw() {
  const { key } = currentView();
  if (key) {
    useSessionKey(key);
    change({ key: undefined }, "quietly"); // so that the address is safe to share
  }
  const drawing = ++drawings;
  const isStale = () => drawing !== drawings;
  clearTimeout(lookAgain);
  document.body.ariaBusy = "true";
  await drawPage(isStale).catch((error) => isStale() || showFailure(error, refresh));
  if (isStale()) return;
  document.body.ariaBusy = "false";
  byId("compare").ariaPressed = String(Boolean(currentView().compare));
  byId("compare").textContent = currentView().compare ? "Stop comparing" : "Compare";
  byId("compare").toggleAttribute("disabled", !choices);
  byId("download").toggleAttribute("disabled", Boolean(byId("picture").hidden));
}

function refresh() {
  now = Date.now();
  forget();
  void draw();
}

function toggleComparison() {
  const view = currentView();
  if (view.compare) change({ ...without(["compare", "scale"]), ...without(SELECTION_KEYS, "base.") });
  else if (choices) change({ ...likelyComparison(view, choices), sort: undefined });
}

async function download() {
  const view = currentView();
  const href = URL.createObjectURL(await getPprof(selection(view, "", now)));
  const name = [view.service, view.version, view.type].filter(Boolean).join("-");
  element("a", { href, download: `${name}.pb.gz` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60e3);
}

function toggleTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("podprof-theme", root.dataset.theme);
}

function stepBack() {
  const view = currentView();
  const key = ["zoom", "focus", "history"].find((each) => view[each] !== undefined);
  if (key) change({ [key]: undefined });
}

const keysDialog = /** @type {HTMLDialogElement} */ (byId("keys"));
/** @type {Map<string, () => void>} */
const shortcuts = new Map([
  ["/", () => byId("search").focus()],
  ["g", () => document.getElementById("flame-entry")?.focus()],
  ["c", toggleComparison],
  ["r", refresh],
  ["?", () => keysDialog.showModal()],
  ["Escape", stepBack],
]);

addEventListener("keydown", (event) => {
  const action = shortcuts.get(event.key);
  const box = /** @type {Element} */ (event.target).closest("input, select");
  if (box instanceof HTMLElement && event.key === "Escape") box.blur();
  if (!action || box || keysDialog.open || !isPlainKey(event)) return;
  event.preventDefault();
  action();
});
addEventListener("hashchange", draw);
let resizing = 0;
addEventListener("resize", () => {
  clearTimeout(resizing);
  if (!byId("picture").hidden) resizing = setTimeout(draw, 100);
});
byId("compare").addEventListener("click", toggleComparison);
byId("refresh").addEventListener("click", refresh);
byId("download").addEventListener("click", () => download().catch((error) => showFailure(error, refresh)));
byId("theme").addEventListener("click", toggleTheme);
byId("show-keys").addEventListener("click", () => keysDialog.showModal());

document.documentElement.dataset.theme = localStorage.getItem("podprof-theme") ?? "";
setUpFilters();
void draw();
