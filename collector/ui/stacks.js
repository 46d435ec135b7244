// The arithmetic: filters, call trees and totals. It touches no page, and its filters mean what pprof's do.

/** @import {Tree} from "./api.js" */
/** @import {View} from "./view.js" */
/** @typedef {{frames: string[], value: number}} Stack its functions' labels, the root first */
/** @typedef {{stacks: Stack[], scale: number}} Weighed one side's stacks, and what turns their sums into averages */
/** @typedef {Map<string, string[]>} Names what a filter looks at, by label; a label's file is no part of it */
/** @typedef {[main: number, base: number]} Pair */
/**
 * @typedef {object} Row
 * @property {string} name
 * @property {string} [file] with `name`, in the rows of a compared picture, the function's identity
 * @property {string} [label] what the page calls it, if that is more than its name
 * @property {Pair} self
 * @property {Pair} total
 */
/** @typedef {Row & {parent?: CallNode, children: Map<string, CallNode>}} CallNode */

export const FOLDED = "[smaller stacks]";

/** @type {WeakMap<Tree, {labels: string[], stacks: Stack[]}>} */
const unfolded = new WeakMap();

/**
 * @param {Tree} tree
 * @param {string[]} labels of its functions
 */
export function stacksOf(tree, labels) {
  const known = unfolded.get(tree);
  if (known?.labels.every((label, index) => label === labels[index])) return known.stacks;
  /** @type {Stack[]} */
  const stacks = [];
  unfolded.set(tree, { labels, stacks });
  const { nodes } = tree;
  for (let at = 0; at < nodes.length; at += 3) {
    if (nodes[at + 2] === 0) continue;
    const frames = [];
    for (let node = at; node > 0; node = 3 * nodes[node]) frames.push(labels[nodes[node + 1]]);
    stacks.push({ frames: at ? frames.reverse() : ["[no stack]"], value: nodes[at + 2] });
  }
  return stacks;
}

/** @param {Stack[]} stacks */
export function sum(stacks) {
  return stacks.reduce((total, stack) => total + stack.value, 0);
}

/**
 * A regular expression. A name pasted as it is, such as `(*Server).Serve` or `[lost]`, means itself.
 * @param {string | undefined} pattern
 * @param {Names} functions
 * @returns {((name: string) => boolean) | undefined}
 */
export function matcher(pattern, functions, flags = "") {
  if (!pattern) return undefined;
  const literal = pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const isName = functions.has(pattern) || [...functions.values()].some((names) => names.includes(pattern));
  let expression;
  try {
    expression = new RegExp(isName ? literal : pattern, flags);
  } catch {
    expression = new RegExp(literal, flags);
  }
  const matching = new Set(
    [...functions]
      .filter(([label, names]) => label === pattern || names.some((name) => expression.test(name)))
      .map(([label]) => label),
  );
  return (name) => matching.has(name);
}

/**
 * @param {Stack[]} stacks
 * @param {View} view
 * @param {Names} names
 */
export function applyFilters(stacks, view, names) {
  const [show, ignore, hide, showFrom] = ["showStacks", "hideStacks", "hideFrames", "showFrom"].map((key) =>
    matcher(view[key], names),
  );
  /** @type {Stack[]} */
  const kept = [];
  for (const stack of stacks) {
    let { frames } = stack;
    if ((show && !frames.some(show)) || (ignore && frames.some(ignore))) continue;
    if (view.focus !== undefined && !frames.includes(view.focus)) continue;
    if (hide) frames = frames.filter((name) => !hide(name));
    if (showFrom) frames = frames.some(showFrom) ? frames.slice(frames.findIndex(showFrom)) : [];
    if (frames.length) kept.push(frames === stack.frames ? stack : { frames, value: stack.value });
  }
  return kept;
}

/**
 * Each function's own amount, and that of the stacks which hold it.
 * @param {Weighed[]} sides
 * @returns {Row[]}
 */
export function functionRows(sides) {
  /** @type {Map<string, Row & {lastStack?: Stack}>} */
  const rows = new Map();
  sides.forEach(({ stacks, scale }, side) => {
    for (const stack of stacks) {
      /** @type {Row & {lastStack?: Stack} | undefined} */
      let row;
      for (const name of stack.frames) {
        row = rows.get(name);
        if (!row) rows.set(name, (row = { name, self: [0, 0], total: [0, 0] }));
        if (row.lastStack !== stack) row.total[side] += stack.value; // recursion counts once
        row.lastStack = stack;
      }
      if (row) row.self[side] += stack.value;
    }
    for (const row of rows.values()) {
      row.self[side] *= scale;
      row.total[side] *= scale;
      row.lastStack = undefined;
    }
  });
  return [...rows.values()];
}

/**
 * Gives functions their own amounts from within the folded stacks. A total may have those stacks already, from a call
 * further up, so it is only raised to the self.
 * @param {Row[]} rows
 * @param {Tree[]} trees
 * @param {string[][]} labels of each tree's functions
 * @param {Weighed[]} sides
 */
export function withFoldedSelves(rows, trees, labels, sides) {
  const byName = new Map(rows.map((row) => [row.name, row]));
  trees.forEach(({ foldedSelves }, side) => {
    const folded = byName.get(FOLDED);
    for (let at = 0; folded && at < foldedSelves.length; at += 2) {
      const [name, value] = [labels[side][foldedSelves[at]], foldedSelves[at + 1] * sides[side].scale];
      const row = byName.get(name) ?? { name, self: [0, 0], total: [0, 0] };
      byName.set(name, row);
      row.self[side] += value;
      row.total[side] = Math.max(row.total[side], row.self[side]);
      folded.self[side] -= value;
    }
  });
  return [...byName.values()];
}

/**
 * Each function that calls this one at any depth, with the amount of the stacks in which it does.
 * @param {Weighed[]} sides
 * @param {string} name
 */
export function callerRows(sides, name) {
  /** @type {(stack: Stack) => Stack} */
  const callersIn = ({ frames, value }) => ({ frames: frames.filter((_, at) => frames[at + 1] === name), value });
  return functionRows(sides.map(({ stacks, scale }) => ({ stacks: stacks.map(callersIn), scale })));
}

/**
 * @param {string} name
 * @param {CallNode} [parent]
 * @returns {CallNode}
 */
function newNode(name, parent) {
  return { name, parent, children: new Map(), self: [0, 0], total: [0, 0] };
}

/**
 * @param {Weighed[]} sides
 * @param {string} rootName
 * @param {(frames: string[]) => string[] | undefined} [pathOf] what of a stack lies beyond the root
 */
export function callTree(sides, rootName, pathOf = (frames) => frames) {
  const root = newNode(rootName);
  sides.forEach(({ stacks, scale }, side) => {
    for (const { frames, value } of stacks) {
      const path = pathOf(frames);
      if (!path) continue;
      let node = root;
      node.total[side] += value * scale;
      for (const name of path) {
        let child = node.children.get(name);
        if (!child) node.children.set(name, (child = newNode(name, node)));
        node = child;
        node.total[side] += value * scale;
      }
      node.self[side] += value * scale;
    }
  });
  return root;
}

/**
 * Merges every call of one function. A recursive one is split at its outermost call, so that nothing counts twice.
 * @param {Weighed[]} sides
 * @param {string} name
 */
export function focusTrees(sides, name) {
  /** @param {(frames: string[], at: number) => string[]} cut */
  const around = (cut) =>
    callTree(sides, name, (frames) => (frames.includes(name) ? cut(frames, frames.indexOf(name)) : undefined));
  return {
    callers: around((frames, at) => frames.slice(0, at).reverse()),
    callees: around((frames, at) => frames.slice(at + 1)),
  };
}

/**
 * What gives a frame its colour: the language's package where the name or the file shows one, else the file.
 * @param {string} name
 * @param {string} file
 */
export function packageOf(name, file) {
  const parts = file.split("/");
  if (/\.(py|[cm]?[jt]s)$/.test(file)) {
    const installed = parts.findLastIndex((part) => /^((site|dist)-packages|node_modules)$/.test(part));
    return parts[installed < 0 ? parts.length - 1 : installed + 1];
  }
  const found =
    (file.endsWith(".go") && /^(?:[^[(]*\/)?[^.]+/.exec(name)) ||
    /\b\w+(?=::)/.exec(name.split("(")[0]) || // C++ and Rust
    /^(?:[a-z]\w*[./])*[a-z]\w*(?=[./][A-Z])/.exec(name); // Java
  return found ? found[0] : parts[parts.length - 1];
}
