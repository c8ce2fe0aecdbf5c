import { Confirm, outcome, useAttempt } from "../lib/actions.js";
import { go, namespace, path, search } from "../lib/address.js";
import { list, post, request } from "../lib/api.js";
import { h, useState } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { useLive, useOnce } from "../lib/live.js";
import { announce, badge, card, chips, code, empty, explain, heading, loaded, table } from "../lib/parts.js";
import { home, may } from "../lib/viewer.js";

/** @import { View } from "../lib/types.js" */
/** @typedef {{server: string, person: string, state: string, id?: string, connected_at?: string, scopes?: string[], methods?: string[]}} Connection */

const begunKey = "remit.connecting";

/** @param {string} server */
async function begin(server) {
  const { url, state } = await post(path`/connections/${server}/begin`, { namespace: namespace() });
  sessionStorage.setItem(begunKey, JSON.stringify({ server, state, within: namespace() }));
  location.assign(url);
}

/**
 * Finishes only what this tab began, and gives what the person should know.
 * @param {URLSearchParams} answer
 * @returns {Promise<string[]>}
 */
async function finish(answer) {
  const { server, state, within } = JSON.parse(sessionStorage.getItem(begunKey) ?? "{}");
  if (within && within !== namespace() && answer.get("state") === state) {
    // The provider's redirect dropped the namespace. Its page finishes this.
    sessionStorage.setItem(begunKey, JSON.stringify({ server, state }));
    go(location.pathname + search({ namespace: within }) + location.hash, "replaceState");
    return [];
  }
  go("#/connections", "replaceState");
  if (answer.get("state") !== state) return ["Nothing was connected, since this tab did not begin that connection."];
  sessionStorage.removeItem(begunKey);
  // Its code is then another provider's, which this server's must not get.
  if (answer.get("server") !== server) return [`Nothing was connected, since the answer came from another server's provider, and not from that of ${server}.`];
  // Anyone can write an address, so only an error's code is repeated.
  if (answer.has("error")) return [`The provider refused the connection (${/^[a-z_]{0,40}/.exec(answer.get("error") ?? "")}).`];
  const { warnings = [] } = await post(path`/connections/${server}/finish`, { state, code: answer.get("code") ?? "", iss: answer.get("iss") ?? "" });
  announce(`Connected ${server}.`);
  return warnings.map((/** @type {string} */ warning) => `Connected, but ${warning}.`);
}

/** @type {View} */
export function Connections({ me, query }) {
  const notes = useOnce(async () => ("state" in query ? finish(new URLSearchParams(search(query))).catch((error) => [explain(error)]) : []));
  /** @returns {Promise<Connection[]>} */
  const load = () => list("connections", { all: "true" });
  const live = useLive(load, [notes.data]);
  const { attempt, busy, failure } = useAttempt();
  const [ending, setEnding] = useState(/** @type {Connection | undefined} */ (undefined));

  /** @param {Connection} connection */
  const confirm = ({ id = "", server, person }) => h(Confirm, {
    title: `Disconnect ${person} from ${server} in ${home(me)}?`, subject: id, close: () => setEnding(undefined), after: live.refresh,
    choices: [{
      label: "Disconnect", look: "danger solid",
      act: () => request(path`/connections/${server}`, { method: "DELETE", query: { person } }).then(() => `Disconnected ${server}.`),
      findOut: async () => !(await load()).some((each) => each.id === id) && `${server} is disconnected.`,
    }],
  }, `Calls to it fail until ${person === me.name ? "you" : "they"} connect again.`);

  /** @param {Connection[]} some */
  const accounts = (some) => table(["Server", "Person", "Status", "Scopes", "Action"], some, (c) => `${c.server} ${c.person}`, (c) => [
    h("strong", {}, c.server), c.person, [badge(c.state), " ", c.connected_at && moment(c.connected_at)], chips(c.scopes),
    [c.person === me.name && h("button", { class: c.id ? "" : "primary", "aria-busy": busy, onClick: () => attempt(() => begin(c.server)) }, c.id ? "Connect again" : "Connect"), " ",
      c.id && may(c, "EndConnection") && h("button", { class: "danger", onClick: () => setEnding(c) }, "Disconnect")],
  ]);
  const { own, others } = Object.groupBy(live.data ?? [], (c) => (c.person === me.name ? "own" : "others"));

  return [
    heading("Connections", "Your runs and assistants call these tool servers with your own account. They never see its tokens."),
    notes.data?.map(outcome), failure,
    card(`Your accounts in ${home(me)}`, loaded(live, () => (own ? accounts(own) : empty("Nothing to connect",
      me.kind === "human" ? ["No tool server here has ", code("oauth.grant: authorization_code"), "."] : "Only a person can connect an account.")))),
    others && card("Other people's", accounts(others)),
    ending && confirm(ending),
  ];
}
