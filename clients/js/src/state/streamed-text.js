// How deltas add to an open message. Their offsets count UTF-8 bytes, and strings do not.

import { bytesIn } from "../fields.js";

/** @import { Delta, Message } from "../protocol.js" */

/**
 * @param {Message} message
 * @returns {string}
 */
export function streamedText({ body }) {
  return body?.text ?? "";
}

/**
 * Whether text is missing between the message and the delta.
 * @param {Message} message
 * @param {Delta} delta
 */
export function leavesGap(message, { offset }) {
  return message.streaming === true && offset > bytesIn(streamedText(message));
}

/**
 * Returns the same object if the delta adds nothing, or leaves a gap.
 * @param {Message} message
 * @param {Delta} delta
 * @returns {Message}
 */
export function withDelta(message, { offset, text }) {
  if (!message.streaming) return message;
  const before = streamedText(message);
  let [repeatedBytes, start] = [bytesIn(before) - offset, 0];
  for (const character of text) {
    if (repeatedBytes <= 0) break;
    repeatedBytes -= bytesIn(character);
    start += character.length;
  }
  if (repeatedBytes !== 0 || start === text.length) return message;
  return { ...message, body: { ...message.body, text: before + text.slice(start) } };
}
