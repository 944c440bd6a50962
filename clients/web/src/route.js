// The address says what is open, so that reloading and the back button work.

/** @import { Target } from "../../js/src/index.js" */

const PAGES = /** @type {const} */ ([
  "feed",
  "channels",
  "directory",
  "people",
  "threads",
  "mentions",
]);
/** With `--demo`, the server sends invite links here. */
const INVITE = "#/invite/";

/**
 * @typedef {{ page: "home" | (typeof PAGES)[number] }
 *   | { page: "invite", code: string }
 *   | { page: "search", target?: Target }
 *   | { page: "chat", target: Target, seq?: number, thread_seq?: number }} Route
 */

/**
 * @param {string} hash
 * @returns {Route}
 */
export function routeOf(hash) {
  if (hash.startsWith(INVITE)) return { page: "invite", code: hash.slice(INVITE.length) };
  const query = new URLSearchParams(hash.slice(1));
  const [to, conversation] = [query.get("to"), query.get("in")?.toLowerCase()];
  const [seq, thread_seq] = [seqIn(query.get("at")), seqIn(query.get("thread"))];
  const target = to ? { to } : conversation ? { conversation } : undefined;
  if (query.has("search")) return { page: "search", target };
  if (target) return { page: "chat", target, seq, thread_seq };
  return { page: PAGES.find((page) => query.has(page)) ?? "home" };
}

/** @param {string | null} text */
function seqIn(text) {
  const seq = Number(text);
  return Number.isSafeInteger(seq) && seq > 0 ? seq : undefined;
}

/**
 * A direct conversation is linked by its peer's name, since it has no id before its first message.
 * @param {{ conversation?: string, to?: string, peer?: string, thread_seq?: number }} chat
 */
export function linkTo({ conversation = "", to, peer = to, thread_seq }) {
  const chat = new URLSearchParams(peer === undefined ? { in: conversation } : { to: peer });
  return thread_seq ? `#${chat}&thread=${thread_seq}` : `#${chat}`;
}

/**
 * The query is no part of the address, because the browser's history outlasts a sign-out.
 * @param {Target} [chat]
 */
export function linkToSearch(chat) {
  return chat ? `${linkTo(chat)}&search` : "#search";
}

/** @param {string} code */
export function linkToInvite(code) {
  return INVITE + code;
}

/** @param {{ conversation: string, seq: number, thread_seq?: number }} message */
export function linkToMessage({ conversation, seq, thread_seq }) {
  return `${linkTo({ conversation, thread_seq })}&at=${seq}`;
}
