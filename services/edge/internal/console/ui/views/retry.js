// A retry, which is offered only with what its dry run found.

import { Confirm } from "../lib/actions.js";
import { go, path } from "../lib/address.js";
import { post, Refusal } from "../lib/api.js";
import { h, useRef, useState } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { useOnce } from "../lib/live.js";
import { code, facts, loaded, problem } from "../lib/parts.js";

/** @import { Run, Task } from "../lib/types.js" */
/** @typedef {{task: string, call_id: string, tool: string, outcome: string}} ActedCall */

const mostNamed = 12;

/** @type {Record<string, string>} */
const outcomes = { ok: "succeeded", error: "gave an error", unknown: "has no known outcome" };

/**
 * A run has one retry. If it has had it, this gives its id.
 * @param {string} id
 * @returns {Promise<{tasks?: Task[], acted_calls?: ActedCall[], retry?: string}>}
 */
const dryRun = (id) => post(path`/runs/${id}/retry`, { dry_run: true }).catch((error) => {
  if (error instanceof Refusal && error.reason === "ALREADY_RETRIED") return { retry: error.metadata.retry_id };
  throw error;
});

/** @param {Task[]} tasks */
const names = (tasks) => tasks.slice(0, mostNamed).map((task) => task.name).join(", ") + (tasks.length > mostNamed ? ` and ${tasks.length - mostNamed} more` : "");

/** @param {{run: Run, close: () => void}} props */
export function Retry({ run: { run_id: id, namespace }, close }) {
  const plan = useOnce(() => dryRun(id));
  const [agreed, agree] = useState(false);
  const started = useRef("");
  const acted = plan.data?.acted_calls ?? [];
  const found = (retry = "") => !!(started.current = retry) && "The retry has started.";
  return h(Confirm, {
    title: `Retry this run in ${namespace}?`, dismissal: "Not now", subject: id, close,
    blocked: !plan.data || !!plan.data.retry || (acted.length > 0 && !agreed),
    choices: [{
      label: "Start the retry", look: "primary",
      act: async () => found((await post(path`/runs/${id}/retry`, { repeat_calls: agreed })).run_id) || "",
      findOut: async () => found((await dryRun(id)).retry),
    }],
    after: () => go(path`#/runs/${started.current}`),
  }, loaded(plan, ({ tasks = [], retry }) => (retry ? h("p", {}, "It has been retried already. ", h("a", { href: path`#/runs/${retry}` }, "Open the retry")) : [
    h("p", {}, "This starts a new run of the same flow and input, under your authority and today's policy."),
    facts([
      ["Kept, as verified", names(tasks.filter((task) => task.kept && task.state === "completed")) || "Nothing"],
      ["Still to run", names(tasks.filter((task) => task.state !== "completed" && task.state !== "skipped"))],
    ]),
    acted.length ? [
      problem(`${count(acted.length, "call")} may have acted, and could be made again. Find out from the tool what happened first.`),
      h("ul", { class: "doomed" }, acted.map((call) =>
        h("li", {}, code(call.tool), `by ${call.task} ${outcomes[call.outcome] ?? call.outcome}`, h("span", { class: "id muted" }, call.call_id)))),
      h("label", { class: "consent" }, h("input", { type: "checkbox", checked: agreed, onChange: (event) => agree(event.target.checked) }), "I have checked, and these calls may be repeated"),
    ] : h("p", {}, "No call that may have acted would be repeated."),
  ])));
}
