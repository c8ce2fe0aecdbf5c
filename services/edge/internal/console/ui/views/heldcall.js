// One held tool call, and the decision on it.

import { Actions } from "../lib/actions.js";
import { go, path } from "../lib/address.js";
import { pages, post } from "../lib/api.js";
import { Artifact } from "../lib/artifact.js";
import { h, useRef } from "../lib/dom.js";
import { entriesOf, field, parseExact } from "../lib/exact.js";
import { moment } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { card, code, empty, facts, heading, labelOrigins, loaded, padded } from "../lib/parts.js";
import { useKept } from "../lib/place.js";
import { may } from "../lib/viewer.js";

/** @import { Choice } from "../lib/actions.js" */
/** @import { Query } from "../lib/address.js" */
/** @import { Value } from "../lib/exact.js" */
/** @import { Identity, Label, View } from "../lib/types.js" */
/** @typedef {{id: string, reason?: string, approvers?: string[], quorum?: number, independent?: boolean, approved_by?: string[]}} Rule */
/**
 * `exact` has the arguments as they were written.
 * @typedef {{id: string, tool: string, exact?: Value, digest: string, caller: string, owner?: string, namespace: string, run_id?: string, task_id?: string,
 *   rule?: string, reason?: string, rules?: Rule[], held_at: string, expires_at: string, state: string, can_decide?: boolean, rejected_by?: string,
 *   label_origins?: Label[]}} HeldCall
 */

/** @param {Query} query */
export async function heldCalls(query, enough = Infinity) {
  /** @type {HeldCall[]} */
  const calls = [];
  for await (const text of pages("/approvals/calls", query)) {
    const page = JSON.parse(text).calls;
    for (const [i, call] of entriesOf(field(parseExact(text), "calls"))) calls.push({ ...page[i], exact: field(call, "arguments") });
    if (calls.length >= enough) break;
  }
  return calls;
}

/**
 * @param {string} id
 * @param {string} [run_id]
 */
const find = async (id, run_id) => (await heldCalls({ id, run_id, ended: "true" })).at(0) ?? null;

/** @param {HeldCall} call */
const approversOf = ({ rules = [] }) => [...new Set(rules.flatMap((rule) => rule.approved_by ?? []))];

/**
 * Says what has become of a call that does not wait for the viewer.
 * @param {Identity} me
 * @param {HeldCall | null} call
 */
function standing(me, call) {
  if (!call) return "This call has expired, or its caller's token has ended.";
  if (call.state === "rejected") return `${call.rejected_by === me.name ? "You" : call.rejected_by} rejected the call to ${call.tool}.`;
  if (call.state === "expired") return "This call expired before it was decided.";
  if (call.state === "withdrawn") return "This call was withdrawn: its task or its caller's token ended first.";
  if (approversOf(call).includes(me.name)) return `You approved the call to ${call.tool}.${call.state === "pending" ? " It waits for others too." : ""}`;
  return call.state === "pending" ? "This call waits for other people." : `${approversOf(call).join(", ")} approved the call to ${call.tool}.`;
}

/**
 * @param {Identity} me
 * @param {HeldCall} call
 * @param {string} reason
 * @returns {Choice[]}
 */
function decisions(me, { id, digest, run_id }, reason) {
  const decide = (/** @type {boolean} */ approved) => async () => standing(me, await post(path`/approvals/calls/${id}/decide`, { approved, digest, reason }));
  const findOut = () => find(id, run_id).then((now) => !now?.can_decide && standing(me, now));
  return [{ label: "Reject", look: "danger", act: decide(false), findOut }, { label: "Approve", look: "primary", act: decide(true), findOut }];
}

/** @param {Rule} rule */
const drawRule = ({ id, reason, approvers = [], quorum = 1, independent, approved_by: by = [] }) => h("div", { class: "rule" },
  reason && h("p", { class: "prompt" }, reason),
  facts([
    ["Rule", code(id)], ["Approvers", approvers.join(", ") + (independent ? ", but not the call's owner" : "")],
    ["Approved by", `${by.join(", ") || "Nobody yet"} (${by.length} of ${quorum})`],
  ]));

/** @type {View} */
export function HeldCallPage({ me, id, query }) {
  const live = useLive(() => find(id, query.run));
  const [reason, setReason] = useKept("reason", "");
  // A call's arguments never change, and stay on screen after the gateway has stopped giving them.
  const read = useRef(/** @type {HeldCall | null | undefined} */ (null));
  if (!read.current?.exact) read.current = live.data ?? read.current;

  return loaded(live, (now) => {
    const call = read.current;
    if (!call) {
      return [heading("Held call", code(id)), h("div", { class: "card" }, empty("This does not wait for your decision",
        "It has expired, its caller's token has ended, or its rules do not name you. ", h("a", { href: "#/approvals" }, "Back to the inbox")))];
    }
    return [
      heading(["Held call to ", call.tool], [
        `Called by ${call.caller}`, call.owner && call.owner !== call.caller && ` for ${call.owner}`, ` in ${call.namespace} · `, moment(call.held_at),
        call.run_id && may(me, "GetRun") && [" · ", h("a", { href: path`#/runs/${call.run_id}?task=${call.task_id ?? ""}` }, "Its run")],
      ]),
      h("div", { class: "review" },
        card("Why it is held", padded((now ?? call).rules?.map(drawRule), call.label_origins && facts([["The caller's labels", labelOrigins(call.label_origins)]]))),
        call.exact
          ? h(Artifact, { title: "Arguments", output: call.exact, digest: call.digest, exact: true })
          : card("Arguments", padded(h("p", { class: "muted" }, "They are shown only while the call waits for you."))),
        card("Your decision", padded(
          !now?.can_decide && h("p", { class: "standing", role: "status" }, standing(me, now)),
          call.can_decide && [
            facts([["Approving", "Lets this one call be sent, with exactly these arguments."], ["Expires", moment(call.expires_at)], ["It is bound to this digest", code(call.digest)]]),
            h("label", { for: "reason" }, "Reason"),
            h("textarea", { id: "reason", rows: 2, placeholder: "If you reject it, the caller is told why.", value: reason, onInput: (event) => setReason(event.target.value) }),
            h(Actions, { subject: call.digest, choices: decisions(me, call, reason), blocked: !now?.can_decide, after: () => (setReason(""), go("#/approvals")) }),
          ]))),
    ];
  });
}
