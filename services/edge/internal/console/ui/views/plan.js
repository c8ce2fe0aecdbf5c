// The most that each task of a flow could do. It says what `remit flow plan` says.

import { setQuery } from "../lib/address.js";
import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, deciders, exactly } from "../lib/format.js";
import { graph } from "../lib/graph.js";
import { useOnce } from "../lib/live.js";
import { card, chips, code, facts, loaded, padded, scopeFacts, table, toolRules } from "../lib/parts.js";
import { revealed } from "../lib/place.js";
import { effectOf, warning } from "../lib/policy.js";
import { exposureCard, keyOf, marks } from "./exposures.js";

/** @import { Item } from "../lib/graph.js" */
/** @import { Rules } from "../lib/policy.js" */
/** @import { Scope, ToolRule, Warning } from "../lib/types.js" */
/** @import { Exposed } from "./exposures.js" */
/** @typedef {{policy: string, validators?: string[], quorum?: number, independent?: boolean, timeout_secs?: number, when?: string, tools?: ToolRule[]}} Stage */
/**
 * @typedef {{name: string, parent?: string, depends_on?: string[], execution_model: string, agents?: string[], hosted?: boolean,
 *   required_capabilities?: string[], tools?: ToolRule[], max_tool_calls?: number, max_model_tokens?: number, max_depth?: number, max_attempts?: number,
 *   timeout_secs?: number, when?: string, for_each?: string, verification_stages?: Stage[], rules?: Stage[], policy_rules?: string[], clears?: string[]}} PlannedTask
 */
/** @typedef {Exposed & {tasks: PlannedTask[], requires?: Scope, warnings?: Warning[], max_model_tokens?: number, policy?: Rules}} Planned */

/** @param {Stage} stage */
function stageText(stage) {
  const who = deciders(stage.validators ?? [], stage).replace(/^, /, "");
  return [stage.policy, who && `: ${who}`, stage.tools && [" with ", toolRules(stage.tools)]];
}

/** @param {PlannedTask} task */
const judges = ({ rules = [], verification_stages = [{ policy: "automatic" }] }) => [
  rules.map((rule) => h("div", {}, stageText(rule), " if ", code(rule.when ?? ""))),
  verification_stages.map((stage, i) => h("div", {}, i > 0 ? "then " : rules.length > 0 && "otherwise ", stageText(stage))),
];

/** @param {PlannedTask} task */
const limits = ({ max_attempts = 1, timeout_secs, max_tool_calls, max_model_tokens, max_depth }) => [
  timeout_secs && `${count(max_attempts, "attempt")} of ${exactly(timeout_secs)}`,
  max_tool_calls !== undefined && `at most ${count(max_tool_calls, "call")}`,
  max_model_tokens !== undefined && `at most ${count(max_model_tokens, "model token")}`,
  max_depth && `may delegate ${max_depth} deep`,
].flatMap((limit) => (limit ? h("div", {}, limit) : []));

/**
 * A pipeline that names no tools sets no ceiling.
 * @param {PlannedTask} task
 * @param {PlannedTask[]} all
 */
function tools(task, all) {
  if (task.tools || task.execution_model !== "pipeline") return toolRules(task.tools) ?? "none";
  const held = all.filter(({ name }) => name.startsWith(task.name + ".")).flatMap(({ tools = [] }) => tools.map(({ name }) => name));
  return held.length ? ["those of its tasks: ", chips([...new Set(held)])] : "none";
}

/**
 * @param {PlannedTask} task
 * @param {Planned} plan
 */
function described(task, { tasks, policy: { rules = [], budgets = [] } = {} }) {
  const binding = [...rules, ...budgets].filter(({ id }) => task.policy_rules?.includes(id));
  const limited = limits(task);
  return [
    [h("strong", {}, task.name), h("small", {}, task.execution_model, task.depends_on && `, after ${task.depends_on.join(", ")}`)],
    facts([
      ["When", task.when && code(task.when)], ["For each", task.for_each && code(task.for_each)],
      ["Agent", task.execution_model !== "pipeline" && (task.agents?.join(" or ") ?? "any that may bid") + (task.hosted ? " (hosted)" : "")],
      ["Needs", chips(task.required_capabilities)], ["Tools", tools(task, tasks)],
      ["Policy", binding.length > 0 && binding.map((entry) => h("div", {}, `${entry.id}: `, effectOf(entry), entry.mode === "report" && " (report only)"))],
      ["Limits", limited.length > 0 && limited], ["Judged by", judges(task)], ["Clears", chips(task.clears)],
    ], "stacked"),
  ];
}

/** @param {{spec: string, query: Record<string, string | undefined>}} props */
export function Plan({ spec, query }) {
  const live = useOnce(async () => /** @type {Planned} */ (JSON.parse(await request("/flows/plan", { method: "POST", body: spec }))));
  return loaded(live, (plan) => {
    const { tasks, exposures = [], max_model_tokens } = plan;
    const traced = exposures.find((each) => keyOf(each) === query.exposure);
    const byParent = Map.groupBy(tasks, (task) => task.parent ?? "");
    /** @type {(parent: string) => Item[]} */
    const itemsIn = (parent) => (byParent.get(parent) ?? []).map(({ name, depends_on = [], execution_model, for_each }) => ({
      id: name, name, after: depends_on, note: execution_model + (for_each ? " · for each" : ""), inner: itemsIn(name), ...marks(name, traced ? [traced] : exposures),
    }));
    const drawn = graph(itemsIn(""), query.task, (task) => setQuery({ task }));
    return [
      plan.warnings && card("Warnings", padded(plan.warnings.map(warning))),
      card([h("h2", {}, "Plan"), h("span", { class: "muted" }, count(tasks.length, "task"), max_model_tokens !== undefined && `, at most ${count(max_model_tokens, "model token")} in all`)],
        traced ? revealed(keyOf(traced), drawn) : drawn),
      exposureCard(plan, traced),
      card([h("h2", {}, "Tasks"), h("span", { class: "muted" }, "A run can only narrow this.")], h("div", { class: "planned" },
        table(["Task", "The most that it could do"], tasks.filter((task) => !query.task || [task.name, task.parent].includes(query.task)), (task) => task.name, (task) => described(task, plan)))),
      card("What a submitter must hold", padded(plan.requires?.tools || plan.requires?.capabilities ? scopeFacts(plan.requires) : "No tools, and no capabilities.")),
    ];
  });
}
