// Replies and other messages share their numbers, so a difference of `seq`s is no count of messages.
// A position counts them. Beyond the loaded messages, it goes on as if no number were skipped.

import { indexOfSeq } from "../../js/src/index.js";

/** @typedef {readonly { seq: number }[]} Messages */

/**
 * @param {Messages} messages
 * @param {number} seq
 */
export function positionOf(messages, seq) {
  const [first, last] = [messages[0]?.seq ?? 0, messages.at(-1)?.seq ?? 0];
  if (seq < first) return seq - first;
  return seq > last ? messages.length - 1 + seq - last : indexOfSeq(messages, seq);
}

/**
 * Returns the `seq` that is so many messages later, or with a negative count earlier.
 * @param {Messages} messages
 * @param {number} seq
 * @param {number} count
 */
export function shifted(messages, seq, count) {
  const position = positionOf(messages, seq) + count;
  const nearest = Math.max(0, Math.min(position, messages.length - 1));
  return (messages[nearest]?.seq ?? 0) + position - nearest;
}
