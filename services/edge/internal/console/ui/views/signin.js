import { useAttempt } from "../lib/actions.js";
import { providerURL, refusal, signIn, waysToSignIn } from "../lib/api.js";
import { h, useLayoutEffect, useRef } from "../lib/dom.js";
import { useOnce } from "../lib/live.js";
import { code } from "../lib/parts.js";

const returnKey = "remit.return";

/** Signs in with what a link or the identity provider put in the address, and takes it out of the history. */
export async function finishSignIn() {
  const link = new URLSearchParams(location.hash.slice(1)).get("link");
  const answer = new URLSearchParams(location.search);
  if (link) {
    history.replaceState(null, "", location.pathname);
    await signIn({ link });
  } else if (answer.has("state")) {
    history.replaceState(null, "", location.pathname + (sessionStorage.getItem(returnKey) ?? ""));
    // Anyone can write an address, so only an error's code is repeated.
    if (answer.has("error")) throw refusal(401, `the identity provider refused the sign-in (${/^[a-z_]{0,40}/.exec(answer.get("error") ?? "")})`);
    await signIn({ code: answer.get("code") ?? "", state: answer.get("state") ?? "" }).catch((error) => {
      throw error.reason === "UNAUTHENTICATED" ? refusal(401, "the provider knows you, but this gateway does not admit you; ask its operator about your groups") : error;
    });
  }
}

/** @param {{notice?: string, signedIn: () => Promise<void>}} props */
export function SignIn({ notice, signedIn }) {
  const { data: ways } = useOnce(waysToSignIn);
  const { attempt, busy, failure, say } = useAttempt();
  const token = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => void (notice && say(notice)), [notice]);
  useLayoutEffect(() => void (document.title = "Sign in · Remit"), []);
  const paste = () => attempt(() => signIn({ token: token.current?.value ?? "" }).then(signedIn));
  const leave = () => attempt(async () => {
    sessionStorage.setItem(returnKey, location.search + location.hash);
    location.assign(await providerURL());
  });
  return h("main", { class: "signin" }, h("div", { class: "card" },
    h("img", { src: "icon.svg", alt: "" }), h("h1", {}, "Sign in to Remit"),
    h("p", {}, "The console can do only what you can."),
    failure,
    ways?.oidc && [h("button", { class: "primary", "aria-busy": busy, onClick: leave }, "Sign in with single sign-on"), h("p", { class: "or" }, "or")],
    h("label", { for: "token" }, "Token"),
    h("input", { type: "password", id: "token", ref: token, autocomplete: "off", placeholder: "rmt1.…", onKeyDown: (event) => event.key === "Enter" && paste() }),
    h("button", { class: ways?.oidc ? "" : "primary", "aria-busy": busy, onClick: paste }, "Sign in with the token"),
    ways?.dev && h("small", {}, "Open the link that ", code("remit dev"), " printed, or paste ", code("operator.token"), " from its data folder.")));
}
