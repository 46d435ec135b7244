// The one tooltip.

/** @import {Child} from "./dom.js" */
import { byId, element, redraw } from "./dom.js";
import { clipped } from "./format.js";

const GAP = 14;
const MOST_LETTERS = 600;

/**
 * @param {{x: number, y: number}} at in the window
 * @param {string} title
 * @param {string[][]} rows of a table; the first cell of each names it
 * @param {Child[]} notes
 */
export function showTooltip(at, title, rows, ...notes) {
  const tooltip = byId("tooltip");
  const lines = rows.map((cells) => element("tr", {}, ...cells.map((cell, i) => element(i ? "td" : "th", {}, cell))));
  redraw(
    tooltip,
    element("strong", {}, clipped(title, MOST_LETTERS)),
    element("table", {}, ...lines),
    ...notes.map((note) => note && element("p", {}, note)),
  );
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(0, Math.min(at.x + GAP, innerWidth - width - GAP))}px`;
  tooltip.style.top = `${at.y + GAP + height < innerHeight ? at.y + GAP : Math.max(0, at.y - 2 * GAP - height)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
