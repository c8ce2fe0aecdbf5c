// An artifact, for a person to read. What is not drawn at first says so, and is one press away.

import { path, request } from "./api.js";
import { fill, gradually, h } from "./dom.js";
import { entriesOf, field, parseExact, stringify } from "./exact.js";
import { count } from "./format.js";
import { markdown, marksIn } from "./markdown.js";
import { card, padded } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Container, Value } from "./exact.js" */
/** @typedef {{left: number}} Budget How many more values may be drawn unasked. */

const valuesAtOnce = 3000;
const entriesAtOnce = 100;
const charactersAtOnce = 20_000;
const mostColumns = 8;
const deepest = 5;

/**
 * The output and its digest come from one reply, so the digest is that of what is shown.
 * @param {string} taskID
 */
export async function fetchArtifact(taskID) {
  const reply = parseExact(await (await request(path`/task/${taskID}/artifact`)).text());
  const digest = field(reply, "digest");
  return { output: field(reply, "output") ?? parseExact("null"), digest: digest && "text" in digest ? digest.text : "" };
}

/**
 * @param {HTMLElement} parent
 * @param {string} text
 */
export function longText(parent, text) {
  const pieces = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = start + charactersAtOnce;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    pieces.push(text.slice(start, end));
  }
  return gradually(parent, pieces, (piece) => piece, 1);
}

/**
 * @param {Value} value
 * @param {Budget} budget
 * @param {number} depth
 * @param {string} [key]
 * @returns {Child}
 */
function draw(value, budget, depth, key) {
  budget.left--;
  if ("text" in value) {
    if (value.kind === "literal" || !value.text) return longText(h("span", { class: "literal" }), stringify(value));
    budget.left -= value.text.length / 100;
    const cost = key === "markdown" ? marksIn(value.text) : Infinity;
    if (cost > budget.left) return longText(h("span", { class: "text" }), value.text);
    budget.left -= cost;
    return markdown(value.text);
  }
  if (!value.entries.length) return h("span", { class: "literal" }, stringify(value));
  if (budget.left > 0 && depth < deepest) return drawEntries(value, budget, depth + 1);
  const folded = h("details", {}, h("summary", {}, count(value.entries.length, value.kind === "array" ? "item" : "field")));
  folded.addEventListener("toggle", () => folded.append(h("div", {}, drawEntries(value, { left: valuesAtOnce }, 1))), { once: true });
  return folded;
}

/**
 * @param {Container} value
 * @param {Budget} budget
 * @param {number} depth
 */
function drawEntries(value, budget, depth) {
  if (value.kind === "object") {
    return gradually(h("dl", { class: "fields" }), value.entries, ([key, item]) =>
      h("div", { class: "text" in item && key !== "markdown" ? "" : "wide" }, h("dt", {}, longText(h("span"), key)), h("dd", {}, draw(item, budget, depth, key))), entriesAtOnce);
  }
  const columns = columnsOf(value);
  if (!columns) return gradually(h("ol", { class: "items" }), value.entries, ([, item]) => h("li", {}, draw(item, budget, depth)), entriesAtOnce);
  const [body, more] = gradually(h("tbody"), value.entries, ([, row]) =>
    h("tr", {}, entriesOf(row).map(([key, item]) => h("td", {}, draw(item, budget, deepest, key)))), entriesAtOnce);
  return [h("div", { class: "scrolls" }, h("table", { class: "grid" }, h("thead", {}, h("tr", {}, columns.map((name) => h("th", {}, longText(h("span"), name))))), body)), more];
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

/** @param {Value} output */
export function artifactCard(output) {
  const body = padded();
  body.classList.add("artifact");
  const forms = {
    Readable: () => draw(output, { left: valuesAtOnce }, 0),
    JSON: () => longText(h("pre"), stringify(output, "")),
  };
  const buttons = Object.entries(forms).map(([name, form]) => h("button", {
    click(/** @type {Event} */ event) {
      for (const button of buttons) button.ariaPressed = String(button === event.target);
      fill(body, form());
    },
  }, name));
  buttons[0].click();
  return card([h("h2", {}, "Artifact"), h("div", { class: "tabs" }, buttons)], body);
}
