// Loads the conversation lists, their entries and the feed.

import { MAX_PAGE, throwIfTransient, unlessRefused } from "./paging.js";

/** @import { Conversation, Conversations, Message } from "../protocol.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { ListWindow } from "./list-windows.js" */
/** @import { Request } from "./paging.js" */

/**
 * Loads every open list afresh, as far as it had been paged, and replaces the entries at once.
 * @param {Request} request
 * @param {ChatCache} cache
 */
export async function reloadLists(request, cache) {
  const { lists } = cache;
  const all = await pagesOf(request, lists.all, true);
  const others = all.place.pageToken ? lists.active.slice(1) : [];
  const loaded = [all, ...(await Promise.all(others.map((one) => pagesOf(request, one, true))))];
  for (const { window, place } of loaded) Object.assign(window, place);
  lists.keepOnly(loaded.map(({ window }) => window));
  const entries = loaded.flatMap(({ entries }) => entries);
  cache.replaceEntries(entries);
  cache.total = { ...all.totals, isStale: false };
  return entries;
}

/**
 * @param {Request} request
 * @param {ChatCache} cache
 * @param {ListWindow} window
 */
export async function extendList(request, cache, window) {
  const { entries, place } = await pagesOf(request, window, false);
  Object.assign(window, place);
  for (const entry of entries) cache.entries.put(entry);
  return entries;
}

/**
 * @param {Request} request
 * @param {ListWindow} window
 * @param {boolean} isAfresh
 */
async function pagesOf(request, window, isAfresh) {
  let { paged = 0, pageToken = undefined, oldestAt = 0 } = isAfresh ? {} : window;
  /** @type {Conversation[]} */
  const entries = [];
  let [totals, error] = [totalsOf(undefined), /** @type {ListWindow["error"]} */ (undefined)];
  try {
    do {
      const limit = Math.min(MAX_PAGE, window.wanted - paged);
      const fields = { ...window.filter, limit, page_token: pageToken };
      const page = await request("conversation.list", fields);
      entries.push(...page.conversations);
      paged += page.conversations.length;
      [pageToken, totals] = [page.next_page_token, totalsOf(page)];
      oldestAt = entries.at(-1)?.active_at ?? oldestAt;
    } while (pageToken && paged < window.wanted);
  } catch (thrown) {
    error = throwIfTransient(thrown);
  }
  return { window, entries, totals, place: { paged, pageToken, oldestAt, error, loaded: !error } };
}

/**
 * @param {Request} request
 * @param {ChatCache} cache
 * @param {string} conversation
 */
export async function loadEntry(request, cache, conversation) {
  const { entries } = cache;
  const found = [];
  try {
    found.push(await request("conversation.get", { conversation }));
  } catch (error) {
    // A blocked user can read the entry only through the list.
    const isGone = throwIfTransient(error).code === "not_found";
    if (isGone || entries.unlisted.has(conversation)) entries.forget(conversation);
    else cache.wantsList = true;
  }
  for (const entry of found) cache.putEntry(entry);
  entries.stale.delete(conversation);
  entries.unlisted.delete(conversation);
  return found;
}

/**
 * @param {Request} request
 * @param {ChatCache} cache
 */
export async function loadTotal(request, cache) {
  const page = await unlessRefused(request("conversation.list", { limit: 1 }));
  cache.total = { ...totalsOf(page), isStale: false };
}

/** @param {Conversations | undefined} page */
function totalsOf(page) {
  return { unread: page?.unread_total ?? 0, mentions: page?.mention_total ?? 0 };
}

/**
 * @param {Request} request
 * @param {ChatCache} cache
 */
export async function loadFeed(request, { feed, entries }) {
  const isOlder = feed.wants === "older";
  let page_token = isOlder ? feed.pageToken : undefined;
  /** @type {Message[]} */
  let posts = [];
  try {
    do {
      const page = await request("feed.list", { page_token });
      posts = page.messages;
      page_token = page.next_page_token;
    } while (page_token && posts.length === 0);
    const messages = isOlder ? [...feed.data.messages, ...posts] : posts;
    feed.data = { messages, loaded: true, more: page_token !== undefined, error: undefined };
    feed.pageToken = page_token;
    feed.isOutdated &&= isOlder;
    // A post is shown under its channel's title, and a long list may not reach that channel.
    for (const { conversation } of posts) entries.want(conversation);
  } catch (error) {
    feed.data = { messages: [], loaded: false, more: false, error: throwIfTransient(error) };
  }
  feed.wants = undefined;
}
