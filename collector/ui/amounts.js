// Tables of names with amounts, and in a comparison their changes.

/** @import {Attributes, Child} from "./dom.js" */
/** @import {Picture} from "./picture.js" */
/** @import {Row} from "./stacks.js" */
import { button, element } from "./dom.js";
import { amount, direction, growth, percent, shortName, signedAmount } from "./format.js";
import { describeChange, isNoise } from "./noise.js";
import { change } from "./view.js";

const WIDE_PIXELS = 138;
const PLAIN_PIXELS = 82;
const MARGIN_PIXELS = 40;
const LETTER_PIXELS = 7.3;
const FEWEST_LETTERS = 20;

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {number} pixels
 * @property {(row: Row) => number} size what it sorts by
 * @property {(row: Row) => HTMLElement} cell
 */
/** @typedef {"self" | "total"} Kind */

const TITLES = { self: "Self", total: "Total" };

/**
 * @param {number} value
 * @param {number} full the value whose bar fills the cell
 * @param {string} text
 * @param {string} note
 * @param {Attributes} [attributes]
 */
export function barCell(value, full, text, note, attributes = {}) {
  const cell = element("td", { ...attributes, "data-value": value }, text, element("small", {}, note));
  cell.style.setProperty("--bar", percent(Math.abs(value), full));
  return cell;
}

/**
 * @param {Picture} picture
 * @param {Kind[]} kinds
 * @param {Kind} detailed in a comparison, the one that also gets its amounts before and after
 * @returns {Column[]}
 */
export function columnsOf({ isComparing, measure, whole, noise }, kinds, detailed) {
  /** @type {(key: string, value: number, text: string, note: string, tone?: string) => HTMLElement} */
  const barred = (key, value, text, note, tone) =>
    barCell(value, Math.max(...whole), text, note, { class: tone, "data-key": key });
  /** @type {(key: Kind) => Column} */
  const amounts = (key) => ({
    key,
    title: TITLES[key],
    pixels: WIDE_PIXELS,
    size: (row) => row[key][0],
    cell: (row) => barred(key, row[key][0], amount(row[key][0], measure), percent(row[key][0], whole[0])),
  });
  /** @type {(key: Kind) => Column} */
  const changes = (key) => ({
    key,
    title: `${TITLES[key]} change`,
    pixels: WIDE_PIXELS,
    size: (row) => Math.abs(row[key][0] - row[key][1]),
    cell: (row) => {
      const difference = row[key][0] - row[key][1];
      const judged = noise?.of(row.label ?? row.name, key);
      const tone = isNoise(judged) ? "noise" : direction(difference);
      const cell = barred(key, difference, signedAmount(difference, measure), growth(...row[key]), tone);
      if (judged) cell.title = describeChange(judged);
      return cell;
    },
  });
  /** @type {(side: number, when: string) => Column} */
  const ofSide = (side, when) => ({
    key: `${detailed}-${when}`,
    title: `${TITLES[detailed]} ${when}`,
    pixels: PLAIN_PIXELS,
    size: (row) => row[detailed][side],
    cell: (row) =>
      element("td", { "data-key": when, "data-value": row[detailed][side] }, amount(row[detailed][side], measure)),
  });
  return isComparing ? [ofSide(1, "before"), ofSide(0, "after"), ...kinds.map(changes)] : kinds.map(amounts);
}

/**
 * @param {string} name
 * @param {number} letters how many fit
 * @param {string} id
 */
export function focusButton(name, letters, id) {
  return button(shortName(name, letters), () => change({ focus: name, zoom: undefined }), {
    id,
    "aria-label": name,
    class: "name",
    title: `${name}\nShow its callers, callees and lines`,
  });
}

/**
 * Where the numbers would leave a name no room, each name gets a line of its own.
 * @param {object} parts
 * @param {string} parts.id
 * @param {number} parts.width
 * @param {Column[]} parts.columns
 * @param {HTMLElement[]} parts.titles of the names, and then of each column
 * @param {Row[]} parts.rows
 * @param {(row: Row, letters: number, index: number) => Child[]} parts.nameOf it gets the row's label as its name
 */
export function amountsTable({ id, width, columns, titles, rows, nameOf }) {
  const beside = (width - MARGIN_PIXELS - columns.reduce((sum, { pixels }) => sum + pixels, 0)) / LETTER_PIXELS;
  const isStacked = beside < FEWEST_LETTERS;
  const letters = isStacked ? (width - MARGIN_PIXELS) / LETTER_PIXELS : beside;
  columns.forEach(({ pixels }, index) => titles[index + 1].style.setProperty("--width", `${pixels}px`));
  const lines = rows.map((row, index) => {
    const labelled = { ...row, name: row.label ?? row.name };
    const name = element("th", { scope: "row" }, element("div", {}, ...nameOf(labelled, letters, index)));
    return element("tr", {}, name, ...columns.map((column) => column.cell(row)));
  });
  return element(
    "table",
    { id, class: isStacked ? "amounts stacked" : "amounts" },
    element("thead", {}, element("tr", {}, ...titles)),
    element("tbody", {}, ...lines),
  );
}
