import { namespace } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { flowName } from "../lib/format.js";
import { useLive, useOnce } from "../lib/live.js";
import { card, code, facts, filter, heading, loaded, padded } from "../lib/parts.js";

/** @import { View } from "../lib/types.js" */

/** @type {Record<string, string>} */
const extents = { record: "the whole record", namespace: "your namespace's part of the record", runs: "one run at a time" };

/**
 * Anyone can write an address, so only a plain word of it reaches a command.
 * @param {string | undefined} text
 */
const word = (text) => (/^\w[\w.-]*$/.test(text ?? "") ? text : undefined);

/** @param {{exports: string, query: Record<string, string | undefined>}} props */
function Commands({ exports, query }) {
  const { data: runs = [] } = useOnce(async () => /** @type {{run_id: string, flow?: string}[]} */ (
    exports === "runs" ? (await get("/audit/events", { type: "RUN_STARTED" })).events ?? [] : []), [exports]);
  const where = word(namespace()) ? ` --namespace ${namespace()}` : "";
  const run = exports === "runs" ? ` --run ${word(query.run?.trim() || runs[0]?.run_id) ?? "RUN_ID"}` : "";
  return card("Check it without the gateway", padded(
    h("p", {}, "This page shows what the gateway says. To prove it, first keep the key and a checkpoint somewhere else. ", code("remit"), " must be signed in as you."),
    h("pre", { class: "keep" }, `remit audit key${where} > key.txt\nremit audit checkpoint${where} > checkpoint.txt`),
    h("p", {}, `Now or later, export ${namespace() && exports === "record" ? extents.namespace : extents[exports]} and verify it against that checkpoint, or one saved from this page.`),
    run && [filter(query, "run", { list: "runs", placeholder: "The id of another run" }),
      h("datalist", { id: "runs" }, runs.map((each) => h("option", { value: each.run_id }, flowName(each))))],
    h("pre", { class: "check" }, `remit audit export${where}${run} --checkpoint checkpoint.txt --out record.jsonl\nremit audit verify record.jsonl --key key.txt --checkpoint checkpoint.txt`)));
}

/** @type {View} */
export function Checkpoint({ query }) {
  const live = useLive(() => /** @type {Promise<{checkpoint: string, key: string, exports: string}>} */ (get("/audit/checkpoint")));
  return loaded(live, ({ checkpoint, key, exports }) => {
    const [origin, size, root] = checkpoint.split("\n");
    const file = "data:text/plain;charset=utf-8," + encodeURIComponent(checkpoint);
    return [
      heading("Record", "Keep a checkpoint somewhere else, and any later change to the record is evident.",
        h("a", { class: "button primary", href: file, download: "checkpoint.txt" }, "Save this checkpoint")),
      card("Current checkpoint", padded(
        facts([["Commits", h("span", { class: "figure" }, BigInt(size).toLocaleString())], ["Gateway", code(origin)], ["Merkle root", code(root)]]),
        facts([["Public key", code(key)]]),
        h("pre", {}, checkpoint.trimEnd()))),
      h(Commands, { exports, query }),
    ];
  });
}
