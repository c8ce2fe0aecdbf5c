// Decides between the sign-in page and the console.

import { chooseNamespace, namespace } from "./lib/address.js";
import { changesSignIn, get, hasSession, isFinal, request, signOut } from "./lib/api.js";
import { h, render, useState } from "./lib/dom.js";
import { useEvent, useRedraw } from "./lib/hooks.js";
import { useOnce } from "./lib/live.js";
import { explain, loaded } from "./lib/parts.js";
import { keepFor } from "./lib/place.js";
import { Shell } from "./shell.js";
import { finishSignIn, SignIn } from "./views/signin.js";

/** @import { Identity } from "./lib/types.js" */

/** @returns {Promise<{me?: Identity, chosen?: string, notice?: string}>} */
async function identify() {
  const notice = await finishSignIn().then(() => undefined, explain);
  const chosen = namespace();
  if (!hasSession()) return { notice };
  /** @type {(error: unknown) => undefined} */
  const refused = (error) => {
    if (!isFinal(error)) throw error;
  };
  /** @type {Identity | undefined} */
  let me = await get("/whoami").catch(refused);
  // Someone who cannot work in the namespace of the address goes to their default.
  if (!me && chosen && (me = await request("/whoami", { within: "" }).then(JSON.parse).catch(refused))) chooseNamespace("", "replaceState");
  if (!me) return { notice: notice ?? "Your session has ended: its token expired or was revoked." };
  keepFor(me.name);
  return { me, chosen: namespace() === chosen ? chosen : undefined };
}

function Console() {
  const redraw = useRedraw();
  const [session, setSession] = useState(0);
  const again = () => setSession((n) => n + 1);
  const who = useOnce(identify, [namespace(), session]);
  useEvent("popstate", () => (location.hash.startsWith("#link=") ? again() : redraw()));
  useEvent("storage", (event) => changesSignIn(event) && again());
  useEvent("unauthenticated", who.refresh);
  useEvent("tick", redraw);
  async function leave() {
    await signOut();
    keepFor("");
    chooseNamespace("", "replaceState");
    again();
  }
  return loaded(who, ({ me, chosen, notice }) => (me
    ? h(Shell, { key: me.name, me, ready: chosen === namespace(), signOut: leave })
    : h(SignIn, { notice, signedIn: who.refresh })));
}

// Times such as "2 min ago" follow from the clock.
setInterval(() => document.hidden || dispatchEvent(new Event("tick")), 5000);
document.body.replaceChildren();
render(h(Console, {}), document.body);
