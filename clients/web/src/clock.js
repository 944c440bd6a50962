// The server's time. It ends timeouts and slow mode by its own clock, and this device's may be wrong.

/** @import { Welcome } from "../../js/src/index.js" */

let offsetMs = 0;
/** @type {Welcome | undefined} */
let latest;

/** @param {Welcome} welcome It tells the time only when it is new. */
export function setServerClock(welcome) {
  if (welcome !== latest) offsetMs = welcome.expires_at - welcome.expires_in_ms - Date.now();
  latest = welcome;
}

export function serverNow() {
  return Date.now() + offsetMs;
}
