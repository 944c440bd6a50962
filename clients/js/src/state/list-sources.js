// What each kind of live list fetches, and which events make it fetch again.

import { MAX_PAGE } from "./paging.js";
import { mentionsUser } from "./revisions.js";

/** @import { FollowedThread, Message, ThreadListFields } from "../protocol.js" */
/** @import { Target } from "./conversation-list.js" */
/** @import { Items, Source } from "./live-list.js" */
/** @import { Update } from "./revisions.js" */

export const PAGE = 50;

/**
 * @param {ThreadListFields} fields
 * @returns {Source<FollowedThread>}
 */
function threads(fields) {
  return {
    async fetch(request, page_token) {
      const page = await request("thread.list", { ...fields, page_token });
      const { threads: items, unread_threads: unread, mention_total: unreadMentions } = page;
      return { ...page, items, unread, unreadMentions };
    },
    placeOf: ({ conversation, thread_seq }) => ({ conversation, seq: thread_seq }),
    messageIn: ({ root }) => root,
    withMessage: (thread, root) => ({ ...thread, root }),
    isChangedBy: (event, _, me, list) => changesThreads(event, me, list, fields.unread === true),
  };
}

/**
 * This goes by the events of the replies, because one who may not read a root gets no
 * `thread.updated`. Those of an edit or a deletion do not name their thread.
 * @param {Update} event
 * @param {string} me
 * @param {Items<FollowedThread>} list
 * @param {boolean} isUnreadOnly
 */
function changesThreads(event, me, { items, more, unread, unreadMentions }, isUnreadOnly) {
  /** @param {(thread: FollowedThread) => boolean} is */
  const hasHere = (is) =>
    "conversation" in event &&
    items.some((thread) => thread.conversation === event.conversation && is(thread));
  switch (event.type) {
    case "thread.marked":
      return true;
    case "message":
      if (event.thread_seq === undefined) return false;
      return more || isUnreadOnly || hasHere(({ thread_seq }) => thread_seq === event.thread_seq);
    case "message.edited":
      if (unreadMentions === 0 && !mentionsUser(event, me)) return false;
      return (more && unread > 0) || hasHere((one) => one.unread > 0 && one.read_seq < event.seq);
    case "message.deleted":
      return more || hasHere(({ thread_seq }) => thread_seq <= event.seq);
    default:
      return false;
  }
}

export const THREADS = threads({ limit: PAGE });

/** @param {Target} target */
export function unreadThreadsOf(target) {
  return threads({ ...target, unread: true, limit: MAX_PAGE });
}

/** @type {Pick<Source<Message>, "placeOf" | "messageIn" | "withMessage">} */
const OF_MESSAGES = {
  placeOf: (message) => message,
  messageIn: (message) => message,
  withMessage: (_, message) => message,
};

/** @type {Source<Message>} */
export const MENTIONS = {
  ...OF_MESSAGES,
  async fetch(request, page_token) {
    const page = await request("mention.list", { limit: PAGE, page_token });
    return { ...page, items: page.messages };
  },
  isChangedBy(event, isListed, me) {
    if (event.type === "message.deleted") return isListed;
    if (event.type !== "message" && event.type !== "message.edited") return false;
    return isListed !== mentionsUser(event, me);
  },
};

/**
 * @param {Target} target
 * @returns {Source<Message>}
 */
export function pinsOf(target) {
  return {
    ...OF_MESSAGES,
    async fetch(request, page_token) {
      const page = await request("pin.list", { ...target, limit: MAX_PAGE, page_token });
      return { ...page, items: page.messages };
    },
    isChangedBy: ({ type }, isListed) =>
      type === "message.pinned" || (type === "message.deleted" && isListed),
  };
}
