// The table of functions.

/** @import {Picture} from "./picture.js" */
/** @import {Row} from "./stacks.js" */
import { amountsTable, columnsOf, focusButton } from "./amounts.js";
import { button, byId, element, heading, redraw } from "./dom.js";
import { moreButton } from "./fields.js";
import { count } from "./format.js";
import { isNoise } from "./noise.js";
import { change, rowLimit } from "./view.js";

const FIRST_ROWS = 100;

/**
 * @param {Row} row
 * @param {number} letters
 * @param {number} index
 */
function nameOf({ name }, letters, index) {
  const history = button("↗", () => change({ history: name }), {
    id: `history-${index}`,
    class: "aside",
    title: "History",
    "aria-label": `History of ${name}`,
  });
  return [focusButton(name, letters, `focus-${index}`), history];
}

/**
 * The view's `sort` is a column's key; "-" before it turns the order round.
 * @param {Picture} picture
 */
export function drawTable(picture) {
  const { view, isFound, isComparing, namesBeyondHeap } = picture;
  const sort = view.sort ?? "self";
  const [key, isReversed] = [sort.replace(/^-/, ""), sort.startsWith("-")];
  const columns = columnsOf(picture, ["self", "total"], key.startsWith("total") ? "total" : "self");
  const sizes = columns.filter((column) => column.key === key).concat(key === "name" ? [] : columns.slice(-2));
  const rows = picture.rows.filter((row) => !isFound || isFound(row.name));
  rows.sort(
    (one, other) =>
      sizes.reduce((order, { size }) => order || size(other) - size(one), 0) || one.name.localeCompare(other.name),
  );
  if (isReversed) rows.reverse();
  // A large function's noise would hide a small one's change.
  const isChance = (/** @type {Row} */ row) => Number(isNoise(picture.noise?.of(row.label ?? row.name, "self")));
  if (sort === "self") rows.sort((one, other) => isChance(one) - isChance(other));
  // These are no functions, and would hide the one that leaks.
  rows.sort((one, other) => Number(namesBeyondHeap.has(one.name)) - Number(namesBeyondHeap.has(other.name)));

  const titles = [{ key: "name", title: "Function" }, ...columns].map((column) => {
    const order = isReversed === (column.key === "name") ? "descending" : "ascending";
    const next = () => change({ sort: column.key === sort ? `-${sort}` : column.key }, "replace");
    const attributes = { scope: "col", "aria-sort": column.key === key && order };
    return element("th", attributes, button(column.title, next, { id: `sort-${column.key}` }));
  });
  const [panel, limit] = [byId("table-panel"), rowLimit(view, FIRST_ROWS)];
  redraw(
    panel,
    heading(
      [isComparing ? "What changed" : "Functions"],
      element("span", { class: "quiet" }, count(rows.length, "function") + (isFound ? " found" : "")),
    ),
    amountsTable({ id: "functions", width: panel.clientWidth, columns, titles, rows: rows.slice(0, limit), nameOf }),
    rows.length > limit && moreButton("more", limit),
  );
}
