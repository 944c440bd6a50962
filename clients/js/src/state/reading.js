// Which messages count as read. The server keeps one mark for each conversation, which covers all
// messages up to it. So the mark may move only over messages that have all been on screen.

import { lastSeq } from "./entry-rules.js";
import { mentionsUser } from "./revisions.js";
import { indexOfSeq } from "./timeline.js";

/** @import { Message } from "../protocol.js" */
/** @import { Counts } from "./entry-rules.js" */

/**
 * Consecutive messages of one conversation, oldest first. Deleted ones may be left out.
 * @typedef {object} Window
 * @property {readonly Message[]} messages
 * @property {boolean} more There are earlier ones.
 * @property {boolean} [moreAfter]
 */

/**
 * @typedef {object} Reader
 * @property {string | undefined} me
 * @property {Counts | undefined} entry Absent for a moment after a first message.
 * @property {number} [thread_seq] Only the replies in this thread count. Without it, no reply does.
 */

/**
 * Returns the window's unread messages, or undefined if earlier ones may be unread too.
 * @param {Window} window
 * @param {Reader} reader
 * @param {number} mark A read mark that the entry may not have yet.
 */
function unreadIn({ messages, more }, { me, entry, thread_seq }, mark) {
  const after = Math.max(entry?.read_seq ?? 0, mark);
  const unread = messages
    .slice(indexOfSeq(messages, after + 1))
    .filter((one) => one.from !== me && !one.deleted && one.thread_seq === thread_seq);
  const start = messages[0]?.seq ?? Infinity;
  if (!more || start <= after + 1) return unread;
  if (!entry) return undefined;
  // The messages between the mark and the window may all be deleted, which the count tells.
  const end = lastSeq(entry);
  const counted = unread.filter(({ seq }) => seq <= end).length;
  return start <= end + 1 && counted >= entry.unread ? unread : undefined;
}

/**
 * Returns the highest `seq` up to which every unread message has been seen, or 0.
 * @param {Window} window
 * @param {Reader} reader
 * @param {number} mark
 * @param {(message: Message) => boolean} isSeen
 */
export function seenUpTo(window, reader, mark, isSeen) {
  if (!unreadIn(window, reader, mark)) return 0;
  const after = Math.max(reader.entry?.read_seq ?? 0, mark);
  let seen = 0;
  for (const message of window.messages.slice(indexOfSeq(window.messages, after + 1))) {
    if (message.from === reader.me || message.deleted) continue;
    if (isSeen(message)) seen = message.seq;
    // A reply is never unread in its conversation, but a mark past it clears its mention.
    else if (message.thread_seq === reader.thread_seq || mentionsUser(message, reader.me)) break;
  }
  return seen;
}

/** How far the user has read one conversation's timeline, and where its new messages start. */
export class Reading {
  /** The user has read this far, though the server may not know it yet. */
  mark = 0;
  /** @type {{ seq: number, count: number } | undefined} */
  newMessages;
  /** The last message that was on screen. @type {number | undefined} */
  place;
  /** @type {Set<number>} */
  #seen = new Set();
  /** After "mark as unread", nothing is read until a message later than this one is. */
  #heldAt = 0;
  /** The conversation's last message when `newMessages` was counted. */
  #countedSeq = 0;
  #isCaughtUp = true;
  #isFresh = true;

  /** Forgets the visit that has ended. */
  restart() {
    this.hold(0);
    this.newMessages = this.place = undefined;
    this.#isCaughtUp = this.#isFresh = true;
  }

  /** Forgets what was seen, because the messages may be others now. */
  forget() {
    this.mark = 0;
    this.#seen.clear();
  }

  /** @param {number} seq The conversation's last message. */
  hold(seq) {
    this.#heldAt = seq;
    if (seq > 0) this.mark = 0;
    this.#seen.clear();
  }

  /**
   * @param {number} seq
   * @returns {boolean} Whether the mark has moved.
   */
  raise(seq) {
    if (seq <= Math.max(this.mark, this.#heldAt)) return false;
    [this.mark, this.#heldAt] = [seq, 0];
    for (const seen of this.#seen) if (seen <= seq) this.#seen.delete(seen);
    return true;
  }

  /**
   * Notes what is on screen.
   * @param {readonly number[]} seqs
   * @param {Window} window
   * @param {Reader} reader
   * @returns {boolean} Whether the mark has moved.
   */
  see(seqs, window, reader) {
    const unread = this.#unread(window, reader);
    for (const seq of seqs) if (seq > this.mark) this.#seen.add(seq);
    this.place = seqs.at(-1) ?? this.place;
    const hasMoved = this.raise(
      seenUpTo(window, reader, this.mark, ({ seq }) => this.#seen.has(seq)),
    );
    if (this.firstUnread(window, reader) !== undefined) this.#fallBehind(unread, window, reader);
    return hasMoved;
  }

  /**
   * Call it after each change to a loaded timeline.
   * @param {Window} window
   * @param {Reader} reader
   * @param {boolean} isLive Otherwise new messages are those that the user has missed.
   */
  update(window, reader, isLive) {
    const unread = this.#unread(window, reader);
    if (!unread) this.#isCaughtUp = true;
    else if (this.#isFresh || !isLive || !this.#isCaughtUp)
      this.#fallBehind(unread, window, reader);
    this.#isFresh = false;
  }

  /** An answer ends the line above the new messages, unless some of them are still unread. */
  answered() {
    if (this.#isCaughtUp) this.newMessages = undefined;
  }

  /**
   * @param {Window} window
   * @param {Reader} reader
   * @returns {number | undefined}
   */
  firstUnread(window, reader) {
    const { entry } = reader;
    const last = window.messages.at(-1)?.seq ?? 0;
    const end = Math.max(last, entry ? lastSeq(entry) : 0);
    const after = Math.max(entry?.read_seq ?? 0, this.mark);
    if (Math.max(after, this.#heldAt) >= end) return undefined;
    const unread = unreadIn(window, reader, this.mark);
    if (unread?.[0]) return unread[0].seq;
    if (!entry?.unread) return undefined;
    if (!unread) return after + 1;
    return window.moreAfter ? Math.max(after, last) + 1 : undefined;
  }

  /**
   * The first unread message, and how many there are.
   * @param {Window} window
   * @param {Reader} reader
   */
  #unread(window, reader) {
    const seq = this.firstUnread(window, reader);
    if (seq === undefined) return undefined;
    const { unread = 0, read_seq = 0 } = reader.entry ?? {};
    const loaded = window.moreAfter ? undefined : unreadIn(window, reader, this.mark);
    // The entry still counts what has just been read.
    return {
      seq,
      count: loaded?.length ?? Math.max(1, unread - Math.max(0, this.mark - read_seq)),
    };
  }

  /**
   * The line stays where the user fell behind, until they have caught up and fall behind again.
   * @param {Reading["newMessages"]} unread
   * @param {Window} window
   * @param {Reader} reader
   */
  #fallBehind(unread, window, reader) {
    const { me, entry } = reader;
    const [line, end] = [this.newMessages, entry ? lastSeq(entry) : 0];
    if (this.#isCaughtUp) this.newMessages = unread;
    else if (line) {
      // The entry's count lags behind the reading, so it is not used again.
      const fromLine = { ...reader, entry: undefined };
      const all = window.moreAfter ? undefined : unreadIn(window, fromLine, line.seq - 1);
      const isCounted = entry?.last?.from !== me && entry?.last?.thread_seq === reader.thread_seq;
      // Other messages lie between a thread's replies, so their numbers tell only of the last.
      const most = reader.thread_seq === undefined ? Infinity : 1;
      const arrived = isCounted ? Math.min(most, end - this.#countedSeq) : 0;
      const count = all?.length ?? line.count + arrived;
      if (count > line.count) this.newMessages = { ...line, count };
    }
    this.#countedSeq = end;
    this.#isCaughtUp = false;
  }
}
