// Whose unread messages a timeline counts. A conversation has its entry for that, and a thread none.

/** @import { Conversation, FollowedThread } from "../protocol.js" */
/** @import { History } from "./history.js" */
/** @import { Reader } from "./reading.js" */

/**
 * @param {History} history
 * @param {Conversation | undefined} entry
 * @param {FollowedThread | undefined} listed The thread, if a list has it.
 * @param {string | undefined} me
 * @returns {Reader}
 */
export function readerOf({ scope: { thread_seq }, data, lastSeq }, entry, listed, me) {
  if (thread_seq === undefined) return { me, entry };
  const { messages, root, following, more, moreAfter, threadReadSeq: read_seq = 0 } = data;
  const loaded = messages.filter((one) => one.seq > read_seq && one.from !== me && !one.deleted);
  const hasOthers = moreAfter || (more && (messages[0]?.seq ?? 0) > read_seq);
  // Only the list of threads counts the replies that are not loaded.
  const unread = hasOthers ? Math.max(loaded.length + 1, listed?.unread ?? 0) : loaded.length;
  const last = { seq: Math.max(lastSeq, root?.thread?.last_seq ?? 0), thread_seq };
  return { me, thread_seq, entry: { read_seq, unread: following ? unread : 0, last } };
}
