// The one way in which a view changes anything.

import { isFinal } from "./api.js";
import { h, useLayoutEffect, useRef, useState } from "./dom.js";
import { useWhile } from "./hooks.js";
import { pause } from "./live.js";
import { announce, explain, problem } from "./parts.js";
import { revealed } from "./place.js";
import { SteadyButton } from "./press.js";

/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} Choice
 * @property {string} label
 * @property {string} [look] A class.
 * @property {() => Promise<string>} act Sends the request, and gives what to announce.
 * @property {() => Promise<string | false>} findOut Is asked if the reply is lost. Gives what has happened, or false if nothing has.
 */

/**
 * @typedef {object} Offer
 * @property {string} subject Names exactly what is acted on, such as a digest. When it changes, it must be read again.
 * @property {Choice[]} choices
 * @property {boolean} [blocked]
 * @property {() => unknown} [after] Follows a choice that took effect, unless the person has left.
 */

const askAgainMs = 1000;

/** @param {string} message */
export const outcome = (message) => message && revealed(message, problem(message));

/**
 * Buttons of which one acts, once. Its children come before them in the row.
 * @param {Offer & {children?: Child}} props
 */
export function Actions({ subject, choices, blocked = false, after, children }) {
  const [{ taken, said }, show] = useState({ taken: "", said: "" });
  const now = useRef({ taken: "", turn: 0, here: true }).current;
  const set = (taken = "", said = "") => (show({ taken, said }), (now.taken = taken));
  useWhile((signal) => signal.addEventListener("abort", () => (now.here = false)), []);
  useLayoutEffect(() => void (now.taken || set()), [subject]);

  /**
   * A request may arrive after its sender gave up, so this goes on asking until the person leaves or presses again.
   * @param {Choice} choice
   * @param {unknown} error
   */
  async function recover({ label, findOut }, error) {
    set(label, `${explain(error)} Finding out whether it took effect…`);
    for (const turn = now.turn; turn === now.turn; await pause(askAgainMs)) {
      const found = await findOut().catch((error) => (isFinal(error) ? Promise.reject(error) : undefined));
      if (turn !== now.turn) break;
      if (found) return `The reply was lost. ${found}`;
      if (found === undefined) continue;
      if (!now.here) return void announce(`“${label}” has not taken effect.`);
      set("", `${explain(error)} “${label}” has not taken effect, and you can try again.`);
    }
  }

  /** @param {Choice} choice */
  async function take(choice) {
    if (now.taken) return;
    now.turn++;
    set(choice.label);
    try {
      const result = await choice.act().catch((error) => (isFinal(error) ? Promise.reject(error) : recover(choice, error)));
      if (!result) return;
      announce(result);
      if (now.here) await after?.();
      set();
    } catch (error) {
      if (now.here) set("", explain(error));
      else announce(`“${choice.label}” failed. ${explain(error)}`);
    }
  }

  return [outcome(said), h("div", { class: "actions" }, children, choices.map((choice) =>
    h(SteadyButton, { subject, look: choice.look, blocked: blocked || !!taken, busy: taken === choice.label, press: () => take(choice) }, choice.label)))];
}

/**
 * Asks before something that cannot be undone. It is open for as long as it is drawn, and its children say what would follow.
 * @param {Offer & {title: string, dismissal?: string, close: () => void, children?: Child}} props
 */
export function Confirm({ title, dismissal = "Keep it", close, children, after, ...offer }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const dismiss = () => dialog.current?.close();
  return h("dialog", { ref: dialog, "aria-label": title, onClose: close }, h("h2", {}, title), h("div", { class: "consequences" }, children),
    h(Actions, { ...offer, after: () => (dismiss(), after?.()) }, h("button", { autofocus: true, onClick: dismiss }, dismissal)));
}

/** For a step that changes nothing by itself, such as leaving for a provider's page. One runs at a time. */
export function useAttempt() {
  const [{ busy, said }, set] = useState({ busy: false, said: "" });
  /** @param {() => Promise<unknown>} step */
  async function attempt(step) {
    if (busy) return;
    set({ busy: true, said: "" });
    set({ busy: false, said: await step().then(() => "", explain) });
  }
  return { attempt, busy, failure: outcome(said), say: (/** @type {string} */ said) => set({ busy, said }) };
}
