import { throwIfTransient } from "./paging.js";
import { leavesInDoubt, revised } from "./revisions.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Message } from "../protocol.js" */
/** @import { Request } from "./paging.js" */
/** @import { Update } from "./revisions.js" */

/**
 * @template Item
 * @typedef {object} Items
 * @property {readonly Item[]} items
 * @property {number} unread Of followed threads: how many have unread replies, loaded or not.
 * @property {number} unreadMentions Of followed threads: how many of their unread replies mention
 *   the user, loaded or not.
 * @property {boolean} loaded
 * @property {boolean} more
 * @property {TidingsError | undefined} error Why it cannot be loaded.
 */

/**
 * What one kind of list is made of.
 * @template Item
 * @typedef {object} Source
 * @property {(request: Request, page_token: string | undefined)
 *   => Promise<{ items: Item[], unread?: number, unreadMentions?: number, next_page_token?: string }>} fetch
 * @property {(item: Item) => Pick<Message, "conversation" | "seq">} placeOf
 * @property {(item: Item) => Message | undefined} messageIn The user may be unable to read it.
 * @property {(item: Item, message: Message) => Item} withMessage
 * @property {(event: Update, isListed: boolean, me: string, list: Items<Item>) => boolean} isChangedBy
 *   Whether items may come, go or move. `isListed` is true if the event is about one's message.
 */

/** @type {Items<never>} */
export const NO_ITEMS = {
  items: [],
  unread: 0,
  unreadMentions: 0,
  loaded: false,
  more: false,
  error: undefined,
};

/**
 * A list of messages from anywhere in the history. Events revise them, and one that changes which
 * they are has the list fetched again.
 * @template Item
 */
export class LiveList {
  openCount = 0;
  /** @type {Items<Item>} */
  data = NO_ITEMS;
  isStale = true;
  #source;
  #wanted;
  #step;

  /**
   * @param {Source<Item>} source
   * @param {number} step How many items are loaded at a time, at least.
   */
  constructor(source, step) {
    this.#source = source;
    this.#wanted = this.#step = step;
  }

  get messages() {
    return this.data.items.flatMap((item) => this.#source.messageIn(item) ?? []);
  }

  get places() {
    return this.data.items.map(this.#source.placeOf);
  }

  extend() {
    if (!this.data.more) return;
    [this.#wanted, this.isStale] = [this.data.items.length + this.#step, true];
  }

  /** @param {(message: Message) => boolean} isKept */
  keepOnly(isKept) {
    this.#keepItems((item) => {
      const message = this.#source.messageIn(item);
      return !message || isKept(message);
    });
  }

  /**
   * @param {Update & { conversation: string }} event
   * @param {string} me
   */
  apply(event, me) {
    const { placeOf, messageIn, withMessage, isChangedBy } = this.#source;
    const { conversation, type } = event;
    const isMine = type === "membership" && event.users.includes(me);
    const isEmptied = type === "conversation.deleted" || type === "conversation.cleared";
    // These messages are gone for the user, and must not show while the list is fetched.
    if (isEmptied || (isMine && event.change === "removed"))
      this.#keepItems((item) => placeOf(item).conversation !== conversation);
    const seq = "seq" in event ? event.seq : undefined;
    const before = this.messages.find(
      (one) => one.seq === seq && one.conversation === conversation,
    );
    this.isStale ||= isMine || isEmptied || leavesInDoubt(event, before);
    this.isStale ||= isChangedBy(event, before !== undefined, me, this.data);
    const after = before && revised(before, event);
    if (!after || after === before) return;
    const items = this.data.items.map((item) =>
      messageIn(item) === before ? withMessage(item, after) : item,
    );
    this.data = { ...this.data, items };
  }

  /** @param {Request} request */
  async load(request) {
    const wanted = this.#wanted;
    // Cleared first, because the app may ask for more while the answer is on its way.
    this.isStale = false;
    /** An item that moves between two pages comes twice. @type {Map<string, Item>} */
    const byId = new Map();
    let page;
    try {
      do {
        page = await this.#source.fetch(request, page?.next_page_token);
        for (const item of page.items) {
          const { conversation, seq } = this.#source.placeOf(item);
          byId.set(`${conversation} ${seq}`, item);
        }
      } while (page.next_page_token && byId.size < wanted);
      const { unread = 0, unreadMentions = 0, next_page_token } = page;
      const [items, more] = [[...byId.values()], next_page_token !== undefined];
      this.data = { items, unread, unreadMentions, loaded: true, more, error: undefined };
    } catch (error) {
      this.isStale = true;
      this.fail(throwIfTransient(error));
      this.isStale = false;
    }
  }

  /** @param {TidingsError} [error] */
  fail(error) {
    this.data = { ...NO_ITEMS, error };
  }

  /** @param {(item: Item) => boolean} isKept */
  #keepItems(isKept) {
    const items = this.data.items.filter(isKept);
    if (items.length === this.data.items.length) return;
    [this.data, this.isStale] = [{ ...this.data, items }, true];
  }
}
