// What the user's role and restrictions allow in a conversation.

import { serverNow } from "./clock.js";

/** @import { Conversation } from "../../js/src/index.js" */

/**
 * No event tells that a timeout has ended, so the entry may still have one that is over.
 * @param {Conversation | undefined} entry
 */
export function isTimedOut(entry) {
  return entry?.restriction === "timeout" && (entry.restricted_until ?? Infinity) > serverNow();
}

/**
 * Whether the user is an admin of a group or a channel, and may act as one.
 * @param {Conversation | undefined} entry
 */
export function mayModerate(entry) {
  const isAdmin = entry?.role === "admin" || entry?.role === "owner";
  return isAdmin && entry.kind !== "direct" && !isTimedOut(entry);
}

/**
 * Whether the user can change the conversation's title and members.
 * @param {Conversation} entry
 */
export function mayManage(entry) {
  return mayModerate(entry) && !entry.managed && !entry.frozen;
}

/** @param {Conversation | undefined} entry */
export function mayPin(entry) {
  return (entry?.kind === "direct" || mayModerate(entry)) && !entry?.frozen;
}

/**
 * Whether the user is in a conversation in which only others, its admins, may write.
 * @param {Conversation | undefined} entry
 */
export function onlyAdminsWrite(entry) {
  return entry?.role === "member" && (entry.kind === "channel" || entry.post === "admins");
}
