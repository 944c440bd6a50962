// The server deletes messages that are past the history's retention, and sends no event for it.

import { lastSeq } from "./conversation-list.js";

/** @import { Welcome } from "../protocol.js" */
/** @import { ChatCache } from "./chat-cache.js" */

/**
 * @typedef {object} Retention
 * @property {number} ms
 * @property {number} clockOffsetMs How far the server's clock is ahead of this device's.
 */

/**
 * @param {Welcome} welcome
 * @param {number} now
 * @returns {Retention | undefined}
 */
export function retentionOf({ history_retention_ms: ms, expires_at, expires_in_ms }, now) {
  return ms === undefined ? undefined : { ms, clockOffsetMs: expires_at - expires_in_ms - now };
}

/**
 * How often to look for expired messages: as often as the server does, and at least every minute.
 * @param {Retention} retention
 */
export function sweepEveryMs({ ms }) {
  return Math.min(ms / 10, 60_000);
}

/**
 * @param {ChatCache} cache
 * @param {Retention} retention
 * @param {number} now
 * @returns {boolean} Whether anything had expired.
 */
export function dropExpired({ entries, histories, feed }, { ms, clockOffsetMs }, now) {
  let hasDropped = false;
  /** @param {{ at: number }} item */
  const isKept = ({ at }) => {
    const isExpired = at < now + clockOffsetMs - ms;
    hasDropped ||= isExpired;
    return !isExpired;
  };
  for (const entry of entries.sorted) {
    const { last, ...rest } = entry;
    if (last && !isKept(last)) entries.put({ ...rest, read_seq: lastSeq(entry), unread: 0 });
  }
  for (const history of histories.all) {
    const { data } = history;
    if ([...data.messages.slice(0, 1), ...data.changes, ...data.quotes].every(isKept)) continue;
    const messages = data.messages.filter(isKept);
    const more = data.more && messages.length === data.messages.length;
    const [changes, quotes] = [data.changes.filter(isKept), data.quotes.filter(isKept)];
    history.data = { ...data, messages, changes, quotes, more };
    if (messages.length === 0 && data.moreAfter) history.sought = "latest";
  }
  const posts = feed.data.messages;
  feed.keepOnly(isKept);
  if (feed.data.messages !== posts) feed.data = { ...feed.data, more: false };
  return hasDropped;
}
