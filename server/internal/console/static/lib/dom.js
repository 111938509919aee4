// Builds elements. Strings become text nodes, so that no text is ever read as markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | EventListener>} Attributes */

const unprintable = /[^\P{Cc}\t\n]|\p{Bidi_Control}/gu;

/**
 * Spells out the characters that would hide text, or turn it around.
 * @param {string} text Any text.
 * @returns {string} The text, with escapes for those characters.
 */
export function printable(text) {
  return text.replace(unprintable, (c) => (c === "\r" ? "\\r" : `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`));
}

/**
 * Replaces an element's children.
 * @template {Element} E
 * @param {E} element The parent.
 * @param {...(Child | Child[])} children Those that are false or missing are left out.
 * @returns {E} The parent.
 */
export function fill(element, ...children) {
  const present = children.flat().filter(Boolean);
  element.replaceChildren(...present.map((child) => (typeof child === "string" ? printable(child) : child)));
  return element;
}

/** @type {<E extends Element>(element: E, attributes: Attributes) => E} */
function dress(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * Makes an HTML element.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag Its name.
 * @param {Attributes} attributes A function listens to the event of that name.
 * @param {...(Child | Child[])} children Its content.
 * @returns {HTMLElementTagNameMap[T]} The element.
 */
export function h(tag, attributes = {}, ...children) {
  return fill(dress(document.createElement(tag), attributes), ...children);
}

/** @type {(tag: string, attributes: Attributes, ...children: (Child | Child[])[]) => SVGElement} */
export function svg(tag, attributes, ...children) {
  return fill(dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);
}

/**
 * Like fill, but leaves equal content alone, with its focus and selection.
 * @param {Element} element The parent.
 * @param {...Child} children The new content.
 */
export function refill(element, ...children) {
  const next = fill(element.cloneNode(false), ...children);
  if (!next.isEqualNode(element)) element.replaceChildren(...next.childNodes);
}
