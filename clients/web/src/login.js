// Who this tab is. Replace `fetchToken` with a call to your own backend.

import { subscribedUser, TidingsError } from "../../js/src/index.js";
import { readTabValue, writeTabValue } from "./tab-storage.js";

export const SERVER_URL = "v1/ws";
const NAMES = "tidings-demo:name:";

const newId = () => `${Date.now()}:${Math.random()}`;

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
  const query = new URLSearchParams(location.search);
  const linked = query.get("as") || notifiedUser(query);
  if (linked) signIn(linked);
  if (linked || query.has("notified"))
    history.replaceState(null, "", location.pathname + location.hash);
  // The user has signed out in another tab, while this one was closed or asleep.
  if (!namesUsedHere().includes(readTabValue("user"))) sessionStorage.clear();
  return readTabValue("user");
}

/**
 * Whose notification has opened this tab, if they are still signed in. With previews off, a
 * notification names no user.
 * @param {URLSearchParams} query
 */
function notifiedUser(query) {
  if (!query.has("notified")) return undefined;
  const user = query.get("notified") || subscribedUser(SERVER_URL);
  return namesUsedHere().find((name) => name === user);
}

/** @param {string} user */
export function signIn(user) {
  if (user !== readTabValue("user")) {
    sessionStorage.clear();
    writeTabValue("visit", newId());
  }
  writeTabValue("user", user);
  localStorage.setItem(NAMES + user, "");
}

/**
 * Signs the user out of every tab of this browser.
 * @param {string} user
 * @param {() => Promise<unknown>} clearStored
 */
export async function signOut(user, clearStored) {
  localStorage.removeItem(NAMES + user);
  document.body.hidden = true;
  await clearStored();
  sessionStorage.clear();
  // Back may bring this page out of the browser's memory, as it was.
  addEventListener("pageshow", () => location.reload());
  location.replace(location.pathname);
}

/** The names that are signed in in this browser, which is how two tabs find each other. */
export function namesUsedHere() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(NAMES));
  return keys.map((key) => key.slice(NAMES.length)).sort();
}

/**
 * Marks the browser's history entry as this sign-in's. An entry of an earlier sign-in loses its
 * address, which says with whom that user wrote.
 */
export function guardHistory() {
  const visit = readTabValue("visit");
  if (history.state?.visit === visit) return;
  const address = history.state?.visit ? location.pathname : location.href;
  history.replaceState(visit ? { visit, entry: newId() } : null, "", address);
}
