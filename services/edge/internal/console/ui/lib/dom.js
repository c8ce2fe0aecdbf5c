// The one way in which text reaches the page: as text nodes, never as markup.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

// Characters that would hide or reorder what a person is asked to judge: controls, and Unicode's default ignorables (DI).
// An emoji keeps one selector, and a character beyond ASCII one joiner, since they are drawn differently without.
const unseen = /(?![\t\n\r]|(?<=\p{Emoji})\ufe0f|(?<=[^\p{ASCII}\p{DI}]\ufe0f?)(?:\u200c|\u200d))[\p{Cc}\p{Zl}\p{Zp}\p{DI}]/gu;

/** @param {string} character */
const spell = (character) => character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * @param {Element} parent
 * @param {Child} child
 */
function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(String(child).replace(unseen, spell));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of that name.
 * @param {Children} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/**
 * @param {"svg" | "path"} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export const svg = (tag, attributes = {}, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Replaces what is in an element. The keyboard stays on the control with the same data-key.
 * @param {Element} parent
 * @param {Children} children
 */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  parent.replaceChildren();
  append(parent, children);
  const again = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/**
 * Draws a list a step at a time, so that a long one costs only what is looked at.
 * @template T
 * @param {HTMLElement} parent
 * @param {T[]} items
 * @param {(item: T, index: number) => Child} draw
 * @param {number} step
 */
export function gradually(parent, items, draw, step) {
  if (items.length <= step) return [build(parent, {}, items.map(draw))];
  let shown = 0;
  const more = h("button", { class: "more", click: next });
  function next() {
    const batch = items.slice(shown, shown + step).map((item, i) => draw(item, shown + i));
    append(parent, batch);
    shown += batch.length;
    more.textContent = `Show more (${(items.length - shown).toLocaleString()} not shown)`;
    more.hidden = shown === items.length;
  }
  next();
  return [parent, more];
}
