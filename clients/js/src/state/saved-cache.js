// The part of a `ChatCache` that is kept across reloads, as plain data.

import { withoutUsers } from "./changes.js";
import { targetOf } from "./histories.js";
import { trimmed } from "./timeline.js";

/** @import { Conversation, Message, PublicProfile } from "../protocol.js" */
/** @import { AccountData } from "./account.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { Target } from "./conversation-list.js" */
/** @import { History } from "./history.js" */
/** @import { SavedPlace } from "./list-windows.js" */
/** @import { Data } from "./timeline.js" */

/**
 * @typedef {object} SavedCache
 * @property {Conversation[]} entries
 * @property {string[]} stale
 * @property {boolean} wantsList
 * @property {Record<string, SavedPlace>} lists
 * @property {number} unread
 * @property {number} mentions
 * @property {boolean} topLevel The histories have no replies.
 * @property {AccountData} [account]
 * @property {PublicProfile[]} [profiles]
 * @property {{ target: Target, data: Data, stale: number[], changesFrom?: number }[]} histories
 * @property {{ messages: Message[], more: boolean }} [feed]
 */

const [MAX_ENTRIES, MAX_MESSAGES, MAX_POSTS] = [1000, 200, 50];

/**
 * @param {ChatCache} cache
 * @returns {SavedCache}
 */
export function toSaved(cache) {
  const { entries, lists, histories, account, feed } = cache;
  const shown = new Set(cache.shownEntries);
  const { sorted } = entries;
  const posts = feed.data.messages;
  const hasFeed = feed.data.loaded && (feed.wants !== "latest" || feed.pageToken === "");
  return {
    entries: sorted.filter((one, index) => index < MAX_ENTRIES || one.pinned || shown.has(one)),
    stale: [...entries.stale],
    wantsList: cache.wantsList,
    lists: lists.toSaved(sorted[MAX_ENTRIES]?.active_at),
    unread: cache.unread,
    mentions: cache.unreadMentions,
    topLevel: histories.topLevel,
    account: account.wantsRest ? undefined : account.data,
    profiles: [...cache.profiles.all.values()],
    histories: histories.all.flatMap((history) => {
      const entry = entries.get(history.target);
      const isSaved = history.data.loaded && !history.outdated && !history.isThread;
      return entry && isSaved ? savedHistory(history, entry) : [];
    }),
    feed: hasFeed
      ? { messages: posts.slice(0, MAX_POSTS), more: feed.data.more || posts.length > MAX_POSTS }
      : undefined,
  };
}

/**
 * @param {History} history
 * @param {Conversation} entry
 */
function savedHistory(history, entry) {
  const data = trimmed(history.data, MAX_MESSAGES);
  const changes = withoutUsers(data.changes, history.mayBeErased);
  const members = history.hasPagedMembers && {
    members: [],
    memberCount: history.isChannel ? 0 : data.memberCount,
    memberToken: undefined,
  };
  return {
    // The history's own target may be the name of an erased user.
    target: targetOf(entry),
    data: { ...data, changes, ...members },
    stale: [...history.stale],
    // An erasure takes a former member's name out of the changes with no event.
    changesFrom: data.changes[0]?.last_seq ?? history.changesFrom,
  };
}

/**
 * Fills a cache that has loaded nothing yet.
 * @param {ChatCache} cache
 * @param {SavedCache} saved
 * @param {string | undefined} me
 */
export function restore(cache, saved, me) {
  const { entries, lists, histories, account, feed } = cache;
  cache.replaceEntries(saved.entries);
  entries.stale = new Set(saved.stale);
  lists.restore(saved.lists);
  // Page tokens are not kept, so a list that has more is loaded again.
  cache.wantsList = saved.wantsList || !lists.all.isComplete;
  cache.total = { unread: saved.unread, mentions: saved.mentions, isStale: false };
  if (saved.account) [account.data, account.wantsRest] = [saved.account, false];
  for (const profile of saved.profiles ?? []) cache.profiles.put(profile);
  const usable = saved.topLevel === histories.topLevel ? saved.histories : [];
  for (const { target, data, stale, changesFrom } of usable) {
    const opened = histories.at(target);
    for (const history of opened.length > 0 ? opened : [histories.add(target)]) {
      history.replace(data);
      for (const seq of stale) history.stale.add(seq);
      Object.assign(history, { outdated: 0, changesFrom });
      if (entries.get(target)?.kind === "group") history.loadMembers("all");
    }
    cache.pending.replaceWith(data.messages, me);
  }
  if (!saved.feed) return;
  feed.data = { ...saved.feed, loaded: true, error: undefined };
  feed.pageToken = "";
  feed.reload();
}
