// Who this tab is. Replace `fetchToken` with a call to your own backend.

import { TidingsError } from "../../js/src/index.js";
import { readTabValue, writeTabValue } from "./tab-storage.js";

const NAMES = "tidings-demo:name:";

/** @param {string} user */
export async function fetchToken(user) {
  const response = await fetch("demo/token", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ user }),
  });
  const answer = await response.json();
  if (response.ok) return String(answer.token);
  // `unauthorized` ends the client. Anything else is tried again.
  throw new TidingsError(response.status < 500 ? "unauthorized" : "unavailable", answer.message);
}

/** A link may name the user, as the one that opens a second tab does. */
export function tabUser() {
  const linked = new URLSearchParams(location.search).get("as");
  if (linked) {
    signIn(linked);
    history.replaceState(null, "", location.pathname + location.hash);
  }
  return readTabValue("user");
}

/** @param {string} user */
export function signIn(user) {
  if (user !== readTabValue("user")) sessionStorage.clear();
  writeTabValue("user", user);
  localStorage.setItem(NAMES + user, "");
}

export function signOut() {
  sessionStorage.clear();
  location.replace(location.pathname);
}

/** The names that were used in this browser, which is how two tabs find each other. */
export function namesUsedHere() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(NAMES));
  return keys.map((key) => key.slice(NAMES.length)).sort();
}
