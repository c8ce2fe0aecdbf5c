// The public REST API, as the signed-in person.

import { namespace, search } from "./address.js";

/** @import { Query } from "./address.js" */

const sessionKey = "remit.session";
// Changes when someone signs in or out, and not when a session is renewed.
const signInKey = "remit.signin";
// A reply that is silent for this long is given up.
const patienceMs = 10_000;

/**
 * `within` is a namespace, and `type` the body's. `hear` is given the reply piece by piece, beginning with an empty one.
 * @typedef {{method?: string, query?: Query, body?: string, type?: string, within?: string, signal?: AbortSignal, patience?: number, hear?: (text: string) => void}} Options
 */

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} body A google.rpc.Status, unless a proxy answered.
   */
  constructor(status, body) {
    const { message = `the gateway answered ${status}`, details = [] } = body.startsWith("{") ? JSON.parse(body) : {};
    super(message);
    this.status = status;
    /** @type {{reason?: string, metadata?: Record<string, string>}} */
    const { reason, metadata = {} } = details.find((/** @type {{reason?: string}} */ detail) => detail.reason) ?? {};
    this.reason = reason;
    this.metadata = metadata;
  }
}

/**
 * @param {number} status
 * @param {string} message
 */
export const refusal = (status, message) => new Refusal(status, JSON.stringify({ message }));

/**
 * Whether trying again cannot help.
 * @param {unknown} error
 */
export const isFinal = (error) => error instanceof Refusal && error.status < 500 && error.status !== 429;

export const hasSession = () => localStorage.getItem(sessionKey) !== null;

/**
 * Gives the text of the reply.
 * @param {string} url
 * @param {Options} options
 */
async function send(url, { query = {}, type, within = namespace() ?? "", signal, patience = patienceMs, hear, ...options } = {}) {
  const headers = { "Remit-Session": localStorage.getItem(sessionKey) ?? "", "Remit-Namespace": encodeURIComponent(within), ...(type && { "Content-Type": type }) };
  const silence = new AbortController();
  let timer = 0;
  /**
   * @template T
   * @param {Promise<T>} next
   */
  function inTime(next) {
    timer = setTimeout(() => silence.abort(), patience);
    return next.finally(() => clearTimeout(timer)).catch(() => {
      throw refusal(503, silence.signal.aborted ? "the gateway did not answer in time" : "the gateway could not be reached");
    });
  }
  const reply = await inTime(fetch(url + search(query), { ...options, headers, signal: signal ? AbortSignal.any([signal, silence.signal]) : silence.signal }));
  if (!reply.ok) throw new Refusal(reply.status, await inTime(reply.text()));
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let piece = /** @type {string | undefined} */ (""); piece !== undefined; piece = reader && (await inTime(reader.read())).value) {
    if (hear) hear(piece);
    else text += piece;
  }
  return text;
}

/** @param {unknown} error */
const isUnauthenticated = (error) => error instanceof Refusal && error.status === 401;

/** @type {Promise<void> | undefined} */
let renewing;

/**
 * Replaces a session that was refused. A provider may take a refresh token only once, so requests and tabs take turns.
 * @param {string | null} refused
 */
function renew(refused) {
  async function replace() {
    const unchanged = () => localStorage.getItem(sessionKey) === refused;
    if (!unchanged()) return;
    const { session } = JSON.parse(await send("session/renew", { method: "POST" }));
    if (unchanged()) localStorage.setItem(sessionKey, session);
  }
  const inTurn = async () => void (await (isSecureContext ? navigator.locks.request(sessionKey, replace) : replace()));
  return (renewing ??= inTurn().finally(() => (renewing = undefined)));
}

/**
 * Gives the text of the reply. The request goes to the chosen namespace, unless `within` names another.
 * @param {string} route
 * @param {Options} [options]
 */
export async function request(route, options) {
  const session = localStorage.getItem(sessionKey);
  try {
    return await send("api" + route, options).catch(async (error) => {
      if (!isUnauthenticated(error)) throw error;
      await renew(session);
      return send("api" + route, options);
    });
  } catch (error) {
    if (isUnauthenticated(error) && route !== "/whoami") dispatchEvent(new Event("unauthenticated"));
    throw error;
  }
}

/**
 * @param {string} route
 * @param {Query} [query]
 */
export const get = async (route, query) => JSON.parse(await request(route, { query }));

/**
 * @param {string} route
 * @param {object} body
 */
export const post = async (route, body) => JSON.parse(await request(route, { method: "POST", body: JSON.stringify(body) }));

/**
 * Gives the text of each page of a list.
 * @param {string} route
 * @param {Query} query
 */
export async function* pages(route, query) {
  let page_token;
  do {
    /** @type {string} */
    const text = await request(route, { query: { page_size: 500, ...query, page_token } });
    yield text;
    page_token = JSON.parse(text).next_page_token;
  } while (page_token);
}

/**
 * Gives a whole list, or its pages until there are enough.
 * @param {string} name Both the route and the reply's field.
 * @param {Query} query
 * @returns {Promise<any[]>}
 */
export async function list(name, query = {}, enough = Infinity) {
  const all = [];
  for await (const text of pages("/" + name, query)) {
    if (all.push(...(JSON.parse(text)[name] ?? [])) >= enough) break;
  }
  return all;
}

/** @returns {Promise<{oidc: boolean, dev: boolean}>} */
export const waysToSignIn = async () => JSON.parse(await send("session"));

/** @returns {Promise<string>} */
export const providerURL = async () => JSON.parse(await send("session/oidc", { method: "POST" })).url;

/** @param {{token: string} | {link: string} | {code: string, state: string}} proof */
export async function signIn(proof) {
  const { session } = JSON.parse(await send("session", { method: "POST", body: JSON.stringify(proof) }));
  localStorage.setItem(sessionKey, session);
  localStorage.setItem(signInKey, `in ${Date.now()}`);
}

export async function signOut() {
  localStorage.removeItem(sessionKey);
  localStorage.setItem(signInKey, "out");
  await send("session", { method: "DELETE" }).catch(() => {}); // the cookie alone opens nothing
}

/** @param {StorageEvent} event Gives whether another tab signed in or out. */
export const changesSignIn = (event) => event.key !== sessionKey;

/**
 * Has the edge read a text, and gives its structure.
 * @param {"markdown" | "diff" | "patch"} as
 * @param {{text: string} | {before: string, after: string}} texts
 */
export const structureOf = (as, texts) => post(`/../text/${as}`, texts);
