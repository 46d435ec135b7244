// Draws the page from the URL whenever that changes, and wires up the buttons and keys.

/** @import {Service} from "./api.js" */
/** @import {Shown} from "./service.js" */
import { forget, getPprof, getServices, getStatus, useSessionKey } from "./api.js";
import { byId, element, isPlainKey } from "./dom.js";
import { setUpFilters } from "./filters.js";
import { drawFleet } from "./fleet.js";
import { drawSubject } from "./menus.js";
import { goTo, startComparing, stopComparing } from "./moves.js";
import { messageOf, patiently, showFailure, showNoneOfService, showNothingYet, showTrouble } from "./notices.js";
import { TYPES } from "./picture.js";
import { drawService, leaveService } from "./service.js";
import { drawTimes, setUpTimes } from "./times.js";
import { addressWith, change, currentView, iso, selection } from "./view.js";

const LOOK_AGAIN_MILLISECONDS = 3000;

let drawings = 0;
let lookAgain = 0;
/** The `at` for which the collector's replies are remembered. */
let askedAt = "";
/** @type {Shown | undefined} what the buttons act on */
let shown;

/** @type {(service: Service) => boolean} */
const hasProfiles = (service) => Object.keys(service.types).length > 0;

/** @param {Shown | undefined} drawn */
function setShown(drawn) {
  shown = drawn;
  const isComparing = Boolean(currentView().compare);
  byId("compare").ariaPressed = String(isComparing);
  byId("compare").textContent = isComparing ? "Stop comparing" : "Compare";
  byId("compare").toggleAttribute("disabled", !shown && !isComparing);
  byId("download").toggleAttribute("disabled", !shown?.picture);
}

/**
 * Fills in what the URL leaves open: the present, by the collector's clock, and a service's namespace and type.
 * @param {number} now
 * @param {Service[]} services
 * @returns {Service[]} those that the view is about
 */
function completeView(now, services) {
  const view = currentView();
  if (!Date.parse(view.at ?? "")) change({ at: iso(now) }, "quietly");
  const fitting = services.filter(
    (each) => each.namespace === (view.namespace ?? each.namespace) && each.service === (view.service ?? each.service),
  );
  if (view.service === undefined) {
    change(stopComparing(view), "quietly");
    return fitting;
  }
  const subject = fitting.find(hasProfiles) ?? fitting.at(0);
  if (!subject) return [];
  const type = Object.hasOwn(TYPES, view.type ?? "") ? view.type : Object.keys(subject.types).at(0);
  change({ namespace: subject.namespace, type }, "quietly");
  return [subject];
}

/**
 * @param {() => boolean} isStale
 * @returns {Promise<Shown | undefined>}
 */
async function drawPage(isStale) {
  if (currentView().at !== askedAt) forget();
  const [status, services] = await Promise.all([getStatus(), getServices()]);
  if (isStale()) return undefined;
  const fitting = completeView(status.now, services);
  const view = currentView();
  askedAt = view.at ?? "";
  const isFilled = fitting.some(hasProfiles);
  byId("ephemeral").hidden = !status.isEphemeral;
  byId("home").setAttribute("href", addressWith(goTo(view, {})));
  if (services.length) drawSubject(services, view);
  if (isFilled) drawTimes(view);
  else byId("selection").hidden = true;
  document.title = isFilled && view.service !== undefined ? `${view.service} ${view.type} · podprof` : "podprof";
  if (isFilled && view.service !== undefined) return drawService(view, fitting[0], isStale);

  leaveService();
  setShown(undefined);
  if (isFilled) await drawFleet(view, fitting, isStale);
  else if (!services.length) showNothingYet(status.isInCluster);
  else showNoneOfService(fitting.at(0) ?? view, fitting.length > 0);
  if (!isFilled && (fitting.length || !services.length)) lookAgain = setTimeout(refresh, LOOK_AGAIN_MILLISECONDS);
  return undefined;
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
  try {
    const drawn = await patiently(drawPage(isStale), isStale);
    if (isStale()) return;
    setShown(drawn);
  } catch (error) {
    if (isStale()) return;
    showFailure(error, draw);
    setShown(byId("picture").hidden ? undefined : shown);
  }
  document.body.ariaBusy = "false";
}

function refresh() {
  change({ at: undefined }, "replace");
}

function toggleComparison() {
  const view = currentView();
  if (view.compare) change(stopComparing(view));
  else if (shown) change(startComparing(view, shown.versions));
}

/** A rate's file is a sum with its duration. Any other amount is an average in the picture, and so in the file. */
async function download() {
  if (!shown?.picture) return;
  const { view, measure, trees } = shown.picture;
  const question = selection(view, "");
  // A profile that was under way has come in since. But the heaviest are a share of all, so their time has to stay.
  if (!view.heaviest) question.to = String(Math.min(Number(question.to), trees[0].last + 1));
  try {
    const file = await patiently(getPprof({ ...question, average: String(!measure.isRate) }));
    const [href, name] = [URL.createObjectURL(file), [view.service, view.version, view.type].filter(Boolean).join("-")];
    element("a", { href, download: `${name}.pb.gz` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60e3);
  } catch (error) {
    showTrouble(`The download failed. ${messageOf(error)}`);
  }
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
  ["t", () => document.getElementById("timeline-area")?.focus()],
  ["c", toggleComparison],
  ["r", refresh],
  ["?", () => keysDialog.showModal()],
  ["Escape", stepBack],
]);

addEventListener("keydown", (event) => {
  const action = shortcuts.get(event.key);
  const box = /** @type {Element} */ (event.target).closest("input, select");
  if (box instanceof HTMLElement && event.key === "Escape") box.blur();
  if (!action || box || event.defaultPrevented || keysDialog.open || !isPlainKey(event)) return;
  event.preventDefault();
  action();
});
addEventListener("hashchange", draw);
let resizing = 0;
addEventListener("resize", () => {
  clearTimeout(resizing);
  if (shown) resizing = setTimeout(draw, 100);
});
byId("compare").addEventListener("click", toggleComparison);
byId("refresh").addEventListener("click", refresh);
byId("download").addEventListener("click", download);
byId("theme").addEventListener("click", toggleTheme);
byId("show-keys").addEventListener("click", () => keysDialog.showModal());

document.documentElement.dataset.theme = localStorage.getItem("podprof-theme") ?? "";
setUpFilters();
setUpTimes();
void draw();
