// How a task came to be where it is: what it was given, and each attempt.

import { path } from "../lib/address.js";
import { get, request } from "../lib/api.js";
import { Artifact, fetchArtifact, readable } from "../lib/artifact.js";
import { h, useMemo } from "../lib/dom.js";
import { entriesOf, field, parseExact } from "../lib/exact.js";
import { moment, sentence, words } from "../lib/format.js";
import { useOnce } from "../lib/live.js";
import { card, loaded, padded } from "../lib/parts.js";
import { folded } from "../lib/place.js";

/** @import { Value } from "../lib/exact.js" */
/** @import { Attempt, Failure, Identity, Task, Verdict } from "../lib/types.js" */

/** @type {Record<string, string>} */
const absences = {
  not_started: "The task has not started.", erased: "It has expired or been erased.", too_large: "It is too large to show.",
  withheld: "It was given earlier tasks' artifacts, which are shown only to those who may read the run.",
};
const given = { item: "Item", input: "Input", inputs: "From earlier tasks" };

/**
 * @param {string} id
 * @returns {Promise<Task>}
 */
export const getHistory = (id) => get(path`/task/${id}`, { history: "true" });

/** @param {{id: string, input?: Value}} props */
function Given({ id, input }) {
  return useMemo(() => {
    const missing = field(input, "missing");
    const parts = Object.entries(given).flatMap(([name, title]) => {
      const value = field(input, name);
      if (!value || ("text" in value ? value.kind === "literal" && value.text === "null" : !entriesOf(value).length)) return [];
      const draw = () => h("div", { class: "given" }, readable(value, `${id} ${name}`));
      return name === "inputs" ? folded(`${id} ${name}`, title, draw) : h("div", {}, h("h3", {}, title), draw());
    });
    const absence = missing && "text" in missing ? absences[missing.text] : !parts.length && "Nothing.";
    return padded(parts, absence && h("p", { class: "muted" }, absence));
  }, [input]);
}

/** @param {{id: string}} props It is fetched once, since each read of an earlier task's artifact is recorded. */
export function TaskInput({ id }) {
  const live = useOnce(async () => parseExact(await request(path`/task/${id}`, { query: { input: "true" } })));
  return card("What the task was given", loaded(live, (task) => h(Given, { id, input: field(task, "input") })));
}

/** @param {Failure} failure */
export function whyFailed({ cause = "", reason }) {
  if (!reason) return sentence(words(cause));
  return cause === "rejected" && !reason.startsWith(cause) ? `Rejected: ${reason}` : reason;
}

/**
 * @param {Verdict} verdict
 * @param {boolean} lapsed Its attempt has failed.
 */
const drawVerdict = ({ by, passed, reason, stage, time }, lapsed) => h("p", { "data-state": !passed ? "failed" : lapsed ? "cancelled" : "completed" },
  h("strong", {}, stage ? `${passed ? "Approved" : "Rejected"} by ${by}` : "Failed its checks"), reason && [": ", h("span", { class: "text" }, reason)],
  h("small", {}, passed && lapsed && " · no longer counts", !!stage && ` · stage ${stage}`, " · ", moment(time)));

/** @param {{id: string, attempt: number}} props */
const Output = ({ id, attempt }) => loaded(useOnce(() => fetchArtifact(id, attempt)), (artifact) => h(Artifact, { ...artifact, title: "Output" }));

/** @param {{me: Identity, id: string, title: string, attempts: Attempt[]}} props */
export function Attempts({ me, id, title, attempts }) {
  const observes = me.scope?.actions?.includes("observe");
  return attempts.length > 0 && card(title, h("ol", { class: "attempts" }, attempts.map(({ attempt, agent, digest, verdicts = [], failure }) =>
    h("li", { key: attempt },
      h("h3", {}, `Attempt ${attempt}`, h("span", { class: "muted" }, agent ? ` by ${agent}` : "")),
      verdicts.map((verdict) => drawVerdict(verdict, !!failure)),
      // A rejection is the attempt's failure too, and is told once.
      failure && verdicts.every((verdict) => verdict.passed) &&
        h("p", { "data-state": "failed" }, h("strong", {}, "Failed"), ": ", h("span", { class: "text" }, whyFailed(failure)), h("small", {}, " · ", moment(failure.time))),
      digest && failure && observes && folded(`${id} output ${attempt}`, `Output of attempt ${attempt}`, () => h(Output, { id, attempt }))))));
}
