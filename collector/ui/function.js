// The function in focus: everything that calls it, and its cost by line.

/** @import {Column} from "./amounts.js" */
/** @import {Lines} from "./api.js" */
/** @import {Picture} from "./picture.js" */
/** @import {Row} from "./stacks.js" */
import { amountsTable, columnsOf, focusButton } from "./amounts.js";
import { byId, element, heading, redraw } from "./dom.js";
import { moreButton } from "./fields.js";
import { count } from "./format.js";
import { callerRows } from "./stacks.js";
import { rowLimit } from "./view.js";

const FIRST_ROWS = 100;

/** @type {(one: Row, other: Row) => number} */
const byTotal = (one, other) => other.total[0] + other.total[1] - one.total[0] - one.total[1];

/**
 * @param {Lines[]} replies one for each side
 * @param {Picture["sides"]} sides
 * @returns {Row[]} none if no line is known
 */
function lineRows(replies, sides) {
  /** @type {Map<string, Row>} */
  const rows = new Map();
  if (!replies.some(({ lines }) => lines.some(({ line }) => line > 0))) return [];
  replies.forEach(({ lines }, side) => {
    for (const { file, identityFile = file, line, self, total } of lines) {
      const name = line > 0 ? `${replies.length > 1 ? identityFile : file}:${line}` : "[unknown line]";
      const row = rows.get(name) ?? { name, self: [0, 0], total: [0, 0] };
      rows.set(name, row);
      row.self[side] += self * sides[side].scale;
      row.total[side] += total * sides[side].scale;
    }
  });
  return [...rows.values()];
}

/** @type {(row: Row, letters: number) => HTMLElement[]} a path's end says the most */
const nameOfLine = ({ name }, letters) => [
  element("span", { class: "name", title: name }, name.length > letters ? `…${name.slice(1 - letters)}` : name),
];

/**
 * @param {Picture} picture
 * @param {Lines[] | undefined} lines one reply for each side
 */
export function drawFunction(picture, lines) {
  const { view, sides, isComparing } = picture;
  const panel = byId("function");
  panel.hidden = !lines;
  if (!lines || view.focus === undefined) return;
  const [width, limit] = [panel.clientWidth, rowLimit(view, FIRST_ROWS)];
  /** @type {(id: string, title: string, columns: Column[], rows: Row[], nameOf: (row: Row, letters: number, index: number) => HTMLElement[]) => HTMLElement} */
  const list = (id, title, columns, rows, nameOf) => {
    const titles = [{ title }, ...columns].map((column) => element("th", { scope: "col" }, column.title));
    const table = amountsTable({ id, width, columns, titles, rows: rows.toSorted(byTotal).slice(0, limit), nameOf });
    return element("div", {}, table, rows.length > limit && moreButton(`more-${id}`, limit));
  };
  /** @param {string} text */
  const remark = (text) => element("p", { class: "quiet" }, text);
  const [callers, byLine] = [callerRows(sides, view.focus), lineRows(lines, sides)];
  const caveat = isComparing ? "unfiltered; lines move when a file changes" : "unfiltered";
  redraw(
    panel,
    heading(["Lines of ", element("code", {}, view.focus)], element("span", { class: "quiet" }, caveat)),
    byLine.length
      ? list("lines", "Line", columnsOf(picture, ["self", "total"], "total"), byLine, nameOfLine)
      : remark("These profiles have no line numbers for it."),
    heading(["Called by"], element("span", { class: "quiet" }, count(callers.length, "function"))),
    callers.length
      ? list("callers", "Caller", columnsOf(picture, ["total"], "total"), callers, ({ name }, letters, index) => [
          focusButton(name, letters, `caller-${index}`),
        ])
      : remark("No stack has a frame above it."),
  );
}
