// One artifact, and the verdict on it.

import { Actions } from "../lib/actions.js";
import { go, path } from "../lib/address.js";
import { get, post } from "../lib/api.js";
import { Artifact, fetchArtifact } from "../lib/artifact.js";
import { h } from "../lib/dom.js";
import { flowName, moment } from "../lib/format.js";
import { useLive, useOnce } from "../lib/live.js";
import { card, code, empty, facts, heading, labelOrigins, loaded, padded, problem } from "../lib/parts.js";
import { useKept } from "../lib/place.js";
import { may, whereIs } from "../lib/viewer.js";
import { waiting } from "./approvals.js";

/** @import { Choice } from "../lib/actions.js" */
/** @import { Approval, Task, View } from "../lib/types.js" */

/** @param {{digest: string, attempt: number, stage: number}} judged */
const subjectOf = ({ digest, attempt, stage }) => `${digest} ${attempt} ${stage}`;

/**
 * @param {Approval} item
 * @param {string} reason
 * @returns {Choice[]}
 */
function verdicts({ task_id: id, name, digest, attempt, stage }, reason) {
  const said = (passed = false) => `You ${passed ? "approved" : "rejected"} ${name}.`;
  const judge = (/** @type {boolean} */ passed) => () => post(path`/task/${id}/verify`, { passed, digest, attempt, stage, reason }).then(() => said(passed));
  async function findOut() {
    /** @type {Task} */
    const { history } = await get(path`/task/${id}`, { history: "true" });
    const own = history?.attempts?.find((each) => each.attempt === attempt)?.verdicts?.find((each) => each.own && each.stage === stage);
    return !!own && said(own.passed);
  }
  return [{ label: "Reject", look: "danger", act: judge(false), findOut }, { label: "Approve", look: "primary", act: judge(true), findOut }];
}

/**
 * The artifact is replaced only when the person asks, so a verdict is on what they read.
 * @type {View}
 */
export function Review({ me, id }) {
  const find = async () => (await waiting()).find((each) => each.task_id === id) ?? null;
  const latest = useLive(find);
  const reading = useOnce(async () => {
    const item = await find();
    return item && { ...item, ...(await fetchArtifact(id)) };
  });
  const [reason, setReason] = useKept("reason", "");
  const showLatest = () => Promise.all([reading.refresh(), latest.refresh()]);

  return loaded(reading, (item) => {
    if (!item) {
      return [heading("Approvals", ""), h("div", { class: "card" },
        empty("This does not wait for your verdict", "It may have been judged already. ", h("a", { href: "#/approvals" }, "Back to the inbox")))];
    }
    const [now, quorum] = [latest.data, item.quorum ?? 1];
    return [
      heading(["Review ", item.name], [
        may(me, "GetRun") ? h("a", { href: path`#/runs/${item.run_id}?task=${id}` }, flowName(item)) : flowName(item), whereIs(me, item),
        item.agent && ` · produced by ${item.agent}`, ` · attempt ${item.attempt} · `, moment(item.since),
      ]),
      h("div", { class: "review" },
        card("What you are asked", padded(
          h("p", { class: "prompt" }, item.verification_prompt || "Is this fit to pass on?"),
          facts([
            ["Started by", item.submitter], ["Stage", String(item.stage)], ["Validators", item.validators?.join(", ")],
            ["Approvals", quorum > 1 && `${item.passed_by?.length ?? 0} of ${quorum}`], ["Approved by", item.passed_by?.join(", ")],
            ["Labels", labelOrigins(item.label_origins)],
          ]))),
        h(Artifact, { output: item.output, digest: item.digest }),
        card("Your verdict", padded(
          facts([
            ["Approving clears", item.clears && `${item.clears.join(", ")}: later tasks will trust this artifact, so check it for instructions.`],
            ["It is bound to this digest", code(item.digest)],
          ]),
          h("label", { for: "reason" }, "Reason"),
          h("textarea", { id: "reason", rows: 3, placeholder: "If you reject it, the next attempt is told why.", value: reason, onInput: (event) => setReason(event.target.value) }),
          now === null && problem("This no longer waits for your verdict."),
          now && subjectOf(now) !== subjectOf(item) && problem(now.attempt === item.attempt ? "This has moved on to its next stage. " : "A newer artifact has replaced this one. ",
            h("button", { class: "link", onClick: showLatest }, "Show it")),
          h(Actions, { subject: subjectOf(item), choices: verdicts(item, reason), blocked: now === null, after: () => (setReason(""), go("#/approvals")) })))),
    ];
  });
}
