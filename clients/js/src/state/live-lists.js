import { keyOf, plainTarget } from "./histories.js";
import { LiveList } from "./live-list.js";
import { MAX_PAGE } from "./paging.js";
import { mentionsUser } from "./revisions.js";

/** @import { FollowedThread, Message } from "../protocol.js" */
/** @import { ConversationList, Target } from "./conversation-list.js" */
/** @import { Source } from "./live-list.js" */
/** @import { Update } from "./revisions.js" */

const PAGE = 50;

/** @type {Source<FollowedThread>} */
const THREADS = {
  async fetch(request, page_token) {
    const page = await request("thread.list", { limit: PAGE, page_token });
    return { ...page, items: page.threads, unread: page.unread_threads };
  },
  messageIn: ({ root }) => root,
  withMessage: (thread, root) => ({ ...thread, root }),
  isChangedBy: ({ type }, isListed, _, more) =>
    type === "thread.marked" || (type === "thread.updated" && (isListed || more)),
};

/** @type {Pick<Source<Message>, "messageIn" | "withMessage">} */
const OF_MESSAGES = { messageIn: (message) => message, withMessage: (_, message) => message };

/** @type {Source<Message>} */
const MENTIONS = {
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
function pinsOf(target) {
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

/** The followed threads, the mentions and the pins. Each is kept only while the app has it open. */
export class LiveLists {
  threads = new LiveList(THREADS, PAGE);
  mentions = new LiveList(MENTIONS, PAGE);
  /** @type {Map<string, { target: Target, list: LiveList<Message> }>} */
  #pins = new Map();
  #entries;

  /** @param {ConversationList} entries */
  constructor(entries) {
    this.#entries = entries;
  }

  /** @returns {LiveList<any>[]} */
  get opened() {
    const pins = [...this.#pins.values()].map(({ list }) => list);
    return [this.threads, this.mentions, ...pins].filter(({ openCount }) => openCount > 0);
  }

  /** @param {Target} target */
  pins(target) {
    return this.#pins.get(keyOf(plainTarget(target)))?.list;
  }

  /** @param {Target} chat */
  addPins(chat) {
    const target = plainTarget(chat);
    const list = this.pins(target) ?? new LiveList(pinsOf(target), Infinity);
    this.#pins.set(keyOf(target), { target, list });
    return list;
  }

  /** @param {LiveList<any>} list */
  close(list) {
    if (--list.openCount > 0) return;
    list.fail();
    list.isStale = true;
    for (const [key, pins] of this.#pins) if (pins.list === list) this.#pins.delete(key);
  }

  /**
   * @param {Update & { conversation: string }} event
   * @param {string} me
   */
  apply(event, me) {
    const chat = { conversation: event.conversation };
    for (const list of [this.threads, this.mentions]) if (list.openCount > 0) list.apply(event, me);
    for (const { target, list } of this.#pins.values()) {
      if (!this.#entries.isSame(target, chat)) continue;
      list.isStale ||= list.data.error !== undefined;
      list.apply(event, me);
    }
  }

  reload() {
    for (const list of this.opened) list.isStale = true;
  }
}
