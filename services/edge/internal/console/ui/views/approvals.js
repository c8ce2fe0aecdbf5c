import { path } from "../lib/address.js";
import { list } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { flowName, moment } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { empty, heading, loaded, table } from "../lib/parts.js";
import { whereIs } from "../lib/viewer.js";

/** @import { Approval, View } from "../lib/types.js" */

/** @returns {Promise<Approval[]>} */
export const waiting = () => list("approvals");

/** @type {View} */
export function Approvals({ me }) {
  return [
    heading("Approvals", "Work that goes no further until you have judged it."),
    h("div", { class: "card" }, loaded(useLive(waiting), (found) => (found.length
      ? table(["Task", "Question", "Produced by", "Waiting since"], found, (item) => item.task_id, (item) => [
        [h("a", { class: "row", href: path`#/approvals/${item.task_id}` }, item.name), h("small", {}, flowName(item), whereIs(me, item))],
        h("span", { class: "clamped" }, item.verification_prompt), item.agent, moment(item.since),
      ])
      : empty("Nothing waits for you", "An artifact appears here when a flow names you, or a group of yours, as its validator.")))),
  ];
}
