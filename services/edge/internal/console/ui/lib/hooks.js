// Small hooks that the others are built on.

import { useLayoutEffect, useRef, useState } from "./dom.js";

/**
 * An effect whose signal ends when its component goes, or one of `inputs` changes.
 * @param {(signal: AbortSignal) => unknown} begin
 * @param {unknown[]} inputs
 */
export function useWhile(begin, inputs) {
  useLayoutEffect(() => {
    const ended = new AbortController();
    begin(ended.signal);
    return () => ended.abort();
  }, inputs);
}

/**
 * @param {string} type An event of the window.
 * @param {(event: any) => unknown} hear
 */
export function useEvent(type, hear) {
  const latest = useRef(hear);
  latest.current = hear;
  useWhile((signal) => addEventListener(type, (event) => latest.current(event), { signal }), [type]);
}

/** Gives what draws the component again. */
export function useRedraw() {
  const [, set] = useState({});
  return () => set({});
}
