// A tool call as an event tells of it: its arguments, and the rules that refused it.

import { longText } from "./artifact.js";
import { h } from "./dom.js";
import { field, parseExact, stringify } from "./exact.js";
import { count } from "./format.js";

/** @import { Value } from "./exact.js" */
/** @typedef {{limit: string, left: string, sum?: string, asked?: string}} Balance */
/**
 * @typedef {{kind: string, id: string, holder?: string, calls?: Balance, more_rules?: number,
 *   rules?: {tools?: string[], condition?: string, calls?: Balance, total?: Balance}[]}} Allowance
 */
/** @typedef {{tool?: string, cursor?: string, arguments_missing?: string, arguments_bytes?: number, policy_version?: number, refused_by?: Allowance}} Call */

/** @type {Record<string, string>} */
const absences = {
  too_large: "too large to show here; a search of the record has them", erased: "expired or erased", not_recorded: "not recorded", not_json: "not JSON",
};

/**
 * Draws `tool(arguments)` digit for digit, or says why the arguments are missing.
 * @param {{event: Call, exact: Value | string}} props `exact` is the same event, from `parseExact` or as JSON.
 */
export function CallOf({ event: { tool, cursor, arguments_missing: missing, arguments_bytes: bytes }, exact }) {
  const given = field(typeof exact === "string" ? parseExact(exact) : exact, "arguments");
  if (given || !missing) return h("code", {}, tool, "(", given && longText(`arguments ${cursor}`, stringify(given)), ")");
  return [h("code", {}, tool, "(…)"), " ", h("em", {}, `Its arguments${bytes ? ` (${count(bytes, "byte")})` : ""} are ${absences[missing] ?? missing}.`)];
}

/** @param {Balance} calls */
const callsLeft = ({ left, limit }) => `${left} of ${limit} calls left`;

/** @param {Balance} total */
const totalLeft = ({ left, limit, sum, asked }) => [`${left} of ${limit} left`, sum && [" for ", h("code", {}, sum)], asked && `, and this call asked for ${asked}`];

/**
 * Says whose rules they are, what each allows or denies, and what is left of its budgets.
 * @param {{allowance: Allowance, version?: number}} props `version` is the policy's.
 */
export function Rules({ allowance: { kind, id, holder, calls, more_rules: more, rules = [] }, version }) {
  const isBudget = rules.some((rule) => rule.total);
  const whose = kind === "policy" ? [`The policy's ${isBudget ? "budget" : "rule"} `, h("code", {}, id), !!version && ` (version ${version})`]
    : kind === "grant" ? [`The grant of ${holder ?? "its caller"}, `, h("code", {}, id), ","] : ["The task ", h("code", {}, id)];
  return h("div", { class: "allowance" },
    h("p", {}, whose, kind !== "policy" ? " allows" : isBudget ? " limits" : " denies", !rules.length && " no tool"),
    h("ul", {},
      rules.map((rule) => h("li", {}, h("code", {}, rule.tools?.join(", ")), rule.condition && [" where ", h("code", {}, rule.condition)],
        rule.calls && [" · ", callsLeft(rule.calls)], rule.total && [" · ", totalLeft(rule.total)])),
      !!more && h("li", {}, "and ", count(more, "more rule")),
      calls && h("li", {}, "In all: ", callsLeft(calls))));
}

/** @param {{event: Call}} props Draws nothing if no rule was involved, or the reader may not see it. */
export const RefusedBy = ({ event }) => event.refused_by && h(Rules, { allowance: event.refused_by, version: event.policy_version });
