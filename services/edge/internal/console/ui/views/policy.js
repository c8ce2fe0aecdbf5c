import { search } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { badge, card, chips, code, empty, facts, heading, loaded, padded, table } from "../lib/parts.js";
import { folded } from "../lib/place.js";
import { effectOf } from "../lib/policy.js";
import { home, may, seesAll } from "../lib/viewer.js";
import { Events } from "./events.js";
import { Replay } from "./replay.js";

/** @import { Budget, Rule, Rules, Source } from "../lib/policy.js" */
/** @import { Identity, View } from "../lib/types.js" */
/** @typedef {{id: string, limit: string, spent: string, left: string, key_count?: number, keys?: {digest: string, spent: string, left: string}[]}} Balance */
/** @typedef {{version?: number, policy?: Rules, stored_by?: string, stored_at?: string, budgets?: Balance[]}} Stored */

/** @param {Balance} balance */
const spending = ({ id, limit, spent, left, key_count, keys = [] }) => [
  h("div", { class: "spending" }, h("meter", { value: +limit ? +spent / +limit : 1, "aria-hidden": true }), `${spent} spent, ${left} left`),
  !!key_count && folded("keys " + id, `the highest of ${count(key_count, "key")}`, () =>
    keys.map((key) => h("div", { key: key.digest }, h("code", { title: key.digest }, key.digest.slice(0, 12)), ` ${key.spent} spent, ${key.left} left`)), "muted"),
];

/** @param {Source} source */
const sourceCells = ({ tools, agents, labels, vouches }) =>
  [facts([["Tools", chips(tools)], ["Agents", chips(agents)]], "inline"), chips(labels), vouches && code(vouches)];

/**
 * @param {Identity} me
 * @param {Stored} stored
 */
function cards(me, { version, policy: { rules, budgets, sources, clearable } = {}, stored_at, budgets: balances = [] }) {
  const searches = may(me, "SearchAudit");
  const reports = (/** @type {string} */ id, /** @type {string} */ text) => h("a", { href: "#/search" + search({ reported: id }) }, text);
  /** @param {Rule | Budget} entry */
  const cells = (entry) => [
    [h("strong", {}, entry.id), entry.reason && h("small", {}, entry.reason)], effectOf(entry),
    entry.mode === "report" ? [badge("report only"), searches && h("small", {}, reports(entry.id, "Its reports"))] : badge("enforced"),
  ];
  const idOf = (/** @type {Rule | Budget} */ { id }) => id;
  return [
    card("Rules", rules ? table(["Rule", "What it does", "Mode"], rules, idOf, cells) : padded("None.")),
    budgets && card("Budgets", table(["Budget", "What it does", "Mode", "Now"], budgets, idOf, (budget) =>
      [...cells(budget), balances.filter(({ id }) => id === budget.id).map(spending)])),
    (sources || clearable) && card("Sources",
      sources && table(["From", "Gives the labels", "Vouches for"], sources, (source) => String(sources.indexOf(source)), sourceCells),
      clearable && padded(facts([["A stored flow may clear", chips(clearable)]], "inline"))),
    [...(rules ?? []), ...(budgets ?? [])].some(({ mode }) => mode === "report") && card([h("h2", {}, "Reports under this version"), searches && reports("*", "Search all reports")], searches
      ? h(Events, { key: String(version), me, filters: { reported: "*", since: stored_at, namespace: home(me) }, size: 5, none: "No call has been reported" })
      : padded("Seeing the calls that were reported needs the audit action.")),
  ];
}

/** @type {View} */
export function Policy({ me }) {
  const where = home(me);
  const live = useLive(async () => /** @type {Stored} */ (where === "*" ? {} : await get("/policy")));
  const { version, stored_by, stored_at } = live.data ?? {};
  if (where === "*") return [heading("Policy", "Each namespace has its own."), h("div", { class: "card" }, empty("Choose a namespace", "Its policy appears here."))];
  return [
    heading(`Policy of ${where}`, [
      "What nobody here may do, or may do only with approval or up to a limit.", seesAll(me) && " Each namespace has its own.",
      stored_at && [h("br"), `Version ${version}, stored by ${stored_by} `, moment(stored_at)],
    ]),
    loaded(live, (stored) => [
      version ? cards(me, stored) : h("div", { class: "card" }, empty("No policy", "Only grants limit the calls here.", may(me, "PutPolicy") && [" Store one with ", code("remit policy put policy.yaml"), "."])),
      may(me, "ReplayPolicy") && h(Replay, { me, stored: stored.policy }),
    ]),
  ];
}
