// Times, counts and names, in words.

import { h } from "./dom.js";

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (seconds < 60) return `${+(ms / 1000).toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 3570) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${+(seconds / 3600).toFixed(seconds < 36000 ? 1 : 0)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** @param {number} seconds A limit, which is never rounded. */
export function exactly(seconds) {
  if (seconds % 3600 === 0) return `${seconds / 3600} h`;
  return seconds % 60 === 0 ? `${seconds / 60} min` : `${seconds} s`;
}

/** @param {string} time */
function relative(time) {
  const ahead = Date.parse(time) - Date.now();
  if (ahead > 5000) return `in ${duration(ahead)}`;
  return ahead > -60_000 ? "just now" : `${duration(-ahead)} ago`;
}

/** @param {string} time */
export const moment = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString() }, relative(time));

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun, plural = noun + "s") => `${n.toLocaleString()} ${n === 1 ? noun : plural}`;

/**
 * Says who must agree.
 * @param {string[]} names
 * @param {{quorum?: number, independent?: boolean, timeout_secs?: number}} terms
 */
export const deciders = (names, { quorum = 1, independent, timeout_secs }, excluded = "the submitter") => [
  (names.length > 1 || quorum > 1 ? `${quorum} of ` : "") + names.join(", "), independent && `not ${excluded}`, timeout_secs && `within ${exactly(timeout_secs)}`,
].filter(Boolean).join(", ");

/** @param {string} name Such as TOOL_REFUSED. */
export const words = (name) => name.toLowerCase().replaceAll("_", " ");

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {{flow?: string}} run */
export const flowName = (run) => run.flow || "Inline task";
