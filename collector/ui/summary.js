// The headline of a picture, and what stands behind it.

/** @import {Tree} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Versions} from "./moves.js" */
/** @import {Picture} from "./picture.js" */
/** @import {Pair} from "./stacks.js" */
/** @import {View} from "./view.js" */
import { button, byId, element, redraw } from "./dom.js";
import { amount, count, direction, duration, growth, instant, percent, signedAmount } from "./format.js";
import { canLeak, compareHalves, compareVersions } from "./moves.js";
import { isNoise } from "./noise.js";
import { TYPES } from "./picture.js";
import { FOLDED } from "./stacks.js";
import { change, selected, sidesOf } from "./view.js";

const FEW_PROFILES = 10;
const MOST_COMMENTS = 20;
const NOTE_ON_NAMES = "podprof names: ";
const MOST_CAUTIONS_ON_NAMES = 3;

export const ONLY_SINGLE_PROFILES = "Pod, Process age, Snapshots and Heaviest need single profiles.";

/**
 * @param {Tree} tree
 * @param {boolean} isRate
 */
function basis({ profiles, matched, seconds }, isRate) {
  const taken = profiles < matched ? `${profiles} of ${count(matched, "profile")}` : count(profiles, "profile");
  return isRate ? `${taken}, ${duration(seconds)} profiled` : taken;
}

/** @param {string[]} comments */
export const notesOnNames = (comments) =>
  comments.filter((each) => each.startsWith(NOTE_ON_NAMES)).slice(0, MOST_CAUTIONS_ON_NAMES);

/** @param {Picture} picture */
function cautionsOnSums({ trees, sums, rows, whole }) {
  const ruledOut = trees.reduce((total, tree) => total + tree.sums.ruledOut, 0);
  const foldedShare = Math.max(...trees.map((tree, side) => tree.folded && tree.folded / sums[side]));
  const nameless = rows.find(({ name }) => name === FOLDED)?.self ?? [0, 0];
  const namelessShare = Math.max(...nameless.map((value, side) => value / (whole[side] || 1)));
  const widened = trees.filter((tree) => tree.sums.isWidened);
  return [
    ruledOut > 0 && `Left out: ${count(ruledOut, "profile")} of which only sums are left. ${ONLY_SINGLE_PROFILES}`,
    ...widened.map(({ first, last }) => `Only sums are left, so this covers ${instant(first)} to ${instant(last)}.`),
    foldedShare > 0 &&
      `${percent(foldedShare, 1)} is folded into ${FOLDED}, so small totals may be too low. Self amounts lack ${percent(namelessShare, 1)}.`,
  ];
}

/** @param {Picture} picture */
function cautions(picture) {
  const { view, trees, measure, isComparing } = picture;
  const fewest = Math.min(...trees.map((tree) => tree.profiles));
  const skipped = trees.reduce((total, tree) => total + tree.skipped, 0);
  const untimed = trees.reduce((total, tree) => total + tree.untimed, 0);
  return [
    fewest < FEW_PROFILES &&
      `Only ${count(fewest, "profile")}${isComparing ? " on one side" : ""}: small ${isComparing ? "changes" : "frames"} may be chance.`,
    skipped > 0 && `Left out: ${count(skipped, "profile")} that could not be read or had other units.`,
    ...new Set(trees.flatMap((tree) => notesOnNames(tree.comments))),
    ...new Set(cautionsOnSums(picture)),
    ...(picture.noise?.notes ?? []).filter((note) => !note.includes(FOLDED)),
    untimed > 0 && `Left out: ${count(untimed, "profile")} with no duration.`,
    !measure.isRate &&
      !TYPES[view.type ?? ""].isSnapshot &&
      `${isComparing ? "One side's" : "These"} profiles have no duration, so amounts are for each profile, not each second.`,
  ].map((text) => text && element("span", { class: "caution" }, text));
}

/**
 * A heap that grew has leaked, or a release has changed it. This says which the comparison shows, and offers the other.
 * @param {Picture} picture
 * @param {Versions} versions
 */
function leakAdvice({ view, isComparing }, versions) {
  if (!isComparing || !canLeak(view) || versions.all.length < 2) return undefined;
  const [version, baseVersion] = sidesOf(view).map((side) => selected(view, side, "version"));
  /** @type {(id: string, title: string, changes: View | undefined) => Child} */
  const offer = (id, title, changes) => changes && button(title, () => change(changes), { id });
  if (version !== undefined && version === baseVersion) {
    const other = offer("versions", "Compare versions", compareVersions(view, versions));
    return element("span", { class: "quiet" }, "One version against itself, as for a leak.", other);
  }
  const text = "The sides are not of one version, so growth may be a release's and no leak.";
  return element("span", { class: "caution" }, text, offer("halves", "Look for a leak", compareHalves(view, versions)));
}

/** @type {(id: string, title: string, value: string, note: string, tone?: string) => HTMLElement} */
const figure = (id, title, value, note, tone) =>
  element(
    "div",
    { id, class: "figure" },
    element("span", {}, title),
    element("strong", { class: tone }, value),
    element("small", {}, note),
  );

/**
 * @param {Picture} picture
 * @param {number} index
 * @param {string} title
 * @param {number} value
 */
function sideFigure({ view, trees, measure }, index, title, value) {
  const [version, tree] = [selected(view, index ? "base." : "", "version"), trees[index]];
  const id = index ? "base-figure" : "main-figure";
  const made = figure(
    id,
    version ? `${title} · ${version}` : title,
    amount(value, measure),
    basis(tree, measure.isRate),
  );
  made.title = `Taken from ${instant(tree.first, true)} to ${instant(tree.last, true)}`;
  return made;
}

/**
 * @param {Picture} picture
 * @returns {Child[]}
 */
function plainFigures(picture) {
  const { view, whole, shown, found, measure } = picture;
  /** @type {(id: string, title: string, value: number) => HTMLElement} */
  const part = (id, title, value) =>
    figure(id, title, amount(value, measure), `${percent(value, whole[0])} of the whole`);
  return [
    sideFigure(picture, 0, TYPES[view.type ?? ""].title, whole[0]),
    shown[0] !== whole[0] && part("filtered-figure", "After filters", shown[0]),
    found && part("found-figure", "Found", found[0]),
  ];
}

/**
 * The sides and their change are of what is shown.
 * @param {Picture} picture
 * @returns {Child[]}
 */
function comparedFigures(picture) {
  const { view, whole, shown, found, measure } = picture;
  const [isFiltered, byShare] = [shown[0] !== whole[0] || shown[1] !== whole[1], view.scale === "share"];
  /** @type {(id: string, title: string, pair: Pair) => HTMLElement} */
  const changed = (id, title, [now, base]) => {
    const isChance = id === "change-figure" && now !== base && isNoise(picture.noise?.whole);
    const note = growth(now, base) + (isChance ? ", within the noise" : "");
    return figure(id, title, signedAmount(now - base, measure), note, isChance ? "noise" : direction(now - base));
  };
  return [
    sideFigure(picture, 1, byShare ? "Baseline, scaled to match" : "Baseline", shown[1]),
    sideFigure(picture, 0, "Now", shown[0]),
    (isFiltered || !byShare) && changed("change-figure", isFiltered ? "Change after filters" : "Change", shown),
    found && changed("found-figure", "Change in what is found", found),
    isFiltered && !byShare && changed("whole-figure", "Change of the whole", whole),
  ];
}

/**
 * @param {Picture} picture
 * @param {Versions} versions those on the timeline
 */
export function drawSummary(picture, versions) {
  const { trees, beyondHeap, measure, isComparing } = picture;
  const comments = [...new Set(trees.flatMap((tree) => tree.comments))];
  const notes = comments.slice(0, MOST_COMMENTS).map((comment) => element("li", {}, comment));
  redraw(
    byId("summary"),
    ...(isComparing ? comparedFigures(picture) : plainFigures(picture)),
    beyondHeap[0] > 0 &&
      figure("beyond-figure", "Beyond the heap", amount(beyondHeap[0], measure), "what else the container uses"),
    leakAdvice(picture, versions),
    ...cautions(picture),
    comments.length > 0 &&
      element(
        "details",
        {},
        element("summary", {}, `${count(comments.length, "note")} from the profiler`),
        element("ul", {}, ...notes),
      ),
  );
}
