// The address says what is open, so that reloading and the back button work.

/** @import { Target } from "../../js/src/index.js" */

const PAGES = /** @type {const} */ (["feed", "channels", "directory", "people"]);
/** With `--demo`, the server sends invite links here. */
const INVITE = "#/invite/";

/**
 * @typedef {{ page: "home" | (typeof PAGES)[number] }
 *   | { page: "invite", code: string }
 *   | { page: "chat", target: Target, seq: number | undefined }} Route
 */

/**
 * @param {string} hash
 * @returns {Route}
 */
export function routeOf(hash) {
  if (hash.startsWith(INVITE)) return { page: "invite", code: hash.slice(INVITE.length) };
  const query = new URLSearchParams(hash.slice(1));
  const [to, conversation] = [query.get("to"), query.get("in")?.toLowerCase()];
  const at = Number(query.get("at"));
  const seq = Number.isSafeInteger(at) && at > 0 ? at : undefined;
  if (to) return { page: "chat", target: { to }, seq };
  if (conversation) return { page: "chat", target: { conversation }, seq };
  return { page: PAGES.find((page) => query.has(page)) ?? "home" };
}

/**
 * A direct conversation is linked by its peer's name, since it has no id before its first message.
 * @param {{ conversation?: string, to?: string, peer?: string }} chat
 */
export function linkTo({ conversation = "", to, peer = to }) {
  return `#${new URLSearchParams(peer === undefined ? { in: conversation } : { to: peer })}`;
}

/** @param {string} code */
export function linkToInvite(code) {
  return INVITE + code;
}

/** @param {{ conversation: string, seq: number }} message */
export function linkToMessage({ conversation, seq }) {
  return `${linkTo({ conversation })}&at=${seq}`;
}
