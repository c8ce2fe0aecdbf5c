// A button that acts only on what could have been read.

import { h, useRef } from "./dom.js";
import { useWhile } from "./hooks.js";
import { announce } from "./parts.js";

/** @import { Child } from "./dom.js" */

// Longer than a double click, and than it takes to stop a finger that is on its way.
const readingMs = 700;
const watchMs = 100;

/**
 * Gives where a button is on screen, or "" if it cannot be seen.
 * @param {HTMLElement} button
 */
function placeOf(button) {
  const { x, y, width, height, bottom } = button.getBoundingClientRect();
  const covered = document.hidden || document.querySelector("dialog[open]")?.contains(button) === false
    || document.elementFromPoint(x + width / 2, y + height / 2)?.closest(".toast");
  return covered || bottom < 0 || y > innerHeight ? "" : `${Math.round(x)} ${Math.round(y)}`;
}

/**
 * It ignores a press unless it has been in the same place, for the same subject, for long enough. Views use it through `Actions`.
 * @param {{subject: string, look?: string, blocked: boolean, busy: boolean, press: () => void, children?: Child}} props
 */
export function SteadyButton({ subject, look, blocked, busy, press, children }) {
  const button = useRef(/** @type {HTMLElement | null} */ (null));
  const seen = useRef({ as: "", since: 0, tooSoon: false }).current;

  function isSteady() {
    const element = /** @type {HTMLElement} */ (button.current);
    const place = blocked ? "" : placeOf(element);
    const as = place && `${place} ${subject}`;
    if (!as || as !== seen.as) Object.assign(seen, { as, since: performance.now() });
    return element.toggleAttribute("data-steady", performance.now() - seen.since >= readingMs);
  }
  useWhile((signal) => {
    const timer = setInterval(isSteady, watchMs);
    signal.addEventListener("abort", () => clearInterval(timer));
    document.addEventListener("visibilitychange", isSteady, { signal });
    isSteady();
  }, [subject, blocked]);

  return h("button", {
    ref: button, type: "button", class: `guarded ${look ?? ""}`, "aria-disabled": blocked, "aria-busy": busy,
    onPointerDown: () => (seen.tooSoon = !isSteady()),
    onKeyDown: (/** @type {KeyboardEvent} */ event) => event.repeat && ["Enter", " "].includes(event.key) && event.preventDefault(),
    onClick(/** @type {MouseEvent} */ { detail: clicks }) {
      if (blocked || clicks > 1) return;
      if (isSteady() && !(clicks && seen.tooSoon)) press();
      else announce("Nothing was done, since that button had only just appeared or moved.");
    },
  }, children);
}
