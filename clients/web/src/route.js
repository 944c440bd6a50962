// The address says what is open, so that reloading and the back button work.

/** @import { Target } from "../../js/src/index.js" */

/** @typedef {{ page: "home" | "feed" | "channels" } | { page: "chat", target: Target }} Route */

/**
 * @param {string} hash
 * @returns {Route}
 */
export function routeOf(hash) {
  const query = new URLSearchParams(hash.slice(1));
  const [to, conversation] = [query.get("to"), query.get("in")];
  if (to) return { page: "chat", target: { to } };
  if (conversation) return { page: "chat", target: { conversation } };
  return { page: query.has("feed") ? "feed" : query.has("channels") ? "channels" : "home" };
}

/**
 * A direct conversation is linked by its peer's name, since it has no id before its first message.
 * @param {{ conversation?: string, to?: string, peer?: string }} chat
 */
export function linkTo({ conversation = "", to, peer = to }) {
  return `#${new URLSearchParams(peer === undefined ? { in: conversation } : { to: peer })}`;
}
