// Preact, and the one way in which text reaches the page: as text nodes, never as markup.

import { h as element, options } from "../preact/preact.js";

export { render } from "../preact/preact.js";
export { useLayoutEffect, useMemo, useRef, useState } from "../preact/hooks.js";

/** @typedef {import("../preact/preact.js").VNode<any>} Drawn */
/** @typedef {Drawn | string | number | boolean | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | {current: unknown} | ((event: any) => unknown)>} Attributes */

/**
 * @type {{
 *   (tag: string, attributes?: Attributes, ...children: Children): Drawn,
 *   <Props>(component: (props: Props) => Child, props: NoInfer<Props> & {key?: string}, ...children: Children): Drawn,
 * }}
 */
export const h = /** @type {any} */ (element);

/**
 * Gives the text that is drawn, but for that of components.
 * @param {Child} child
 * @returns {string}
 */
export function textOf(child) {
  if (Array.isArray(child)) return child.map(textOf).join("");
  if (!child || child === true) return "";
  return typeof child === "object" ? textOf(child.props.children) + " " : String(child);
}

// Characters that would hide or reorder what a person is asked to judge: controls, and Unicode's default ignorables (DI).
// An emoji keeps one selector, and a character beyond ASCII one joiner, since they are drawn differently without.
const unseen = /(?![\t\n\r]|(?<=\p{Emoji})\ufe0f|(?<=[^\p{ASCII}\p{DI}]\ufe0f?)(?:\u200c|\u200d))[\p{Cc}\p{Zl}\p{Zp}\p{DI}]/gu;

/** @param {string} character */
const spell = (character) => character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

// Preact makes every text node from a node whose props are the text, so no view can go around this.
options.vnode = (/** @type {{props: unknown}} */ node) => {
  if (typeof node.props === "string") node.props = node.props.replace(unseen, spell);
};
