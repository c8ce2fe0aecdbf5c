// Scores each account's health, for the reference flow's task `score`.
// It knows only MCP: the gateway is a tool server that offers just this task's tools.
//
//   remit agent exec -- node dist/scorer.js

import { json } from "node:stream/consumers";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

interface Assignment {
  inputs: { extract: { region: string; opportunities: { AccountId: string }[] } };
}

interface Account {
  Id: string;
  Name: string;
  Seats_Active__c: number;
  Seats_Licensed__c: number;
  Open_Escalations__c: number;
  Has_Executive_Sponsor__c: boolean;
}

interface Score {
  id: string;
  name: string;
  health: number;
}

/** Starts from the share of seats in use, and takes points off for trouble. */
function score(account: Account): Score {
  const usage = Math.floor((100 * account.Seats_Active__c) / Math.max(account.Seats_Licensed__c, 1));
  const health = usage - 10 * account.Open_Escalations__c - (account.Has_Executive_Sponsor__c ? 0 : 10);
  return { id: account.Id, name: account.Name, health: Math.min(Math.max(health, 0), 100) };
}

async function connect(): Promise<Client> {
  const { REMIT_MCP_URL: url, REMIT_TOKEN: token } = process.env;
  if (!url || !token) {
    throw new Error("start this with: remit agent exec -- node dist/scorer.js");
  }
  const client = new Client({ name: "example-scorer", version: "1.0.0" });
  const headers = { Authorization: `Bearer ${token}` };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  return client;
}

const gateway = await connect();
const { region, opportunities } = ((await json(process.stdin)) as Assignment).inputs.extract;
const ids = [...new Set(opportunities.map((deal) => deal.AccountId))].sort();
const scores: Score[] = [];
for (const id of ids) {
  const result = await gateway.callTool({ name: "get_account", arguments: { account_id: id, region } });
  if (result.isError) {
    throw new Error(`get_account failed: ${JSON.stringify(result.content)}`);
  }
  scores.push(score(result.structuredContent as Account));
  console.error(`scored ${scores.length} of ${ids.length} accounts`);
}
await gateway.close();
scores.sort((a, b) => a.health - b.health);
console.log(JSON.stringify({ region, accounts: scores }));
