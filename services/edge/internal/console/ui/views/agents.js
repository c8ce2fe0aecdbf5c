import { list, namespace } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { badge, chips, code, empty, heading, table } from "../lib/parts.js";

/** @import { Agent, View } from "../lib/types.js" */

/** @param {Agent} agent */
const cells = ({ name, connected, capabilities, reputation = 0, passed = 0, failed = 0, silences = 0, load = 0 }) => [
  h("strong", {}, name), badge(connected ? "connected" : "away"), chips(capabilities),
  h("span", { class: "reputation" }, h("meter", { value: reputation, "aria-hidden": "true" }), reputation.toFixed(2)),
  ...[passed, failed, silences, load].map((n) => n.toLocaleString()),
];

/** @type {View} */
export async function agents({ signal }) {
  const body = h("div", { class: "card" });
  await poll(signal, () => list("agents", { namespace: namespace() }), (found) => fill(body, found.length
    ? table(["Agent", "Status", "Capabilities", "Reputation", "Passed", "Failed", "Silences", "Working on"], found, cells)
    : empty("No agents yet", "Register one with ", code("remit entity create NAME --kind agent --action bid"), ".")));
  return [heading("Agents", "Reputation runs from 0 to 1, and follows from verdicts and silences in the record."), body];
}
