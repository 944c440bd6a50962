/** @import { Stored } from "./shelf.js" */

/**
 * The sends at the front of the queue that may be written together. Each names the one before it
 * in its conversation as `after_key`, so that none can overtake one that is refused.
 * @param {Stored[]} queue
 * @param {number} width
 */
export function nextRound(queue, width) {
  /** @type {{ send: Stored, after_key: string | undefined }[]} */
  const round = [];
  /** @type {Map<string | undefined, string>} */
  const lastKeys = new Map();
  for (const send of queue.slice(0, width)) {
    const { to, conversation, key } = send.fields;
    // A `to` and a `conversation` may be the same conversation, and only the server knows.
    if (!to !== !queue[0]?.fields.to) break;
    const target = to ?? conversation?.toLowerCase?.();
    const after_key = lastKeys.get(target);
    // The app's own key may be stored already, and then it vouches for nothing before it.
    if (after_key !== undefined && (send.isOwnKey || send.fields.after_key)) break;
    lastKeys.set(target, key);
    round.push({ send, after_key });
  }
  return round;
}
