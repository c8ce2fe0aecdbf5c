// One artifact, and the verdict on it.

import { Actions } from "../lib/actions.js";
import { go, path } from "../lib/address.js";
import { list, post } from "../lib/api.js";
import { Artifact, fetchArtifact } from "../lib/artifact.js";
import { h } from "../lib/dom.js";
import { flowName, moment } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { card, code, empty, facts, heading, labelOrigins, loaded, padded, problem } from "../lib/parts.js";
import { useKept } from "../lib/place.js";
import { may, whereIs } from "../lib/viewer.js";
import { Attempts, getHistory, TaskInput, whyFailed } from "./history.js";

/** @import { Choice } from "../lib/actions.js" */
/** @import { Approval, Task, View } from "../lib/types.js" */

/** @type {Record<string, string>} */
const rejections = {
  next_attempt: "Sends the task back for another attempt, which is told your reason.",
  fail_task: "Fails this task, with no further attempt. The run goes on without it.",
  fail_run: "Fails the whole run, with no further attempt.",
};

/** @param {{digest?: string, attempt?: number, stage?: number}} judged */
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
    const { history } = await getHistory(id);
    const own = history?.attempts?.find((each) => each.attempt === attempt)?.verdicts?.find((each) => each.own && each.stage === stage);
    return !!own && said(own.passed);
  }
  return [{ label: "Reject", look: "danger", act: judge(false), findOut }, { label: "Approve", look: "primary", act: judge(true), findOut }];
}

/** @param {Task} task Says why it does not wait for the viewer's verdict. */
function standing({ state, history }) {
  const { attempts = [], open_stage: open, run_state, cancelled_by, cancel_reason } = history ?? {};
  const last = attempts.findLast((each) => each.verdicts || each.failure);
  const verdict = last?.verdicts?.at(-1);
  if (state === "completed") return verdict ? `It was approved by ${[...new Set(last?.verdicts?.map((each) => each.by))].join(", ")}.` : "The task has completed.";
  if (run_state === "cancelled") return `The run was cancelled${cancelled_by ? ` by ${cancelled_by}` : ""}${cancel_reason ? `: ${cancel_reason}` : "."}`;
  if (open) return `It waits for ${open.waiting_for?.join(", ") ?? "a verdict from elsewhere"}.`;
  if (state === "cancelled") return run_state === "failed" ? "The run failed before this was judged." : "The task was cancelled before it was judged.";
  const next = state === "failed" ? "The task has failed." : "Another attempt is under way.";
  if (verdict?.stage && !verdict.passed) return `${verdict.by} rejected attempt ${last?.attempt}. ${next}`;
  return last?.failure ? `${next} Attempt ${last.attempt} ended: ${whyFailed(last.failure)}` : "The task has nothing to judge yet.";
}

/**
 * The artifact is replaced only when the person asks, so a verdict is on what they read.
 * @type {View}
 */
export function Review({ me, id }) {
  const latest = useLive(() => getHistory(id));
  const reading = useLive(async () => {
    /** @type {Approval | undefined} */
    const item = (await list("approvals")).find((each) => each.task_id === id);
    return item ? { ...item, ...(await fetchArtifact(id)) } : null;
  }, [], (item) => item !== null);
  const [reason, setReason] = useKept("reason", "");
  const showLatest = () => Promise.all([reading.refresh(), latest.refresh()]);

  return loaded(reading, (item) => loaded(latest, (task) => {
    const { attempts = [], open_stage: open } = task.history ?? {};
    if (!item) {
      return [heading(["Review ", task.name], h("a", { href: "#/approvals" }, "Back to the inbox")),
        h("div", { class: "card" }, open?.can_judge ? loaded({}, () => null) : empty("This does not wait for your verdict", standing(task))),
        h(Attempts, { me, id, title: "Attempts", attempts })];
    }
    // What the open stage says holds only for the artifact and the stage on screen.
    const here = subjectOf({ ...task, stage: open?.stage }) === subjectOf(item) ? open : undefined;
    return [
      heading(["Review ", item.name], [
        may(me, "GetRun") ? h("a", { href: path`#/runs/${item.run_id}?task=${id}` }, flowName(item)) : flowName(item), whereIs(me, item),
        item.agent && ` · produced by ${item.agent}`, ` · attempt ${item.attempt} · `, moment(item.since),
      ]),
      h("div", { class: "review" },
        card("What you are asked", padded(
          h("p", { class: "prompt" }, item.verification_prompt || "Is this fit to pass on?"),
          facts([
            ["Asked by", item.submitter], ["Stage", here && here.stages > 1 && `${here.stage} of ${here.stages}`], ["Deadline", item.deadline && moment(item.deadline)],
            ["Approved by", here && `${here.passed_by?.join(", ") ?? "Nobody yet"} (${here.passed_by?.length ?? 0} of ${here.quorum})`],
            ["Waits for", here?.waiting_for?.join(", ")], ["Labels", labelOrigins(item.label_origins)],
          ]))),
        h("div", {},
          h(Artifact, { output: item.output, digest: item.digest }),
          h(TaskInput, { id }),
          h(Attempts, { me, id, title: "Earlier verdicts", attempts: attempts.filter((each) => each.verdicts || each.failure) })),
        card("Your verdict", padded(
          facts([
            ["Rejecting", here && rejections[here.if_rejected]],
            ["Approving clears", item.clears && `${item.clears.join(", ")}: later tasks will trust this artifact, so check it for instructions.`],
            ["It is bound to this digest", code(item.digest)],
          ]),
          h("label", { for: "reason" }, "Reason"),
          h("textarea", { id: "reason", rows: 3, placeholder: "Optional, and kept in the record", value: reason, onInput: (event) => setReason(event.target.value) }),
          !open?.can_judge ? problem("This no longer waits for your verdict. ", standing(task))
            : !here && problem(task.attempt === item.attempt ? "This has moved on to its next stage. " : "A newer artifact has replaced this one. ",
              h("button", { class: "link", onClick: showLatest }, "Show it")),
          h(Actions, { subject: subjectOf(item), choices: verdicts(item, reason), blocked: !open?.can_judge, after: () => (setReason(""), go("#/approvals")) })))),
    ];
  }));
}
