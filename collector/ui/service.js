// One service's page: asks for all that the view shows, and then draws it at once.

/** @import {Service, Tree} from "./api.js" */
/** @import {Versions} from "./moves.js" */
/** @import {Picture} from "./picture.js" */
/** @import {Span, View} from "./view.js" */
import { getChoices, getHistory, getLines, getTimeline, getTree } from "./api.js";
import { byId, showOnly } from "./dom.js";
import { drawFilters } from "./filters.js";
import { drawFlame } from "./flame.js";
import { drawFunction } from "./function.js";
import { drawHistory } from "./history.js";
import { questionOf, splitLabel } from "./labels.js";
import { drawMenus } from "./menus.js";
import { beforeComparing } from "./moves.js";
import { askForNoise } from "./noise.js";
import { drawOomKills, showNoMatch } from "./notices.js";
import { TYPES, makePicture } from "./picture.js";
import { askForReleases, drawReleases } from "./releases.js";
import { drawSummary } from "./summary.js";
import { drawTable } from "./table.js";
import { drawTimeline } from "./timeline.js";
import { bothPeriods, during, only, selection, sidesOf, subjectOf, timelineSpan, union } from "./view.js";

const TIMELINE_STEPS = 240;

/** @typedef {{versions: Versions, picture?: Picture}} Shown */

/**
 * @param {View} view
 * @param {Span} span
 * @returns {Promise<Versions>}
 */
async function askForVersions(view, span) {
  const question = { ...subjectOf(view), ...during(span) };
  const place = only(beforeComparing(view), ["zone", "pod"]); // what a new comparison starts from
  const [all, here] = await Promise.all([getChoices(question), getChoices({ ...question, ...place })]);
  return { all: all.versions, here: here.versions };
}

/**
 * The timeline has all versions, and the zone, pod and ending that both sides share. It is cut to the time that has
 * profiles, so that a new service fills it.
 * @param {View} view
 * @param {View[]} sides
 */
async function askForTimeline(view, sides) {
  const span = timelineSpan(view);
  const versions = await askForVersions(view, span);
  if (!versions.all.length) return { versions, timeline: undefined };
  const filled = union(versions.all.map(({ first, last }) => ({ from: first, to: last + 1 })));
  const shared = ["zone", "pod", "ended"].filter((key) => sides.every((side) => side[key] === sides[0][key]));
  const timeline = await getTimeline({
    ...subjectOf(view),
    ...Object.fromEntries(shared.map((key) => [key, sides[0][key]])),
    ...during({ from: Math.max(span.from, filled.from), to: Math.min(span.to, filled.to) }),
    steps: String(TIMELINE_STEPS),
  });
  return { versions, timeline };
}

/**
 * Where there are several versions, the history is that of the function's identity, and its title says so.
 * @param {Picture} picture
 * @param {View} profiles
 * @param {Versions} versions
 */
async function askForHistory({ view, historic }, profiles, versions) {
  if (view.history === undefined) return undefined;
  const question = questionOf(view.history, historic, versions.all.length > 1);
  const file = question.file === undefined ? "" : view.history.slice(splitLabel(view.history)[0].length);
  return { title: question.function + file, series: await getHistory({ ...profiles, ...question }) };
}

/**
 * @param {Picture} picture
 * @param {View[]} sides
 */
function askForLines({ view, focused }, sides) {
  if (view.focus === undefined) return undefined;
  const question = questionOf(view.focus, focused, false);
  return Promise.all(sides.map((side) => getLines({ ...side, ...question })));
}

/**
 * A failure waits until the menus are drawn, as they are the way out of it.
 * @param {Tree[]} trees
 * @param {View} view
 * @returns {{picture?: Picture, failure?: unknown}}
 */
function tryPicture(trees, view) {
  try {
    return { picture: makePicture(trees, view) };
  } catch (failure) {
    return { failure };
  }
}

/**
 * @param {View} view
 * @param {Service} subject
 * @param {() => boolean} isStale
 * @returns {Promise<Shown | undefined>}
 */
export async function drawService(view, subject, isStale) {
  const sides = sidesOf(view).map((side) => selection(view, side));
  const period = during(bothPeriods(view));
  const [choices, versions, overview, releases, trees] = await Promise.all([
    getChoices({ ...subjectOf(view), ...period }),
    askForVersions(view, bothPeriods(view)),
    askForTimeline(view, sides),
    askForReleases(view),
    Promise.all(sides.map(getTree)),
  ]);
  if (isStale()) return undefined;
  const empty = trees.findIndex((tree) => tree.profiles === 0);
  const { picture, failure } = empty < 0 ? tryPicture(trees, view) : {};
  const [noise, history, lines] = await Promise.all([
    picture && askForNoise(picture, sides),
    picture && askForHistory(picture, { ...sides[0], ...period, version: undefined }, versions),
    picture && askForLines(picture, sides),
  ]);
  if (isStale()) return undefined;

  const labels = trees.flatMap((tree) => tree.labels);
  for (const side of sidesOf(view)) drawMenus(view, side, choices, labels);
  drawOomKills(view, choices.oomKills);
  drawReleases(view, releases);
  if (failure) throw failure;
  if (picture) {
    picture.noise = noise;
    showOnly("picture");
    byId("picture").classList.toggle("comparing", picture.isComparing);
    drawSummary(picture, overview.versions);
    drawFilters(view);
    drawTable(picture);
    drawFlame(picture);
    drawFunction(picture, lines);
    drawHistory(history?.title, history?.series, picture.measure);
  } else showNoMatch(view, empty > 0, trees[empty].sums, subject.types[view.type ?? ""]);
  const isRate = picture?.measure.isRate ?? !TYPES[view.type ?? ""].isSnapshot;
  drawTimeline(view, overview.timeline, overview.versions.all, isRate);
  return { versions, picture };
}

/** Takes away what stands around a service's picture. */
export function leaveService() {
  byId("menus").replaceChildren();
  byId("oom-kills").hidden = true;
  byId("timeline").hidden = true;
  byId("releases").hidden = true;
}
