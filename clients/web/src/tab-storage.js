// What this tab remembers across a reload. Signing out clears it.

const PREFIX = "tidings-demo:";

/** @param {string} name */
export function readTabValue(name) {
  return sessionStorage.getItem(PREFIX + name) ?? "";
}

/**
 * @param {string} name
 * @param {string} text
 */
export function writeTabValue(name, text) {
  if (text === "") sessionStorage.removeItem(PREFIX + name);
  else sessionStorage.setItem(PREFIX + name, text);
}
