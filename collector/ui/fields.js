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
 * @param {string} key
 * @param {string} title
 * @param {Option[]} options a value from the URL that they lack joins them
 * @param {string | undefined} value
 * @param {(value: string | undefined) => View} [changesFor]
 */
export function menu(key, title, options, value, changesFor = (chosen) => ({ [key]: chosen })) {
  /** @type {Option[]} */
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value || "(none)"]];
  const select = element(
    "select",
    { id: key, change: () => change(changesFor(all[select.selectedIndex][0])) },
    ...all.map(([each, text]) => element("option", { value: each ?? "", selected: each === value }, text)),
  );
  return field(title, select);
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
