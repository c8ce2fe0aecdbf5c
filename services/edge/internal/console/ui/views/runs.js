import { path, setQuery } from "../lib/address.js";
import { list } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, flowName, moment, sentence } from "../lib/format.js";
import { useLive, useOnce } from "../lib/live.js";
import { badge, code, empty, filter, heading, loaded, table, tabs } from "../lib/parts.js";
import { useKept } from "../lib/place.js";
import { chosen, may, whereIs } from "../lib/viewer.js";

/** @import { Flow, Run, View } from "../lib/types.js" */

const step = 50;
const states = ["", "running", "completed", "failed", "cancelled"];

/** @param {Run} run */
export const took = (run) => run.ended_at && duration(Date.parse(run.ended_at) - Date.parse(run.started_at));

/**
 * Gives when a day begins for the viewer, or the day after it. What is no date is left for the gateway to refuse.
 * @param {string | undefined} day
 */
function midnight(day, later = 0) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + later);
  return day && (time.toJSON() ?? day);
}

/** @type {View} */
export function Runs({ me, query }) {
  const filters = { flow: query.flow?.trim(), state: query.state, since: midnight(query.from), until: midnight(query.to, 1) };
  const [wanted, setWanted] = useKept("wanted", step);
  /** @returns {Promise<Run[]>} */
  const load = () => list("runs", { ...filters, ...chosen(me), page_size: Math.min(500, wanted + 1) }, wanted + 1);
  const live = useLive(load, [...Object.values(filters), wanted]);
  const flows = useOnce(() => /** @type {Promise<Flow[]>} */ (list("flows", chosen(me))));

  /** @param {Run} run */
  const cells = (run) => [
    [h("a", { class: "row", href: path`#/runs/${run.run_id}` }, flowName(run)), h("span", { class: "muted" }, whereIs(me, run)), h("small", { class: "id" }, run.run_id)],
    badge(run.state), run.submitter, moment(run.started_at), took(run),
  ];
  const day = (/** @type {string} */ name) => h("label", {}, sentence(name), filter(query, name, { type: "date", max: "9999-12-31" }));
  return [
    heading("Runs", "Each run of a flow, newest first."),
    h("div", { class: "filters" },
      tabs("State", states, query.state ?? "", (state) => setQuery({ state }), (state) => sentence(state || "all")),
      h("div", { class: "days", role: "group", "aria-label": "Started" }, day("from"), day("to")),
      filter(query, "flow", { list: "flows", placeholder: "Filter by flow" }),
      h("datalist", { id: "flows" }, [...new Set(flows.data?.map(({ name }) => name))].map((value) => h("option", { value })))),
    h("div", { class: "card" }, loaded(live, (found) => {
      if (found.length) {
        return [table(["Flow", "State", "Submitted by", "Started", "Took"], found.slice(0, wanted), (run) => run.run_id, cells, Infinity),
          found.length > wanted && h("button", { class: "more", onClick: () => setWanted(wanted + step) }, "Show older runs")];
      }
      if (Object.values(filters).some(Boolean)) return empty("No run matches", h("a", { href: "#/runs" }, "Clear the filters"));
      return empty("No runs that you may see", may(me, "RunFlow") && ["Start one with ", code("remit run flow.yaml"), ", and it appears here."]);
    })),
  ];
}
