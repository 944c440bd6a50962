// How events change a message. Nothing is changed in place.

import { lastIndex, replaced } from "./arrays.js";
import { defined } from "./defined.js";
import { leavesGap, streamedText, withDelta } from "./streamed-text.js";

/** @import { Delta, Event, Message, Reaction } from "../protocol.js" */

/** @typedef {Event | (Delta & { type: "message.delta" })} Update */

/**
 * Returns the same object if the event is about another message, or is already in this one.
 * @param {Message} message
 * @param {Update} event
 * @returns {Message}
 */
export function revised(message, event) {
  if (!("seq" in event) || event.seq !== message.seq) return message;
  if (event.conversation !== message.conversation) return message;
  if (event.type === "message.delta") return withDelta(message, event);
  const [rev, known] = [revOf(event), revOf(message)];
  if (event.type === "message") {
    // Text is appended with no new revision.
    const isLonger = event.streaming && streamedText(event).length > streamedText(message).length;
    return rev > known || (rev === known && isLonger) ? messageOf(event) : message;
  }
  if (rev <= known) return message;
  if (event.type === "message.deleted" || (event.type === "message.edited" && event.deleted)) {
    const {
      body,
      attachments,
      edited_at,
      reactions,
      mentions,
      pinned,
      streaming,
      stopped,
      ...rest
    } = message;
    return { ...rest, rev, deleted: true };
  }
  if (event.type === "message.edited") {
    const { body, mentions, stopped } = event;
    const edited_at = event.ends_stream ? undefined : event.at;
    return defined({ ...message, rev, body, mentions, stopped, edited_at, streaming: undefined });
  }
  if (event.type === "message.pinned")
    return defined({ ...message, rev, pinned: event.on || undefined });
  if (event.type === "thread.updated") return { ...message, rev, thread: event.thread };
  if (event.type !== "reaction") return message;
  const { reactions: before = [], ...rest } = message;
  const reactions = reacted(before, event);
  return reactions.length > 0 ? { ...rest, rev, reactions } : { ...rest, rev };
}

/**
 * Whether only fetching the message tells what it is after the event.
 * @param {Update} event An event of the message's conversation.
 * @param {Message | undefined} message As it was before the event.
 */
export function leavesInDoubt(event, message) {
  if (!("seq" in event) || event.seq !== message?.seq) return false;
  if (event.type === "message.delta") return leavesGap(message, event);
  // The sender may have been erased.
  return event.type === "message.deleted" && event.by === undefined && message.from !== undefined;
}

/**
 * Whether a message is one of others that mentions the user.
 * @param {Pick<Message, "from" | "mentions">} message
 * @param {string | undefined} me
 */
export function mentionsUser({ from, mentions = [] }, me) {
  return from !== me && (mentions === "all" || mentions.includes(me ?? ""));
}

/** @param {{ seq: number, rev?: number }} revision */
function revOf({ rev = 0 }) {
  return rev;
}

/**
 * Returns the same array if no message changes.
 * @param {readonly Message[]} messages
 * @param {Update} event
 */
export function allRevised(messages, event) {
  if (!("seq" in event)) return messages;
  const { seq, conversation } = event;
  const index = lastIndex(messages, (one) => one.seq === seq && one.conversation === conversation);
  const before = messages[index];
  const after = before && revised(before, event);
  return after && after !== before ? replaced(messages, index, after) : messages;
}

/**
 * @param {Event & { type: "message" }} event
 * @returns {Message}
 */
export function messageOf({ type, ...message }) {
  return message;
}

/**
 * @param {Reaction[]} reactions
 * @param {Event & { type: "reaction" }} event
 */
function reacted(reactions, { reaction, count, user, on }) {
  const before = reactions.find((one) => one.reaction === reaction)?.users ?? [];
  const users = before.filter((one) => one !== user);
  if (on && user !== undefined) users.push(user);
  const others = reactions.filter((one) => one.reaction !== reaction);
  if (count > 0) others.push({ reaction, count, users: users.sort(byCodePoints) });
  return others.sort((one, other) => byCodePoints(one.reaction, other.reaction));
}

/**
 * Compares strings as the server does. JavaScript's own order differs for emoji.
 * @param {string} one
 * @param {string} other
 */
export function byCodePoints(one, other) {
  let index = 0;
  while (index < one.length && one[index] === other[index]) index++;
  return (one.codePointAt(index) ?? -1) - (other.codePointAt(index) ?? -1);
}
