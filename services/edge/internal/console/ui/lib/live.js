// Keeps a view current. A hidden tab asks for nothing, and holds none of the
// few connections that a browser allows to one host.

import { path } from "./address.js";
import { isFinal, Refusal, request } from "./api.js";
import { useRef, useState } from "./dom.js";
import { useEvent, useRedraw, useWhile } from "./hooks.js";

const pollMs = 3000;
const retryMs = 1000;
// The gateway writes to an idle stream every 15 seconds.
const streamPatienceMs = 25_000;

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Waits that long, and then for the tab to be seen. Gives whether to go on.
 * @param {number} ms
 * @param {AbortSignal} signal
 */
async function turnAfter(ms, signal) {
  await pause(ms);
  while (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  return !signal.aborted;
}

/** @type {Set<AbortSignal>} The loads and streams whose last try got no answer. */
const unanswered = new Set();

/**
 * @param {AbortSignal} source
 * @param {boolean} answered
 */
function report(source, answered) {
  if (source.aborted || answered) {
    if (!unanswered.delete(source)) return;
  } else if (!unanswered.has(source)) {
    unanswered.add(source);
    source.addEventListener("abort", () => report(source, true));
  }
  dispatchEvent(new Event("answered"));
}

/** Gives whether anything on screen may be out of date. */
export function useStale() {
  useEvent("answered", useRedraw());
  return unanswered.size > 0;
}

/**
 * Loads now, every few seconds, and when one of `inputs` changes. What was loaded stays until
 * there is something newer, or a refusal. `loaded` draws the result.
 * @template T
 * @param {() => Promise<T>} load
 * @param {unknown[]} inputs
 * @param {(data: T) => boolean} isLast Says that this will not change.
 * @returns {{data?: T, error?: unknown, refresh: () => Promise<void>}}
 */
export function useLive(load, inputs = [], isLast = () => false) {
  const [state, setState] = useState(/** @type {{data?: T, error?: unknown}} */ ({}));
  const current = useRef(async () => {});
  useWhile(async (signal) => {
    let [asked, shown, over] = [0, 0, false];
    async function refresh() {
      const turn = ++asked;
      /** @type {{data?: T, error?: unknown}} */
      const next = await load().then((data) => ({ data }), (error) => ({ error }));
      if (signal.aborted || turn < shown) return;
      const answered = !next.error || isFinal(next.error);
      [shown, over] = [turn, next.data === undefined ? answered : isLast(next.data)];
      report(signal, answered);
      setState((last) => (answered ? next : { ...last, ...next }));
    }
    current.current = refresh;
    do if (!over) await refresh();
    while (await turnAfter(pollMs, signal));
  }, inputs);
  return { ...state, refresh: () => current.current() };
}

/**
 * Loads what must not change under its reader. It tries until the gateway answers.
 * @template T
 * @param {() => Promise<T>} load
 * @param {unknown[]} [inputs]
 */
export const useOnce = (load, inputs) => useLive(load, inputs, () => true);

/**
 * Follows a run's events to the last, resuming after any break.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {(data: string) => void} hear
 */
export async function follow(id, signal, hear) {
  let [cursor, ended] = ["", false];
  for (let wait = 0; !ended && await turnAfter(wait, signal); wait = retryMs) {
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    const read = frames((frame) => {
      if (frame.event === "error") throw new Refusal(503, frame.data); // the next request says whether it is final
      if (!frame.id) return;
      cursor = frame.id;
      ended ||= /^RUN_(COMPLETED|FAILED|CANCELLED)$/.test(frame.event);
      hear(frame.data);
    });
    try {
      await request(path`/task/${id}/stream`, {
        query: { cursor }, signal: AbortSignal.any([signal, hidden.signal]), patience: streamPatienceMs, hear: (text) => (report(signal, true), read(text)),
      });
    } catch (error) {
      report(signal, ended || document.hidden || isFinal(error));
      if (isFinal(error)) throw error;
    } finally {
      hidden.abort();
    }
  }
}

/**
 * Reads the gateway's server-sent events. EventSource cannot send the session's header.
 * @param {(frame: Record<string, string>) => void} hear
 */
function frames(hear) {
  let rest = "";
  return (/** @type {string} */ text) => {
    const blocks = (rest + text).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) hear(Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s))));
  };
}
