// The frame around the views, and the routes to them.

import { address, chooseNamespace, namespace } from "./lib/address.js";
import { list } from "./lib/api.js";
import { h, useLayoutEffect, useRef, useState } from "./lib/dom.js";
import { useEvent } from "./lib/hooks.js";
import { useLive, useStale } from "./lib/live.js";
import { empty } from "./lib/parts.js";
import { usePlace } from "./lib/place.js";
import { may, spans } from "./lib/viewer.js";
import { Agents } from "./views/agents.js";
import { ApprovalPage, Approvals, waiting } from "./views/approvals.js";
import { Authority } from "./views/authority.js";
import { Connections } from "./views/connections.js";
import { FlowPage, Flows } from "./views/flows.js";
import { Policy } from "./views/policy.js";
import { Checkpoint } from "./views/record.js";
import { RunPage } from "./views/run.js";
import { Runs } from "./views/runs.js";
import { Search } from "./views/search.js";
import { Tools } from "./views/tools.js";

/** @import { Child } from "./lib/dom.js" */
/** @import { Identity, View } from "./lib/types.js" */

/**
 * A section is offered to those who may use any of the methods that it `needs`, or with `orTools`, who hold a tool.
 * The gateway decides what they then see.
 * @type {{title: string, all: View, one?: View, needs?: string[], orTools?: boolean, icon: string}[]}
 */
const sections = [
  { title: "Runs", all: Runs, one: RunPage, needs: ["ListRuns"], icon: "M3 12h4l3-8 4 16 3-8h4" },
  { title: "Approvals", all: Approvals, one: ApprovalPage, needs: ["Verify"], icon: "M20 12v7H4V5h10M9 11l3 3 8-9" },
  { title: "Authority", all: Authority, icon: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4" },
  { title: "Agents", all: Agents, needs: ["ListAgents"], icon: "M5 8h14v12H5zM12 8V4M9 13v2M15 13v2M2 14h3M19 14h3" },
  { title: "Tools", all: Tools, needs: ["PinTool", "PlanFlow"], orTools: true, icon: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v4" },
  { title: "Connections", all: Connections, needs: ["PinTool"], orTools: true, icon: "M10 8H7a4 4 0 0 0 0 8h3M14 8h3a4 4 0 0 1 0 8h-3M8 12h8" },
  { title: "Flows", all: Flows, one: FlowPage, needs: ["ListFlows"], icon: "M3 4h7v6H3zM14 14h7v6h-7zM10 7h7.5v7" },
  { title: "Policy", all: Policy, needs: ["GetPolicy"], icon: "M6 3h9l4 4v14H6zM9 12h7M9 16h7M9 8h3" },
  { title: "Search", all: Search, needs: ["SearchAudit"], icon: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16 16l5 5" },
  { title: "Record", all: Checkpoint, needs: ["GetCheckpoint"], icon: "M12 3l8 3v6c0 4-3 8-8 9-5-1-8-5-8-9V6zM9 12l2 2 4-4" },
];

// How many cells a phone's row of sections has, as in shell.css.
const inRow = 5;

function Waiting() {
  const { data = 0, refresh } = useLive(async () => (await waiting(100)).length, [namespace()]);
  useEvent("announce", refresh);
  return h("span", { class: "count" }, data > 99 ? "99+" : data || "");
}

/**
 * @param {Identity} me
 * @param {string[] | undefined} known Every namespace, for a viewer who spans them.
 */
function chooser(me, known) {
  const now = namespace() ?? (spans(me) ? "" : me.namespace ?? "");
  const names = [...new Set([...(spans(me) ? ["", ...(known ?? [])] : me.namespaces ?? []), now])];
  if (names.length < 2 && !spans(me)) return h("small", {}, now);
  return h("label", {}, h("span", {}, "Namespace"), h("select", { value: now, onChange: (event) => chooseNamespace(event.target.value) },
    names.map((name) => h("option", { key: name, value: name }, name || "All namespaces"))));
}

/** @param {string} d */
const iconOf = (d) => h("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d }));

/**
 * On a phone it is one row, which always has the current section. "More" unfolds the rest.
 * @param {{offered: typeof sections, current: typeof sections[0]}} props
 */
function Navigation({ offered, current }) {
  const [open, setOpen] = useState(false);
  const fits = offered.length <= inRow;
  const row = [...offered.slice(0, inRow - 2), offered.indexOf(current) >= inRow - 2 ? current : offered[inRow - 2]];
  return h("nav", { "aria-label": "Sections" },
    offered.map((section) => h("a", {
      key: section.title, href: "#/" + section.title.toLowerCase(), "aria-current": section === current ? "page" : null,
      class: fits || open || row.includes(section) ? null : "folded", onClick: () => setOpen(false),
    }, iconOf(section.icon), section.title, section.title === "Approvals" && h(Waiting, {}))),
    !fits && h("button", { "aria-expanded": open, onClick: () => setOpen(!open) }, iconOf(open ? "M6 15l6-6 6 6" : "M6 9l6 6 6-6"), open ? "Less" : "More"));
}

function Toast() {
  const [{ message, n }, set] = useState({ message: "", n: 0 });
  useEvent("announce", (event) => set({ message: event.detail, n: n + 1 }));
  const dismiss = () => set({ message: "", n });
  return h("div", { class: "toast", role: "status" }, message && h("p", { key: n, onAnimationEnd: dismiss, onClick: dismiss }, message));
}

/** @param {{children?: Child}} props */
function Page({ children }) {
  const main = useRef(null);
  usePlace(main);
  return h("main", { ref: main }, children);
}

/** @param {string} segment */
function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** @param {{me: Identity, ready: boolean, signOut: () => void}} props Until it is `ready`, `me` is of another namespace. */
export function Shell({ me, ready, signOut }) {
  const { section: name, id, page, query } = address();
  const offered = sections.filter((section) => !section.needs || may(me, ...section.needs) || (section.orTools && me.scope?.tools?.length));
  const section = sections.find(({ title }) => title.toLowerCase() === name) ?? offered[0];
  const stale = useStale();
  const { data: known } = useLive(async () => (spans(me) ? (await list("namespaces")).map(({ name }) => String(name)) : []));
  const unknown = spans(me) && known?.includes(namespace() ?? known[0]) === false;
  useLayoutEffect(() => void (document.title = `${section.title} · Remit`), [section]);
  return [
    h("button", { class: "skip", onClick: () => document.querySelector("h1")?.focus() }, "Skip to content"),
    h("aside", {},
      h("a", { class: "brand", href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "Remit"),
      h(Navigation, { offered, current: section }),
      h("div", { class: "me" }, chooser(me, known), h("strong", { title: me.name }, me.name), h("button", { class: "quiet", onClick: signOut }, "Sign out"))),
    h("div", { class: "page" },
      stale && h("p", { class: "stale", role: "status" }, "The gateway is not answering, so this may be out of date. Trying again…"),
      ready && h(Page, { key: `${me.grant_id} ${page}` }, unknown
        ? h("div", { class: "card" }, empty(`There is no namespace “${namespace()}”`, "Choose one from the list."))
        : h((id && section.one) || section.all, { me, id: decoded(id), query }))),
    h(Toast, {}),
  ];
}
