// Signing in and out. This talks only to the app's backend.

import { openChat } from "./chat.js";
import { chat, login, logout, problem } from "./elements.js";

/** @type {Record<number, string>} */
const PROBLEMS = {
  401: "The name or the password is wrong.",
  409: "That name is taken.",
  429: "Too many attempts. Wait a minute.",
};
const FAILED = "That did not work. Are the backend and Tidings running?";

login.onsubmit = async (event) => {
  event.preventDefault();
  const response = await fetch(/** @type {HTMLButtonElement} */ (event.submitter).value, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(Object.fromEntries(new FormData(login))),
  }).catch(() => Response.error());
  if (response.ok) location.reload();
  else problem.textContent = PROBLEMS[response.status] ?? FAILED;
};

const me = await fetch("/me");
if (me.ok) {
  const client = openChat(await me.json());
  logout.onclick = async () => {
    await client.signOut();
    const response = await fetch("/logout", { method: "POST" }).catch(() => Response.error());
    if (response.ok) location.reload();
    else problem.textContent = FAILED;
  };
}
chat.hidden = !me.ok;
login.hidden = me.ok;
