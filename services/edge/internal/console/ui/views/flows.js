import { path, search } from "../lib/address.js";
import { list, request } from "../lib/api.js";
import { longText } from "../lib/artifact.js";
import { h } from "../lib/dom.js";
import { field, parseExact, stringify } from "../lib/exact.js";
import { moment } from "../lib/format.js";
import { useLive, useOnce } from "../lib/live.js";
import { card, code, empty, heading, loaded, padded, table } from "../lib/parts.js";
import { folded } from "../lib/place.js";
import { chosen, may, seesAll, whereIs } from "../lib/viewer.js";
import { Plan } from "./plan.js";

/** @import { Flow, View } from "../lib/types.js" */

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

/** @type {View} */
export function FlowPage({ me, id, query }) {
  const live = useOnce(async () => {
    const text = await request(path`/flows/${id}`);
    return { stored: /** @type {Flow} */ (JSON.parse(text)), spec: stringify(field(parseExact(text), "spec") ?? parseExact("{}"), "") };
  });
  return loaded(live, ({ stored, spec }) => [
    heading(stored.name, [stored.description, stored.description && h("br"), `Version ${stored.version}, stored by ${stored.author} `, moment(stored.stored_at)],
      may(me, "ListRuns") && h("a", { class: "button", href: "#/runs" + search({ flow: stored.name }) }, "See its runs")),
    may(me, "PlanFlow") ? h(Plan, { spec, query }) : card("Plan", empty("You may not see the plan", "It needs the author or run action.")),
    folded("spec", "Specification", () => padded(code(stored.digest), h("pre", {}, longText("spec", spec))), "card"),
  ]);
}
