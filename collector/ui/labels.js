// Which of the replies' functions are one, and the label that each goes by on the page and in its address.

/** @import {Tree} from "./api.js" */
/** @import {View} from "./view.js" */
/** @typedef {{name: string, file: string}} Place */
/**
 * @typedef {object} Named one function of the page
 * @property {string} name in a comparison its identity's, else as the profiles have it
 * @property {string} file its identity's
 * @property {string} identityName
 * @property {Place} recorded as one of the profiles has it
 */

const BEFORE_FILE = " · ";
const UNNAMED = "[unnamed]";

/** @type {(label: string) => [name: string, fileEnding?: string]} */
export function splitLabel(label) {
  const at = label.lastIndexOf(BEFORE_FILE);
  return at < 0 ? [label] : [label.slice(0, at), label.slice(at + BEFORE_FILE.length)];
}

/** @type {(file: string, parts: number) => string} */
const endingOf = (file, parts) => file.split("/").slice(-parts).join("/") || "no file";

/**
 * A label is the name and, where several functions have that, as much of the file's end as tells them apart.
 * @template {Place} T
 * @param {T[]} functions each with another name or file
 * @returns {Map<T, string>}
 */
export function labelsOf(functions) {
  const labels = new Map();
  for (const [name, namesakes] of Map.groupBy(functions, (each) => each.name)) {
    let left = namesakes.length > 1 ? namesakes : [];
    if (!left.length) labels.set(namesakes[0], name || UNNAMED);
    for (let parts = 1; left.length; parts++) {
      const groups = [...Map.groupBy(left, ({ file }) => endingOf(file, parts))];
      left = [];
      for (const [ending, group] of groups) {
        if (group.length > 1 && group.some(({ file }) => file.split("/").length > parts)) left = left.concat(group);
        else for (const each of group) labels.set(each, (name || UNNAMED) + BEFORE_FILE + ending);
      }
    }
  }
  return labels;
}

/**
 * Whether a label from another picture stands for this function, as after a comparison has begun.
 * @param {string} label
 * @param {Named} named
 */
function isMeant(label, { name, file, identityName, recorded }) {
  const [asked, ending] = splitLabel(label);
  const isInFile = ending === undefined || endingOf(file, ending.split("/").length) === ending;
  return isInFile && [name, identityName, recorded.name].includes(asked);
}

/**
 * A comparison matches functions by their identity. One side alone keeps its names, with their lines and addresses.
 * @param {Tree[]} trees
 * @param {View} view
 */
export function labelFunctions(trees, view) {
  /** @type {Map<string, Named>} */
  const known = new Map();
  const entries = trees.map(({ functions, identities }) => {
    const stable = new Map(identities.map(([index, name, file]) => [index, { name, file }]));
    return functions.map(([recordedName, recordedFile], index) => {
      const recorded = { name: recordedName, file: recordedFile };
      const { name: identityName, file } = stable.get(index) ?? recorded;
      const entry = { name: trees.length > 1 ? identityName : recordedName, file, identityName, recorded };
      const key = `${entry.name}\0${file}`;
      const named = known.get(key) ?? entry;
      known.set(key, named);
      return { entry, named };
    });
  });
  const labels = labelsOf([...known.values()]);
  /** @type {(label: string) => Named[]} */
  const find = (label) => {
    const exact = [...labels].filter(([, each]) => each === label).map(([named]) => named);
    const meant = entries.flat().filter(({ entry }) => !exact.length && isMeant(label, entry));
    return [...exact, ...new Set(meant.map(({ named }) => named))];
  };
  const [focused, historic] = [view.focus, view.history].map((label) => (label === undefined ? [] : find(label)));
  const focus = focused.length === 1 ? labels.get(focused[0]) : view.focus;
  for (const named of focused) labels.set(named, focus ?? "");
  return {
    /** The label in focus. All the functions that it stands for have it. */
    focus,
    /** For each tree, by the index in its `functions`. */
    labels: entries.map((some) => some.map(({ named }) => labels.get(named) ?? "")),
    functions: new Map([...labels].map(([named, label]) => [label, named])),
    focused,
    historic,
  };
}

/**
 * The parameters that ask the collector about a label.
 * @param {string} label
 * @param {Named[]} meant the functions that it stands for
 * @param {boolean} spansBuilds
 * @returns {{function: string, file?: string}}
 */
export function questionOf(label, meant, spansBuilds) {
  const names = new Set(meant.map((named) => (spansBuilds ? named.identityName : named.name)));
  const files = new Set(meant.map((named) => named.file));
  const name = names.size === 1 ? [...names][0] : splitLabel(label)[0];
  // A name that is enough by itself is also followed into another file.
  const isEnough = name === label && meant.every(({ identityName, recorded }) => identityName === recorded.name);
  return { function: name, file: files.size === 1 && !isEnough ? [...files][0] : undefined };
}
