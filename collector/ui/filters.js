// The boxes that filter stacks. They are made once, since a redraw would take the caret from under the user's hands.

/** @import {View} from "./view.js" */
import { button, byId, element, redraw } from "./dom.js";
import { field, showInBox } from "./fields.js";
import { change, currentView, without } from "./view.js";

const TYPING_PAUSE_MILLISECONDS = 200;

const FILTERS = [
  { key: "search", title: "Search", help: "Highlights the functions that match, and lists only those" },
  { key: "showStacks", title: "Show stacks", help: "Keeps the stacks that have a matching function" },
  { key: "hideStacks", title: "Hide stacks", help: "Drops the stacks that have a matching function" },
  { key: "hideFrames", title: "Hide frames", help: "Takes matching frames out; their callers get their amounts" },
  { key: "showFrom", title: "Show from frame", help: "Starts each stack at its first match, and drops the others" },
];
const CLEARED = [...FILTERS.map(({ key }) => key), "ownCode", "focus", "zoom"];

/** @param {(typeof FILTERS)[number]} filter */
function makeBox({ key, title, help }) {
  let timer = 0;
  let lastAddress = "";
  const apply = () => {
    if (box.value === (currentView()[key] ?? "")) return;
    box.defaultValue = box.value;
    // Back undoes all that was typed in a row.
    change({ [key]: box.value || undefined }, location.hash === lastAddress ? "replace" : "push");
    lastAddress = location.hash;
  };
  const input = () => {
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE_MILLISECONDS);
  };
  const looks = { type: "search", placeholder: key === "search" ? "name or regex   /" : "regex", title: help };
  const box = element("input", { id: key, spellcheck: "false", autocomplete: "off", input, ...looks });
  return field(title, box);
}

export function setUpFilters() {
  const toggleOwnCode = () => change({ ownCode: currentView().ownCode ? undefined : "1", zoom: undefined });
  redraw(
    byId("filters"),
    ...FILTERS.map(makeBox),
    button("Own code", toggleOwnCode, {
      id: "ownCode",
      title: "Takes the frames of libraries and of the runtime out; your functions that call them get their amounts",
    }),
    button("Clear", () => change(without(CLEARED)), { id: "clear-filters" }),
  );
}

/** @param {View} view */
export function drawFilters(view) {
  for (const { key } of FILTERS) showInBox(key, view[key] ?? "");
  byId("ownCode").ariaPressed = String(Boolean(view.ownCode));
  byId("clear-filters").toggleAttribute("disabled", !CLEARED.some((key) => view[key]));
}
