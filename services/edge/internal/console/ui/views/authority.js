import { path } from "../lib/address.js";
import { get, list } from "../lib/api.js";
import { Rules } from "../lib/calls.js";
import { h, textOf, useState } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { chips, empty, filter, heading, loaded, scopeFacts } from "../lib/parts.js";
import { folded, gradually, useKept } from "../lib/place.js";
import { chosen, may } from "../lib/viewer.js";
import { grantTitle, Revoke } from "./revoke.js";

/** @import { Allowance } from "../lib/calls.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Grant, View } from "../lib/types.js" */

// A grant with more than this below it starts folded.
const mostUnfolded = 8;
// Each task's conditions take a request, so with more envelopes than this they start folded.
const mostWatched = 5;

const unseen = "Its task's conditions and budgets apply too. Seeing them needs the observe action.";

/** @param {string} text */
const plain = (text) => text.trim().replace(/\s+/g, " ").toLowerCase();

/**
 * @param {Grant} grant
 * @param {Grant | undefined} parent
 */
function source(grant, parent) {
  if (grant.kind === "entity") {
    if (grant.holder === "operator") return "in every namespace";
    return [`in ${grant.namespace}`, grant.created_at && [", registered ", grant.registered_by && `by ${grant.registered_by} `, moment(grant.created_at)]];
  }
  if (grant.kind === "run") return `submitted by ${grant.holder}`;
  const task = grant.task_id?.replace(/^[^.]*\./, "");
  return [task && `for ${task}`, parent && `from ${parent.kind === "run" ? "the run of " : ""}${parent.holder}`].filter(Boolean).join(", ");
}

/**
 * All that a row says of its grant, and so all that a search reads.
 * @param {Grant} grant
 * @param {Grant | undefined} parent
 */
const describe = (grant, parent) => ({
  title: [grantTitle(grant), h("small", {}, source(grant, parent), " · ", grant.expires_at ? ["ends ", moment(grant.expires_at)] : grant.parent_id ? "ends with the grant above" : "no expiry"),
    h("small", { class: "id" }, grant.id)],
  holds: [grant.kind !== "run" && scopeFacts(grant.scope), !!grant.labels?.length && h("div", {}, h("small", {}, "Labels "), chips(grant.labels))],
});

/**
 * Gives the grants that match, what hangs below them or was won by them, and what is above all those, each under its parent.
 * @param {Grant[]} grants
 * @param {string} sought
 */
function byParent(grants, sought) {
  const byID = new Map(grants.map((grant) => [grant.id, grant]));
  const parentOf = (/** @type {Grant} */ grant) => byID.get(grant.parent_id ?? "");
  const below = [Map.groupBy(grants, (grant) => grant.parent_id), Map.groupBy(grants, (grant) => grant.winner_id)];
  const shown = new Set(grants.filter((grant) => !sought || plain(textOf(Object.values(describe(grant, parentOf(grant))))).includes(sought)));
  // A set's loop also visits what is added to it meanwhile.
  for (const { id } of shown) for (const child of below.flatMap((each) => each.get(id) ?? [])) shown.add(child);
  for (const grant of shown) shown.add(parentOf(grant) ?? grant);
  return Map.groupBy([...shown].sort((a, b) => a.holder.localeCompare(b.holder)), parentOf);
}

/** @param {{task: string}} props */
function Conditions({ task }) {
  const live = useLive(async () => /** @type {Allowance[]} */ ((await get(path`/task/${task}`, { history: "true" })).history?.allowances ?? []));
  if (!live.data) return live.error ? h("small", {}, unseen) : null;
  return live.data.length ? live.data.map((allowance) => h(Rules, { allowance })) : h("small", {}, unseen);
}

/** @type {View} */
export function Authority({ me, query }) {
  const live = useLive(() => /** @type {Promise<Grant[]>} */ (list("grants", chosen(me))));
  const [unfolded, setUnfolded] = useKept("unfolded", /** @type {Record<string, boolean>} */ ({}));
  const [revoking, setRevoking] = useState(/** @type {Grant | undefined} */ (undefined));
  const sought = plain(query.find ?? "");
  const children = byParent(live.data ?? [], sought);
  const envelopes = [...children.values()].flat().filter((grant) => grant.kind === "envelope").length;

  /** @param {Grant} envelope */
  function conditions({ id, task_id: task = "" }) {
    if (!may(me, "GetTask")) return h("small", {}, unseen);
    return envelopes > mostWatched ? folded(id, "Conditions and budgets", () => h(Conditions, { task }), "muted") : h(Conditions, { task });
  }

  /** @type {(parent?: Grant) => Child} */
  const branch = (parent) => gradually("below " + parent?.id, children.get(parent) ?? [], 200, (shown, more) => [h("ul", { class: "tree" }, shown.map((grant) => {
    const below = children.get(grant)?.length ?? 0;
    const open = below > 0 && (unfolded[grant.id] ?? (sought !== "" || below <= mostUnfolded));
    const { title, holds } = describe(grant, parent);
    return h("li", { key: grant.id }, h("div", { class: "grant" },
      h("div", {},
        h("div", { class: "title" }, title,
          grant.kind === "run" && may(me, "GetRun") && h("a", { href: path`#/runs/${grant.id}` }, "Open"),
          below > 0 && h("button", { class: "link", "aria-expanded": open, onClick: () => setUnfolded({ ...unfolded, [grant.id]: !open }) },
            `${open ? "Hide" : "Show"} ${below.toLocaleString()} below`)),
        holds,
        !!grant.parent_id && !!grant.scope?.tools?.length && [
          grant.kind === "envelope" && conditions(grant), grant.kind !== "run" && h("p", { class: "muted" }, "The conditions of the grants above apply too."),
        ]),
      may(grant, "Revoke") && h("button", { class: "danger small", "aria-label": `Revoke the ${grant.kind} of ${grant.holder}`, onClick: () => setRevoking(grant) }, "Revoke")),
    open && branch(grant));
  })), more]);

  return [
    heading("Authority", "Who holds what, from whom, and until when. A grant allows only what every grant above it allows too."),
    h("div", { class: "filters" }, h("span", { class: "muted" }, live.data && count(live.data.length, "live grant")),
      filter(query, "find", { placeholder: "Find a holder, flow, tool or id" })),
    h("div", { class: "card" }, loaded(live, () => (children.size ? branch() : empty("No grant matches", "Only live grants are listed.")))),
    revoking && h(Revoke, { key: revoking.id, me, grant: revoking, close: () => setRevoking(undefined), after: live.refresh }),
  ];
}
