// Differences and patches as the edge reads them, with the changed words marked.

import { structureOf } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { useOnce } from "./live.js";
import { folded, gradually } from "./place.js";

/** @typedef {{change: "same" | "removed" | "added" | "note", spans?: {text?: string, changed?: boolean}[]}} DiffLine */
/** @typedef {{header?: string, hunks?: {header?: string, lines?: DiffLine[]}[]}} File */

const contextLines = 3;
const linesAtOnce = 2000;
const tags = { same: "span", removed: "del", added: "ins", note: "b" };

/** @param {DiffLine} line */
const drawLine = ({ change, spans = [] }) => h(tags[change], {}, spans.map(({ text, changed }) => (changed ? h("mark", {}, text) : text)));

/**
 * @param {DiffLine["change"]} change
 * @param {string} text
 * @returns {DiffLine[]}
 */
const whole = (change, text = "") => (text ? [{ change, spans: [{ text }] }] : []);

/**
 * @param {string} name Unique within the page.
 * @param {{preamble?: string, files?: File[]}} reply
 * @param {number} context Unchanged lines that are further than this from any change are folded away.
 */
export function drawDiff(name, { preamble, files = [] }, context = Infinity) {
  const lines = [...whole("note", preamble), ...files.flatMap(({ header, hunks = [] }) =>
    [...whole("note", header), ...hunks.flatMap((hunk) => [...whole("note", hunk.header), ...(hunk.lines ?? [])])])];
  /** @type {(DiffLine | DiffLine[])[]} */
  const parts = [];
  lines.forEach((line, i) => {
    const last = parts.at(-1);
    if (context === Infinity || lines.slice(Math.max(0, i - context), i + context + 1).some(({ change }) => change !== "same")) parts.push(line);
    else if (Array.isArray(last)) last.push(line);
    else parts.push([line]);
  });
  return gradually(name, parts, linesAtOnce, (shown, more) => [h("div", { class: "diff" }, shown.map((part, i) =>
    (Array.isArray(part) ? folded(`${name} ${i}`, count(part.length, "unchanged line"), () => part.map(drawLine)) : drawLine(part)))), more]);
}

/**
 * Until the edge has compared them, or if it cannot, both texts are shown whole. Give it a `key` that changes with them.
 * @param {{name: string, before: string, after: string}} props `name` is unique within the page.
 */
export function Difference({ name, before, after }) {
  const { data } = useOnce(() => structureOf("diff", { before, after }), [before, after]);
  return drawDiff(name, data ?? { files: [{ hunks: [{ lines: [...whole("removed", before), ...whole("added", after)] }] }] }, contextLines);
}

// The Tools view still compares by lines, below. This goes once it draws a Difference.

/** @typedef {{change: "same" | "removed" | "added", text: string}} Line */

// Past this many pairs of lines, all that lies between the common start and end counts as changed.
const mostPairs = 1 << 22;

/**
 * @param {string[]} before
 * @param {string[]} after
 */
export function diff(before, after) {
  let [start, end] = [0, 0];
  const shorter = Math.min(before.length, after.length);
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  const [a, b] = [before, after].map((lines) => lines.slice(start, lines.length - end));
  const middle = a.length * b.length > mostPairs ? [...marked("removed", a), ...marked("added", b)] : align(a, b);
  return [...marked("same", before.slice(0, start)), ...middle, ...marked("same", before.slice(before.length - end))];
}

/**
 * @param {Line["change"]} change
 * @param {string[]} lines
 * @returns {Line[]}
 */
const marked = (change, lines) => lines.map((text) => ({ change, text }));

/**
 * Keeps the longest common subsequence.
 * @param {string[]} a
 * @param {string[]} b
 */
function align(a, b) {
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  }
  /** @type {Line[]} */
  const lines = [];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (a[i] === b[j]) {
      lines.push({ change: "same", text: a[i++] });
      j++;
    } else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) lines.push({ change: "removed", text: a[i++] });
    else lines.push({ change: "added", text: b[j++] });
  }
  return lines;
}
