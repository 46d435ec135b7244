// Which changes of a comparison are more than chance. The collector judges that, as it does for `podprof diff`.

/** @import {Change, Comparison} from "./api.js" */
/** @import {Picture} from "./picture.js" */
/** @import {View} from "./view.js" */
import { getComparison } from "./api.js";
import { LABELS, only } from "./view.js";

/**
 * @typedef {object} Noise
 * @property {(label: string, kind: "self" | "total") => Change | undefined} of
 * @property {Change} [whole]
 * @property {string[]} notes
 */

const BASE_KEYS = [...LABELS, "minAge", "maxAge", "from", "to"];

/** @type {(notes: string[]) => Noise} */
const unjudged = (notes) => ({ of: () => undefined, notes });

/** @type {(change: Change | undefined) => boolean} */
export const isNoise = (change) => change?.outcome === "noise" || change?.outcome === "moved";

/** @type {(value: number) => string} */
const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}%`;

/** @param {Change} change */
export function describeChange({ low, high, outcome }) {
  const meaning = { noise: "Within the noise", moved: "Only moved", grew: "Grew", shrank: "Shrank" }[outcome];
  return `${meaning}: ${signed(low)} to ${signed(high)} of the baseline's whole`;
}

/**
 * @param {Picture} picture
 * @param {Comparison} comparison
 * @returns {Noise}
 */
function join({ rows }, comparison) {
  if (!comparison.functions) return unjudged([]);
  const { functions, allInterval, notes } = comparison;
  const byIdentity = new Map(functions.map((each) => [`${each.function}\0${each.file}`, each]));
  const byLabel = new Map(rows.map(({ label, name, file }) => [label, byIdentity.get(`${name}\0${file}`)]));
  return { of: (label, kind) => byLabel.get(label)?.[`${kind}Interval`], whole: allInterval, notes };
}

/**
 * @param {Picture} picture
 * @param {View[]} sides
 * @returns {Promise<Noise>}
 */
export async function askForNoise(picture, [main, base]) {
  if (!picture.isComparing) return unjudged([]);
  if (picture.isFiltered) return unjudged(["Noise is not greyed out under a filter of stacks."]);
  const baseline = Object.entries(only(base, BASE_KEYS)).map(([key, value]) => [`base.${key}`, value]);
  const question = { ...main, groupBy: undefined, ...Object.fromEntries(baseline) };
  try {
    return join(
      picture,
      await getComparison({ ...question, scale: picture.view.scale === "share" ? "share" : undefined }),
    );
  } catch (error) {
    return unjudged([`Noise is not greyed out: ${error instanceof Error ? error.message : String(error)}`]);
  }
}
