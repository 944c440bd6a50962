// How events change a conversation's entry, by the rules of docs/chat-screen.md.

import { isBefore } from "./changes.js";
import { defined } from "./defined.js";
import { leavesInDoubt, mentionsUser, messageOf, revised } from "./revisions.js";

/** @import { Conversation, Message } from "../protocol.js" */
/** @import { Update } from "./revisions.js" */

/**
 * What an entry says about unread messages. A thread has the same of its own.
 * @typedef {Pick<Conversation, "read_seq" | "unread">
 *   & { last?: Pick<Message, "seq" | "from" | "thread_seq"> }} Counts
 */

const ALL_READ = { unread: 0, unread_mentions: 0 };
/** These events change neither the order of the lists nor an unread count. */
const QUIET = [
  "reaction",
  "message.edited",
  "message.delta",
  "message.pinned",
  "thread.updated",
  "thread.marked",
  "member.restricted",
  "report",
  "conversation.invited",
  "join_request",
];

/**
 * Returns the same object if the event changes nothing in it.
 * @param {Conversation} entry
 * @param {Update} event
 * @param {string} me
 */
export function withEvent(entry, event, me) {
  const changes = changesTo(entry, event, me);
  return changes ? defined({ ...entry, ...changes }) : entry;
}

/**
 * The other user of a direct conversation has been erased, or someone has their name again.
 * @param {Update} event
 */
export function changesPeer(event) {
  return event.type === "membership" && event.kind === "direct";
}

/**
 * Whether the event can move a conversation in a list, or change its unread count.
 * @param {Update} event
 * @param {string} me
 */
export function mayChangeLists(event, me) {
  if (event.type === "receipt") return event.user === me;
  return !QUIET.includes(event.type);
}

/**
 * Whether the event can change the number of unread messages or mentions.
 * @param {Update} event
 * @param {string} me
 */
export function mayChangeTotals(event, me) {
  return mayChangeLists(event, me) || ["message.edited", "thread.marked"].includes(event.type);
}

/**
 * Whether only fetching the entry tells what it is after the event.
 * @param {Conversation} entry As it was before the event.
 * @param {Update} event
 * @param {string} me
 */
export function needsFetch(entry, event, me) {
  if (changesPeer(event) || leavesInDoubt(event, entry.last)) return true;
  return leavesCountUnknown(entry, event, me) || isOvertaken(event, entry);
}

/**
 * Whether the event sets what a later message changes, and the entry has that message already.
 * @param {Update} event
 * @param {Conversation} entry
 */
function isOvertaken(event, { last }) {
  const types = ["conversation.unread", "conversation.preferences", "conversation.cleared"];
  return last !== undefined && types.includes(event.type) && "id" in event && isBefore(event, last);
}

/**
 * The last message that the entry counts.
 * @param {Counts} entry
 */
export function lastSeq(entry) {
  return Math.max(entry.last?.seq ?? 0, entry.read_seq);
}

/**
 * @param {Update} event
 * @param {string} me
 */
export function endsMembership(event, me) {
  if (event.type === "conversation.deleted") return true;
  return event.type === "membership" && event.change === "removed" && event.users.includes(me);
}

/**
 * @param {Conversation} entry
 * @param {Update} event
 * @param {string} me
 * @returns {Partial<Conversation> | undefined}
 */
function changesTo(entry, event, me) {
  if (event.type === "message" && event.seq > lastSeq(entry)) {
    const arrived = {
      last: messageOf(event),
      active_at: Math.max(event.at, entry.active_at),
      archived: (entry.muted && entry.archived) || undefined,
      cleared: undefined,
    };
    const isReply = event.thread_seq !== undefined;
    if (event.from === me)
      return event.behind || isReply ? arrived : { ...arrived, read_seq: event.seq, ...ALL_READ };
    return {
      ...arrived,
      unread: entry.unread + (event.deleted || isReply ? 0 : 1),
      unread_mentions: entry.unread_mentions + (mentionsUser(event, me) ? 1 : 0),
    };
  }
  switch (event.type) {
    case "receipt": {
      const { read_seq = 0 } = event;
      if (event.user !== me || read_seq <= entry.read_seq) return undefined;
      return read_seq < lastSeq(entry) ? { read_seq } : { read_seq, ...ALL_READ };
    }
    case "membership":
      if (changesPeer(event))
        return { peer: event.change === "added" ? event.users[0] : undefined };
      return event.users.includes(me) ? { role: event.role } : undefined;
    case "conversation.updated": {
      const { title, data, join, post, listed, category, slow_mode_ms } = event;
      return { title, data, join, post, listed, category, slow_mode_ms };
    }
    case "member.restricted":
      return { restriction: event.restriction, restricted_until: event.until };
    case "join_request":
      if (event.user !== me || entry.role) return undefined;
      return { requested: event.state === "pending" || undefined };
    case "conversation.muted":
      return { muted: event.muted };
    case "conversation.preferences": {
      const { archived, pinned, notify, private_data } = event;
      return { archived: archived || undefined, pinned: pinned || undefined, notify, private_data };
    }
    case "conversation.unread":
      return { read_seq: event.read_seq, unread: event.unread ?? entry.unread };
    case "conversation.cleared":
      if (event.last_seq < lastSeq(entry)) return undefined;
      return { cleared: true, last: undefined, read_seq: event.last_seq, ...ALL_READ };
    case "conversation.frozen":
      return { frozen: event.frozen || undefined };
    default: {
      const last = entry.last && revised(entry.last, event);
      return last === entry.last ? undefined : { last };
    }
  }
}

/**
 * @param {Conversation} entry As it was before the event.
 * @param {Update} event
 * @param {string} me
 */
function leavesCountUnknown(entry, event, me) {
  if (event.type === "message.deleted") return event.seq > entry.read_seq;
  // The event does not say how many mentions are unread again.
  if (event.type === "conversation.unread") return true;
  const hasMentions = entry.unread_mentions > 0;
  if (event.type === "thread.marked") return hasMentions;
  if (event.type === "message.edited")
    return event.seq > entry.read_seq && (hasMentions || mentionsUser(event, me));
  if (event.type !== "receipt" || event.user !== me) return false;
  const { read_seq = 0 } = event;
  return read_seq > entry.read_seq && read_seq < lastSeq(entry);
}
