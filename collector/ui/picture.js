// Turns the collector's replies and the view's filters into the numbers that every panel draws.

/** @import {Tree} from "./api.js" */
/** @import {View} from "./view.js" */
/** @import {Pair} from "./stacks.js" */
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
 * Amounts are for each profiled second, or for each snapshot, so that sides with more profiles do not weigh more.
 * @param {Tree[]} trees the main side's and, in a comparison, the baseline's
 * @param {View} view
 */
export function makePicture(trees, view) {
  if (trees.some((tree) => tree.unit !== trees[0].unit)) {
    throw new Error(`These are in ${trees[0].unit} and the baseline in ${trees[1].unit}, so they cannot be compared.`);
  }
  const isRate = !TYPES[view.type ?? ""].isSnapshot && trees.every((tree) => tree.seconds > 0);
  const unfiltered = trees.map(stacksOf);
  const sums = unfiltered.map(sum);
  const scales = trees.map((tree) => 1 / (isRate ? tree.seconds : tree.profiles));
  if (view.scale === "share" && sums[1]) scales[1] = (sums[0] * scales[0]) / sums[1];

  const files = new Map(trees.flatMap((tree) => tree.functions));
  const names = new Set([...files.keys(), "[unnamed]", "[no stack]"]);
  const sides = unfiltered.map((all, side) => {
    const stacks = applyFilters(all, view, names);
    return { stacks: view.ownCode ? keepOwnCode(stacks, files) : stacks, scale: scales[side] };
  });
  const remainders = unfiltered.map((stacks) => stacks.filter(({ frames }) => frames.includes(BEYOND_HEAP, -2)));
  /** @type {(amounts: number[]) => Pair} */
  const scaled = (amounts) => [amounts[0] * scales[0], amounts.length > 1 ? amounts[1] * scales[1] : 0];
  // What ended in a folded stack has no callers by which a filter could judge it.
  const isFiltered = STACK_FILTERS.some((key) => view[key]);
  const isFound = matcher(view.search, names, "i");
  return {
    view,
    trees,
    sides,
    files,
    isComparing: trees.length > 1,
    measure: { unit: trees[0].unit, isRate },
    whole: scaled(sums),
    shown: scaled(sides.map(({ stacks }) => sum(stacks))),
    beyondHeap: scaled(remainders.map(sum)),
    namesBeyondHeap: new Set(remainders.flat().flatMap(({ frames }) => frames.slice(-2))),
    rows: isFiltered ? functionRows(sides) : withFoldedSelves(functionRows(sides), trees, sides),
    isFound,
    found: isFound && scaled(sides.map(({ stacks }) => sum(stacks.filter(({ frames }) => frames.some(isFound))))),
  };
}
