import { CHANNEL_ID } from "../order.js";
import { changeOf, withChanges, withoutUsers } from "./changes.js";
import { changesPeer, lastSeq, withEvent } from "./entry-rules.js";
import { CROWD, membersAfter } from "./members.js";
import { Reading } from "./reading.js";
import { allRevised, leavesInDoubt, messageOf, revised } from "./revisions.js";
import { Room } from "./room.js";
import { findSeq, messageAt, NO_DATA } from "./timeline.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Conversation, Event, Message } from "../protocol.js" */
/** @import { Target } from "./conversation-list.js" */
/** @import { Counts } from "./entry-rules.js" */
/** @import { Update } from "./revisions.js" */
/** @import { Data, Place } from "./timeline.js" */

/** The loaded messages and members of one conversation or thread, and what to load next. */
export class History {
  /** How many callers have it open. */
  openCount = 0;
  data = NO_DATA;
  reading = new Reading();
  room = new Room();
  /** Counts the reasons to load everything again. At 0, events keep `data` right. */
  outdated = 1;
  /** A place that the app has asked for, and that is not loaded. @type {Place | undefined} */
  sought;
  /** The app has asked for a place other than the end, and so can load newer messages. */
  mayLeaveEnd = false;
  /** @type {"older" | "newer" | undefined} */
  wants;
  /** @type {"all" | "more" | undefined} */
  wantsMembers;
  /** Changes from this `seq` on have to be fetched. @type {number | undefined} */
  changesFrom;
  /** The entry of a channel or group that the user is not in. @type {Conversation | undefined} */
  preview;
  /** `conversation.watch` has been sent for it. */
  isWatched = false;
  /**
   * Messages to fetch, by `seq`: quoted ones, and those that an event has left in doubt.
   * @type {Set<number>}
   */
  stale = new Set();
  /**
   * Users whom nobody removed. That may be an erasure, which changes the history later.
   * @type {Set<string>}
   */
  mayBeErased = new Set();
  /** What drafts and pending sends reply to. @type {Set<number>} */
  #ownQuotes = new Set();
  /** Senders whose name has gone from a message. @type {Set<string>} */
  #erased = new Set();

  /**
   * @param {Target} target The conversation.
   * @param {{ thread_seq?: number, top_level?: boolean }} scope Which of its messages are listed.
   */
  constructor(target, scope) {
    this.target = target;
    this.scope = scope;
  }

  get isThread() {
    return this.scope.thread_seq !== undefined;
  }

  /** Nothing is unread for an outsider, or in a thread that the user does not follow. */
  get tracksUnread() {
    return this.data.loaded && !this.preview && (!this.isThread || this.data.following);
  }

  get lastSeq() {
    return this.data.messages.at(-1)?.seq ?? 0;
  }

  get isChannel() {
    return CHANNEL_ID.test(this.target.conversation ?? "");
  }

  /** No event tells of others who join or leave, so the members are loaded a page at a time. */
  get hasPagedMembers() {
    return this.isChannel || this.data.memberCount > CROWD;
  }

  /** @param {{ thread_seq?: number }} message A message of this conversation, or a send to it. */
  includes({ thread_seq }) {
    return thread_seq === this.scope.thread_seq || !(this.isThread || this.scope.top_level);
  }

  reload() {
    this.outdated++;
  }

  /** @param {"older" | "newer"} side */
  extend(side) {
    if (side === "older" ? this.data.more : this.data.moreAfter) this.wants ??= side;
  }

  /** @param {"all" | "more"} which */
  loadMembers(which) {
    if (which === "all") this.wantsMembers = which;
    else if (this.data.memberToken) this.wantsMembers ??= which;
  }

  /**
   * Returns the message to load around, or undefined for the end. If the app has asked for no
   * place, that is where the user is.
   * @param {Counts | undefined} entry
   */
  aroundSeq(entry) {
    const { sought, reading, data } = this;
    if (sought === undefined && !this.mayLeaveEnd) return undefined;
    if (sought === undefined) return reading.place ?? (data.moreAfter ? this.lastSeq : undefined);
    if (sought !== "unread") return sought === "latest" ? undefined : sought;
    const next = Math.max(entry?.read_seq ?? 0, reading.mark) + 1;
    return entry?.unread && next <= lastSeq(entry) ? next : undefined;
  }

  /**
   * Ends the search for a place that is loaded already.
   * @param {Counts | undefined} entry
   */
  findSought(entry) {
    const { loaded, more, moreAfter, messages } = this.data;
    if (this.sought === undefined || !loaded || this.outdated) return;
    const seq = this.aroundSeq(entry) ?? Infinity;
    const isAbove = more && seq < (messages[0]?.seq ?? 0);
    if (!isAbove && !(moreAfter && seq > this.lastSeq)) this.sought = undefined;
  }

  /** @param {Partial<Data>} data */
  replace(data) {
    this.#forget();
    this.data = { ...NO_DATA, ...data, loaded: true };
    this.wantQuotesOf(this.data.messages);
    for (const seq of this.#ownQuotes) this.keepQuote(seq);
  }

  /**
   * Drops the loaded data, because it may be out of date.
   * @param {TidingsError} [error]
   */
  fail(error) {
    this.#forget();
    this.data = { ...NO_DATA, error };
    this.preview = undefined;
    this.room = new Room();
  }

  /** @param {readonly Message[]} replies */
  wantQuotesOf(replies) {
    for (const { reply_to_seq: seq } of replies)
      if (seq && !messageAt(this.data, seq)) this.stale.add(seq);
  }

  /** @param {number} seq It stays among the messages or the quotes, wherever the timeline moves. */
  keepQuote(seq) {
    this.#ownQuotes.add(seq);
    if (!messageAt(this.data, seq)) this.stale.add(seq);
  }

  /** @param {readonly Message[]} fetched */
  putSingles(fetched) {
    const { messages, quotes, changes, root } = this.data;
    for (const { seq, from } of fetched) {
      const sender = messageAt(this.data, seq)?.from;
      if (sender && !from) this.#erased.add(sender);
    }
    const bySeq = new Map(fetched.map((message) => [message.seq, message]));
    this.data = {
      ...this.data,
      root: root && (bySeq.get(root.seq) ?? root),
      changes: withoutUsers(changes, this.#erased),
      messages: messages.map((message) => bySeq.get(message.seq) ?? message),
      quotes: [
        ...quotes.filter(({ seq }) => !bySeq.has(seq)),
        ...fetched.filter(({ seq }) => !findSeq(messages, seq) && seq !== root?.seq),
      ],
    };
  }

  /**
   * @param {Update} event An event of this conversation.
   * @param {string} me
   */
  apply(event, me) {
    if (event.type === "message.delta") {
      this.#applyToMessages(event);
      return;
    }
    const { loaded, error } = this.data;
    const isMine =
      event.type === "membership" && event.change !== "role" && event.users.includes(me);
    const isEmptied = ["conversation.deleted", "conversation.cleared"].includes(event.type);
    // These messages are gone for the user, and must not show while the reload waits.
    if (isEmptied || (isMine && event.change === "removed" && !this.isChannel)) {
      this.fail();
      this.reading = new Reading();
    }
    this.room.apply(event, me);
    const isRuleChanged =
      event.type === "conversation.updated" && event.join !== this.preview?.join;
    const isOutside = this.preview !== undefined;
    this.preview &&= { ...withEvent(this.preview, event, me), unread: 0 };
    // What the user may read has changed, or a block has been lifted.
    if (isMine || isEmptied || changesPeer(event) || (isOutside && isRuleChanged) || error) {
      this.reload();
    } else if (loaded) {
      this.#applyToMessages(event);
      if (this.isThread) this.#applyToThread(event);
      else this.#applyToChanges(event);
      this.#applyToMembers(event);
    }
  }

  /** @param {Update} event */
  #applyToMessages(event) {
    if (!("seq" in event)) return;
    const { messages, quotes, root, moreAfter } = this.data;
    if (leavesInDoubt(event, messageAt(this.data, event.seq))) this.stale.add(event.seq);
    // Watched events are not replayed, so one may follow a gap until the reload.
    const isNext = !this.outdated || !this.preview;
    const isListed = event.type === "message" && this.includes(event);
    const isNew = isListed && isNext && !moreAfter && event.seq > this.lastSeq;
    this.data = {
      ...this.data,
      messages: isNew ? [...messages, messageOf(event)] : allRevised(messages, event),
      quotes: allRevised(quotes, event),
      root: root && revised(root, event),
    };
    if (isNew) this.wantQuotesOf([event]);
  }

  /** @param {Event} event */
  #applyToThread(event) {
    if (event.type !== "thread.marked" || event.thread_seq !== this.scope.thread_seq) return;
    const threadReadSeq = Math.max(event.read_seq, this.data.threadReadSeq ?? 0);
    this.data = { ...this.data, following: event.following, threadReadSeq };
  }

  /** @param {Event} event */
  #applyToChanges(event) {
    const { messages, changes, more, moreAfter, memberCount } = this.data;
    // This event says neither whether the title changed nor where in the history.
    if (event.type === "conversation.updated" && !moreAfter) this.changesFrom ??= this.lastSeq;
    if (event.type !== "membership" || event.kind !== "group" || memberCount > CROWD) return;
    for (const user of event.users) {
      if (event.change === "removed" && event.by === undefined) this.mayBeErased.add(user);
      if (event.change === "added") this.#erased.delete(user);
    }
    if (more && event.last_seq < (messages[0]?.seq ?? 0)) return;
    if (moreAfter && event.last_seq > this.lastSeq) return;
    // A loaded change wins, because an erasure may have taken a name out of it.
    if (changes.some(({ id }) => id === event.id)) return;
    const added = withoutUsers([changeOf(event)], this.#erased);
    this.data = { ...this.data, changes: withChanges(changes, added) };
  }

  /** @param {Event} event */
  #applyToMembers(event) {
    const { members: before, memberCount } = this.data;
    if (memberCount === 0) return;
    const isPaged = this.hasPagedMembers;
    if (isPaged && event.type === "membership") {
      this.wantsMembers = "all";
      return;
    }
    const members = membersAfter(before, event);
    this.data = { ...this.data, members, memberCount: isPaged ? memberCount : members.length };
    // No event tells that a group has become crowded, but a writer whom nobody added does.
    const from = event.type === "message" && !isPaged && event.from;
    if (from && !members.some(({ user }) => user === from)) this.wantsMembers = "all";
  }

  #forget() {
    this.stale.clear();
    this.#erased.clear();
    this.mayBeErased.clear();
    this.wants = this.changesFrom = undefined;
    if (!this.isChannel) this.wantsMembers = undefined;
    // A mark that was refused, or that a restore has undone, has to be sent again.
    if (this.outdated) this.reading.forget();
  }
}
