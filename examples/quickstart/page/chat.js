// The chat. This talks to Tidings, and asks the app's backend only for tokens.

import { composer, list, problem, status } from "./elements.js";
import { ChatState, Client, TidingsError, webStorage } from "./tidings-client/index.js";

async function token() {
  const response = await fetch("/token", { method: "POST" });
  // This error closes the client. After any other, it tries again.
  if (response.status === 401) throw new TidingsError("unauthorized", "Reload, and sign in again.");
  if (!response.ok) throw new Error(`The backend answered ${response.status}.`);
  return (await response.json()).token;
}

/** @param {{ user: string, url: string, conversation: string }} me */
export function openChat({ user, url, conversation }) {
  const client = new Client({ url, user, token, start: "now", storage: webStorage(localStorage) });
  const state = new ChatState(client);
  const lobby = { conversation };
  state.open(lobby);

  function draw() {
    const { messages, pending } = state.timeline(lobby);
    list.replaceChildren(
      ...messages.map(({ from, body, deleted }) => line(from, deleted ? "(deleted)" : body?.text)),
      ...pending.map(({ fields, error }) => line(error ? "not sent" : "sending", fields.body.text)),
    );
    list.scrollTop = list.scrollHeight;
    status.textContent = `${user} is ${client.status.state}`;
    problem.textContent = client.status.error?.message ?? "";
    if (!document.hidden) state.markRead(lobby);
  }
  state.subscribe(draw);
  document.onvisibilitychange = draw;

  composer.onsubmit = (event) => {
    event.preventDefault();
    state.send({ ...lobby, body: { text: new FormData(composer).get("text") } });
    composer.reset();
  };
  return client;
}

/**
 * A body is whatever JSON its sender chose, so it is checked, and shown as text and never as HTML.
 * @param {string | undefined} from
 * @param {unknown} text
 */
function line(from, text) {
  const item = document.createElement("li");
  item.textContent = `${from ?? "(system)"}: ${typeof text === "string" ? text : ""}`;
  return item;
}
