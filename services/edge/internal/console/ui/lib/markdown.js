// The Markdown that briefings use, built as elements from text. Nothing in the
// source is hidden or fetched: HTML stays text, and a link or an image shows its address.
// Each pattern takes time in proportion to its line.

import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

const fence = /^ {0,3}(```|~~~)/;
const title = /^ {0,3}(#{1,6}) (.*)/s;
const rule = /^ {0,3}(-{3,}|\*{3,}|_{3,})$/;
const bullet = /^( *)([-*+]|\d{1,9}[.)]) (.*)/s;
const tableRule = /^(?=.*\|)(?=.*-)[ |:-]+$/;
const span = /(`[^`]+`|\*\*[^*]+\*\*|(?<![\w*])\*[^\s*][^*]*\*|(?<!\w)_[^\s_][^_]*_(?!\w)|\[[^[\]]+\]\([^\s()[]+\))/;

/**
 * @param {string} text
 * @returns {Child}
 */
const inline = (text) => text.split(span).map((part, i) => {
  if (i % 2 === 0) return part;
  if (part[0] === "`") return h("code", {}, part.slice(1, -1));
  if (part.startsWith("**")) return h("strong", {}, inline(part.slice(2, -2)));
  if (part[0] !== "[") return h("em", {}, part.slice(1, -1));
  const middle = part.indexOf("](");
  return [part.slice(1, middle), " ", h("span", { class: "address" }, part.slice(middle + 1))];
});

/**
 * @param {string} line
 * @returns {Block["kind"]}
 */
function kindOf(line) {
  if (!line) return "blank";
  if (fence.test(line)) return "code";
  if (title.test(line)) return "title";
  if (rule.test(line)) return "rule";
  if (bullet.test(line)) return "list";
  if (line[0] === ">") return "quote";
  return line[0] === "|" ? "table" : "paragraph";
}

/** @typedef {{kind: "blank" | "code" | "title" | "rule" | "list" | "quote" | "table" | "paragraph", lines: string[]}} Block */

/** @param {string} source */
function blocksOf(source) {
  /** @type {Block[]} */
  const blocks = [];
  let closing = "";
  for (const line of source.split(/\r\n?|\n/).map((each) => each.trimEnd())) {
    const [kind, last] = [kindOf(line), blocks.at(-1)];
    if (closing && line.trim() === closing) closing = "";
    else if (closing || (kind === last?.kind && !["title", "rule", "code"].includes(kind))) last?.lines.push(line);
    else {
      blocks.push({ kind, lines: [line] });
      closing = fence.exec(line)?.[1] ?? "";
    }
  }
  return blocks.filter((block) => block.kind !== "blank");
}

/** @param {string} line */
function item(line) {
  const [, indent, marker, text] = /** @type {RegExpExecArray} */ (bullet.exec(line));
  return h("li", { "data-depth": Math.min(3, indent.length >> 1) },
    h("span", { class: "marker" }, marker.length > 1 ? marker : "•"), h("span", {}, inline(text)));
}

/** @param {string[]} lines */
function grid(lines) {
  const headed = tableRule.test(lines[1] ?? "");
  const rows = lines.filter((_, i) => !headed || i !== 1).map((line) => line.replace(/^\||\|$/g, "").split(/(?<!\\)\|/));
  return h("div", { class: "scrolls" }, h("table", { class: "grid" },
    rows.map((cells, i) => h("tr", {}, cells.map((cell) => h(headed && i === 0 ? "th" : "td", {}, inline(cell.trim())))))));
}

/** @param {Block} block */
function draw({ kind, lines }) {
  switch (kind) {
    case "title": {
      const [, marks, text] = /** @type {RegExpExecArray} */ (title.exec(lines[0]));
      return h(marks.length === 1 ? "h3" : marks.length === 2 ? "h4" : "h5", {}, inline(text));
    }
    case "code": return h("pre", {}, lines[0].length > 3 && h("small", {}, lines[0].replace(fence, ""), "\n"), lines.slice(1).join("\n"));
    case "rule": return h("hr");
    case "list": return h("ul", {}, lines.map(item));
    case "quote": return h("blockquote", {}, inline(lines.map((line) => line.replace(/^> ?/, "")).join("\n")));
    case "table": return grid(lines);
    default: return h("p", {}, inline(lines.join("\n")));
  }
}

/** @param {string} source */
export const markdown = (source) => h("div", { class: "markdown" }, blocksOf(source).map(draw));

/**
 * Gives about how many elements a source could make.
 * @param {string} source
 */
export const marksIn = (source) => source.length - source.replace(/[\r\n|*_`[]/g, "").length;
