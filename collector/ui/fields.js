// Controls that show a key of the view.

/** @import {View} from "./view.js" */
import { button, byId, element } from "./dom.js";
import { change } from "./view.js";

/** @typedef {[value: string | undefined, title: string]} Option */

/**
 * @param {string} title
 * @param {HTMLElement} control
 */
export const field = (title, control) => element("label", {}, element("span", {}, title), control);

/**
 * One that is on the page is used again, so that its list stays open and a name can be typed into it.
 * @param {string} key
 * @param {string} title
 * @param {Option[]} options a value from the URL that they lack joins them
 * @param {string | undefined} value
 * @param {(value: string | undefined) => View} [changesFor]
 */
export function menu(key, title, options, value, changesFor = (chosen) => ({ [key]: chosen })) {
  /** @type {Option[]} */
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value || "(none)"]];
  const select = /** @type {HTMLSelectElement} */ (document.getElementById(key) ?? element("select", { id: key }));
  const items = all.map(([each, text]) => element("option", { value: each ?? "" }, text));
  const isSame = items.length === select.length && items.every((item, index) => item.isEqualNode(select[index]));
  if (!isSame) select.replaceChildren(...items);
  const chosen = all.findIndex(([each]) => each === value);
  if (select.selectedIndex !== chosen) select.selectedIndex = chosen;
  select.onchange = () => change(changesFor(all[select.selectedIndex][0]));
  return select.parentElement ?? field(title, select);
}

/** @type {(id: string, rows: number) => HTMLElement} for a list that shows this many rows */
export const moreButton = (id, rows) =>
  button("Show more", () => change({ rows: String(5 * rows) }, "replace"), { id, class: "more" });

/** @param {string} id */
export const boxById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * A box's `defaultValue` is what the view last had. While that stays, so do the user's typing and the caret.
 * @param {string} id
 * @param {string} value
 */
export function showInBox(id, value) {
  const box = boxById(id);
  if (box.defaultValue === value) return;
  box.defaultValue = value;
  if (box.value !== value) box.value = value;
}
