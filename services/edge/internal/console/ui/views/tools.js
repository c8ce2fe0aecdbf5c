import { Actions } from "../lib/actions.js";
import { namespace, path } from "../lib/address.js";
import { pages, post } from "../lib/api.js";
import { Difference } from "../lib/diff.js";
import { h, useState } from "../lib/dom.js";
import { entriesOf, field, parseExact, stringify } from "../lib/exact.js";
import { useLive } from "../lib/live.js";
import { badge, card, code, empty, facts, heading, loaded, padded, problem, table } from "../lib/parts.js";
import { home, may, seesAll } from "../lib/viewer.js";

/** @import { Value } from "../lib/exact.js" */
/** @import { Identity, Tool, View } from "../lib/types.js" */
/** @typedef {Tool & {exact: Value}} Listed */

async function load() {
  /** @type {{all: Listed[], servers: {name: string, up?: boolean, problem?: string}[]}} */
  const found = { all: [], servers: [] };
  for await (const text of pages("/tools", {})) {
    const page = JSON.parse(text);
    for (const [i, exact] of entriesOf(field(parseExact(text), "tools"))) found.all.push({ ...page.tools[i], exact });
    found.servers = page.servers ?? found.servers;
  }
  return found;
}

/**
 * Orders keys, as the digest does, so that a key which only moved is no change.
 * @param {Value} value
 * @returns {Value}
 */
function sorted(value) {
  if ("text" in value) return value;
  const entries = value.kind === "object" ? value.entries.toSorted(([a], [b]) => (a < b ? -1 : +(a > b))) : value.entries;
  return { kind: value.kind, entries: entries.map(([key, item]) => [key, sorted(item)]) };
}

/** @param {Value | undefined} definition */
const textOf = (definition) => (definition ? stringify(sorted(definition), "") : "");

/** @param {Tool} tool */
const keyOf = (tool) => `${tool.server} ${tool.name}`;

/**
 * A definition on screen is never swapped for another, which its server could time for the moment of the pin.
 * @param {{me: Identity, latest: Listed, refresh: () => unknown}} props
 */
function Awaiting({ me, latest, refresh }) {
  const [tool, show] = useState(latest);
  const { name, digest } = tool;
  const [before, after] = ["pinned_definition", "definition"].map((which) => textOf(field(tool.exact, which)));
  const where = seesAll(me) ? "all namespaces" : home(me);
  const done = `Pinned ${name} in ${where}.`;
  const pin = {
    label: `Pin in ${where}`, look: "primary",
    act: () => post(path`/tools/${name}/pin`, { digest, namespace: namespace() }).then(() => done),
    findOut: async () => (await load()).all.some((each) => each.name === name && each.digest === digest && each.state === "pinned") && done,
  };
  return card([h("h2", {}, name, " ", badge(tool.state)), h("span", { class: "muted" }, `From ${tool.server}. Nobody can call it until it is pinned.`)],
    h(Difference, { key: digest, name: digest, before, after }),
    padded(
      latest.digest !== digest && problem("It has changed again. ", h("button", { class: "link", onClick: () => show(latest) }, "Show the new definition")),
      facts([["The pin is bound to this digest", code(digest)]]),
      may(latest, "PinTool") && h(Actions, { subject: digest, choices: [pin], after: refresh })));
}

/** @type {View} */
export function Tools({ me }) {
  const live = useLive(load);
  return [
    heading("Tools", "A tool whose definition is new or has changed stays closed until an admin pins it."),
    loaded(live, ({ all, servers }) => {
      const { pinned = [], awaiting = [] } = Object.groupBy(all, (tool) => (tool.state === "pinned" ? "pinned" : "awaiting"));
      return [
        awaiting.map((latest) => h(Awaiting, { key: keyOf(latest), me, latest, refresh: live.refresh })),
        card("Pinned", pinned.length
          ? table(["Tool", "Description"], pinned, keyOf, (tool) => [
            [h("strong", {}, tool.name), h("small", {}, tool.server, tool.partly_pinned && " · awaits a pin in some namespaces")], h("span", { class: "text" }, tool.description),
          ])
          : empty("No tools", "Your scope reaches none, or the config lists no ", code("mcpServers"), ".")),
        servers.length > 0 && card("Servers", table(["Server", "Status"], servers, (server) => server.name, (server) =>
          [h("strong", {}, server.name), [badge(server.up ? "up" : "down"), " ", server.problem]])),
      ];
    }),
  ];
}
