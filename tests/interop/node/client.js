// Uses the gateway through one of the official TypeScript clients: node client.js v1|v2|v1-stdio|v2-stdio
import assert from "node:assert/strict";
import { argv, env } from "node:process";

import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

/**
 * What the two generations have in common.
 * @typedef {object} Connection
 * @property {string | undefined} revision
 * @property {{listTools(): Promise<{tools: {name: string}[]}>, close(): Promise<void>}} client
 * @property {(name: string, args: Record<string, unknown>, onprogress?: (report: {progress: number}) => void) => Promise<any>} call
 */

const settings = /** @type {Record<string, string>} */ (env);
const identity = { name: "interop", version: "1" };
const url = new URL(settings.REMIT_MCP_URL);
const authorized = { requestInit: { headers: { Authorization: `Bearer ${settings.REMIT_TOKEN}` } } };
const relay = { command: settings.REMIT, args: ["mcp"], env: settings };

/** @type {Record<string, (stdio: boolean) => Promise<Connection>>} */
const connectors = {
  async v1(stdio) {
    const client = new ClientV1(identity);
    /** @type {import("@modelcontextprotocol/sdk/shared/transport.js").Transport} */
    const transport = stdio ? new StdioV1(relay) : new HttpV1(url, authorized);
    const setRevision = transport.setProtocolVersion?.bind(transport);
    let revision;
    transport.setProtocolVersion = (agreed) => {
      revision = agreed; // this client tells only its transport
      setRevision?.(agreed);
    };
    await client.connect(transport);
    return { client, revision, call: (name, args, onprogress) => client.callTool({ name, arguments: args }, undefined, { onprogress }) };
  },
  async v2(stdio) {
    const client = new v2.Client(identity, { versionNegotiation: { mode: "auto" } });
    await client.connect(stdio ? new StdioV2(relay) : new v2.StreamableHTTPClientTransport(url, authorized));
    const revision = client.getNegotiatedProtocolVersion();
    return { client, revision, call: (name, args, onprogress) => client.callTool({ name, arguments: args }, { onprogress }) };
  },
};

const [generation, way] = argv[2].split("-");
const { client, revision, call } = await connectors[generation](way === "stdio");
console.log("revision", revision);

const names = (await client.listTools()).tools.map((tool) => tool.name);
assert.deepEqual(names.filter((name) => !name.startsWith("remit_")), ["test_simple_text", "test_tool_with_progress", "test_x_mcp_header"]);
assert.match((await call("test_x_mcp_header", { region: "Zürich" })).content[0].text, /Zürich/);
await assert.rejects(call("test_image_content", {}), { code: -32602 });

/** @type {number[]} */
const reports = [];
await call("test_tool_with_progress", {}, ({ progress }) => reports.push(progress));
assert.deepEqual(reports.slice(0, 1), [0]); // the clients drop reports that they read together with the result

/**
 * Calls one of the gateway's own tools.
 * @param {string} name
 * @param {Record<string, unknown>} args
 * @returns {Promise<any>}
 */
async function remit(name, args) {
  const result = await call(`remit_${name}`, args);
  assert.ok(!result.isError, result.content[0].text);
  return result.structuredContent;
}

const run = await remit("run", { task: { id: "quote", tools: [{ name: "test_simple_text" }] } });
const id = run.tasks[0].task_id;
/**
 * Reads the feed until it has an item of some kind about the task.
 * @param {string} kind
 * @returns {Promise<any>}
 */
async function next(kind) {
  /** @type {{events: Record<string, {task_id: string}>[]}} */
  const { events } = await remit("feed", {});
  return events.find((event) => event[kind]?.task_id === id)?.[kind] ?? next(kind);
}
await next("posting");
await remit("bid", { id });
const { token } = await next("assignment");
const output = (await call("remit_with_token", { token, tool: "test_simple_text" })).content[0].text;
assert.match(output, /simple text/);
await remit("with_token", { token, tool: "remit_result", arguments: { id, output } });
assert.equal((await remit("status", { id: run.run_id, wait: true })).state, "completed");
assert.equal((await remit("artifact", { id })).output, output);
console.log("delivered");
await client.close();
