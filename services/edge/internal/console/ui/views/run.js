import { Confirm } from "../lib/actions.js";
import { path, setQuery } from "../lib/address.js";
import { get, post } from "../lib/api.js";
import { h, useMemo, useState } from "../lib/dom.js";
import { count, flowName, moment, sentence } from "../lib/format.js";
import { graph } from "../lib/graph.js";
import { useRedraw, useWhile } from "../lib/hooks.js";
import { follow, pause, useLive } from "../lib/live.js";
import { badge, card, code, explain, heading, loaded, problem } from "../lib/parts.js";
import { useKept } from "../lib/place.js";
import { may, whereIs } from "../lib/viewer.js";
import { Retry } from "./retry.js";
import { took } from "./runs.js";
import { TaskCard } from "./task.js";
import { eventLog, Timeline } from "./timeline.js";

/** @import { Item } from "../lib/graph.js" */
/** @import { Run, Task, View } from "../lib/types.js" */

// However fast events come, the run is fetched and drawn no more often than this.
const redrawMs = 250;

/**
 * Gives each task as the graph wants it. The key "" has those at the top.
 * @param {Task[]} tasks
 */
function itemsOf(tasks) {
  /** @type {Map<string, Item>} */
  const items = new Map([["", { id: "", name: "", after: [], inner: [] }]]);
  for (const { task_id: id, name, state, agent, depends_on: after = [] } of tasks) {
    items.set(id, { id, name, state, after, inner: [], note: [sentence(state), agent].filter(Boolean).join(" · ") });
  }
  for (const task of tasks) items.get(task.parent_id ?? "")?.inner.push(/** @type {Item} */ (items.get(task.task_id)));
  return items;
}

/** @param {string} task */
const select = (task) => setQuery({ task });

/**
 * @param {string} id
 * @returns {Promise<Run>}
 */
const getRun = (id) => get(path`/runs/${id}`);

/**
 * Gives a run and its events, both kept current.
 * @param {string} id
 */
function useRun(id) {
  const live = useLive(() => getRun(id), [id], (run) => run.state !== "running");
  const log = useMemo(eventLog, [id]);
  const [stopped, setStopped] = useState("");
  const redraw = useRedraw();
  useWhile((signal) => {
    let [behind, catchingUp] = [false, false];
    follow(id, signal, async (data) => {
      log.add(data);
      behind = true;
      if (catchingUp) return;
      for (catchingUp = true; behind && !signal.aborted; await pause(redrawMs)) {
        behind = false;
        redraw();
        await live.refresh();
      }
      catchingUp = false;
    }).catch((error) => setStopped(explain(error)));
  }, [id]);
  return { live, events: log.entries, stopped };
}

/** @param {{run: Run, close: () => void}} props */
function Cancel({ run: { run_id: id, namespace }, close }) {
  const [reason, setReason] = useKept("reason", "");
  const done = "The run is cancelled.";
  return h(Confirm, {
    title: `Cancel this run in ${namespace}?`, subject: id, close,
    choices: [{
      label: "Cancel the run", look: "danger solid",
      act: () => post(path`/runs/${id}/cancel`, { reason }).then(() => done),
      findOut: async () => (await getRun(id)).state === "cancelled" && done,
    }],
  },
  h("p", {}, "Its agents lose their envelopes at once. Recorded results stand."),
  h("label", {}, "Reason", h("input", { placeholder: "Optional, and kept in the record", value: reason, onInput: (event) => setReason(event.target.value) })));
}

/** @type {View} */
export function RunPage({ me, id, query }) {
  const { live, events, stopped } = useRun(id);
  const [asking, ask] = useState("");
  return loaded(live, (run) => {
    const { tasks = [] } = run;
    const items = itemsOf(tasks);
    const find = (/** @type {string | undefined} */ id) => tasks.find((each) => each.task_id === id);
    const task = find(query.task);
    const failed = tasks.find((each) => each.state === "failed" && !each.parent_id);
    const below = task ? [/** @type {Item} */ (items.get(task.task_id))] : [];
    for (const item of below) for (const child of item.inner) below.push(child);
    return [
      heading([flowName(run), " ", badge(run.state)],
        [code(run.run_id), whereIs(me, run), !!run.version && ` · version ${run.version}`, ` · started by ${run.submitter} `, moment(run.started_at), run.ended_at && ` · took ${took(run)}`,
          run.retry_of && [" · a retry of ", h("a", { href: path`#/runs/${run.retry_of}` }, "an earlier run")]],
        run.state === "running" && may(run, "CancelRun") && h("button", { class: "danger", onClick: () => ask("cancel") }, "Cancel run"),
        may(run, "RetryRun") && h("button", { onClick: () => ask("retry") }, "Retry")),
      run.reason && h("p", { class: "problem" }, run.reason, " ", failed && h("button", { class: "link", onClick: () => select(failed.task_id) }, "See why")),
      stopped && problem("This run's events have stopped. ", stopped),
      card([h("h2", {}, "Tasks"), h("span", { class: "muted" }, `${tasks.filter((each) => each.state === "completed").length} of ${count(tasks.length, "task")} completed`)],
        graph(items.get("")?.inner ?? [], query.task, select)),
      task && h(TaskCard, { key: task.task_id, me, task, find, inner: below[0].inner, select }),
      h(Timeline, { entries: events, start: run.started_at, tasks: task && new Set(below.map((item) => item.id)), kind: query.events, select }),
      asking && h(asking === "retry" ? Retry : Cancel, { run, close: () => ask("") }),
    ];
  });
}
