// A run's events, newest first.

import { path, search, setQuery } from "../lib/address.js";
import { CallOf, RefusedBy } from "../lib/calls.js";
import { h } from "../lib/dom.js";
import { count, duration, sentence, words } from "../lib/format.js";
import { card, chips, empty, tabs } from "../lib/parts.js";
import { useKept } from "../lib/place.js";

/** @import { Call } from "../lib/calls.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Bid, RunEvent } from "../lib/types.js" */
/** @typedef {RunEvent & Call & {run_id?: string, source: string}} Entry */

const step = 100;

/** @type {Record<string, RegExp>} */
const kinds = {
  All: /./, Bids: /^(TASK_POSTED|BID_|TASK_ASSIGNED)/, Envelopes: /^ENVELOPE_/, "Tool calls": /^(TOOL|CALL)_/, Refusals: /_REFUSED$/, Verdicts: /^(VERIFICATION|CHECKS)_/,
};

/** @param {Bid} bid */
const terms = (bid) => [bid.agent, ...Object.entries({ cost: bid.cost, seconds: bid.duration_secs, confidence: bid.confidence, score: bid.score })
  .flatMap(([name, value]) => (value === undefined ? [] : `${name} ${+value.toFixed(3)}`))].join(", ");

/** @param {Entry} event */
const call = (event) => h(CallOf, { event, exact: event.source });

/** @type {Record<string, (event: Entry) => [string, Child?]>} */
const tellings = {
  TASK_POSTED: (e) => [(e.attempt ?? 1) > 1 ? `Posted again, attempt ${e.attempt}` : "Posted for bids", chips(e.required_capabilities)],
  BID_PLACED: (e) => ["Bid", e.bids?.map(terms).join("; ")],
  TASK_ASSIGNED: (e) => [`Won by ${e.agent}`, (e.bids?.length ?? 0) > 1 && e.bids?.map(terms).join("; ")],
  ENVELOPE_ISSUED: (e) => ["Envelope issued", chips(e.tools) ?? "with no tools"],
  PROGRESS_UPDATE: (e) => ["Progress", e.message],
  TOOL_CALLED: (e) => ["Tool called", [call(e), " ", e.outcome && words(e.outcome)]],
  TOOL_RETURNED: (e) => ["Tool returned", `${e.tool}: ${words(e.outcome ?? "")}`],
  TOOL_REFUSED: (e) => ["Tool refused", call(e)],
  CALL_HELD: (e) => ["Call held", [call(e), " ", h("a", { href: path`#/approvals/${e.approval_id ?? ""}` + search({ run: e.run_id }) }, "under ", e.approval_rules?.join(", "))]],
  CALL_DECIDED: (e) => [e.approved ? "Call approved" : "Call rejected", [e.tool, e.outcome === "pending" && ", which waits for others too"]],
  MODEL_CALLED: (e) => ["Model called", `${e.usage?.model}, ${count((e.usage?.input_tokens ?? 0) + (e.usage?.output_tokens ?? 0), "token")}`],
  VERIFICATION_PENDING: (e) => ["Awaiting a verdict", [e.policy, e.validators?.join(", ")].filter(Boolean).join(": ")],
  VERIFICATION_PASSED: (e) => ["Verdict: passed", e.policy],
  VERIFICATION_FAILED: (e) => ["Verdict: rejected", e.policy],
};

/** @param {Entry} event */
function toneOf({ type, outcome }) {
  if (/(FAILED|REFUSED|UNRESPONSIVE)$/.test(type) || (outcome && !["ok", "approved", "pending"].includes(outcome))) return "failed";
  if (/(PASSED|COMPLETED)$/.test(type)) return "completed";
  return /^(VERIFICATION_PENDING|CALL_HELD)/.test(type) ? "verifying" : /^(ENVELOPE_ISSUED|TOOL_CALLED)/.test(type) ? "assigned" : "pending";
}

export function eventLog() {
  /** @type {Entry[]} */
  const entries = [];
  /** @type {Map<string | undefined, Entry>} */
  const calls = new Map();

  /** @param {string} source An event's JSON. A tool's return joins the row of its call. */
  function add(source) {
    /** @type {Entry} */
    const event = { ...JSON.parse(source), source };
    const called = event.type === "TOOL_RETURNED" && calls.get(event.call_id);
    if (event.type === "TOOL_CALLED") calls.set(event.call_id, event);
    if (called) called.outcome = event.outcome;
    else entries.push(event);
  }
  return { entries, add };
}

/** @param {{entries: Entry[], start: string, tasks?: Set<string>, kind?: string, select: (task: string) => void}} props Only the events of `tasks` are shown. */
export function Timeline({ entries, start, tasks, kind = "", select }) {
  const chosen = Object.hasOwn(kinds, kind) ? kind : "All";
  const [wanted, setWanted] = useKept("events " + chosen, step);

  /** @param {Entry} event */
  function row(event) {
    const [title, detail] = tellings[event.type]?.(event) ?? [sentence(words(event.type))];
    const why = [event.cause && !(event.reason && event.cause.endsWith("failed")) && words(event.cause), event.reason].filter(Boolean).join(": ");
    return h("li", { key: event.cursor, "data-state": toneOf(event), "data-type": event.type },
      h("time", { datetime: event.time, title: new Date(event.time).toLocaleString() }, "+", duration(Math.max(0, Date.parse(event.time) - Date.parse(start)))),
      h("span", { class: "dot" }),
      h("span", { class: "whose" }, event.task && h("button", { class: "link", onClick: () => select(event.task_id ?? "") }, event.task)),
      h("div", { class: "what" }, h("strong", {}, title), " ", detail, " ", why && h("span", { class: "why" }, why), h(RefusedBy, { event })),
      h("span", { class: "actor", title: `Under the grant ${event.grant_id}` }, event.actor));
  }

  const theirs = tasks ? entries.filter((event) => tasks.has(event.task_id ?? "")) : entries;
  const of = (/** @type {string} */ name) => theirs.filter((event) => kinds[name].test(event.type));
  const shown = of(chosen);
  return card(
    [h("h2", {}, "Timeline"),
      tabs("Kind of event", Object.keys(kinds), chosen, (events) => setQuery({ events }), (name) => [name, " ", h("small", {}, of(name).length.toLocaleString())])],
    shown.length ? h("ol", { class: "timeline" }, shown.slice(-wanted).reverse().map(row)) : empty("No such events", "They appear here as they happen."),
    shown.length > wanted && h("button", { class: "more", onClick: () => setWanted(wanted + 5 * step) },
      `Show earlier (${(shown.length - wanted).toLocaleString()} not shown)`));
}
