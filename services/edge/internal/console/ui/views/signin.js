import { providerURL, Refusal, signIn, waysToSignIn } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { action, code, problem } from "../lib/parts.js";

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
    if (answer.has("error")) throw refused(`the identity provider refused the sign-in (${/^[a-z_]{0,40}/.exec(answer.get("error") ?? "")})`);
    await signIn({ code: answer.get("code") ?? "", state: answer.get("state") ?? "" }).catch((error) => {
      throw error.reason === "UNAUTHENTICATED" ? refused("the provider knows you, but this gateway does not admit you; ask its operator about your groups") : error;
    });
  }
}

/** @param {string} message */
const refused = (message) => new Refusal(401, JSON.stringify({ message }));

/**
 * @param {string | undefined} notice
 * @param {() => Promise<void>} signedIn
 */
export async function signInPage(notice, signedIn) {
  const ways = await waysToSignIn().catch(() => ({ oidc: false, dev: false }));
  const outcome = h("div", {}, notice && problem(notice));
  const token = h("input", { type: "password", id: "token", autocomplete: "off", placeholder: "rmt1.…" });
  const paste = action("Sign in with the token", ways.oidc ? "" : "primary", outcome, () => signIn({ token: token.value }).then(() => signedIn()));
  token.addEventListener("keydown", (event) => event.key === "Enter" && paste.click());
  return h("main", { class: "signin" }, h("div", { class: "card" },
    h("img", { src: "icon.svg", alt: "" }), h("h1", {}, "Sign in to Remit"),
    h("p", {}, "The console can do only what you can."),
    outcome,
    ways.oidc && [
      action("Sign in with single sign-on", "primary", outcome, async () => {
        sessionStorage.setItem(returnKey, location.hash);
        location.assign(await providerURL());
      }),
      h("p", { class: "or" }, "or"),
    ],
    h("label", { for: "token" }, "Token"), token, paste,
    ways.dev && h("small", {}, "Open the link that ", code("remit dev"), " printed, or paste ", code("operator.token"), " from its data folder.")));
}
