// The server deletes messages that are past the history's retention, and sends no event for it.

import { lastSeq } from "./entry-rules.js";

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
 * How often the server deletes what has expired.
 * @param {Retention} retention
 */
export function serverSweepMs({ ms }) {
  return Math.min(ms / 10, 3_600_000);
}

/**
 * Has the unread counts fetched again. Only the server knows how many of those have expired.
 * @param {ChatCache} cache
 */
export function recount({ entries, total, liveLists }) {
  for (const { conversation, unread, unread_mentions } of entries.sorted)
    if (unread + unread_mentions > 0) entries.stale.add(conversation);
  total.isStale ||= total.unread + total.mentions > 0;
  for (const list of liveLists.opened) list.isStale ||= list.data.unread > 0;
}

/**
 * @param {ChatCache} cache
 * @param {Retention} retention
 * @param {number} now
 * @returns {boolean} Whether anything had expired.
 */
export function dropExpired({ entries, histories, feed, liveLists }, { ms, clockOffsetMs }, now) {
  let hasDropped = false;
  /** @param {{ at: number }} item */
  const isKept = ({ at }) => {
    const isExpired = at < now + clockOffsetMs - ms;
    hasDropped ||= isExpired;
    return !isExpired;
  };
  for (const entry of entries.sorted) {
    const { last, ...rest } = entry;
    if (last && !isKept(last))
      entries.put({ ...rest, read_seq: lastSeq(entry), unread: 0, unread_mentions: 0 });
  }
  for (const history of histories.all) {
    if (history.data.root && !isKept(history.data.root))
      history.data = { ...history.data, root: undefined };
    const { data } = history;
    if ([...data.messages.slice(0, 1), ...data.changes, ...data.quotes].every(isKept)) continue;
    const messages = data.messages.filter(isKept);
    const more = data.more && messages.length === data.messages.length;
    const [changes, quotes] = [data.changes.filter(isKept), data.quotes.filter(isKept)];
    history.data = { ...data, messages, changes, quotes, more };
    if (messages.length === 0 && data.moreAfter) history.sought = "latest";
  }
  for (const list of liveLists.opened) list.keepOnly(isKept);
  const posts = feed.data.messages;
  feed.keepOnly(isKept);
  if (feed.data.messages !== posts) feed.data = { ...feed.data, more: false };
  return hasDropped;
}
