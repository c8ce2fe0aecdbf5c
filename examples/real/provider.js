// An OpenID Connect provider for the demo and the tests: npm's oidc-provider, over HTTPS on loopback.
// It takes any password, so it is for nothing else.
//
//   node provider.js CERT KEY CONSOLE_URL [ID_TOKEN_SECS]
//
// It prints its issuer's URL once it is listening.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { argv } from "node:process";

import Provider from "oidc-provider";

const [certFile, keyFile, consoleURL, idTokenSecs = "3600"] = argv.slice(2);

/** @type {Record<string, string[]>} The fictional people, and their groups. */
const people = { ada: ["maintainers"], ben: ["developers"], "cy+ops": ["maintainers"], dee: ["maintainers"] };
const unverified = ["dee"];

/** @param {string} name */
const claimsOf = (name) => ({
  sub: name,
  uid: name,
  email: `${name}@example.com`,
  email_verified: !unverified.includes(name),
  groups: people[name] ?? [],
});

const server = createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }).listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `https://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;

const browserClient = { redirect_uris: [consoleURL], grant_types: ["authorization_code", "refresh_token"] };
const provider = new Provider(issuer, {
  clients: [
    { ...browserClient, client_id: "remit-console", token_endpoint_auth_method: "none" },
    { ...browserClient, client_id: "remit-console-confidential", client_secret: "not-a-real-secret" },
    // A native client may come back to any port on loopback.
    {
      client_id: "remit-cli", application_type: "native", token_endpoint_auth_method: "none", redirect_uris: ["http://127.0.0.1/callback"],
      grant_types: [...browserClient.grant_types, "urn:ietf:params:oauth:grant-type:device_code"],
    },
    // This client's tokens have a sub of their own, so only uid says who they are for.
    { ...browserClient, client_id: "pairwise", token_endpoint_auth_method: "none", subject_type: "pairwise" },
  ],
  subjectTypes: ["public", "pairwise"],
  pairwiseIdentifier: (_, name, client) => `${client.clientId}:${name}`,
  findAccount: (_, name) => ({ accountId: name, claims: () => claimsOf(name) }),
  claims: { openid: ["sub", "uid"], email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  // Remit reads a person's name and groups from the token, so both kinds carry them.
  conformIdTokenClaims: false,
  extraTokenClaims: (_, token) => ("accountId" in token && token.scope?.split(" ").includes("groups") ? claimsOf(token.accountId) : undefined),
  ttl: { IdToken: Number(idTokenSecs) },
  features: {
    deviceFlow: { enabled: true },
    revocation: { enabled: true },
    // An MCP client registers itself, and asks for a token whose audience is the gateway's MCP endpoint.
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({ audience, scope: "email groups", accessTokenFormat: "jwt" }),
    },
  },
});
// Its pages would have a browser fetch a font from the internet.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/, "");
});
server.on("request", provider.callback());
console.log(issuer);
