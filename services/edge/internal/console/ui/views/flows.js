import { path, search, setQuery } from "../lib/address.js";
import { list, request } from "../lib/api.js";
import { longText } from "../lib/artifact.js";
import { h } from "../lib/dom.js";
import { field, parseExact, stringify } from "../lib/exact.js";
import { count, duration, moment } from "../lib/format.js";
import { graph } from "../lib/graph.js";
import { useLive, useOnce } from "../lib/live.js";
import { card, chips, code, empty, heading, loaded, padded, problem, scopeFacts, table, toolRules } from "../lib/parts.js";
import { folded } from "../lib/place.js";
import { chosen, may, seesAll, whereIs } from "../lib/viewer.js";

/** @import { Item } from "../lib/graph.js" */
/** @import { Flow, PlannedTask, Scope, Stage, View, Warning } from "../lib/types.js" */

/** @type {View} */
export function Flows({ me }) {
  const live = useLive(() => /** @type {Promise<Flow[]>} */ (list("flows", chosen(me))));
  // A name means something only within its namespace.
  const link = (/** @type {Flow} */ flow) => (seesAll(me) ? search({ namespace: flow.namespace }) : "") + path`#/flows/${flow.name}`;
  return [
    heading("Flows", "The latest version of each stored flow."),
    h("div", { class: "card" }, loaded(live, (found) => (found.length
      ? table(["Flow", "Version", "Author", "Stored"], found, link, (each) => [
        [h("a", { class: "row", href: link(each) }, each.name), h("span", { class: "muted" }, whereIs(me, each)), h("small", { class: "clamped" }, each.description)],
        each.version, each.author, moment(each.stored_at),
      ])
      : empty("No flows that you may see", may(me, "PutFlow") && ["Store one with ", code("remit flow put flow.yaml"), "."])))),
  ];
}

/** @param {Stage} stage */
const stageText = ({ policy, validators, quorum = 1, tools }) =>
  [policy, validators && `: ${quorum > 1 ? `${quorum} of ` : ""}${validators.join(", ")}`, tools && [" with ", toolRules(tools)]];

/** @param {PlannedTask} task */
const cells = (task) => [
  [h("strong", {}, task.name), task.for_each && h("small", {}, "for each of ", code(task.for_each)), task.when && h("small", {}, "when ", code(task.when))],
  task.execution_model === "pipeline" ? "its nested tasks" : [h("div", {}, task.agents?.join(", ") ?? "any agent"), chips(task.required_capabilities)],
  [toolRules(task.tools) ?? "none", task.max_tool_calls !== undefined && h("small", {}, "at most ", count(task.max_tool_calls, "call"))],
  [
    (task.verification_stages ?? [{ policy: "automatic" }]).map((stage, i) => h("div", {}, i > 0 && "then ", stageText(stage))),
    task.rules?.map((rule) => h("small", {}, "or ", stageText(rule), " if ", code(rule.when ?? ""))),
  ],
  [
    h("span", { class: "unbroken" }, count(task.max_attempts ?? 1, "attempt")),
    !!task.timeout_secs && h("small", {}, duration(task.timeout_secs * 1000), " each"),
    !!task.max_depth && h("small", {}, `may delegate ${task.max_depth} deep`),
  ],
];

/**
 * @param {{tasks: PlannedTask[], requires?: Scope, warnings?: Warning[]}} plan
 * @param {string | undefined} selected
 */
function planCards({ tasks, requires, warnings }, selected) {
  const byParent = Map.groupBy(tasks, (task) => task.parent ?? "");
  /** @type {(parent: string) => Item[]} */
  const itemsIn = (parent) => (byParent.get(parent) ?? []).map((task) =>
    ({ id: task.name, name: task.name, after: task.depends_on ?? [], note: task.execution_model + (task.for_each ? " · for each" : ""), inner: itemsIn(task.name) }));
  const rows = tasks.filter((task) => !selected || [task.name, task.parent].includes(selected));
  return [
    warnings && card("Warnings", padded(warnings.map((each) => problem(code(each.field), " ", each.message, each.suggestion && ` (${each.suggestion})`)))),
    card([h("h2", {}, "Plan"), h("span", { class: "muted" }, "The most that each task could do. A run can only narrow it.")],
      graph(itemsIn(""), selected, (task) => setQuery({ task })),
      table(["Task", "Who may take it", "Tools", "Judged by", "Limits"], rows, (task) => task.name, cells)),
    card("What a submitter must hold", padded(scopeFacts(requires))),
  ];
}

/** @param {{spec: string, selected?: string}} props */
function Plan({ spec, selected }) {
  const plan = useOnce(async () => JSON.parse(await request("/flows/plan", { method: "POST", body: spec })));
  return loaded(plan, (data) => planCards(data, selected));
}

/** @type {View} */
export function FlowPage({ me, id, query }) {
  const live = useOnce(async () => {
    const text = await request(path`/flows/${id}`);
    return { stored: /** @type {Flow} */ (JSON.parse(text)), spec: stringify(field(parseExact(text), "spec") ?? parseExact("{}"), "") };
  });
  return loaded(live, ({ stored, spec }) => [
    heading(stored.name, [stored.description, stored.description && h("br"), `Version ${stored.version}, stored by ${stored.author} `, moment(stored.stored_at)],
      may(me, "ListRuns") && h("a", { class: "button", href: "#/runs" + search({ flow: stored.name }) }, "See its runs")),
    may(me, "PlanFlow") ? h(Plan, { spec, selected: query.task }) : card("Plan", empty("You may not see the plan", "It needs the author or run action.")),
    folded("spec", "Specification", () => padded(code(stored.digest), h("pre", {}, longText("spec", spec))), "card"),
  ]);
}
