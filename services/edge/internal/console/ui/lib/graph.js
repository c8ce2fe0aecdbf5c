// Draws tasks and their dependencies. CSS lays out the stages, across or on a
// phone down, and the arrows follow wherever the boxes fall.

import { h, useLayoutEffect, useRef, useState } from "./dom.js";
import { count } from "./format.js";

/** @typedef {{id: string, name: string, after: string[], traced?: string[], state?: string, note?: string, inner: Item[]}} Item The arrows from those in `traced` stand out. */
/** @typedef {{items: Item[], after: Box[], stage: number, element: {current: HTMLElement | null}}} Box */

// More tasks than this with the same neighbours share one box, with a cell each.
const mostAbreast = 5;
const mostCells = 1000;

/**
 * Puts each item in a box, one stage past the last that it depends on.
 * @param {Item[]} items
 */
function arrange(items) {
  const followers = new Map(items.map((item) => [item.id, /** @type {string[]} */ ([])]));
  for (const item of items) for (const id of item.after) followers.get(id)?.push(item.id);
  const alike = Map.groupBy(items, (item) => JSON.stringify([item.after.toSorted(), followers.get(item.id)]));
  /** @type {Box[]} */
  const boxes = [...alike.values()].flatMap((group) => (group.length > mostAbreast ? [group] : group.map((item) => [item])))
    .map((group) => ({ items: group, after: [], stage: -1, element: { current: null } }));
  const boxOf = new Map(boxes.flatMap((box) => box.items.map((item) => [item.id, box])));
  for (const box of boxes) box.after = [...new Set(box.items[0].after.flatMap((id) => boxOf.get(id) ?? []))];
  /** @type {(box: Box) => number} */
  const stageOf = (box) => (box.stage >= 0 ? box.stage : (box.stage = Math.max(-1, ...box.after.map(stageOf)) + 1));
  boxes.forEach(stageOf);
  return boxes;
}

/** @param {Item[]} items */
const tally = (items) => [...Map.groupBy(items, (item) => item.state)].map(([state, all]) => count(all.length, state ?? "task", state)).join(" · ");

/**
 * The cells are one stop for Tab, and the arrow keys move among them.
 * @param {KeyboardEvent} event
 */
function moveAmongCells(event) {
  const cell = /** @type {HTMLElement} */ (event.target);
  const all = /** @type {HTMLElement[]} */ ([...(cell.parentElement?.children ?? [])]);
  const width = all.filter((each) => each.offsetTop === all[0].offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -width, ArrowDown: width }[event.key];
  if (!step) return;
  event.preventDefault();
  all[all.indexOf(cell) + step]?.focus();
}

/**
 * @param {DOMRect} from
 * @param {DOMRect} to
 * @param {boolean} down
 * @param {boolean} skips An arrow that skips a stage bows around it.
 */
function arrow(from, to, down, skips) {
  const [a, b] = down ? [from.bottom, to.top - 2] : [from.right, to.left - 2];
  const [p, q] = [from, to].map((box) => (down ? box.left + box.width / 2 : box.top + box.height / 2));
  const at = (/** @type {number} */ along, /** @type {number} */ across) => (down ? `${across} ${along}` : `${along} ${across}`);
  const [middle, bow] = [(a + b) / 2, skips ? (down ? 190 : 95) : 0];
  const [out, back] = skips ? [a + 30, b - 40] : [middle, middle];
  return { class: skips ? "skips" : undefined, d: `M${at(a, p)}C${at(out, p + bow)} ${at(back, q + bow)} ${at(b - 6, q)}L${at(b, q)}M${at(b - 5, q - 4)}L${at(b, q)}L${at(b - 5, q + 4)}` };
}

/**
 * @param {Box[]} boxes
 * @param {HTMLElement} canvas
 */
function arrowsAmong(boxes, canvas) {
  const origin = canvas.getBoundingClientRect();
  const down = getComputedStyle(/** @type {Element} */ (canvas.lastElementChild)).flexDirection === "column";
  const place = (/** @type {Box} */ box) => {
    const { x, y, width, height } = /** @type {HTMLElement} */ (box.element.current).getBoundingClientRect();
    return new DOMRect(x - origin.x, y - origin.y, width, height);
  };
  return boxes.flatMap((box) => box.after.map((before) => ({
    ...arrow(place(before), place(box), down, box.stage - before.stage > 1),
    "data-traced": box.items.some(({ traced }) => traced?.some((id) => before.items.some((item) => item.id === id))) || undefined,
  })));
}

/** @param {{boxes: Box[]}} props */
function Arrows({ boxes }) {
  const [arrows, setArrows] = useState(/** @type {ReturnType<typeof arrow>[]} */ ([]));
  const svg = useRef(/** @type {Element | null} */ (null));
  useLayoutEffect(() => {
    const canvas = /** @type {HTMLElement} */ (svg.current?.parentElement);
    const resized = new ResizeObserver(() => setArrows(arrowsAmong(boxes, canvas))); // it also reports once at the start
    resized.observe(canvas);
    return () => resized.disconnect();
  }, [boxes]);
  return h("svg", { "aria-hidden": true, ref: svg }, arrows.map((each) => h("path", each)));
}

/**
 * @param {Item[]} items
 * @param {string | undefined} selected
 * @param {(id: string) => void} select Is given "" when the selected item is pressed again.
 */
export function graph(items, selected, select) {
  const control = (/** @type {Item} */ item) =>
    ({ key: item.id, "data-state": item.state, "aria-pressed": item.id === selected, onClick: () => select(item.id === selected ? "" : item.id) });
  const cells = (/** @type {Item[]} */ all) => {
    const rank = (/** @type {Item} */ item) => ["failed", "verifying", "assigned"].indexOf(item.state ?? "");
    const shown = all.length > mostCells ? all.toSorted((a, b) => rank(b) - rank(a)).slice(0, mostCells) : all;
    const stop = shown.find((item) => item.id === selected) ?? shown[0];
    return [
      h("div", { class: shown.length > 60 ? "cells many" : "cells", role: "toolbar", onKeyDown: moveAmongCells }, shown.map((item) =>
        h("button", { ...control(item), title: [item.name, item.state].filter(Boolean).join(": "), tabindex: item === stop ? 0 : -1 }))),
      h("small", {}, tally(all), shown.length < all.length && ` (${count(mostCells, "cell")} shown)`),
    ];
  };
  const drawBox = (/** @type {Box} */ { items: all, items: [first], element }) => (all.length > 1
    ? h("div", { class: "box", key: first.id, ref: element }, h("div", { class: "task" }, h("strong", {}, count(all.length, "task"), " in parallel")), cells(all))
    : h("div", { class: "box", key: first.id, ref: element, "data-state": first.state },
      h("button", { ...control(first), class: "task" }, h("strong", {}, first.name), h("span", {}, first.note)), first.inner.length > 0 && cells(first.inner)));
  const boxes = arrange(items);
  const byStage = Map.groupBy(boxes.toSorted((a, b) => a.stage - b.stage), (box) => box.stage);
  return h("div", { class: "graph" }, h("div", { class: "canvas" }, h(Arrows, { boxes }),
    h("div", { class: "stages" }, [...byStage.values()].map((stage) => h("div", { class: "stage" }, stage.map(drawBox))))));
}
