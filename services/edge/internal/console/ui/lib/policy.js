// A policy's rules and budgets, in words.

import { h } from "./dom.js";
import { deciders, exactly } from "./format.js";
import { chips, code, problem } from "./parts.js";

/** @import { Warning } from "./types.js" */
/** @typedef {{id: string, tools: string[], mode?: string, reason?: string}} Entry */
/** @typedef {Entry & {effect: string, when?: string, approvers?: string[], quorum?: number, independent?: boolean, timeout_secs?: number}} Rule */
/** @typedef {Entry & {limit: number, window_secs: number, sum?: string, per?: string}} Budget */
/** @typedef {{tools?: string[], agents?: string[], labels?: string[], vouches?: string}} Source */
/** @typedef {{rules?: Rule[], budgets?: Budget[], sources?: Source[], clearable?: string[]}} Rules */

/** @param {Rule} rule */
const ruleText = (rule) => [
  rule.effect === "deny" ? ["denies ", chips(rule.tools)] : ["holds ", chips(rule.tools), " for ", deciders(rule.approvers ?? [], rule, "the owner")],
  rule.when && [" if ", code(rule.when)],
];

/** @param {Budget} budget */
const budgetText = ({ tools, limit, sum, window_secs, per }) =>
  ["limits ", chips(tools), ` to ${limit} `, sum ? ["of ", code(sum)] : `${limit}` === "1" ? "call" : "calls", ` in ${exactly(window_secs)}`, per && [" per ", code(per)]];

/** @param {Rule | Budget} entry */
export const effectOf = (entry) => h("span", {}, "effect" in entry ? ruleText(entry) : budgetText(entry));

/** @param {Warning} warning */
export const warning = ({ field, message, suggestion }) => problem(code(field), " ", message, suggestion && ` (${suggestion})`);
