// The task that is selected in a run.

import { path } from "../lib/address.js";
import { Artifact, fetchArtifact } from "../lib/artifact.js";
import { Rules } from "../lib/calls.js";
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { graph } from "../lib/graph.js";
import { useLive, useOnce } from "../lib/live.js";
import { badge, card, code, facts, labelOrigins, loaded, padded } from "../lib/parts.js";
import { revealed, useKept } from "../lib/place.js";
import { Attempts, getHistory, TaskInput, whyFailed } from "./history.js";

/** @import { Item } from "../lib/graph.js" */
/** @import { Identity, Task } from "../lib/types.js" */

/** @param {{id: string}} props */
const TaskArtifact = ({ id }) => loaded(useOnce(() => fetchArtifact(id)), (artifact) => revealed(id, h(Artifact, artifact)));

/** @param {{me: Identity, task: Task, inner: Item[], find: (id?: string) => Task | undefined, select: (id: string) => void}} props */
export function TaskCard({ me, task, inner, find, select }) {
  const { task_id: id, state, kept } = task;
  const { data } = useLive(() => getHistory(id), [state, task.attempt], (now) => now.history?.run_state !== "running");
  const { attempts = [], first_failure: first, open_stage: open, allowances = [] } = data?.history ?? {};
  // Reading an artifact is recorded, and an input may have some, so they wait to be asked for. A failure is not understood without its input.
  const [reading, setReading] = useKept("reading " + id, false);
  const [showsInput, showInput] = useKept("input " + id, state === "failed");
  const link = (/** @type {Task | undefined} */ other) => other && h("button", { class: "link", onClick: () => select(other.task_id) }, other.name);
  return [
    revealed(id, card(
      [h("h2", {}, task.name, " ", badge(state)), h("div", { class: "actions" },
        state === "completed" && h("button", { "aria-expanded": reading, onClick: () => setReading(!reading) }, reading ? "Hide the artifact" : "Read the artifact"),
        h("button", { "aria-expanded": showsInput, onClick: () => showInput(!showsInput) }, showsInput ? "Hide the input" : "Show the input"),
        open?.can_judge && h("a", { class: "button", href: path`#/approvals/${id}` }, "Review"),
        h("button", { class: "quiet", onClick: () => select("") }, "Close"))],
      padded(facts([
        ["Agent", task.agent], ["Attempt", task.attempt], ["Waits for", task.waiting_for], ["Deadline", task.deadline && moment(task.deadline)],
        ["Part of", link(find(task.parent_id))], ["Labels", labelOrigins(task.label_origins)],
        ["Kept from", kept && [h("a", { href: path`#/runs/${kept.run_id}` }, "An earlier run"), kept.verified_by && `, where ${kept.verified_by.join(", ")} passed it`]],
        ["First failure", first && [first.task_id !== id && [link(find(first.task_id)), ": "], whyFailed(first)]],
        ["Last failure", task.reason !== first?.reason && task.reason], ["Digest", task.digest && code(task.digest)],
        ["May call", allowances[0]?.rules && allowances.map((allowance) => h(Rules, { allowance }))],
      ])),
      inner.length > 0 && graph(inner, undefined, select))),
    reading && h(TaskArtifact, { id }),
    showsInput && h(TaskInput, { key: String(state === "pending"), id }),
    attempts.some((each) => each.verdicts || (each.failure && (each.agent || each.digest))) && h(Attempts, { me, id, title: "Attempts", attempts }),
  ];
}
