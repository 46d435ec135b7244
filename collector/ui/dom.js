// Builds elements. Strings become text nodes, so nothing from a profile is ever parsed as markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/**
 * A function listens for the event of that name; false and undefined leave an attribute out.
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value !== undefined) node.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) if (child) node.append(child);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function shape(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * Replaces what a part of the page holds. A child that is there already is not disturbed, and otherwise the keyboard
 * goes to the control with the same id.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function redraw(parent, ...children) {
  const active = parent.contains(document.activeElement) ? document.activeElement?.id : undefined;
  const wanted = children.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
  for (const old of [...parent.childNodes]) if (!wanted.includes(old)) old.remove();
  wanted.forEach((node, index) => {
    if (node !== parent.childNodes[index]) parent.insertBefore(node, parent.childNodes.item(index));
  });
  if (active) document.getElementById(active)?.focus({ preventScroll: true });
}

/**
 * @param {string} label
 * @param {() => void} click
 * @param {Attributes} [attributes]
 */
export function button(label, click, attributes = {}) {
  return element("button", { type: "button", click, ...attributes }, label);
}

/**
 * The top line of a panel.
 * @param {Child[]} title
 * @param {Child[]} extras
 */
export function heading(title, ...extras) {
  return element("div", { class: "heading" }, element("h2", {}, ...title), ...extras);
}

/** @param {"fleet" | "picture" | "notice"} shown */
export function showOnly(shown) {
  for (const id of ["fleet", "picture", "notice"]) byId(id).hidden = id !== shown;
}

/** @param {KeyboardEvent} event */
export function isPlainKey(event) {
  return !event.ctrlKey && !event.metaKey && !event.altKey;
}
