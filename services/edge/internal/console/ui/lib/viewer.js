// What the viewer may do, and where.

import { namespace } from "./address.js";

/** @import { Identity } from "./types.js" */

/**
 * Gives what the gateway decided: for the viewer anywhere, or for one run, grant, tool or connection.
 * @param {{methods?: string[]}} subject
 * @param {string[]} methods Any one will do.
 */
export const may = (subject, ...methods) => methods.some((method) => subject.methods?.includes(method));

/** @param {Identity} me Gives whether one grant reaches every namespace. */
export const spans = (me) => me.name === "operator" || me.namespace === "*";

/** @param {Identity} me Gives whether "All namespaces" is chosen. */
export const seesAll = (me) => spans(me) && !namespace();

/** @param {Identity} me Gives the query that makes a list match the chooser. */
export const chosen = (me) => (seesAll(me) ? { all_namespaces: "true" } : {});

/** @param {Identity} me Gives the namespace of a request that names none, and can act in only one. */
export const home = (me) => namespace() ?? me.namespace;

/**
 * Names an item's namespace, in a list of them all.
 * @param {Identity} me
 * @param {{namespace?: string}} item
 */
export const whereIs = (me, item) => seesAll(me) && item.namespace && ` in ${item.namespace}`;
