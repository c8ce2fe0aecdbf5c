// The inbox: artifacts and held calls that wait for the viewer, oldest first.

import { path, search } from "../lib/address.js";
import { list } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { entriesOf, stringify } from "../lib/exact.js";
import { flowName, moment } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { empty, heading, loaded, table } from "../lib/parts.js";
import { whereIs } from "../lib/viewer.js";
import { HeldCallPage, heldCalls } from "./heldcall.js";
import { Review } from "./review.js";

/** @import { HeldCall } from "./heldcall.js" */
/** @import { Approval, View } from "../lib/types.js" */
/** @typedef {{href: string, name: string, title: string, kind: string, namespace?: string, question?: string, by?: string, since: string}} Row */

const valuesInTitle = 4;
const charactersInValue = 60;

/**
 * @param {Approval} item
 * @returns {Row}
 */
const artifactRow = (item) => ({
  href: path`#/approvals/${item.task_id}`, name: item.name, title: item.title ?? item.run_id, namespace: item.namespace,
  kind: `Artifact of ${flowName(item)}${item.attempt > 1 ? `, attempt ${item.attempt}` : ""}`, question: item.verification_prompt, by: item.agent, since: item.since,
});

/**
 * @param {HeldCall} call
 * @returns {Row}
 */
function callRow(call) {
  const given = entriesOf(call.exact);
  const values = given.slice(0, valuesInTitle).map(([key, value]) => {
    const text = `${key}: ${"text" in value ? value.text : stringify(value)}`;
    return text.length > charactersInValue ? text.slice(0, charactersInValue).toWellFormed() + "…" : text;
  });
  return {
    href: path`#/approvals/${call.id}` + search({ run: call.run_id }), name: call.tool, title: values.join(", ") + (given.length > valuesInTitle ? ", …" : ""),
    namespace: call.namespace, kind: "Held call", question: call.reason ?? call.rule, by: call.caller, since: call.held_at,
  };
}

/** Gives all that waits, or at least `enough` of it. */
export async function waiting(enough = Infinity) {
  const [artifacts, calls] = await Promise.all([list("approvals", { page_size: Math.min(enough, 500) }, enough), heldCalls({}, enough)]);
  return [...artifacts.map(artifactRow), ...calls.filter((call) => call.can_decide).map(callRow)].sort((a, b) => Date.parse(a.since) - Date.parse(b.since));
}

/** @type {View} */
export function Approvals({ me }) {
  return [
    heading("Approvals", "Work and tool calls that go no further until you have decided."),
    h("div", { class: "card inbox" }, loaded(useLive(waiting), (rows) => (rows.length
      ? table(["What", "Question", "From", "Waiting since"], rows, (row) => row.href, (row) => [
        [h("a", { class: "row", href: row.href }, row.name, " ", h("span", { class: "clamped" }, row.title)), h("small", {}, row.kind, whereIs(me, row))],
        row.question && h("span", { class: "clamped" }, row.question), row.by, moment(row.since),
      ])
      : empty("Nothing waits for you", "An artifact or a tool call appears here when a flow or a policy names you, or a group of yours.")))),
  ];
}

/** @type {View} */
export const ApprovalPage = (props) => h(props.id.startsWith("apr_") ? HeldCallPage : Review, props);
