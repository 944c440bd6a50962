import { markKey } from "../mark-keys.js";
import { lastIndex } from "./arrays.js";
import { lastSeq } from "./entry-rules.js";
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
  #marked;
  /**
   * After "mark as unread", the user's own receipts still have the mark that others see. An event of
   * the same time then corrects it, which is not a new "mark as unread".
   * @type {Map<string, { at: number, read_seq: number }>}
   */
  #beforeReceipt = new Map();
  /** @type {WeakMap<Conversation, Conversation>} */
  #shown = new WeakMap();
  /** The entries whose last top-level message has been asked for. @type {WeakSet<Conversation>} */
  #asked = new WeakSet();

  /**
   * @param {Session} session
   * @param {ChatCache} cache
   * @param {() => boolean} isLive
   * @param {() => void} marked Called when a mark has moved with a delay.
   */
  constructor(session, cache, isLive, marked) {
    this.#marked = marked;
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
  opened({ target, scope, reading }) {
    reading.raise(this.unconfirmed({ ...target, ...scope }));
  }

  /** @param {{ conversation?: string, to?: string, thread_seq?: number }} target */
  unconfirmed(target) {
    const id = this.#cache.entries.idOf(target) ?? "";
    return this.receipts.unconfirmedRead(markKey(id, target.thread_seq));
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
    /**
     * @param {number} count
     * @param {number} end
     */
    const left = (count, end) => Math.min(count, Math.max(0, end - read_seq));
    const unread = left(entry.unread, this.#lastToRead(entry) ?? lastSeq(entry));
    const unread_mentions = left(entry.unread_mentions, lastSeq(entry));
    const shown = { ...entry, read_seq, unread, unread_mentions };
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

  /** The same for the mentions. */
  get mentionTotal() {
    const { entries, unreadMentions } = this.#cache;
    if (this.#isLive()) return unreadMentions;
    const read = entries.sorted.map((one) => one.unread_mentions - this.shown(one).unread_mentions);
    return read.reduce((rest, count) => rest - count, unreadMentions);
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
    const latest = Math.max(0, ...seqs);
    // In a thread that the user does not follow, the mark serves only to clear mentions.
    const hasMoved = history.tracksUnread
      ? reading.see(seqs, data, this.#cache.readerOf(history, this.#session.user))
      : latest > (data.threadReadSeq ?? 0) && reading.raise(latest);
    if (hasMoved)
      this.receipts.raise(markKey(conversation, target.thread_seq), "read_seq", reading.mark);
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
    if (target.thread_seq !== undefined) return this.#threadRead(target, target.thread_seq);
    const entry = this.#cache.entries.get(target);
    const history = this.#cache.histories.get(target);
    const shown = history?.data.messages.at(-1);
    const conversation = entry?.conversation ?? shown?.conversation;
    if (!conversation || (!entry && history?.preview)) return false;
    const last = entry && this.#lastToRead(entry);
    if (entry && last === undefined) this.#readToLastTopLevel(entry);
    return this.#raise({ conversation }, Math.max(shown?.seq ?? 0, last ?? 0), entry?.read_seq);
  }

  /**
   * @param {Target} target
   * @param {number | undefined} seq
   */
  async unread(target, seq) {
    const { entry, me } = this.#readerOf(target);
    const history = this.#cache.histories.get(plainTarget(target));
    const messages = [...(history?.data.messages ?? []), ...(entry?.last ? [entry.last] : [])];
    const first =
      seq ??
      messages[lastIndex(messages, (one) => one.from !== me && !one.deleted && !one.thread_seq)]
        ?.seq;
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
   * @param {Target} target
   * @param {number} thread_seq
   */
  #threadRead(target, thread_seq) {
    const { entries, histories, liveLists } = this.#cache;
    const [entry, history] = [entries.get(target), histories.get(target)];
    const conversation = entry?.conversation;
    const listed = liveLists.thread(conversation, thread_seq);
    const ends = [history?.data.root, listed?.root].map((root) => root?.thread?.last_seq ?? 0);
    // With no root to say where the thread ends, the conversation's end covers it.
    if (listed?.unread && !listed.root) ends.push(entry?.last?.seq ?? 0);
    const seq = Math.max(history?.lastSeq ?? 0, ...ends);
    const confirmed = history?.data.threadReadSeq ?? listed?.read_seq;
    return conversation !== undefined && this.#raise({ conversation, thread_seq }, seq, confirmed);
  }

  /**
   * @param {{ conversation: string, thread_seq?: number }} target
   * @param {number} seq
   * @param {number} [confirmed]
   */
  #raise(target, seq, confirmed = 0) {
    const open = this.#cache.histories.at(target).filter(({ openCount }) => openCount > 0);
    const raised = open.filter(({ reading }) => reading.raise(seq));
    if ((open.length > 0 && raised.length === 0) || seq <= confirmed) return false;
    return this.receipts.raise(markKey(target.conversation, target.thread_seq), "read_seq", seq);
  }

  /**
   * The last message that the conversation's timeline would show, if that is known. A mark on a
   * later reply would clear a mention that the user has not seen.
   * @param {Conversation} entry
   */
  #lastToRead(entry) {
    const { histories } = this.#cache;
    if (!histories.topLevel || !entry.last?.thread_seq) return lastSeq(entry);
    const history = histories.get({ conversation: entry.conversation });
    // Somebody who is blocked can read no thread, and has no other way to clear the badges.
    if (history?.data.error?.code === "forbidden") return lastSeq(entry);
    const hasEnd = history?.data.loaded && !history.data.moreAfter && !history.outdated;
    return hasEnd ? history.lastSeq : undefined;
  }

  /** @param {Conversation} entry Its `last` is a reply. */
  async #readToLastTopLevel(entry) {
    if (entry.unread === 0 || this.#asked.has(entry)) return;
    this.#asked.add(entry);
    const { conversation, read_seq } = entry;
    const fields = { conversation, top_level: true, before_seq: lastSeq(entry) + 1, limit: 1 };
    const page = await this.#session.request("message.list", fields).catch(() => undefined);
    if (!page) this.#asked.delete(entry);
    else if (this.#raise({ conversation }, page.messages[0]?.seq ?? 0, read_seq)) this.#marked();
  }

  /**
   * A waiting mark, or what is on screen, would undo "mark as unread".
   * @param {Conversation} entry
   */
  #hold(entry) {
    this.receipts.dropRead(entry.conversation);
    for (const history of this.#cache.histories.at(entry))
      history.reading.hold(Math.max(history.lastSeq, lastSeq(entry)));
  }

  /** @param {Target} target */
  #readerOf(target) {
    return { me: this.#session.user, entry: this.#cache.entries.get(target) };
  }
}
