// Loads the messages, changes and members of an opened conversation.

import { withChanges } from "./changes.js";
import { CROWD } from "./members.js";
import { MAX_PAGE, throwIfTransient, unlessRefused } from "./paging.js";

/** @import { Conversation, Member } from "../protocol.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { Request } from "./paging.js" */
/** @import { History } from "./timeline.js" */

/**
 * Replaces all that is loaded with the latest page, or the one around `history.aroundSeq`.
 * @param {Request} request
 * @param {ChatCache} cache
 * @param {History} history
 * @param {string} me
 */
export async function reloadHistory(request, cache, history, me) {
  const { target, aroundSeq } = history;
  const { entries } = cache;
  try {
    const known = entries.get(target);
    const fetching = known ? undefined : request("conversation.get", target);
    // A direct conversation can be opened before it exists.
    const fetched = await (fetching && target.to ? unlessRefused(fetching) : fetching);
    if (fetched) entries.put(fetched);
    const [page, members] = await Promise.all([
      request("message.list", { ...target, around_seq: aroundSeq, changes: true }),
      membersOf(request, history, known ?? fetched, me),
    ]);
    const { messages, changes = [], more_before: more = page.more, more_after = false } = page;
    // The entry of a conversation whose peer has been erased does not say who that was.
    const id = messages[0]?.conversation ?? fetched?.conversation;
    if (target.to && id) entries.pair(target.to, id);
    history.preview = fetched?.role ? undefined : fetched;
    history.replace({ messages, changes, more, moreAfter: more_after, ...members });
    cache.replacePending(messages, me);
  } catch (error) {
    history.fail(throwIfTransient(error));
  }
  // The app may have asked for another place meanwhile.
  if (history.aroundSeq === aroundSeq) history.wants = undefined;
}

/**
 * @param {Request} request
 * @param {History} history
 */
export async function extendHistory(request, history) {
  const { target, data, wants } = history;
  const isOlder = wants === "older";
  const from = isOlder
    ? { before_seq: data.messages[0]?.seq }
    : { after_seq: data.messages.at(-1)?.seq };
  try {
    const page = await request("message.list", { ...target, ...from, changes: true });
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
 * Fetches quoted messages, and those whose sender may have been erased.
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
 * An update's event says neither whether the title changed nor where in the history.
 * @param {Request} request
 * @param {History} history
 */
export async function loadRenames(request, history) {
  const { target, data, renamedAt = 0 } = history;
  const fields = { ...target, after_seq: Math.max(0, renamedAt - 1), changes: true };
  const page = await unlessRefused(request("message.list", fields));
  history.data = { ...data, changes: withChanges(data.changes, page?.changes ?? []) };
  const end = page?.messages.at(-1)?.seq ?? Infinity;
  history.renamedAt = page?.more && end < (data.messages.at(-1)?.seq ?? 0) ? end + 1 : undefined;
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
 * Returns all members, or one more page of a crowded group's.
 * @param {Request} request
 * @param {History} history
 * @param {Conversation | undefined} entry
 * @param {string} me
 * @param {History["data"]} [before]
 */
async function membersOf(request, { target }, entry, me, before) {
  /** @type {Map<string, Member>} */
  const byUser = new Map(before?.members.map((member) => [member.user, member]));
  let [memberCount, page_token] = [0, before?.memberToken];
  while (entry?.kind !== "channel") {
    const fields = { ...target, limit: MAX_PAGE, page_token };
    const page = await unlessRefused(request("member.list", fields));
    for (const member of page?.members ?? unbegun(target.to, me)) byUser.set(member.user, member);
    [memberCount, page_token] = [page?.total ?? 0, page?.next_page_token];
    if (!page_token || memberCount > CROWD) break;
  }
  if (memberCount <= CROWD) memberCount = byUser.size;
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
