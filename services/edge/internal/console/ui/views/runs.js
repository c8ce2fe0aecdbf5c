import { list, namespace, path, search } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { duration, flowName, moment, sentence } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { badge, code, empty, heading, table } from "../lib/parts.js";

/** @import { Flow, Run, View } from "../lib/types.js" */

const step = 50;
const states = ["", "running", "completed", "failed", "cancelled"];

/** @param {Run} run */
export const took = (run) => run.ended_at && duration(Date.parse(run.ended_at) - Date.parse(run.started_at));

/** @param {Run} run */
const cells = (run) => [
  [h("a", { class: "row", href: path`#/runs/${run.run_id}`, "data-key": run.run_id }, flowName(run)), h("small", { class: "id" }, run.run_id)],
  badge(run.state), run.submitter, moment(run.started_at), took(run),
];

/** @type {View} */
export async function runs({ query, signal }) {
  const filter = { flow: query.get("flow") ?? "", state: query.get("state") ?? "" };
  const go = (/** @type {Partial<typeof filter>} */ change) => (location.hash = "/runs" + search({ ...filter, ...change }));
  const body = h("div", { class: "card" });
  let wanted = step;
  const more = h("button", { class: "more", "data-key": "more", click: () => ((wanted += step), refresh()) }, "Show older runs");
  const load = () => list("runs", { ...filter, namespace: namespace(), page_size: Math.min(500, wanted + 1) }, wanted + 1);
  const refresh = await poll(signal, load, (/** @type {Run[]} */ found) => {
    if (found.length) fill(body, table(["Flow", "State", "Submitted by", "Started", "Took"], found.slice(0, wanted), cells, wanted), found.length > wanted && more);
    else if (filter.flow || filter.state) fill(body, empty("No run matches", h("a", { href: "#/runs" }, "Clear the filters")));
    else fill(body, empty("No runs yet", "Start one with ", code("remit run flow.yaml"), ", and it appears here."));
  });

  const names = h("datalist", { id: "flows" });
  list("flows", { namespace: namespace() }).then((/** @type {Flow[]} */ all) => fill(names, all.map(({ name }) => h("option", { value: name }))), () => {});
  const flow = h("input", { type: "search", list: "flows", value: filter.flow, placeholder: "Filter by flow", "aria-label": "Flow", "data-key": "flow" });
  flow.addEventListener("change", () => go({ flow: flow.value.trim() }));
  return [
    heading("Runs", "Each run of a flow, newest first."),
    h("div", { class: "filters" },
      h("div", { class: "tabs", role: "group", "aria-label": "State" }, states.map((state) =>
        h("button", { "aria-pressed": String(state === filter.state), "data-key": "state " + state, click: () => go({ state }) }, sentence(state || "all")))),
      flow, names),
    body,
  ];
}
