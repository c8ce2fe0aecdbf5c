// An artifact, for a person to read. What is not drawn at first says so, and is one press away.

import { path } from "./address.js";
import { request } from "./api.js";
import { h, useMemo } from "./dom.js";
import { entriesOf, field, parseExact, stringify } from "./exact.js";
import { count } from "./format.js";
import { card, tabs } from "./parts.js";
import { folded, gradually, useKept } from "./place.js";
import { Prose } from "./prose.js";

/** @import { Child } from "./dom.js" */
/** @import { Container, Value } from "./exact.js" */
/** @typedef {{left: number}} Budget How many more values may be drawn unasked. */

const valuesAtOnce = 3000;
const entriesAtOnce = 100;
const charactersAtOnce = 20_000;
const mostColumns = 8;
const deepest = 5;
// Each text that the edge reads is a request, and counts as this many values.
const proseCost = 150;
const longestProse = 256 << 10;
const startsAsPatch = /^(diff --git |--- .*\r?\n\+\+\+ )/;

/**
 * The output and its digest come from one reply, so the digest is that of what is shown.
 * @param {string} taskID
 * @param {number} [attempt]
 */
export async function fetchArtifact(taskID, attempt) {
  const reply = parseExact(await request(path`/task/${taskID}/artifact`, { query: { attempt } }));
  const digest = field(reply, "digest");
  return { output: field(reply, "output") ?? parseExact("null"), digest: digest && "text" in digest ? digest.text : "" };
}

/**
 * @param {string} name Unique within the page.
 * @param {string} text
 * @returns {Child}
 */
export function longText(name, text) {
  if (text.length <= charactersAtOnce) return text;
  const pieces = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = start + charactersAtOnce;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    pieces.push(text.slice(start, end));
  }
  return gradually(name, pieces, 1, (shown, more) => [shown, more]);
}

/**
 * @param {string | undefined} key
 * @param {string} text
 */
const formOf = (key, text) => (key === "markdown" ? key : key === "patch" || key === "diff" || startsAsPatch.test(text) ? "patch" : undefined);

/**
 * @param {Value} value
 * @param {string} at Where it is in the artifact.
 * @param {Budget} budget
 * @param {number} depth
 * @param {string} [key]
 * @returns {Child}
 */
function draw(value, at, budget, depth, key) {
  budget.left--;
  if ("text" in value) {
    if (value.kind === "literal" || !value.text) return h("span", { class: "literal" }, longText(at, stringify(value)));
    budget.left -= value.text.length / 100;
    const plain = h("span", { class: "text" }, longText(at, value.text));
    const as = formOf(key, value.text);
    if (!as || budget.left < proseCost || value.text.length > longestProse) return plain;
    budget.left -= proseCost;
    return h(Prose, { key: at, name: at, as, text: value.text, plain });
  }
  if (!value.entries.length) return h("span", { class: "literal" }, stringify(value));
  if (budget.left > 0 && depth < deepest) return drawEntries(value, at, budget, depth + 1);
  return folded(at, count(value.entries.length, value.kind === "array" ? "item" : "field"), () => drawEntries(value, at, { left: valuesAtOnce }, 1));
}

/**
 * @param {Container} value
 * @param {string} at
 * @param {Budget} budget
 * @param {number} depth
 */
function drawEntries(value, at, budget, depth) {
  /**
   * Each entry is drawn once, and the first step now, so that the budget is spent in reading order.
   * @param {(key: string, item: Value, at: string) => Child} drawEntry
   * @param {(drawn: Child) => Child} around
   */
  function inSteps(drawEntry, around) {
    const nth = (/** @type {number} */ i) => drawEntry(...value.entries[i], `${at}/${i}`);
    const drawn = value.entries.slice(0, entriesAtOnce).map((_, i) => nth(i));
    return gradually(at, value.entries, entriesAtOnce, (shown, more) => [around(shown.map((_, i) => (drawn[i] ??= nth(i)))), more]);
  }
  if (value.kind === "object") {
    return inSteps((key, item, at) => h("div", { class: "text" in item && !formOf(key, item.text) ? "" : "wide" },
      h("dt", {}, longText(at + " key", key)), h("dd", {}, draw(item, at, budget, depth, key))), (fields) => h("dl", { class: "fields" }, fields));
  }
  const columns = columnsOf(value);
  if (!columns) return inSteps((_, item, at) => h("li", {}, draw(item, at, budget, depth)), (items) => h("ol", { class: "items" }, items));
  const head = h("thead", {}, h("tr", {}, columns.map((name, i) => h("th", {}, longText(`${at} column ${i}`, name)))));
  return inSteps((_, row, at) => h("tr", {}, entriesOf(row).map(([key, item], i) => h("td", {}, draw(item, `${at}/${i}`, budget, deepest, key)))),
    (rows) => h("div", { class: "scrolls" }, h("table", { class: "grid" }, head, h("tbody", {}, rows))));
}

/**
 * Gives the keys of a list whose items are objects that all have the same few.
 * @param {Container} list
 */
function columnsOf({ entries }) {
  const keys = entriesOf(entries[0][1]).map(([key]) => key);
  const alike = (/** @type {Value} */ row) =>
    row.kind === "object" && row.entries.length === keys.length && row.entries.every(([key], i) => key === keys[i]);
  return entries.length > 1 && keys.length && keys.length <= mostColumns && entries.every(([, row]) => alike(row)) ? keys : undefined;
}

/**
 * @param {Value} value
 * @param {string} name Unique within the page.
 */
export const readable = (value, name) => draw(value, name, { left: valuesAtOnce }, 0);

/**
 * `exact` opens it as JSON, unless that would be cut off: one long value must not hide those after it.
 * @param {{output: Value, digest: string, title?: string, exact?: boolean}} props
 */
export function Artifact({ output, digest, title = "Artifact", exact = false }) {
  const first = useMemo(() => (exact && stringify(output, "").length <= charactersAtOnce ? "JSON" : "Readable"), [digest]);
  const [form, setForm] = useKept("form of " + digest, first);
  const body = useMemo(() => h("div", { class: "padded artifact" },
    form === "JSON" ? h("pre", {}, longText(digest + " JSON", stringify(output, ""))) : readable(output, digest)), [digest, form]);
  return card([h("h2", {}, title), tabs("Form", ["Readable", "JSON"], form, setForm)], body);
}
