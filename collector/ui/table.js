// The table of functions.

/** @import {Pair, Row} from "./stacks.js" */
/** @import {Picture} from "./picture.js" */
import { button, byId, element, redraw } from "./dom.js";
import { amount, count, direction, growth, percent, shortName, signedAmount } from "./format.js";
import { change } from "./view.js";

const FIRST_ROWS = 100;
const NUMBERS_PIXELS = 316;
const LETTER_PIXELS = 7.3;

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(row: Row) => number} size what it sorts by
 * @property {(row: Row) => HTMLElement} cell
 */

/**
 * @param {Picture} picture
 * @returns {Column[]}
 */
function columnsOf({ isComparing, measure, whole }) {
  /** @type {(value: number, text: string, note: string, tone: string) => HTMLElement} */
  const cell = (value, text, note, tone) => {
    const made = element("td", { class: tone, "data-value": value }, text, element("small", {}, note));
    made.style.setProperty("--bar", percent(Math.abs(value), Math.max(...whole)));
    return made;
  };
  /** @type {(key: string, title: string, pair: (row: Row) => Pair) => Column} */
  const amounts = (key, title, pair) => ({
    key,
    title,
    size: (row) => pair(row)[0],
    cell: (row) => cell(pair(row)[0], amount(pair(row)[0], measure), percent(pair(row)[0], whole[0]), ""),
  });
  /** @type {(key: string, title: string, pair: (row: Row) => Pair) => Column} */
  const changes = (key, title, pair) => ({
    key,
    title,
    size: (row) => Math.abs(pair(row)[0] - pair(row)[1]),
    cell: (row) => {
      const difference = pair(row)[0] - pair(row)[1];
      return cell(difference, signedAmount(difference, measure), growth(...pair(row)), direction(difference));
    },
  });
  const [self, total] = isComparing ? ["Self change", "Total change"] : ["Self", "Total"];
  const column = isComparing ? changes : amounts;
  return [column("self", self, (row) => row.self), column("total", total, (row) => row.total)];
}

/**
 * @param {Row} row
 * @param {Column[]} columns
 * @param {number} index
 * @param {number} letters how many of a name fit
 */
function line(row, columns, index, letters) {
  const { name } = row;
  const focus = button(shortName(name, letters), () => change({ focus: name, zoom: undefined }), {
    id: `focus-${index}`,
    "aria-label": name,
    class: "name",
    title: `${name}\nShow its callers and callees`,
  });
  const history = button("↗", () => change({ history: name }), {
    id: `history-${index}`,
    class: "aside",
    title: "History",
    "aria-label": `History of ${name}`,
  });
  const title = element("th", { scope: "row" }, element("div", {}, focus, history));
  return element("tr", {}, title, ...columns.map((column) => column.cell(row)));
}

/**
 * The view's `sort` is a column's key; "-" before it turns the order round.
 * @param {Picture} picture
 */
export function drawTable(picture, limit = FIRST_ROWS) {
  const { view, isFound, isComparing, namesBeyondHeap } = picture;
  const columns = columnsOf(picture);
  const sort = view.sort ?? "self";
  const [key, isReversed] = [sort.replace(/^-/, ""), sort.startsWith("-")];
  const sizes = columns.filter((column) => column.key === key).concat(key === "name" ? [] : columns);
  const rows = picture.rows.filter((row) => !isFound || isFound(row.name));
  rows.sort(
    (one, other) =>
      sizes.reduce((order, { size }) => order || size(other) - size(one), 0) || one.name.localeCompare(other.name),
  );
  if (isReversed) rows.reverse();
  // These are no functions, and would hide the one that leaks.
  rows.sort((one, other) => Number(namesBeyondHeap.has(one.name)) - Number(namesBeyondHeap.has(other.name)));

  const titles = [{ key: "name", title: "Function" }, ...columns].map((column) => {
    const order = isReversed === (column.key === "name") ? "descending" : "ascending";
    const next = () => change({ sort: column.key === sort ? `-${sort}` : column.key }, "replace");
    const attributes = { scope: "col", "aria-sort": column.key === key && order };
    return element("th", attributes, button(column.title, next, { id: `sort-${column.key}` }));
  });
  const letters = (byId("table-panel").clientWidth - NUMBERS_PIXELS) / LETTER_PIXELS;
  const lines = rows.slice(0, limit).map((row, index) => line(row, columns, index, letters));
  redraw(
    byId("table-panel"),
    element(
      "div",
      { class: "heading" },
      element("h2", {}, isComparing ? "What changed" : "Functions"),
      element("span", { class: "quiet" }, count(rows.length, "function") + (isFound ? " found" : "")),
    ),
    element(
      "table",
      { id: "functions" },
      element("thead", {}, element("tr", {}, ...titles)),
      element("tbody", {}, ...lines),
    ),
    rows.length > limit && button("Show more", () => drawTable(picture, 5 * limit), { id: "more" }),
  );
}
