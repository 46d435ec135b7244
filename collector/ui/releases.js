// A service's releases, with what the collector has said of each.

/** @import {Judged, JudgedRelease} from "./api.js" */
/** @import {View} from "./view.js" */
import { getReleases } from "./api.js";
import { button, byId, element, redraw } from "./dom.js";
import { instant } from "./format.js";
import { compareRelease } from "./moves.js";
import { TYPES } from "./picture.js";
import { change, only } from "./view.js";

const JUDGED_TYPES = ["cpu", "heap"];
const MOST_RELEASES = 20;
const TONES = { regressed: "grown", improved: "shrunk", unchanged: "", undecided: "quiet" };

/**
 * For each of the types that the collector judges unasked, the newest first.
 * @param {View} view
 */
export function askForReleases(view) {
  const question = { ...only(view, ["namespace", "service"]), limit: String(MOST_RELEASES) };
  return Promise.all(JUDGED_TYPES.map(async (type) => (await getReleases({ ...question, type })).releases));
}

/** @type {(judged: Judged) => HTMLElement} */
const badge = ({ verdict }) => element("strong", { class: TONES[verdict] }, verdict);

/**
 * @param {View} view
 * @param {string} type
 * @param {JudgedRelease[]} releases of that type
 * @param {string} version
 */
function verdictCell(view, type, releases, version) {
  const index = releases.findIndex((each) => each.version === version);
  const release = index < 0 ? undefined : releases[index];
  const base = releases.find((each) => each.version === release?.base);
  if (release?.base === undefined) {
    return element("td", { class: "quiet" }, release ? "Nothing to compare it with" : "No profiles");
  }
  const { judged } = release;
  const compare = () => change(compareRelease(view, type, release, base));
  return element(
    "td",
    { "data-type": type, "data-verdict": judged?.verdict },
    judged ? badge(judged) : element("span", { class: "quiet" }, "not judged"),
    " against ",
    button(release.base, compare, { id: `release-${type}-${index}`, title: "Compare the two" }),
    judged && element("p", {}, judged.summary),
    ...(judged?.notes ?? []).map((note) => element("p", { class: "quiet" }, note)),
  );
}

/**
 * @param {View} view
 * @param {JudgedRelease[][]} lists
 */
export function drawReleases(view, lists) {
  const panel = byId("releases");
  const byAge = lists.flat().sort((one, other) => one.first - other.first);
  const starts = [...Map.groupBy(byAge, (each) => each.version).values()].map(([first]) => first).reverse();
  panel.hidden = starts.length < 2;
  if (panel.hidden) return;
  const newest = lists.flatMap((releases, index) => {
    const judged = releases.find((each) => each.version === starts[0].version)?.judged;
    return judged ? [` · ${TYPES[JUDGED_TYPES[index]].title} `, badge(judged)] : [];
  });
  const titles = ["Version", "First profile", ...JUDGED_TYPES.map((type) => TYPES[type].title)];
  const rows = starts.map(({ version, first }) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, version),
      element("td", {}, instant(first)),
      ...lists.map((releases, index) => verdictCell(view, JUDGED_TYPES[index], releases, version)),
    ),
  );
  redraw(
    panel,
    element("summary", { id: "releases-summary" }, element("b", {}, "Releases"), ` ${starts[0].version}`, ...newest),
    element(
      "table",
      {},
      element("thead", {}, element("tr", {}, ...titles.map((title) => element("th", { scope: "col" }, title)))),
      element("tbody", {}, ...rows),
    ),
  );
}
