import { path } from "../lib/address.js";
import { list } from "../lib/api.js";
import { h, useState } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { chips, empty, filter, heading, loaded, scopeFacts } from "../lib/parts.js";
import { gradually, useKept } from "../lib/place.js";
import { chosen, may } from "../lib/viewer.js";
import { grantTitle, Revoke } from "./revoke.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Grant, View } from "../lib/types.js" */

// A grant with more than this below it starts folded.
const mostUnfolded = 8;

/**
 * @param {Grant} grant
 * @param {Grant | undefined} parent
 */
function source(grant, parent) {
  if (grant.kind === "entity") return grant.holder === "operator" ? "in every namespace" : `in ${grant.namespace}`;
  if (grant.kind === "run") return `submitted by ${grant.holder}`;
  const task = grant.task_id?.replace(/^[^.]*\./, "");
  return [task && `for ${task}`, parent && `from ${parent.kind === "run" ? "the run of " : ""}${parent.holder}`].filter(Boolean).join(", ");
}

/**
 * Gives the grants that match and those above them, each under its parent.
 * @param {Grant[]} grants
 * @param {string} sought
 */
function byParent(grants, sought) {
  const byID = new Map(grants.map((grant) => [grant.id, grant]));
  /** @type {Set<Grant>} */
  const shown = new Set();
  for (const match of grants.filter((grant) => JSON.stringify(Object.values({ ...grant, methods: [] })).toLowerCase().includes(sought))) {
    for (let grant = byID.get(match.id); grant && !shown.has(grant); grant = byID.get(grant.parent_id ?? "")) shown.add(grant);
  }
  return Map.groupBy([...shown].sort((a, b) => a.holder.localeCompare(b.holder)), (grant) => byID.get(grant.parent_id ?? ""));
}

/** @type {View} */
export function Authority({ me, query }) {
  const live = useLive(() => /** @type {Promise<Grant[]>} */ (list("grants", chosen(me))));
  const [unfolded, setUnfolded] = useKept("unfolded", /** @type {Record<string, boolean>} */ ({}));
  const [revoking, setRevoking] = useState(/** @type {Grant | undefined} */ (undefined));
  const sought = (query.find ?? "").trim().toLowerCase();
  const children = byParent(live.data ?? [], sought);

  /** @type {(parent?: Grant) => Child} */
  const branch = (parent) => gradually("below " + parent?.id, children.get(parent) ?? [], 200, (shown, more) => [h("ul", { class: "tree" }, shown.map((grant) => {
    const below = children.get(grant)?.length ?? 0;
    const open = below > 0 && (unfolded[grant.id] ?? (sought !== "" || below <= mostUnfolded));
    return h("li", { key: grant.id }, h("div", { class: "grant" },
      h("div", {},
        h("div", { class: "title" }, grantTitle(grant),
          h("small", {}, source(grant, parent), " · ", grant.expires_at ? ["ends ", moment(grant.expires_at)] : grant.parent_id ? "ends with the grant above" : "no expiry"),
          grant.kind === "run" && may(me, "GetRun") && h("a", { href: path`#/runs/${grant.id}` }, "Open"),
          below > 0 && h("button", { class: "link", "aria-expanded": open, onClick: () => setUnfolded({ ...unfolded, [grant.id]: !open }) },
            `${open ? "Hide" : "Show"} ${below.toLocaleString()} below`)),
        grant.kind !== "run" && scopeFacts(grant.scope),
        !!grant.labels?.length && h("div", {}, h("small", {}, "Labels "), chips(grant.labels)),
        grant.kind !== "run" && !!grant.parent_id && !!grant.scope?.tools?.length && h("small", {},
          grant.kind === "envelope" ? "The task's conditions and budgets apply too, as do the conditions of the grants above." : "The conditions of the grants above apply too.")),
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
