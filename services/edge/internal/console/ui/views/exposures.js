// Where a label can reach a tool that is not read-only, in a flow's plan.

import { setQuery } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { badge, card, code, padded, table } from "../lib/parts.js";
import { warning } from "../lib/policy.js";

/** @import { Item } from "../lib/graph.js" */
/** @import { Warning } from "../lib/types.js" */
/** @typedef {{label: string, source: string, path: string[], via?: string[], tool: string, guard?: string, validator?: boolean}} Exposure */
/** @typedef {{exposures?: Exposure[], exposure_basis?: string, source_gaps?: Warning[]}} Exposed */

/** @param {Exposure} exposure */
export const keyOf = ({ label, source, path, tool, validator }) => [label, source, path.at(-1), tool, ...(validator ? ["validators"] : [])].join(" ");

/**
 * Gives how a task looks in the graph, if it or a task inside it is on the path of an exposure.
 * @param {string} name
 * @param {Exposure[]} exposures
 * @returns {Partial<Item>}
 */
export function marks(name, exposures) {
  const inside = (task = "") => task === name || task.startsWith(name + ".");
  const crossing = exposures.filter(({ path }) => path.some(inside));
  if (!crossing.length) return {};
  const traced = crossing.flatMap(({ path }) => path.filter((_, i) => inside(path[i + 1])).map((task) => task.split(".")[0]));
  const ending = crossing.filter(({ path }) => inside(path.at(-1)));
  if (!ending.length) return { traced, state: "labelled", note: `passes on ${[...new Set(crossing.map(({ label }) => label))].join(", ")}` };
  const open = ending.filter(({ guard }) => !guard);
  const state = open.length ? "unguarded" : "guarded";
  return { traced, state, note: `${state}: ${[...new Set((open.length ? open : ending).map(({ tool }) => tool))].join(", ")}` };
}

/**
 * @param {Exposed} plan
 * @param {Exposure | undefined} traced The one that the graph shows alone.
 */
export function exposureCard({ exposures = [], exposure_basis, source_gaps }, traced) {
  if (!exposures.length && exposure_basis !== "policy") {
    return exposure_basis && card("Exposures", padded("The namespace has no policy, so no tool or agent is a source of labels."));
  }
  /** @param {Exposure} each */
  const cells = (each) => [
    [code(each.label), " reaches ", code(each.tool), h("small", {}, each.validator ? "held by the validators of " : "held by ", each.path.at(-1))],
    [badge(each.guard ? "guarded" : "unguarded"), each.guard && h("small", {}, `by ${each.guard}`)],
    ["from ", code(each.source), ": ", each.path.map((task, i) => [i > 0 && " → ", task, each.via?.[i] && each.via[i] !== task && h("span", { class: "muted" }, ` (${each.via[i]})`)])],
    h("button", { class: "small", "aria-pressed": each === traced, onClick: () => setQuery({ exposure: each === traced ? "" : keyOf(each) }) }, each === traced ? "Show all" : "Trace"),
  ];
  return card([h("h2", {}, "Exposures"), h("span", { class: "muted" }, `${count(exposures.length, "exposure")}, ${exposures.filter(({ guard }) => !guard).length} with no guard`)],
    source_gaps && padded("The policy's sources have gaps, so an exposure may be missed.", source_gaps.map(warning)),
    exposures.length
      ? table(["Exposure", "Guard", "Path", "On the graph"], exposures.toSorted((a, b) => +!b.guard - +!a.guard), keyOf, cells)
      : !source_gaps && padded("No label reaches a tool that is not read-only."));
}
