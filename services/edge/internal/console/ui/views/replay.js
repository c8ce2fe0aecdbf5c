// What a draft of a policy would have done to the recorded calls.

import { useAttempt } from "../lib/actions.js";
import { path } from "../lib/address.js";
import { refusal, Refusal, request } from "../lib/api.js";
import { h, useState } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { badge, card, code, facts, padded, problem, table, tabs } from "../lib/parts.js";
import { revealed, useKept } from "../lib/place.js";
import { warning } from "../lib/policy.js";
import { may } from "../lib/viewer.js";

/** @import { Rules } from "../lib/policy.js" */
/** @import { Identity, Warning } from "../lib/types.js" */
/** @typedef {{call_id?: string, rule?: string, effect: string, was: string, tool: string, caller: string, run_id?: string, time: string}} Change */
/**
 * @typedef {{calls?: number, denied?: number, held?: number, over_budget?: number, reported?: number, unreadable?: number, changed_count?: number,
 *   changed?: Change[], rules?: {id: string, calls?: number}[], sources?: {field: string, results?: number, unreadable?: number}[], warnings?: Warning[]}} Replayed
 */

/** @type {Record<string, number>} */
const periods = { "24 hours": 1, "7 days": 7, "30 days": 30, "All time": 0 };
/** @type {Record<string, string>} */
const effects = { allow: "allowed", deny: "denied", approve: "held", over_budget: "over budget" };
// A replay reads the namespace from its first commit.
const patience = 300_000;

/**
 * The edge reads the YAML. The draft is nested in the request, one line down, so a refusal's line numbers are moved back.
 * @param {string} draft
 * @param {number} days
 * @returns {Promise<Replayed>}
 */
async function replay(draft, days) {
  const lines = draft.replace(/^\ufeff/, "").replace(/^---[ \t]*$/m, "").split("\n").map((line) => "  " + line);
  const body = ["policy:", ...lines, days ? `since: "${new Date(Date.now() - days * 86_400_000).toJSON()}"` : ""].join("\n");
  return request("/policy/replay", { method: "POST", type: "application/yaml", body, patience }).then(JSON.parse, (error) => {
    throw error instanceof Refusal ? refusal(error.status, error.message.replace(/\bline (\d+)/g, (_, n) => `line ${n - 1}`)) : error;
  });
}

/**
 * @param {Identity} me
 * @param {Replayed} found
 */
function results(me, { calls, denied, held, over_budget, reported, unreadable, changed_count = 0, changed = [], rules = [], sources = [], warnings }) {
  const figures = Object.entries({ Calls: calls, "Would change": changed_count, Denied: denied, Held: held, "Over budget": over_budget, Reported: reported, Unreadable: unreadable });
  return [
    padded(
      facts(figures.map(([name, n = 0]) => [name, h("span", { class: "figure" }, n.toLocaleString())])),
      facts(rules.map(({ id, calls = 0 }) => [id, count(calls, "call")]), "inline"),
      warnings?.map(warning),
      sources.map(({ field, results = 0, unreadable }) => !!unreadable && problem(code(field), ` could not read ${unreadable} of ${count(results, "result")}.`))),
    changed.length > 0 && table(["Call", "Caller", "Was", "Would be", "Rule"], changed, (call) => String(changed.indexOf(call)), (call) => [
      [h("strong", {}, call.tool), h("small", {}, moment(call.time), call.run_id && may(me, "GetRun") && [" · ", h("a", { href: path`#/runs/${call.run_id}` }, "its run")])],
      call.caller, badge(effects[call.was]), badge(effects[call.effect]), call.rule,
    ], 50),
    changed_count > changed.length && padded(`Only the first ${count(changed.length, "change")} are listed.`),
  ];
}

/** @param {{me: Identity, stored?: Rules}} props */
export function Replay({ me, stored }) {
  const [draft, setDraft] = useKept("draft", "");
  const [period, setPeriod] = useKept("period", "7 days");
  const [last, setLast] = useState(/** @type {{draft: string, period: string, found: Replayed} | undefined} */ (undefined));
  const { attempt, busy, failure } = useAttempt();
  const run = () => attempt(async () => (setLast(undefined), setLast({ draft, period, found: await replay(draft, periods[period]) })));
  return [
    card([h("h2", {}, "Replay a draft"), stored && !draft && h("button", { class: "link", onClick: () => setDraft(JSON.stringify(stored, null, 2)) }, "Start from the stored policy")], padded(
      h("label", { for: "draft" }, "A policy, in YAML or JSON. It is not stored, and no tool is called."),
      h("textarea", { id: "draft", rows: 9, spellcheck: false, autocapitalize: "off", value: draft, onInput: (event) => setDraft(event.target.value) }),
      failure,
      h("div", { class: "actions spread" }, tabs("Period", Object.keys(periods), period, setPeriod),
        h("button", { class: "primary", "aria-busy": busy, "aria-disabled": !draft.trim(), onClick: () => draft.trim() && run() }, "Replay")))),
    last && revealed("replayed", card([h("h2", {}, "What it would have done"),
      last.draft === draft && last.period === period ? h("span", { class: "muted" }, period) : badge("changed since this replay")], results(me, last.found))),
  ];
}
