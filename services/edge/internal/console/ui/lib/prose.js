// Markdown and patches, drawn from the structure that the edge finds in them.
// Nothing is fetched or clickable: HTML stays text, and a link or an image shows its address.

import { structureOf } from "./api.js";
import { drawDiff } from "./diff.js";
import { h } from "./dom.js";
import { useOnce } from "./live.js";
import { gradually } from "./place.js";

/** @import { Child } from "./dom.js" */
/**
 * @typedef {{type: string, children?: Node[], text?: string, level?: number, ordered?: boolean, start?: number,
 *   language?: string, header?: boolean, align?: string, url?: string, title?: string}} Node
 */

const cellsAtOnce = 2000;

/** @type {Record<string, string>} */
const tags = { paragraph: "p", quote: "blockquote", item: "li", emphasis: "em", strong: "strong", code: "code", rule: "hr", break: "br" };

/**
 * @param {Node} node
 * @param {string} at Where it is in the page.
 * @returns {Child}
 */
function draw({ type, children = [], text, ...node }, at) {
  const inside = (nodes = children, within = at) => nodes.map((child, i) => draw(child, `${within}/${i}`));
  switch (type) {
    case "heading": return h(`h${Math.min(5, (node.level ?? 1) + 2)}`, {}, inside());
    case "list": return node.ordered ? h("ol", { start: node.start ?? 0 }, inside()) : h("ul", {}, inside());
    case "code_block": return h("pre", {}, node.language && h("small", {}, node.language, "\n"), text);
    case "link":
    case "image": {
      const isBare = children.length === 1 && children[0].text === node.url && !node.title && type === "link";
      const address = [type === "image" && "image:", node.url, node.title && `“${node.title}”`].filter(Boolean).join(" ");
      return [inside(), !isBare && [" ", h("span", { class: "address" }, `(${address})`)]];
    }
    case "table": return gradually(at, children, Math.ceil(cellsAtOnce / (children[0]?.children?.length || 1)), (rows, more) => [
      h("div", { class: "scrolls" }, h("table", { class: "grid" }, rows.map((row) => h("tr", {}, row.children?.map((cell) =>
        h(row.header ? "th" : "td", { "data-align": cell.align }, inside(cell.children ?? []))))))), more]);
    default: return tags[type] ? h(tags[type], {}, text, inside()) : [text, inside()];
  }
}

/**
 * Until the edge has read the text, or if it cannot, the page shows `plain`.
 * @param {{name: string, as: "markdown" | "patch", text: string, plain: Child}} props `name` is unique within the page.
 */
export function Prose({ name, as, text, plain }) {
  const { data } = useOnce(() => structureOf(as, { text }), [text]);
  if (!data) return plain;
  return as === "patch" ? drawDiff(name + " patch", data) : h("div", { class: "markdown" }, draw({ type: "document", children: data.nodes }, name));
}
