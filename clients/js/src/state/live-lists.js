import { keyOf, plainTarget } from "./histories.js";
import { MENTIONS, PAGE, pinsOf, THREADS, unreadThreadsOf } from "./list-sources.js";
import { LiveList } from "./live-list.js";

/** @import { ConversationList, Target } from "./conversation-list.js" */
/** @import { Source } from "./live-list.js" */
/** @import { Update } from "./revisions.js" */

/**
 * One whole list for each conversation that has it open.
 * @template Item
 */
class ListsByConversation {
  /** @type {Map<string, { target: Target, list: LiveList<Item> }>} */
  #byKey = new Map();
  #sourceOf;

  /** @param {(target: Target) => Source<Item>} sourceOf */
  constructor(sourceOf) {
    this.#sourceOf = sourceOf;
  }

  get all() {
    return [...this.#byKey.values()];
  }

  /** @param {Target} target */
  get(target) {
    return this.#byKey.get(keyOf(plainTarget(target)))?.list;
  }

  /** @param {Target} chat */
  add(chat) {
    const target = plainTarget(chat);
    const list = this.get(target) ?? new LiveList(this.#sourceOf(target), Infinity);
    this.#byKey.set(keyOf(target), { target, list });
    return list;
  }

  /** @param {LiveList<any>} list */
  delete(list) {
    for (const [key, one] of this.#byKey) if (one.list === list) this.#byKey.delete(key);
  }
}

/** The followed threads, the mentions and the pins. Each is kept only while the app has it open. */
export class LiveLists {
  threads = new LiveList(THREADS, PAGE);
  mentions = new LiveList(MENTIONS, PAGE);
  pins = new ListsByConversation(pinsOf);
  unreadThreads = new ListsByConversation(unreadThreadsOf);
  #entries;

  /** @param {ConversationList} entries */
  constructor(entries) {
    this.#entries = entries;
  }

  /** @returns {LiveList<any>[]} */
  get opened() {
    const local = [...this.pins.all, ...this.unreadThreads.all].map(({ list }) => list);
    return [this.threads, this.mentions, ...local].filter(({ openCount }) => openCount > 0);
  }

  /**
   * A followed thread, if an open list has it.
   * @param {string | undefined} conversation
   * @param {number | undefined} thread_seq
   */
  thread(conversation, thread_seq) {
    return [this.threads, ...this.unreadThreads.all.map(({ list }) => list)]
      .flatMap(({ data }) => data.items)
      .find((one) => one.conversation === conversation && one.thread_seq === thread_seq);
  }

  /** @param {LiveList<any>} list */
  close(list) {
    if (--list.openCount > 0) return;
    list.fail();
    list.isStale = true;
    for (const lists of [this.pins, this.unreadThreads]) lists.delete(list);
  }

  /**
   * @param {Update & { conversation: string }} event
   * @param {string} me
   */
  apply(event, me) {
    /** @param {{ target: Target }} one */
    const isHere = ({ target }) =>
      this.#entries.isSame(target, { conversation: event.conversation });
    for (const list of [this.threads, this.mentions]) if (list.openCount > 0) list.apply(event, me);
    for (const { list } of this.unreadThreads.all.filter(isHere)) list.apply(event, me);
    for (const { list } of this.pins.all.filter(isHere)) {
      list.isStale ||= list.data.error !== undefined;
      list.apply(event, me);
    }
  }

  reload() {
    for (const list of this.opened) list.isStale = true;
  }
}
