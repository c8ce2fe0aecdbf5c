// The pieces that views share.

import { setQuery } from "./address.js";
import { isFinal, Refusal } from "./api.js";
import { h } from "./dom.js";
import { count, deciders, sentence } from "./format.js";
import { gradually } from "./place.js";

/** @import { Child, Children } from "./dom.js" */
/** @import { Label, Scope, ToolRule } from "./types.js" */

/**
 * @param {Child} title
 * @param {Child} summary
 * @param {Children} actions
 */
export const heading = (title, summary, ...actions) =>
  h("header", { class: "heading" }, h("div", {}, h("h1", { tabindex: -1 }, title), h("p", {}, summary)), h("div", { class: "actions" }, actions));

/**
 * @param {Child} title
 * @param {Children} children
 */
export const card = (title, ...children) => h("section", { class: "card" }, h("header", {}, typeof title === "string" ? h("h2", {}, title) : title), children);

/** @param {Children} children */
export const padded = (...children) => h("div", { class: "padded" }, children);

/** @param {string} state */
export const badge = (state) => h("span", { class: "badge", "data-state": state }, sentence(state));

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/** @param {string[] | undefined} names */
export const chips = (names) => names?.length ? h("span", { class: "chips" }, names.map(code)) : undefined;

/**
 * @param {string} title
 * @param {Children} advice
 */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));

/** @param {[string, Child][]} pairs Those with nothing to say are left out. */
export const facts = (pairs, look = "") =>
  h("dl", { class: `facts ${look}` }, pairs.map(([name, value]) => (value ? h("div", {}, h("dt", {}, name), h("dd", {}, value)) : null)));

/**
 * On a phone each row becomes a block, with the columns' names beside the values.
 * @template T
 * @param {string[]} columns
 * @param {T[]} items
 * @param {(item: T) => string} keyOf Tells the rows apart, so that each keeps its focus and selection as others come and go.
 * @param {(item: T) => Children} cells
 */
export const table = (columns, items, keyOf, cells, step = 200) => gradually(columns.join(), items, step, (shown, more) => [
  h("div", { class: "scrolls" }, h("table", { class: "list" },
    h("thead", {}, h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, shown.map((item) => h("tr", { key: keyOf(item) }, cells(item).map((cell, i) => h("td", { "data-label": columns[i] }, cell))))))),
  more,
]);

/**
 * @template {string} Name
 * @param {string} label
 * @param {Name[]} names
 * @param {string} chosen
 * @param {(name: Name) => void} choose
 * @param {(name: Name) => Child} title
 */
export const tabs = (label, names, chosen, choose, title = (name) => name) => h("div", { class: "tabs", role: "group", "aria-label": label },
  names.map((name) => h("button", { "aria-pressed": name === chosen, onClick: () => choose(name) }, title(name))));

/**
 * A field whose value is the address's filter of that name.
 * @param {Record<string, string | undefined>} query
 * @param {string} name
 * @param {import("./dom.js").Attributes} attributes
 */
export const filter = (query, name, attributes) => h("input", {
  type: "search", name, value: query[name] ?? "", "aria-label": attributes.placeholder, onInput: (event) => setQuery({ [name]: event.target.value }), ...attributes,
});

/** @param {ToolRule[] | undefined} rules */
export const toolRules = (rules) =>
  chips(rules?.map(({ name, where, max_calls, max_total, approval }) => [
    name, where && `where ${where}`, max_calls !== undefined && `(at most ${count(max_calls, "call")})`,
    max_total && `(${max_total.sum} up to ${max_total.limit} in all)`,
    approval && `(held for approval by ${deciders(approval.approvers, approval)}${approval.when ? ` if ${approval.when}` : ""})`,
  ].filter(Boolean).join(" ")));

/** @param {Label} label */
function origin({ source_kind, source = "", call_id = "", path }) {
  const from = source_kind === "tool" ? `the call ${call_id} to ${source}` : source_kind === "input" ? "a run's input" : `the agent ${source}`;
  return ` from ${from}${path?.length ? `, through ${path.join(" > ")}` : ""}`;
}

/** @param {Label[] | undefined} labels */
export const labelOrigins = (labels) => labels?.length ? labels.map((label) => h("div", {}, code(label.name), origin(label))) : undefined;

/** @param {Scope} scope */
export function scopeFacts(scope = {}) {
  const channels = scope.channels?.map((rule) => `${rule.name} (${[rule.publish && "publish", rule.subscribe && "subscribe"].filter(Boolean).join(", ")})`);
  return facts([
    ["May", chips(scope.actions)], ["Capabilities", chips(scope.capabilities)], ["Flows", chips(scope.flows)],
    ["Runs", chips(scope.runs)], ["Tools", toolRules(scope.tools)], ["Channels", chips(channels)],
  ], "inline");
}

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof Refusal) return error.status === 404 ? "It does not exist, or your authority does not reach it." : sentence(error.message).replace(/(?<![.?])$/, ".");
  return String(error);
}

/** @param {Children} message */
export const problem = (...message) => h("p", { class: "problem", role: "alert" }, message);

/** @param {string} message */
export const announce = (message) => dispatchEvent(new CustomEvent("announce", { detail: message }));

/**
 * Draws what has been loaded, or says why nothing has.
 * @template T
 * @param {{data?: T, error?: unknown}} live
 * @param {(data: T) => Child} draw
 */
export function loaded({ data, error }, draw) {
  if (data !== undefined) return draw(data);
  if (isFinal(error)) return empty("This cannot be shown", explain(error));
  return h("div", { class: "empty loading", "aria-busy": true }, h("p", {}, error ? [explain(error), " Trying again…"] : "Loading…"));
}
