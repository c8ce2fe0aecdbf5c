// Keeps a view current. A hidden tab asks for nothing, and holds none of the
// few connections that a browser allows to one host.

import { isFinal, path, Refusal, request } from "./api.js";

const pollMs = 3000;
const retryMs = 1000;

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

/** Waits while something is being pressed, since drawing it again would lose the click. */
export async function untouched() {
  while (document.querySelector("main :is(a, button):active")) await pause(50);
}

/**
 * Tells the shell whether what is on screen is current.
 * @param {boolean} current
 */
const report = (current) => dispatchEvent(new Event(current ? "reached" : "unreached"));

/**
 * Loads and draws, and then draws again whenever what it loads has changed.
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} load
 * @param {(loaded: T) => void} draw
 * @returns {Promise<() => Promise<void>>} What refreshes it at once.
 */
export async function poll(signal, load, draw) {
  let [asked, drawn, last] = [0, 0, ""];
  async function refresh() {
    const turn = ++asked;
    const loaded = await load();
    await untouched();
    if (signal.aborted || turn < drawn) return;
    const text = JSON.stringify(loaded);
    if (text !== last) draw(loaded);
    [drawn, last] = [turn, text];
  }
  async function repeat() {
    while (await turnAfter(pollMs, signal)) {
      report(await refresh().then(() => true, () => false));
    }
  }
  await refresh();
  void repeat();
  return refresh;
}

/**
 * Follows a run's events to the last, resuming after any break.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {(data: string) => void} hear
 */
export async function follow(id, signal, hear) {
  let cursor = "";
  for (let wait = 0; await turnAfter(wait, signal); wait = retryMs) {
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    try {
      const reply = await request(path`/task/${id}/stream`, { query: { cursor }, signal: AbortSignal.any([signal, hidden.signal]) });
      report(true);
      for await (const frame of frames(reply)) {
        if (frame.event === "error") throw new Refusal(503, frame.data); // the next request says whether it is final
        if (!frame.id) continue;
        cursor = frame.id;
        hear(frame.data);
        if (/^RUN_(COMPLETED|FAILED|CANCELLED)$/.test(frame.event)) return;
      }
    } catch (error) {
      if (isFinal(error)) throw error;
      if (!signal.aborted && !document.hidden) report(false);
    } finally {
      hidden.abort();
    }
  }
}

/**
 * Reads the gateway's server-sent events. EventSource cannot send the session's header.
 * @param {Response} reply
 * @returns {AsyncGenerator<Record<string, string>>}
 */
async function* frames(reply) {
  const reader = /** @type {ReadableStream<BufferSource>} */ (reply.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) yield Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s)));
  }
}
