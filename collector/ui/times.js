// Each side's time: a menu, and From and To. Those two are made once, so that a redraw leaves the caret alone.

/** @import {Option} from "./fields.js" */
/** @import {Side, View} from "./view.js" */
import { byId, element, redraw } from "./dom.js";
import { boxById, field, menu, showInBox } from "./fields.js";
import { instant } from "./format.js";
import { customTime } from "./moves.js";
import { DEFAULT_RANGE, change, currentView, iso, sidesOf, timeRange, without } from "./view.js";

/** @type {Option[]} */
const RANGES = [
  ["10m", "Last 10 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["custom", "From … to …"],
];
/** @type {Option[]} */
const BASE_RANGES = [
  [undefined, "Same"],
  ["previous", "The period before"],
  ["1d", "A day earlier"],
  ["7d", "A week earlier"],
  ["custom", "From … to …"],
];
const ENDS = /** @type {const} */ (["from", "to"]);

/** @type {(time: number) => string} as a date box wants it */
const localTime = (time) => iso(time - 60e3 * new Date(time).getTimezoneOffset()).slice(0, 19);

/**
 * Reads From and To, and says what is wrong with them.
 * @param {View} view
 * @param {Side} side
 */
function checkEnds(view, side) {
  const known = timeRange(view, side);
  const [from, to] = ENDS.map((end) => {
    const typed = Date.parse(boxById(side + end).value);
    // A box has no milliseconds, and cannot tell the two hours apart when the clocks go back.
    return typed === Date.parse(localTime(known[end])) ? known[end] : typed;
  });
  const fault = from >= 0 && to >= 0 ? from >= to && "From must be before To." : "Give whole dates, from 1970 on.";
  redraw(byId(`${side}time-fault`), fault);
  return fault || (from === known.from && to === known.to) ? undefined : { from, to };
}

/** @param {Side} side */
function makeEnds(side) {
  // Not on "change", which comes with each digit that is typed.
  const blur = () => {
    const span = checkEnds(currentView(), side);
    if (span && currentView()[`${side}range`] === "custom") change(customTime(side, span));
  };
  const keydown = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && blur();
  const looks = { type: "datetime-local", step: 1, max: "9999-12-31T00:00" };
  redraw(
    byId(`${side}ends`),
    field("From", element("input", { id: `${side}from`, ...looks, blur, keydown })),
    field("To", element("input", { id: `${side}to`, ...looks, blur, keydown })),
    element("span", { id: `${side}time-fault`, class: "caution", role: "alert" }),
  );
}

export function setUpTimes() {
  makeEnds("");
  makeEnds("base.");
}

/**
 * @param {View} view
 * @param {Side} side
 */
function drawTime(view, side) {
  const [key, span] = [`${side}range`, timeRange(view, side)];
  const isCustom = view[key] === "custom";
  /** @type {(range: string | undefined) => View} */
  const choose = (range) =>
    range === "custom"
      ? customTime(side, span)
      : { [key]: range, ...without(["from", "to"], side), ...without(side ? [] : ["at", "timeline"]) };
  redraw(
    byId(`${side}time`),
    menu(key, "Time", side ? BASE_RANGES : RANGES, view[key] ?? (side ? undefined : DEFAULT_RANGE), choose),
    !side && !isCustom && element("span", { id: "until", class: "quiet" }, `up to ${instant(span.to)}`),
  );
  byId(`${side}ends`).hidden = !isCustom;
  const isTyping = byId(`${side}ends`).contains(document.activeElement);
  for (const end of ENDS) {
    const box = boxById(side + end);
    showInBox(box.id, isCustom ? localTime(span[end]) : "");
    if (!isTyping) box.value = box.defaultValue; // what was refused
  }
  if (isCustom) checkEnds(view, side);
}

/** @param {View} view */
export function drawTimes(view) {
  byId("selection").hidden = false;
  byId("baseline").hidden = !view.compare;
  for (const side of sidesOf(view)) drawTime(view, side);
}
