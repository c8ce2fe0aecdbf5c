import { namespace, pages, path, post } from "../lib/api.js";
import { diff } from "../lib/diff.js";
import { fill, gradually, h } from "../lib/dom.js";
import { entriesOf, field, parseExact, stringify } from "../lib/exact.js";
import { count } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { action, announce, badge, card, code, empty, facts, heading, padded, problem, table } from "../lib/parts.js";

/** @import { Line } from "../lib/diff.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Value } from "../lib/exact.js" */
/** @import { Tool, View } from "../lib/types.js" */
/** @typedef {Tool & {exact: Value}} Listed */

const contextLines = 3;

async function load() {
  /** @type {{all: Listed[], servers: {name: string, up?: boolean, problem?: string}[]}} */
  const found = { all: [], servers: [] };
  for await (const text of pages("/tools", { namespace: namespace() })) {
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
const linesOf = (definition) => (definition ? stringify(sorted(definition), "").split("\n") : []);

/** @param {Line} line */
const drawLine = ({ change, text }) => h(change === "same" ? "span" : change === "added" ? "ins" : "del", {}, text);

/**
 * Folds away the lines that are far from any change.
 * @param {Line[]} lines
 */
function folded(lines) {
  /** @type {(Line | Line[])[]} */
  const parts = [];
  lines.forEach((line, i) => {
    const last = parts.at(-1);
    if (lines.slice(Math.max(0, i - contextLines), i + contextLines + 1).some(({ change }) => change !== "same")) parts.push(line);
    else if (Array.isArray(last)) last.push(line);
    else parts.push([line]);
  });
  return gradually(h("div", { class: "diff" }), parts, (part) => (Array.isArray(part)
    ? h("details", {}, h("summary", {}, count(part.length, "unchanged line")), part.map(({ text }) => text).join("\n"))
    : drawLine(part)), 2000);
}

/**
 * @param {Listed} tool
 * @param {Child} warning
 * @param {() => Promise<void>} refresh
 */
function awaiting(tool, warning, refresh) {
  const outcome = h("div");
  const lines = diff(linesOf(field(tool.exact, "pinned_definition")), linesOf(field(tool.exact, "definition")));
  const pin = action("Pin this definition", "primary", outcome, async () => {
    await post(path`/tools/${tool.name}/pin`, { digest: tool.digest, namespace: namespace() });
    announce(`Pinned ${tool.name}.`);
    await refresh();
  });
  pin.dataset.key = tool.digest;
  return card([h("h2", {}, tool.name, " ", badge(tool.state)), h("span", { class: "muted" }, `From ${tool.server}. Nobody can call it until it is pinned.`)],
    folded(lines),
    padded(warning, outcome, h("div", { class: "filters" }, facts([["The pin is bound to this digest", code(tool.digest)]]), pin)));
}

/** @type {View} */
export async function tools({ signal }) {
  const body = h("div");
  /**
   * A definition on screen is never swapped for another, which its server could time for the moment of the pin.
   * @type {Map<string, Listed>}
   */
  const onScreen = new Map();
  const again = () => problem("It has changed again. ", h("button", { class: "link", click: () => location.reload() }, "Show the new definition"));
  const refresh = await poll(signal, load, ({ all, servers }) => {
    const unpinned = all.filter((tool) => tool.state !== "pinned");
    const pinned = all.filter((tool) => tool.state === "pinned");
    for (const tool of pinned) onScreen.delete(tool.name);
    fill(body,
      unpinned.map((tool) => {
        const shown = onScreen.get(tool.name) ?? tool;
        onScreen.set(tool.name, shown);
        return awaiting(shown, shown.digest !== tool.digest && again(), () => refresh());
      }),
      card("Pinned", pinned.length
        ? table(["Tool", "Description"], pinned, (tool) => [[h("strong", {}, tool.name), h("small", {}, tool.server)], h("span", { class: "text" }, tool.description)])
        : empty("No tools", "Your scope reaches none, or the config lists no ", code("mcpServers"), ".")),
      servers.length > 0 && card("Servers", table(["Server", "Status"], servers, (server) =>
        [h("strong", {}, server.name), [badge(server.up ? "up" : "down"), " ", server.problem]])));
  });
  return [heading("Tools", "A tool whose definition is new or has changed stays closed until an admin pins it."), body];
}
