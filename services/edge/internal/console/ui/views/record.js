import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { useOnce } from "../lib/live.js";
import { card, code, facts, heading, loaded, padded } from "../lib/parts.js";

/** @import { View } from "../lib/types.js" */

/** @type {View} */
export const Checkpoint = () => loaded(useOnce(() => get("/audit/checkpoint")), draw);

/** @param {{checkpoint: string, key: string}} latest */
function draw({ checkpoint, key }) {
  const [origin, size, root] = checkpoint.split("\n");
  const file = "data:text/plain;charset=utf-8," + encodeURIComponent(checkpoint);
  return [
    heading("Record", "Keep a checkpoint somewhere else, and any later change to the record is evident.",
      h("a", { class: "button primary", href: file, download: "checkpoint.txt" }, "Save this checkpoint")),
    card("Latest checkpoint", padded(
      facts([["Commits", h("span", { class: "figure" }, BigInt(size).toLocaleString())], ["Gateway", code(origin)], ["Merkle root", code(root)]]),
      facts([["Public key", code(key)]]),
      h("pre", {}, checkpoint.trimEnd()))),
    card("Check it without the gateway", padded(
      h("p", {}, "This page shows what the gateway says. To prove it, export the record and verify it against a checkpoint that you kept."),
      h("pre", {}, "remit audit key > key.txt\nremit audit export --out record.jsonl\nremit audit verify record.jsonl --key key.txt --checkpoint checkpoint.txt"))),
  ];
}
