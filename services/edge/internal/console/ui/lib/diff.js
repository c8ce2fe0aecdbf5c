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
