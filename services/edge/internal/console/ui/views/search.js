import { go, search } from "../lib/address.js";
import { h, useLayoutEffect, useState } from "../lib/dom.js";
import { heading } from "../lib/parts.js";
import { Events } from "./events.js";

/** @import { View } from "../lib/types.js" */

/** The search's parameters, each with its label and an example. */
const fields = {
  type: ["Type", "TOOL_CALLED,TOOL_REFUSED"], tool: ["Tool", "delete_*"], actor: ["Actor", ""], run: ["Run", "run_…"],
  reported: ["Reported by", "A rule, or *"], since: ["From", ""], until: ["Before", ""], where: ["Arguments, in CEL", 'string(args.customer) == "42"'],
};

/** @param {string} name */
const isTime = (name) => name === "since" || name === "until";

/** @param {string} time The address holds an instant, and its field the viewer's local time. */
const local = (time) => new Date(Date.parse(time) - new Date(time).getTimezoneOffset() * 60_000).toJSON()?.slice(0, 19);

/** @type {View} */
export function Search({ me, query }) {
  const [searches, setSearches] = useState(0);
  const filters = Object.fromEntries(Object.keys(fields).map((name) => [name, query[name]]));
  const here = "#/search" + search(filters);

  /** @param {SubmitEvent & {target: HTMLFormElement}} event A search can read the whole record, so typing starts none. */
  function submit(event) {
    event.preventDefault();
    const typed = [...new FormData(event.target)].map(([name, value]) => [name, isTime(name) ? new Date(String(value)).toJSON() : String(value).trim()]);
    const next = "#/search" + search(Object.fromEntries(typed));
    go(next, next === location.hash ? "replaceState" : "pushState");
    setSearches(searches + 1);
  }

  return [
    heading("Search", "Events of the record, oldest first, each with the authority behind it."),
    h("form", { class: "card query", role: "search", onSubmit: submit },
      Object.entries(fields).map(([name, [label, placeholder]]) => h("label", { key: name, "data-field": name }, label, h(Field, { name, placeholder, set: query[name] ?? "" }))),
      h("div", { class: "actions" }, here !== "#/search" && h("a", { class: "button", href: "#/search" }, "Clear"), h("button", { class: "primary" }, "Find events"))),
    h("div", { class: "card" }, h(Events, {
      key: `${here} ${query.page} ${searches}`, me, filters, size: 50, none: "No event matches", page: query.page, linkTo: (page) => "#/search" + search({ ...filters, page }),
    })),
  ];
}

/** @param {{name: string, placeholder: string, set: string}} props It keeps what is typed until the address sets another value. */
function Field({ name, placeholder, set }) {
  const [typed, type] = useState("");
  useLayoutEffect(() => type(isTime(name) ? local(set) ?? "" : set), [set]);
  return h("input", {
    name, placeholder, value: typed, onInput: (event) => type(event.target.value),
    ...(isTime(name) ? { type: "datetime-local", step: 1, max: "9999-12-31T23:59" } : { spellcheck: false, autocapitalize: "off" }),
  });
}
