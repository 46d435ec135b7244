// Turns the collector's replies and the view's filters into the numbers that every panel draws.

/** @import {Tree} from "./api.js" */
/** @import {View} from "./view.js" */
/** @import {Named} from "./labels.js" */
/** @import {Noise} from "./noise.js" */
/** @import {Pair, Row} from "./stacks.js" */
import { labelFunctions } from "./labels.js";
import { keepOwnCode } from "./libraries.js";
import { applyFilters, functionRows, matcher, stacksOf, sum, withFoldedSelves } from "./stacks.js";

/** @type {Record<string, {title: string, isSnapshot: boolean}>} */
export const TYPES = {
  cpu: { title: "CPU time", isSnapshot: false },
  wall: { title: "Wall time", isSnapshot: false },
  heap: { title: "Heap in use", isSnapshot: true },
  alloc: { title: "Allocated heap", isSnapshot: false },
  contention: { title: "Contention", isSnapshot: false },
  threads: { title: "Threads", isSnapshot: true },
  peak_heap: { title: "Peak heap", isSnapshot: true },
};

const STACK_FILTERS = ["showStacks", "hideStacks", "hideFrames", "showFrom", "focus", "ownCode"];
const BEYOND_HEAP = "[beyond the heap]";

/** @typedef {ReturnType<typeof makePicture>} Picture */

/**
 * @param {Row} row one that is named by its label
 * @param {Map<string, Named>} functions
 * @returns {Row}
 */
function identified(row, functions) {
  const { name = row.name, file = "" } = functions.get(row.name) ?? {};
  return { ...row, name, file, label: row.name };
}

/**
 * @param {(label: string) => boolean} matches
 * @param {Map<string, Named>} functions
 * @returns {(labelOrName: string) => boolean}
 */
function withNames(matches, functions) {
  const names = new Set([...functions].filter(([label]) => matches(label)).map(([, { name }]) => name));
  return (text) => matches(text) || (!functions.has(text) && names.has(text));
}

/**
 * Amounts are for each profiled second, or for each snapshot, so that sides with more profiles do not weigh more.
 * @param {Tree[]} trees the main side's and, in a comparison, the baseline's
 * @param {View} asked
 */
export function makePicture(trees, asked) {
  const { labels, functions, focus, focused, historic } = labelFunctions(trees, asked);
  /** @type {View} */
  const view = { ...asked, focus };
  if (trees.some((tree) => tree.unit !== trees[0].unit)) {
    throw new Error(`These are in ${trees[0].unit} and the baseline in ${trees[1].unit}, so they cannot be compared.`);
  }
  const isRate = !TYPES[view.type ?? ""].isSnapshot && trees.every((tree) => tree.seconds > 0);
  const unfiltered = trees.map((tree, side) => stacksOf(tree, labels[side]));
  const sums = unfiltered.map(sum);
  const scales = trees.map((tree) => 1 / (isRate ? tree.seconds : tree.profiles));
  if (view.scale === "share" && sums[1]) scales[1] = (sums[0] * scales[0]) / sums[1];

  const files = new Map([...functions].map(([label, { recorded }]) => [label, recorded.file]));
  const names = new Map([...functions].map(([label, { name, recorded }]) => [label, [name || label, recorded.name]]));
  names.set("[no stack]", ["[no stack]"]);
  const sides = unfiltered.map((all, side) => {
    const stacks = applyFilters(all, view, names);
    return { stacks: view.ownCode ? keepOwnCode(stacks, functions) : stacks, scale: scales[side] };
  });
  const remainders = unfiltered.map((stacks) => stacks.filter(({ frames }) => frames.includes(BEYOND_HEAP, -2)));
  /** @type {(amounts: number[]) => Pair} */
  const scaled = (amounts) => [amounts[0] * scales[0], amounts.length > 1 ? amounts[1] * scales[1] : 0];
  // What ended in a folded stack has no callers by which a filter could judge it.
  const isFiltered = STACK_FILTERS.some((key) => view[key]);
  const matches = matcher(view.search, names, "i");
  const rows = isFiltered ? functionRows(sides) : withFoldedSelves(functionRows(sides), trees, labels, sides);
  return {
    view,
    trees,
    sums,
    sides,
    files,
    isComparing: trees.length > 1,
    isFiltered,
    noise: /** @type {Noise | undefined} it comes later, from the collector */ (undefined),
    measure: { unit: trees[0].unit, isRate },
    whole: scaled(sums),
    shown: scaled(sides.map(({ stacks }) => sum(stacks))),
    beyondHeap: scaled(remainders.map(sum)),
    namesBeyondHeap: new Set(remainders.flat().flatMap(({ frames }) => frames.slice(-2))),
    rows: rows.map((row) => identified(row, functions)),
    focused,
    historic,
    isFound: matches && withNames(matches, functions),
    found: matches && scaled(sides.map(({ stacks }) => sum(stacks.filter(({ frames }) => frames.some(matches))))),
  };
}
