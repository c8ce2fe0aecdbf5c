// One page of a search of the record.

import { path } from "../lib/address.js";
import { request } from "../lib/api.js";
import { CallOf, RefusedBy } from "../lib/calls.js";
import { h } from "../lib/dom.js";
import { entriesOf, field, parseExact } from "../lib/exact.js";
import { count, sentence, words } from "../lib/format.js";
import { useOnce } from "../lib/live.js";
import { chips, code, empty, facts, loaded, padded, problem } from "../lib/parts.js";
import { revealed } from "../lib/place.js";
import { may, seesAll } from "../lib/viewer.js";

/** @import { Query } from "../lib/address.js" */
/** @import { Call } from "../lib/calls.js" */
/** @import { Value } from "../lib/exact.js" */
/** @import { Identity, RunEvent } from "../lib/types.js" */
/** @typedef {{grant_id: string, kind: string, holder: string, flow?: string}} Link */
/**
 * @typedef {RunEvent & Call & {exact: Value, namespace?: string, run_id?: string, authority?: Link[], detail?: string,
 *   rule?: string, reported?: string[], labels?: string[]}} Found
 */

// The gateway's pages may be short or empty. After this many, the reader decides whether to go on.
const mostRequests = 20;

/**
 * @param {Query} filters
 * @param {number} size
 * @param {string} [next]
 */
async function load(filters, size, next) {
  const found = { events: /** @type {Found[]} */ ([]), unreadable: 0, unevaluated: 0 };
  for (let asked = 0; asked === 0 || (next && asked < mostRequests && found.events.length < size); asked++) {
    const text = await request("/audit/events", { query: { ...filters, page_size: size - found.events.length, page_token: next } });
    const page = JSON.parse(text);
    for (const [i, exact] of entriesOf(field(parseExact(text), "events"))) found.events.push({ ...page.events[i], exact });
    found.unreadable += page.unreadable ?? 0;
    found.unevaluated += page.unevaluated ?? 0;
    next = page.next_page_token;
  }
  return { ...found, next };
}

/** @param {Link} link */
const linkText = ({ kind, holder, flow }) => ({ entity: holder, token: "token", run: `run of ${flow || "an inline task"}` })[kind] ?? `${kind} of ${holder}`;

/**
 * @param {Identity} me
 * @param {Found} event
 */
function row(me, event) {
  const { type, time, tool, outcome, run_id, task, authority = [] } = event;
  const why = [event.cause && words(event.cause), event.reason].filter(Boolean).join(": ");
  const hasArguments = /^(TOOL_CALLED|TOOL_REFUSED|CALL_HELD)$/.test(type);
  return h("li", { "data-state": /(FAILED|REFUSED)$/.test(type) ? "failed" : null },
    h("time", { class: "muted", datetime: time, title: time }, new Date(time).toLocaleString()),
    h("div", {},
      h("p", {}, h("strong", {}, sentence(words(type))), " ", hasArguments ? h(CallOf, { event, exact: event.exact }) : tool ? code(tool) : event.detail,
        h("span", { class: "muted" }, outcome && ` ${words(outcome)}`)),
      why && h("p", { class: "text" }, sentence(why)),
      h(RefusedBy, { event }),
      facts([
        ["By", event.actor],
        ["Authority", authority.length ? authority.map((link, i) => [i > 0 && " → ", h("span", { title: link.grant_id }, linkText(link))]) : "the gateway's own"],
        ["Run", run_id && (may(me, "GetRun") ? h("a", { class: "id", href: path`#/runs/${run_id}` }, run_id) : code(run_id))], ["Task", task],
        ["Namespace", seesAll(me) && event.namespace],
        ["Rule", !event.refused_by && event.rule], ["Reported by", chips(event.reported)], ["Labels", chips(event.labels)],
      ], "inline")));
}

/**
 * Give it a `key` that changes with the filters and the page.
 * @param {{me: Identity, filters: Query, size: number, none: string, page?: string, linkTo?: (page?: string) => string}} props
 */
export function Events({ me, filters, size, none, page, linkTo }) {
  const live = useOnce(() => load(filters, size, page));
  if (!live.data) return loaded(live, () => null);
  const { events, next, unreadable, unevaluated } = live.data;
  return [
    page && revealed(page),
    unreadable + unevaluated > 0 && padded(
      unreadable > 0 && problem(`This page leaves out ${count(unreadable, "call")} whose arguments are missing, and might have matched.`),
      unevaluated > 0 && problem(`This page leaves out ${count(unevaluated, "call")} on which the condition failed, as it does where a field is absent.`)),
    events.length ? h("ol", { class: "events" }, events.map((event) => row(me, event)))
      : next ? empty("Nothing yet", "There is more of the record to search.") : empty(page ? "There are no more" : none),
    (next || page) && h("div", { class: "actions pager" }, linkTo
      ? [page && h("a", { class: "button", href: linkTo() }, "First page"), next && h("a", { class: "button", href: linkTo(next) }, "Next page")]
      : h("span", { class: "muted" }, "A search may find more.")),
  ];
}
