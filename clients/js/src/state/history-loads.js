// Loads the messages, changes and members of an opened conversation.

import { isDirect } from "../order.js";
import { withChanges } from "./changes.js";
import { CROWD } from "./members.js";
import { MAX_PAGE, throwIfTransient, unlessRefused } from "./paging.js";

/** @import { Conversation, Member, Requests } from "../protocol.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { Request } from "./paging.js" */
/** @import { History } from "./history.js" */

/** @type {Requests["message.list"]["answer"]} */
const NO_PAGE = { messages: [], more: false };

/**
 * Replaces all that is loaded with the page at `history.aroundSeq`.
 * @param {Request} request
 * @param {ChatCache} cache
 * @param {History} history
 * @param {string} me
 */
export async function reloadHistory(request, cache, history, me) {
  const { target, sought, outdated, isThread } = history;
  const { entries } = cache;
  try {
    const known = entries.get(target);
    const fetched = known ? undefined : await fetchEntry(request, history);
    if (fetched) cache.putEntry(fetched);
    const entry = known ?? fetched;
    const around_seq = history.aroundSeq(isThread ? undefined : entry?.role && entry);
    const { members, memberCount, memberToken } = history.data;
    const hasMembers = history.isChannel ? entry?.role : !outdated && !history.wantsMembers;
    const keepsMembers = hasMembers || isThread;
    const isClosed = entry?.kind === "group" && !entry.role && !entry.readable;
    const [page, people] = await Promise.all([
      isClosed ? NO_PAGE : pageAt(request, history, around_seq),
      keepsMembers ? { members, memberCount, memberToken } : membersOf(request, history, entry, me),
    ]);
    const { messages, changes = [], more_before: more = page.more, more_after = false } = page;
    // The entry of a conversation whose peer has been erased does not say who that was.
    const id = (messages[0] ?? page.root)?.conversation ?? fetched?.conversation;
    if (target.to && id) entries.pair(target.to, id);
    history.preview = fetched?.role ? undefined : fetched;
    const { root, following = false, read_seq: threadReadSeq } = page;
    const thread = isThread && { root, following, threadReadSeq };
    history.replace({ messages, changes, more, moreAfter: more_after, ...people, ...thread });
    cache.pending.replaceWith(messages, me);
  } catch (error) {
    history.fail(throwIfTransient(error));
  }
  // The app may have asked for another place meanwhile, or the connection may have changed.
  if (history.sought === sought) history.sought = undefined;
  history.outdated -= outdated;
}

/**
 * A thread's read mark comes only with a page. So finding its first unread reply may take a second.
 * @param {Request} request
 * @param {History} history
 * @param {number | undefined} around_seq
 */
async function pageAt(request, history, around_seq) {
  const { sought } = history;
  const page = await request("message.list", { ...listed(history), around_seq });
  const { following, read_seq = 0, more, messages } = page;
  const mark = Math.max(read_seq, history.reading.mark);
  if (sought !== "unread" || !following || !more || (messages[0]?.seq ?? 0) <= mark) return page;
  return request("message.list", { ...listed(history), around_seq: mark + 1 });
}

/**
 * The fields that all of a history's pages have.
 * @param {History} history
 */
function listed({ target, scope, isThread }) {
  return { ...target, ...scope, changes: isThread ? undefined : true };
}

/**
 * Fetches an entry that no list has. It may be that of a conversation that the user is not in,
 * whose events come only while it is watched. The watch is first, so that nothing falls between.
 * @param {Request} request
 * @param {History} history
 */
async function fetchEntry(request, history) {
  const { target } = history;
  if (!isDirect({ fields: target }) && history.openCount > 0) {
    history.isWatched = true;
    await unlessRefused(request("conversation.watch", target));
  }
  const fetching = request("conversation.get", target);
  // A direct conversation can be opened before it exists.
  return target.to ? unlessRefused(fetching) : fetching;
}

/**
 * @param {Request} request
 * @param {History} history
 */
export async function extendHistory(request, history) {
  const { wants } = history;
  const isOlder = wants === "older";
  const before = history.data.messages;
  const from = isOlder ? { before_seq: before[0]?.seq } : { after_seq: history.lastSeq };
  try {
    const page = await request("message.list", { ...listed(history), ...from });
    const { data } = history;
    // The messages were cut back or dropped meanwhile, so the page may not join them.
    if (data.messages !== before) return;
    history.data = {
      ...data,
      changes: withChanges(data.changes, page.changes ?? []),
      ...(isOlder
        ? { messages: [...page.messages, ...data.messages], more: page.more }
        : { messages: [...data.messages, ...page.messages], moreAfter: page.more }),
    };
    history.wantQuotesOf(page.messages);
  } catch (error) {
    history.fail(throwIfTransient(error));
  }
  if (history.wants === wants) history.wants = undefined;
}

/**
 * Fetches quoted messages, and those that an event has left in doubt.
 * @param {Request} request
 * @param {History} history
 */
export async function loadSingles(request, history) {
  const { target, stale } = history;
  const seqs = [...stale].sort((one, other) => one - other).slice(0, MAX_PAGE);
  const page = await unlessRefused(request("message.get", { ...target, seqs }));
  history.putSingles(page?.messages ?? []);
  const end = (page?.more && page.messages.at(-1)?.seq) || Infinity;
  for (const seq of seqs) if (seq <= end) stale.delete(seq);
}

/**
 * Replaces the changes from `history.changesFrom` on, as far as one page reaches.
 * @param {Request} request
 * @param {History} history
 */
export async function loadChanges(request, history) {
  const { changesFrom: from = 0 } = history;
  const fields = { ...listed(history), after_seq: Math.max(0, from - 1), limit: MAX_PAGE };
  const page = await unlessRefused(request("message.list", fields));
  const { data, lastSeq } = history;
  const end = (page?.more && page.messages.at(-1)?.seq) || Infinity;
  const kept = data.changes.filter(({ last_seq }) => !page || last_seq < from || last_seq > end);
  const added = page?.changes?.filter(({ last_seq }) => !data.moreAfter || last_seq <= lastSeq);
  history.data = { ...data, changes: withChanges(kept, added ?? []) };
  history.changesFrom = end < lastSeq ? end + 1 : undefined;
}

/**
 * @param {Request} request
 * @param {History} history
 * @param {Conversation | undefined} entry
 * @param {string} me
 */
export async function loadMembers(request, history, entry, me) {
  const { wantsMembers, data } = history;
  const before = wantsMembers === "more" ? data : undefined;
  const members = await membersOf(request, history, entry, me, before);
  history.data = { ...history.data, ...members };
  if (history.wantsMembers === wantsMembers) history.wantsMembers = undefined;
}

/**
 * Returns all members, or one more page of a crowded group's or a channel's.
 * @param {Request} request
 * @param {History} history
 * @param {Conversation | undefined} entry
 * @param {string} me
 * @param {History["data"]} [before]
 */
async function membersOf(request, { target, isChannel }, entry, me, before) {
  const isOutside = entry?.kind === "group" && !entry.role;
  if (isOutside || (isChannel && (entry?.role ?? "member") === "member"))
    return { members: [], memberCount: 0, memberToken: undefined };
  /** @type {Map<string, Member>} */
  const byUser = new Map(before?.members.map((member) => [member.user, member]));
  let [memberCount, page_token] = [0, before?.memberToken];
  do {
    const fields = { ...target, limit: MAX_PAGE, page_token };
    const page = await unlessRefused(request("member.list", fields));
    for (const member of page?.members ?? unbegun(target.to, me)) byUser.set(member.user, member);
    [memberCount, page_token] = [page?.total ?? 0, page?.next_page_token];
  } while (page_token && memberCount <= CROWD && !isChannel);
  if (memberCount <= CROWD && !isChannel) memberCount = byUser.size;
  return { members: [...byUser.values()], memberCount, memberToken: page_token };
}

/**
 * The members of a direct conversation that does not exist yet.
 * @param {string | undefined} peer
 * @param {string} me
 * @returns {Member[]}
 */
function unbegun(peer, me) {
  const marks = { joined_at: 0, delivered_seq: 0, read_seq: 0 };
  return peer === undefined ? [] : [me, peer].map((user) => ({ user, role: "member", ...marks }));
}
