// Shows what a revocation would end, before anything does.

import { Confirm } from "../lib/actions.js";
import { list, post, refusal, Refusal } from "../lib/api.js";
import { h, useRef, useState } from "../lib/dom.js";
import { count, flowName } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { badge, loaded } from "../lib/parts.js";
import { gradually } from "../lib/place.js";

/** @import { Grant, Identity } from "../lib/types.js" */

const kinds = ["entity", "token", "run", "envelope"];

/** @param {Grant} grant */
export const grantTitle = (grant) =>
  [h("span", { class: "kind", "data-kind": grant.kind }, grant.kind), h("strong", {}, grant.kind === "run" ? flowName(grant) : grant.holder)];

/** @param {{me: Identity, grant: Grant, close: () => void, after: () => unknown}} props */
export function Revoke({ me, grant, close, after }) {
  /** @returns {Promise<Grant[]>} */
  const load = () => list("grants", { under: grant.id });
  const live = useLive(load);
  const read = useRef(/** @type {Set<string> | undefined} */ (undefined));
  read.current ??= live.data && new Set(live.data.map((each) => each.id));
  // A busy agent's list never stands still, and it must still be possible to revoke it.
  const [whatever, setWhatever] = useState(false);
  const isNew = (/** @type {Grant} */ each) => !read.current?.has(each.id);

  const below = (live.data ?? []).filter((each) => each.id !== grant.id)
    .sort((a, b) => +isNew(b) - +isNew(a) || kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
  const tally = [...Map.groupBy(below, (each) => each.kind)].map(([kind, all]) => count(all.length, kind));
  const grown = below.some(isNew);

  async function act() {
    if (!whatever && (await load()).some(isNew)) {
      await live.refresh();
      throw refusal(409, "nothing was revoked, since the list has changed");
    }
    await post("/revoke", { id: grant.id });
    return `Revoked the ${grant.kind} of ${grant.holder}.`;
  }
  const findOut = async () => !(await load().catch((error) => (error instanceof Refusal && error.status === 404 ? [] : Promise.reject(error)))).length
    && `The ${grant.kind} of ${grant.holder} has ended.`;

  return h(Confirm, {
    title: `Revoke this ${grant.kind} in ${grant.namespace === "*" ? "all namespaces" : grant.namespace}?`,
    subject: grant.id, close, after, blocked: !live.data || (grown && !whatever),
    choices: [{ label: below.length ? `Revoke ${count(below.length + 1, "grant")}` : "Revoke", look: "danger solid", act, findOut }],
  }, loaded(live, (doomed) => [
    h("p", {}, below.length ? `It ends at once, and takes down ${new Intl.ListFormat("en").format(tally)} with it.` : "It ends at once. Nothing hangs below it.",
      " This cannot be undone."),
    gradually("doomed " + grant.id, [grant, ...below], 50, (shown, more) => [
      h("ul", { class: "doomed" }, shown.map((each) => h("li", { key: each.id }, grantTitle(each), isNew(each) && badge("new"), h("small", { class: "id" }, each.task_id ?? each.id)))),
      more,
    ]),
    doomed.some((each) => each.id === me.grant_id) && h("p", { class: "problem" }, "You signed in with this authority, and will be signed out."),
    (grown || whatever) && h("label", { class: "problem consent", role: "alert" },
      h("input", { type: "checkbox", checked: whatever, onChange: () => setWhatever(!whatever) }),
      "This list has grown since you opened it. End what is new too, and whatever else joins it."),
  ]));
}
