// Draws tasks and their dependencies. CSS lays out the stages, across or on a
// phone down, and the arrows follow wherever the boxes fall.

import { fill, h, svg } from "./dom.js";
import { count } from "./format.js";

/** @typedef {{id: string, name: string, after: string[], state?: string, note?: string, inner: Item[]}} Item */
/** @typedef {{items: Item[], after: Box[], stage: number, element?: HTMLElement}} Box */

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
    .map((group) => ({ items: group, after: [], stage: -1 }));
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
  return svg("path", { class: skips ? "skips" : undefined, d: `M${at(a, p)}C${at(out, p + bow)} ${at(back, q + bow)} ${at(b - 6, q)}L${at(b, q)}M${at(b - 5, q - 4)}L${at(b, q)}L${at(b - 5, q + 4)}` });
}

/**
 * @param {(id: string) => void} select
 * @param {AbortSignal} signal
 */
export function graph(select, signal) {
  const [arrows, stages] = [svg("svg", { "aria-hidden": "true" }), h("div", { class: "stages" })];
  /** @type {Box[]} */
  let boxes = [];

  function drawArrows() {
    const origin = arrows.getBoundingClientRect();
    const down = getComputedStyle(stages).flexDirection === "column";
    const place = (/** @type {Box} */ box) => {
      const { x, y, width, height } = /** @type {HTMLElement} */ (box.element).getBoundingClientRect();
      return new DOMRect(x - origin.x, y - origin.y, width, height);
    };
    fill(arrows, boxes.map((box) => box.after.map((before) => arrow(place(before), place(box), down, box.stage - before.stage > 1))));
  }
  const resized = new ResizeObserver(drawArrows);
  resized.observe(stages);
  signal.addEventListener("abort", () => resized.disconnect());

  /**
   * @param {Item[]} items
   * @param {string} [selected]
   */
  function draw(items, selected) {
    const control = (/** @type {Item} */ item) =>
      ({ "data-key": item.id, "data-state": item.state, "aria-pressed": String(item.id === selected), click: () => select(item.id) });
    const cells = (/** @type {Item[]} */ all) => {
      const rank = (/** @type {Item} */ item) => ["failed", "verifying", "assigned"].indexOf(item.state ?? "");
      const shown = all.length > mostCells ? all.toSorted((a, b) => rank(b) - rank(a)).slice(0, mostCells) : all;
      const stop = shown.find((item) => item.id === selected) ?? shown[0];
      return [
        h("div", { class: shown.length > 60 ? "cells many" : "cells", role: "toolbar", keydown: moveAmongCells }, shown.map((item) =>
          h("button", { ...control(item), title: [item.name, item.state].filter(Boolean).join(": "), tabindex: item === stop ? 0 : -1 }))),
        h("small", {}, tally(all), shown.length < all.length && ` (${count(mostCells, "cell")} shown)`),
      ];
    };
    boxes = arrange(items);
    for (const box of boxes) {
      const [first] = box.items;
      box.element = box.items.length > 1
        ? h("div", { class: "box" }, h("div", { class: "task" }, h("strong", {}, count(box.items.length, "task"), " in parallel")), cells(box.items))
        : h("div", { class: "box", "data-state": first.state },
          h("button", { ...control(first), class: "task" }, h("strong", {}, first.name), h("span", {}, first.note)), first.inner.length > 0 && cells(first.inner));
    }
    const byStage = Map.groupBy(boxes.toSorted((a, b) => a.stage - b.stage), (box) => box.stage);
    fill(stages, [...byStage.values()].map((stage) => h("div", { class: "stage" }, stage.map((box) => box.element))));
    drawArrows();
  }

  return { element: h("div", { class: "graph" }, h("div", { class: "canvas" }, arrows, stages)), draw };
}
