import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { card, code, facts, heading, padded } from "../lib/parts.js";

/** @import { View } from "../lib/types.js" */

/** @type {View} */
export async function record({ signal }) {
  /** @type {{checkpoint: string, key: string}} */
  const { checkpoint, key } = await get("/audit/checkpoint");
  const [origin, size, root] = checkpoint.split("\n");
  const file = URL.createObjectURL(new Blob([checkpoint], { type: "text/plain" }));
  signal.addEventListener("abort", () => URL.revokeObjectURL(file));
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
