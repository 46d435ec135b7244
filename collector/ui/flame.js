// The flame graph: callers above what they call, each frame as wide as its amount.

/** @import {CallNode, Pair} from "./stacks.js" */
/** @import {Picture} from "./picture.js" */
import { button, byId, element, heading, isPlainKey, redraw } from "./dom.js";
import { amount, direction, growth, percent, shortName, signedAmount } from "./format.js";
import { splitLabel } from "./labels.js";
import { isNoise } from "./noise.js";
import { callTree, focusTrees, packageOf } from "./stacks.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { change, encode, only, zoomPath } from "./view.js";

const ROW_PIXELS = 22;
const NARROWEST_PIXELS = 2;
const NARROWEST_LABEL_PIXELS = 22;
const LETTER_PIXELS = 6.8;
const MOST_FRAMES = 8000;
/** A change of this share of the whole has full colour, unless there is a larger one. Noise then stays pale. */
const LOUD_CHANGE = 0.15;

/** While these stay, a redraw keeps the reader's place in the graph. */
const GRAPH_KEYS = ["namespace", "service", "type", "focus", "zoom"];

/** @typedef {{node: CallNode, row: number, left: number, width: number}} Box rows below 0 hold callers */

/**
 * Both sides count towards a width, so that what is new and what is gone are both there to see.
 * @param {CallNode} node
 */
const weight = (node) => Math.max(node.total[0] + node.total[1], 0);
/** @param {Pair} pair */
const difference = (pair) => pair[0] - pair[1];

/**
 * @param {CallNode} top it fills the width
 * @param {number} row
 * @param {1 | -1} step
 * @param {number} narrowest
 */
function layOut(top, row, step, narrowest) {
  /** @type {Box[]} */
  const boxes = [{ node: top, row, left: 0, width: 1 }];
  for (const box of boxes) {
    let { left } = box;
    for (const node of [...box.node.children.values()].sort((one, other) => weight(other) - weight(one))) {
      const width = weight(node) / weight(top);
      if (!(width >= narrowest) || boxes.length === MOST_FRAMES) break;
      boxes.push({ node, row: box.row + step, left, width });
      left += width;
    }
  }
  return boxes;
}

/** @param {CallNode} node */
function ancestry(node) {
  const line = [node];
  for (let above = node.parent; above; above = above.parent) line.push(above);
  return line.reverse();
}

/**
 * @param {Picture} picture
 * @param {number} pixels
 */
function arrange({ sides, view }, pixels) {
  const { callers, callees } =
    view.focus === undefined ? { callers: undefined, callees: callTree(sides, "all") } : focusTrees(sides, view.focus);
  let zoomed = callees;
  for (const name of zoomPath(view)) zoomed = zoomed.children.get(name) ?? zoomed;
  const above = ancestry(zoomed).slice(0, -1);
  const narrowest = NARROWEST_PIXELS / pixels;
  const boxes = [
    ...above.map((node, row) => ({ node, row, left: 0, width: 1 })),
    ...layOut(zoomed, above.length, 1, narrowest),
    ...(callers && !above.length ? layOut(callers, 0, -1, narrowest).slice(1) : []),
  ];
  return { boxes, zoomed, zoomedRow: above.length };
}

/** @param {string} text */
function hueOf(text) {
  let hash = 7;
  for (const letter of text) hash = (Math.imul(hash, 31) + letter.charCodeAt(0)) >>> 0;
  return (Math.imul(hash, 2654435761) >>> 0) % 360;
}

/**
 * @param {Picture} picture
 * @param {Box} box
 * @param {number} loudest the change that has full colour
 * @param {HTMLElement} frame
 */
function paint({ isComparing, files, isFound, noise, view }, { node, row }, loudest, frame) {
  const isRoot = row === 0 && view.focus === undefined;
  if (isComparing) {
    const judged = isRoot ? [noise?.whole] : [noise?.of(node.name, "self"), noise?.of(node.name, "total")];
    frame.dataset.change = judged.every(isNoise) ? "noise" : direction(difference(node.total));
    // A caller changes with what it calls, so only a change in the frame's own code reaches full colour.
    const [total, self] = [node.total, node.self].map(difference);
    const own = row >= 0 && total * self > 0 ? Math.min(Math.abs(self), Math.abs(total)) : 0;
    frame.style.setProperty("--strength", `${100 * ((Math.abs(total) + 1.5 * own) / (2.5 * loudest)) ** 0.7}%`);
  } else if (!isRoot && !node.name.startsWith("[")) {
    frame.dataset.package = packageOf(splitLabel(node.name)[0], files.get(node.name) ?? "");
    frame.style.setProperty("--hue", String(hueOf(frame.dataset.package)));
  }
  if (!isRoot && isFound?.(node.name)) frame.classList.add("found");
  else if (isFound && view.focus === undefined) frame.classList.add("dimmed"); // a focus is there to be read
  if (row === 0 && !isRoot) frame.classList.add("focused");
}

/**
 * @param {Picture} picture
 * @param {Box} box
 * @param {{x: number, y: number}} at
 */
function describe({ isComparing, measure, whole, files }, { node, row }, at) {
  /** @type {(title: string, pair: Pair) => string[]} */
  const line = (title, pair) =>
    isComparing
      ? [
          title,
          amount(pair[1], measure),
          amount(pair[0], measure),
          signedAmount(difference(pair), measure),
          growth(...pair),
        ]
      : [title, amount(pair[0], measure), percent(pair[0], whole[0])];
  const rows = [line("Total", node.total), ...(row < 0 ? [] : [line("Self", node.self)])];
  const titles = isComparing ? [["", "Baseline", "Now", "Change", ""]] : [];
  showTooltip(at, node.name, [...titles, ...rows], files.get(node.name), row < 0 ? "Click to focus" : "Click to zoom");
}

/** @param {Box} box */
function activate({ node, row }) {
  const path = ancestry(node)
    .slice(1)
    .map((each) => each.name);
  change(row < 0 ? { focus: node.name } : { zoom: path.length ? JSON.stringify(path) : undefined });
}

/**
 * @param {Box[]} boxes
 * @param {Box} from
 * @param {string} key
 */
function neighbour(boxes, from, key) {
  /** @param {number} row */
  const inRow = (row) => boxes.filter((box) => box.row === row).sort((one, other) => one.left - other.left);
  if (key === "ArrowLeft" || key === "ArrowRight") {
    const row = inRow(from.row);
    return row[row.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  }
  const slack = 1e-9;
  return inRow(from.row + (key === "ArrowUp" ? -1 : 1)).find(
    (box) => box.left + box.width > from.left + slack && box.left < from.left + from.width - slack,
  );
}

/**
 * @param {Picture} picture
 * @param {HTMLElement} graph
 * @param {Map<EventTarget | null, Box>} boxOf
 */
function listen(picture, graph, boxOf) {
  /** @type {(event: Event, action: (box: Box) => void) => void} */
  const withBox = (event, action) => {
    const box = boxOf.get(event.target);
    if (box) action(box);
    else hideTooltip();
  };
  graph.addEventListener("click", (event) => withBox(event, activate));
  graph.addEventListener("mousemove", (event) => withBox(event, (box) => describe(picture, box, event)));
  graph.addEventListener("mouseleave", hideTooltip);
  graph.addEventListener("focusout", hideTooltip);
  graph.addEventListener("focusin", (event) => {
    const frame = /** @type {HTMLElement} */ (event.target);
    const { left: x, bottom: y } = frame.getBoundingClientRect();
    if (frame.matches(":focus-visible")) withBox(event, (box) => describe(picture, box, { x, y }));
  });
  graph.addEventListener("keydown", (event) => {
    const box = boxOf.get(event.target);
    if (!box || !isPlainKey(event)) return;
    const isFunction = box.row !== 0 || picture.view.focus !== undefined;
    if (event.key.startsWith("Arrow")) {
      const next = neighbour([...boxOf.values()], box, event.key);
      for (const [frame, each] of boxOf) if (each === next) /** @type {HTMLElement} */ (frame).focus();
    } else if (event.key === "Enter" || event.key === " ") activate(box);
    else if (event.key === "f" && isFunction) change({ focus: box.node.name, zoom: undefined });
    else if (event.key === "h" && isFunction) change({ history: box.node.name });
    else return;
    event.preventDefault();
  });
}

/**
 * @param {Picture} picture
 * @param {CallNode} zoomed
 */
function flameHeading({ view, isComparing }, zoomed) {
  const name = zoomed.parent ? zoomed.name : view.focus;
  const title = zoomed.parent ? "Zoomed to " : name === undefined ? "Flame graph" : "Callers and callees of ";
  const legend = element("span", { class: "legend" }, "shrunk", element("i"), "grown");
  return heading(
    [title, name !== undefined && element("code", {}, name)],
    isComparing && legend,
    zoomed.parent && button("Focus", () => change({ focus: name, zoom: undefined })),
    name !== undefined && button("History", () => change({ history: name }), { id: "flame-history" }),
    zoomed.parent && button("Reset zoom", () => change({ zoom: undefined })),
    view.focus !== undefined && button("End focus", () => change({ focus: undefined, zoom: undefined })),
  );
}

/** @param {Picture} picture */
export function drawFlame(picture) {
  const panel = byId("flame-panel");
  const pixels = panel.clientWidth;
  const { boxes, zoomed, zoomedRow } = arrange(picture, pixels);
  const rows = boxes.map((box) => box.row);
  const [firstRow, lastRow] = [Math.min(...rows), Math.max(...rows)];
  const changes = boxes.map((box) => Math.abs(difference(box.node.total)));
  const loudest = Math.max(LOUD_CHANGE * Math.max(...picture.whole), ...changes, Number.MIN_VALUE);

  const graph = element("div", { id: "flame", role: "tree", "aria-label": "Frames" });
  graph.style.height = `${(lastRow - firstRow + 1) * ROW_PIXELS}px`;
  /** @type {Map<EventTarget | null, Box>} */
  const boxOf = new Map();
  for (const box of boxes) {
    const { node, row, left, width } = box;
    const frame = element(
      "div",
      {
        id: node === zoomed ? "flame-entry" : `frame-${row}-${left}`,
        class: row >= 0 && row < zoomedRow ? "frame outer" : "frame",
        role: "treeitem",
        tabindex: node === zoomed ? 0 : -1,
        "aria-level": row - firstRow + 1,
        "aria-label": `${node.name}, ${amount(node.total[0], picture.measure)}`,
      },
      width * pixels >= NARROWEST_LABEL_PIXELS && shortName(node.name, (width * pixels - 8) / LETTER_PIXELS),
    );
    frame.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${(row - firstRow) * ROW_PIXELS}px`;
    paint(picture, box, loudest, frame);
    boxOf.set(frame, box);
    graph.append(frame);
  }
  listen(picture, graph, boxOf);

  const hadKeyboard = panel.contains(document.activeElement);
  const subject = encode(only(picture.view, GRAPH_KEYS));
  const place = panel.dataset.subject === subject ? document.getElementById("flame-scroller")?.scrollTop : undefined;
  panel.dataset.subject = subject;
  const hasSamples = picture.whole[0] !== 0 || picture.whole[1] !== 0;
  const nothing = hasSamples ? "No stack passes the filters." : "These profiles have no samples: the service was idle.";
  hideTooltip();
  const scroller = element("div", { id: "flame-scroller" }, graph);
  redraw(panel, flameHeading(picture, zoomed), weight(zoomed) ? scroller : element("p", { class: "quiet" }, nothing));
  scroller.scrollTop = place ?? (zoomedRow - firstRow) * ROW_PIXELS - scroller.clientHeight / 3;
  const isKeyboardPlaced = place !== undefined && panel.contains(document.activeElement);
  if (hadKeyboard && !isKeyboardPlaced) document.getElementById("flame-entry")?.focus();
}
