import { lastIndex } from "./arrays.js";
import { lastSeq } from "./conversation-list.js";
import { plainTarget } from "./histories.js";
import { Receipts } from "./receipts.js";

/** @import { Conversation, Event, Message } from "../protocol.js" */
/** @import { Session } from "../session.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { Target } from "./conversation-list.js" */
/** @import { History } from "./history.js" */

/** Turns what has arrived, and what the user has seen, into receipts. */
export class ReadMarks {
  #session;
  #cache;
  #isLive;
  /**
   * After "mark as unread", the user's own receipts still have the mark that others see. An event of
   * the same time then corrects it, which is not a new "mark as unread".
   * @type {Map<string, { at: number, read_seq: number }>}
   */
  #beforeReceipt = new Map();
  /** @type {WeakMap<Conversation, Conversation>} */
  #shown = new WeakMap();

  /**
   * @param {Session} session
   * @param {ChatCache} cache
   * @param {() => boolean} isLive
   */
  constructor(session, cache, isLive) {
    this.#session = session;
    this.#cache = cache;
    this.#isLive = isLive;
    this.receipts = new Receipts(session, isLive);
  }

  /** @param {Record<string, number>} reads The marks that an earlier run could not send. */
  restore(reads) {
    for (const [conversation, seq] of Object.entries(reads))
      this.receipts.raise(conversation, "read_seq", seq);
    for (const history of this.#cache.histories.all) this.opened(history);
  }

  /** @param {History} history It starts from a mark that has not gone out yet. */
  opened({ target, reading }) {
    reading.raise(this.receipts.unconfirmedRead(this.#cache.entries.idOf(target) ?? ""));
  }

  /**
   * Returns an entry as the user should see it. Offline, that is without what they have read since.
   * @param {Conversation} entry
   */
  shown = (entry) => {
    const read_seq = this.#isLive() ? 0 : this.receipts.unconfirmedRead(entry.conversation);
    if (read_seq <= entry.read_seq) return entry;
    const known = this.#shown.get(entry);
    if (known?.read_seq === read_seq) return known;
    const unread = Math.min(entry.unread, Math.max(0, lastSeq(entry) - read_seq));
    const shown = { ...entry, read_seq, unread };
    this.#shown.set(entry, shown);
    return shown;
  };

  /** All entries in that way. */
  get sorted() {
    const { sorted } = this.#cache.entries;
    return this.#isLive() ? sorted : sorted.map(this.shown);
  }

  /** The unread total in that way. */
  get unreadTotal() {
    const { entries, unread } = this.#cache;
    if (this.#isLive()) return unread;
    const read = entries.sorted.map((one) => (one.muted ? 0 : one.unread - this.shown(one).unread));
    return read.reduce((rest, count) => rest - count, unread);
  }

  /** @param {Event} event */
  beforeEvent(event) {
    if (!("conversation" in event)) return;
    const { conversation, at } = event;
    const entry = this.#cache.entries.get({ conversation });
    if (event.type === "conversation.deleted") this.receipts.forget(conversation);
    if (!entry) return;
    if (event.type === "receipt" && event.user === this.#session.user)
      this.#beforeReceipt.set(conversation, { at, read_seq: entry.read_seq });
    if (event.type !== "conversation.unread") return;
    const before = this.#beforeReceipt.get(conversation);
    this.#beforeReceipt.delete(conversation);
    if (event.read_seq >= (before?.at === at ? before : entry).read_seq) return;
    this.#hold(entry);
  }

  /** @param {Conversation | undefined} entry */
  delivered(entry) {
    if (!entry || entry.kind === "channel" || entry.unread === 0) return;
    this.receipts.raise(entry.conversation, "delivered_seq", lastSeq(entry));
  }

  /**
   * @param {Target} target
   * @param {readonly number[]} seqs
   * @returns {boolean} Whether the timeline has changed.
   */
  seen(target, seqs) {
    const history = this.#cache.histories.get(target);
    // A first message is on screen before its conversation's entry has been fetched.
    const conversation = history?.data.messages[0]?.conversation;
    // After a restore, the numbers of outdated messages may belong to new ones.
    if (!conversation || history.preview || history.outdated) return false;
    const { reading, data } = history;
    const line = reading.newMessages;
    const hasMoved = reading.see(seqs, data, this.#readerOf(target));
    if (hasMoved) this.receipts.raise(conversation, "read_seq", reading.mark);
    return hasMoved || reading.newMessages !== line;
  }

  /**
   * @param {readonly Pick<Message, "id" | "conversation">[]} posts
   * @returns {boolean} Whether a mark has moved.
   */
  seenInFeed(posts) {
    const { feed } = this.#cache;
    feed.see(posts);
    if (feed.isOutdated) return false;
    const moved = [...new Set(posts.map((post) => post.conversation))].filter((conversation) => {
      const reader = this.#readerOf({ conversation });
      const seq = reader.entry?.unread ? feed.seenUpTo(conversation, reader) : 0;
      return this.receipts.raise(conversation, "read_seq", seq);
    });
    return moved.length > 0;
  }

  /**
   * @param {Target} target
   * @returns {boolean} Whether the mark has moved.
   */
  allRead(target) {
    const entry = this.#cache.entries.get(target);
    const history = this.#cache.histories.get(target);
    const shown = history?.data.messages.at(-1);
    const conversation = entry?.conversation ?? shown?.conversation;
    const seq = Math.max(shown?.seq ?? 0, entry ? lastSeq(entry) : 0);
    if (!conversation || (!entry && history?.preview)) return false;
    const isOpen = history !== undefined && history.openCount > 0;
    if (isOpen && !history.reading.raise(seq)) return false;
    return seq > (entry?.read_seq ?? 0) && this.receipts.raise(conversation, "read_seq", seq);
  }

  /**
   * @param {Target} target
   * @param {number | undefined} seq
   */
  async unread(target, seq) {
    const { entry, me } = this.#readerOf(target);
    const history = this.#cache.histories.get(target);
    const messages = [...(history?.data.messages ?? []), ...(entry?.last ? [entry.last] : [])];
    const first =
      seq ?? messages[lastIndex(messages, ({ from, deleted }) => from !== me && !deleted)]?.seq;
    if (first === undefined) return;
    const read = this.receipts.unconfirmedRead(entry?.conversation ?? "");
    if (entry) this.#hold(entry);
    const chat = plainTarget(target);
    // What was read above that message stays read, although its receipt had not gone out.
    const read_seq = Math.min(read, first - 1);
    if (read_seq > 0) await this.#session.request("receipt.mark", { ...chat, read_seq });
    await this.#session.request("conversation.mark_unread", { ...chat, seq: first });
  }

  /**
   * A waiting mark, or what is on screen, would undo "mark as unread".
   * @param {Conversation} entry
   */
  #hold(entry) {
    this.receipts.dropRead(entry.conversation);
    for (const history of this.#cache.histories.of(entry))
      history.reading.hold(Math.max(history.lastSeq, lastSeq(entry)));
  }

  /** @param {Target} target */
  #readerOf(target) {
    return { me: this.#session.user, entry: this.#cache.entries.get(target) };
  }
}
