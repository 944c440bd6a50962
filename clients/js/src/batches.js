import { isDirect, targetKey } from "./order.js";

/** @import { QueuedSend } from "./send-types.js" */

/**
 * Returns the first sends that need not wait. A waiting send blocks only its own conversation.
 * @param {QueuedSend[]} queue
 * @param {number} batchSize
 * @param {(send: QueuedSend) => boolean} mustWait
 * @param {(id: string) => string | undefined} peerOf
 */
export function readySends(queue, batchSize, mustWait, peerOf) {
  /** @type {QueuedSend[]} */
  const ready = [];
  const blocked = new Set();
  // A `to` and the id of a direct conversation with an unknown peer may be the same conversation.
  // So a blocked send of either form blocks those of the other.
  const blockedForms = new Set();
  for (const send of queue) {
    if (ready.length === batchSize) break;
    const key = targetKey(send);
    const peer = peerOf(key);
    const names = peer === undefined ? [key] : [key, `@${peer}`];
    const isVague = peer === undefined && isDirect(send);
    const isByPeer = Boolean(send.fields.to);
    const isBehind =
      names.some((name) => blocked.has(name)) || (isVague && blockedForms.has(!isByPeer));
    if (isBehind || mustWait(send)) {
      for (const name of names) blocked.add(name);
      if (isVague) blockedForms.add(isByPeer);
    } else {
      ready.push(send);
    }
  }
  return ready;
}

/**
 * Returns the sends at the front of the queue that may be sent together. Each names the one before
 * it in its conversation as `after_key`, so that none can overtake one that is refused.
 * @param {QueuedSend[]} queue
 */
export function nextBatch(queue) {
  /** @type {{ send: QueuedSend, after_key: string | undefined }[]} */
  const batch = [];
  /** @type {Map<string, string>} */
  const lastKeys = new Map();
  for (const send of queue) {
    const { to, key } = send.fields;
    // A `to` and a `conversation` may be the same conversation, and only the server knows.
    if (!to !== !queue[0]?.fields.to) break;
    const target = targetKey(send);
    const after_key = lastKeys.get(target);
    // A key that the app chose may be stored already. Its `ok` would then not prove that the sends
    // before it are stored, so it starts a new batch.
    if (after_key !== undefined && (send.isOwnKey || send.fields.after_key)) break;
    lastKeys.set(target, key);
    batch.push({ send, after_key });
  }
  return batch;
}
