// How events change a message. Nothing is changed in place.

import { lastIndex, replaced } from "./arrays.js";

/** @import { Event, Message, Reaction } from "../protocol.js" */

/**
 * Returns the same object if the event is about another message, or is already in this one.
 * @param {Message} message
 * @param {Event} event
 * @returns {Message}
 */
export function revised(message, event) {
  if (!("seq" in event) || event.seq !== message.seq) return message;
  if (event.conversation !== message.conversation) return message;
  const { rev = 0 } = event;
  if (rev <= (message.rev ?? 0)) return message;
  if (event.type === "message") return messageOf(event);
  if (event.type === "message.deleted" || (event.type === "message.edited" && event.deleted)) {
    const { body, edited_at, reactions, ...rest } = message;
    return { ...rest, rev, deleted: true };
  }
  if (event.type === "message.edited") {
    return { ...message, rev, body: event.body, edited_at: event.at };
  }
  if (event.type !== "reaction") return message;
  const { reactions: before = [], ...rest } = message;
  const reactions = reacted(before, event);
  return reactions.length > 0 ? { ...rest, rev, reactions } : { ...rest, rev };
}

/**
 * Whether the event may have erased the message's sender. Only fetching the message tells.
 * @param {Event} event
 * @param {Message | undefined} message
 */
export function mayErase(event, message) {
  if (event.type !== "message.deleted" || event.by !== undefined) return false;
  return message?.seq === event.seq && message.from !== undefined;
}

/**
 * Returns the same array if no message changes.
 * @param {readonly Message[]} messages
 * @param {Event} event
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
