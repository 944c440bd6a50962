import { isDirect, nameOf } from "./order.js";

/** @import { Stored } from "./shelf.js" */

/**
 * The first sends that need not wait. One that must holds back only its own conversation.
 * @param {Stored[]} queue
 * @param {number} width
 * @param {(send: Stored) => boolean} mustWait
 */
export function readySends(queue, width, mustWait) {
  /** @type {Stored[]} */
  const ready = [];
  const held = new Set();
  // How the direct conversations that are held were named, since the other way may mean the same.
  const heldWays = new Set();
  for (const send of queue) {
    if (ready.length === width) break;
    const isByPeer = Boolean(send.fields.to);
    const isBehind = held.has(nameOf(send)) || (isDirect(send) && heldWays.has(!isByPeer));
    if (isBehind || mustWait(send)) {
      held.add(nameOf(send));
      if (isDirect(send)) heldWays.add(isByPeer);
    } else {
      ready.push(send);
    }
  }
  return ready;
}

/**
 * The sends at the front that may be written together. Each names the one before it in its
 * conversation as `after_key`, so that none can overtake one that is refused.
 * @param {Stored[]} queue
 */
export function nextRound(queue) {
  /** @type {{ send: Stored, after_key: string | undefined }[]} */
  const round = [];
  /** @type {Map<string, string>} */
  const lastKeys = new Map();
  for (const send of queue) {
    const { to, key } = send.fields;
    // A `to` and a `conversation` may be the same conversation, and only the server knows.
    if (!to !== !queue[0]?.fields.to) break;
    const target = nameOf(send);
    const after_key = lastKeys.get(target);
    // The app's own key may be stored already, and then it vouches for nothing before it.
    if (after_key !== undefined && (send.isOwnKey || send.fields.after_key)) break;
    lastKeys.set(target, key);
    round.push({ send, after_key });
  }
  return round;
}
