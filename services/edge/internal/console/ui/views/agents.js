import { search } from "../lib/address.js";
import { pages } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { badge, chips, code, empty, filter, heading, loaded, table } from "../lib/parts.js";
import { chosen, may, whereIs } from "../lib/viewer.js";

/** @import { Agent, Identity, View } from "../lib/types.js" */

/** @param {Identity} me */
async function load(me) {
  const found = { all: /** @type {Agent[]} */ ([]), onlyOwn: false };
  for await (const text of pages("/agents", chosen(me))) {
    const { agents = [], only_own = false } = JSON.parse(text);
    found.all.push(...agents);
    found.onlyOwn = only_own;
  }
  return found;
}

/** @type {View} */
export function Agents({ me, query }) {
  const live = useLive(() => load(me));
  const sought = (query.find ?? "").trim().toLowerCase();
  /** @param {Agent} agent */
  const cells = ({ name, namespace, connected, capabilities, reputation = 0, passed = 0, failed = 0, silences = 0, load = 0 }) => [
    [may(me, "ListEntities") ? h("a", { class: "row", href: "#/authority" + search({ find: name }) }, name) : h("strong", {}, name), h("small", {}, whereIs(me, { namespace }))],
    badge(connected ? "connected" : "away"), chips(capabilities),
    h("span", { class: "reputation" }, h("meter", { value: reputation, "aria-hidden": true }), reputation.toFixed(2)),
    ...[passed, failed, silences, load].map((n) => n.toLocaleString()),
  ];
  return [
    heading("Agents", "Reputation runs from 0 to 1, and follows from verdicts and silences in the record."),
    h("div", { class: "filters" },
      h("span", { class: "muted" }, live.data && (live.data.onlyOwn ? "You may see only yourself." : count(live.data.all.length, "agent"))),
      filter(query, "find", { placeholder: "Find a name or capability" })),
    h("div", { class: "card" }, loaded(live, ({ all, onlyOwn }) => {
      const found = all.filter(({ name, capabilities = [] }) => [name, ...capabilities].some((text) => text.toLowerCase().includes(sought)));
      if (found.length) return table(["Agent", "Status", "Capabilities", "Reputation", "Passed", "Failed", "Silences", "Working on"], found, (a) => `${a.namespace} ${a.name}`, cells);
      if (all.length) return empty("No agent matches", "Names and capabilities are searched.");
      if (onlyOwn) return empty("You may not see the agents here", "Ask an admin of this namespace.");
      return empty("No agents yet", may(me, "CreateEntity") && ["Register one with ", code("remit entity create NAME --kind agent --action bid"), "."]);
    })),
  ];
}
