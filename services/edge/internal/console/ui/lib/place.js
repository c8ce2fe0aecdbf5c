// Keeps the reader's place on each page of this tab, for when they come back to it: by Back, a link, a reload or a new session.

import { address } from "./address.js";
import { h, useLayoutEffect, useRef } from "./dom.js";
import { useEvent, useRedraw, useWhile } from "./hooks.js";

/** @import { Child, Children } from "./dom.js" */

const storeKey = "remit.place";
const mostKept = 500;

/** @type {Map<string, any>} */
const kept = new Map(JSON.parse(sessionStorage.getItem(storeKey) ?? "[]"));

/**
 * @param {string} key
 * @param {unknown} value
 */
function keep(key, value) {
  kept.delete(key);
  kept.set(key, value);
  sessionStorage.setItem(storeKey, JSON.stringify([...kept].slice(-mostKept)));
}

/** @param {string} reader What another left behind is forgotten. */
export function keepFor(reader) {
  if (kept.get("reader") !== reader) kept.clear();
  keep("reader", reader);
}

/**
 * State that outlasts its component: what was typed, unfolded or asked for.
 * @template T
 * @param {string} name Unique within the page.
 * @param {T} initial
 * @returns {[T, (value: T) => void]}
 */
export function useKept(name, initial) {
  const [key, redraw] = [`${useRef(address().page).current} ${name}`, useRedraw()];
  return [kept.get(key) ?? initial, (value) => (keep(key, value), redraw())];
}

history.scrollRestoration = "manual";

/**
 * Notes the scroll position and the focused link on leaving a page, and puts them back as its content arrives.
 * @param {{current: HTMLElement | null}} main
 */
export function usePlace(main) {
  const url = useRef("");
  url.current = location.search + location.hash;
  const note = () => keep(url.current, { top: scrollY, link: document.activeElement?.closest("main a")?.getAttribute("href") });
  useEvent("pagehide", note);
  useWhile((signal) => {
    const page = /** @type {HTMLElement} */ (main.current);
    const { top, link } = kept.get(url.current) ?? {};
    const cameFrom = document.activeElement?.closest("nav a");
    function restore() {
      const target = (link && page.querySelector(`a[href="${CSS.escape(link)}"]`)) || page.querySelector("h1");
      if (document.activeElement === cameFrom || document.activeElement?.matches("body, h1")) target?.focus({ preventScroll: true });
      if (top) scrollTo(0, top);
      if (target && !page.querySelector(".loading") && scrollY >= (top ?? 0) - 1) stop();
    }
    const arriving = new MutationObserver(restore);
    arriving.observe(page, { childList: true, subtree: true });
    const stop = () => arriving.disconnect();
    for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, stop, { signal, passive: true });
    signal.addEventListener("abort", () => (stop(), note()));
    scrollTo(0, 0);
    restore();
  }, []);
}

/** @param {{children?: Child}} props */
function Revealed({ children }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => box.current?.scrollIntoView({ block: "nearest" }), []);
  return h("div", { class: "revealed", ref: box }, children);
}

/**
 * Scrolls into view when it appears, and when its key changes.
 * @param {string} key
 * @param {Children} children
 */
export const revealed = (key, ...children) => h(Revealed, { key }, children);

/** @param {{name: string, total: number, step: number, draw: (n: number, more: Child) => Child}} props */
function Steps({ name, total, step, draw }) {
  const [n, show] = useKept("shown " + name, step);
  return draw(n, n < total && h("button", { class: "more", onClick: () => show(n + step) }, `Show more (${(total - n).toLocaleString()} not shown)`));
}

/**
 * Draws a list a step at a time, so that a long one costs only what is looked at.
 * @template T
 * @param {string} name Unique within the page.
 * @param {T[]} items
 * @param {number} step
 * @param {(shown: T[], more: Child) => Child} draw
 */
export const gradually = (name, items, step, draw) => h(Steps, { name, step, total: items.length, draw: (n, more) => draw(items.slice(0, n), more) });

/** @param {{name: string, summary: Child, draw: () => Child, look?: string}} props */
function Folded({ name, summary, draw, look }) {
  const [open, setOpen] = useKept("open " + name, false);
  return h("details", { class: look, open, onToggle: (event) => setOpen(event.target.open) }, h("summary", {}, summary), open && draw());
}

/**
 * Draws its content only once it is opened.
 * @param {string} name Unique within the page.
 * @param {Child} summary
 * @param {() => Child} draw
 * @param {string} [look] A class.
 */
export const folded = (name, summary, draw, look) => h(Folded, { name, summary, draw, look });
