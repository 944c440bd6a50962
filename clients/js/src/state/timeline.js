import { changeOf, withChanges, withoutUsers } from "./changes.js";
import { changesPeer } from "./conversation-list.js";
import { CROWD, membersAfter } from "./members.js";
import { allRevised, mayErase, messageOf } from "./revisions.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Outgoing } from "../send-types.js" */
/** @import { Conversation, Event, HistoryChange, Member, Message } from "../protocol.js" */
/** @import { Target } from "./conversation-list.js" */

/**
 * What a conversation view shows.
 * @typedef {object} Timeline
 * @property {Conversation | undefined} entry Absent before a direct conversation's first message.
 * @property {readonly Message[]} messages Oldest first, with no holes.
 * @property {readonly HistoryChange[]} changes Who joined, left or renamed, oldest first. Each
 *   belongs after the message `last_seq`.
 * @property {readonly Message[]} quotes Earlier messages to which the loaded ones reply.
 * @property {readonly Outgoing[]} pending The user's sends that are not among the messages: those
 *   that wait, and those with an `error`.
 * @property {readonly Member[]} members With their marks. Empty in a channel, and only the first
 *   pages in a group of over 1,000.
 * @property {number} memberCount In a group of over 1,000, as of the last load of its members.
 * @property {boolean} moreMembers
 * @property {readonly string[]} typing
 * @property {boolean} loaded
 * @property {boolean} more There is older history.
 * @property {boolean} moreAfter There is newer history, so new messages are not added yet.
 * @property {TidingsError | undefined} error Why it cannot be read.
 */

/**
 * @typedef {Omit<Timeline, "entry" | "pending" | "typing" | "moreMembers">
 *   & { memberToken?: string }} Data
 */

/** @type {Data} */
export const NO_DATA = {
  messages: [],
  changes: [],
  quotes: [],
  members: [],
  memberCount: 0,
  loaded: false,
  more: false,
  moreAfter: false,
  error: undefined,
};

/** The messages and members of a conversation that the app has opened. */
export class History {
  /** How many callers have it open. */
  openCount = 0;
  /** @type {"all" | "older" | "newer" | undefined} */
  wants = "all";
  /** Where `all` is loaded, if not at the end. @type {number | undefined} */
  aroundSeq;
  /** @type {"all" | "more" | undefined} */
  wantsMembers;
  /** Changes from this `seq` on have to be fetched. @type {number | undefined} */
  renamedAt;
  /** The last `seq` that the app has marked as read since it opened the conversation. */
  markedSeq = 0;
  data = NO_DATA;
  /** The entry of a channel that the user does not follow. @type {Conversation | undefined} */
  preview;
  /**
   * Messages to fetch, by `seq`: quoted ones, and tombstones whose sender may have been erased.
   * @type {Set<number>}
   */
  stale = new Set();
  /** Somebody was removed by nobody, which may be an erasure that changes the history later. */
  mayNameErased = false;
  /** Senders whose name has gone from a message. @type {Set<string>} */
  #erased = new Set();

  /** @param {Target} target */
  constructor(target) {
    this.target = target;
  }

  get lastSeq() {
    return this.data.messages.at(-1)?.seq ?? 0;
  }

  /** Loads everything again. A timeline that is away from the end stays at its newest message. */
  reload() {
    if (this.wants !== "all") this.aroundSeq = this.data.moreAfter ? this.lastSeq : undefined;
    this.wants = "all";
  }

  /** @param {number | undefined} seq Left out for the end. */
  jumpTo(seq) {
    const { loaded, moreAfter } = this.data;
    const isThere = seq === undefined ? loaded && !moreAfter : this.#loadedAt(seq);
    if (isThere && this.wants !== "all") return;
    this.wants = "all";
    this.aroundSeq = seq;
  }

  /** @param {Omit<Data, "quotes" | "loaded" | "error">} data */
  replace(data) {
    this.#forget();
    this.data = { ...NO_DATA, ...data, loaded: true };
    this.wantQuotesOf(data.messages);
  }

  /**
   * Drops the loaded data, because it may be out of date.
   * @param {TidingsError} error
   */
  fail(error) {
    this.#forget();
    this.data = { ...NO_DATA, error };
    this.preview = undefined;
  }

  /** @param {readonly Message[]} replies */
  wantQuotesOf(replies) {
    for (const { reply_to_seq: seq } of replies) if (seq && !this.#at(seq)) this.stale.add(seq);
  }

  /** @param {readonly Message[]} fetched */
  putSingles(fetched) {
    const { messages, quotes, changes } = this.data;
    for (const { seq, from } of fetched) {
      const sender = this.#at(seq)?.from;
      if (sender && !from) this.#erased.add(sender);
    }
    const bySeq = new Map(fetched.map((message) => [message.seq, message]));
    this.data = {
      ...this.data,
      changes: withoutUsers(changes, this.#erased),
      messages: messages.map((message) => bySeq.get(message.seq) ?? message),
      quotes: [
        ...quotes.filter(({ seq }) => !bySeq.has(seq)),
        ...fetched.filter(({ seq }) => !this.#loadedAt(seq)),
      ],
    };
  }

  /**
   * @param {Event} event An event of this conversation.
   * @param {string} me
   */
  apply(event, me) {
    const { loaded, error } = this.data;
    const isMine =
      event.type === "membership" && event.change !== "role" && event.users.includes(me);
    const isEmptied = ["conversation.deleted", "conversation.cleared"].includes(event.type);
    // What the user may read has changed, or a block has been lifted.
    if (isMine || isEmptied || changesPeer(event) || error) {
      this.reload();
    } else if (loaded) {
      this.#applyToMessages(event);
      this.#applyToChanges(event);
      this.#applyToMembers(event);
    }
  }

  /** @param {Event} event */
  #applyToMessages(event) {
    const { messages, quotes, moreAfter } = this.data;
    if ("seq" in event && mayErase(event, this.#at(event.seq))) this.stale.add(event.seq);
    const isNew = event.type === "message" && !moreAfter && event.seq > this.lastSeq;
    this.data = {
      ...this.data,
      messages: isNew ? [...messages, messageOf(event)] : allRevised(messages, event),
      quotes: allRevised(quotes, event),
    };
    if (isNew) this.wantQuotesOf([event]);
  }

  /** @param {Event} event */
  #applyToChanges(event) {
    const { messages, changes, more, moreAfter, memberCount } = this.data;
    if (event.type === "conversation.updated" && !moreAfter) this.renamedAt ??= this.lastSeq;
    if (event.type !== "membership" || event.kind !== "group" || memberCount > CROWD) return;
    this.mayNameErased ||= event.change === "removed" && event.by === undefined;
    if (event.change === "added") for (const user of event.users) this.#erased.delete(user);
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
    const isCrowded = memberCount > CROWD;
    if (isCrowded && event.type === "membership") {
      this.wantsMembers = "all";
      return;
    }
    const members = membersAfter(before, event);
    this.data = { ...this.data, members, memberCount: isCrowded ? memberCount : members.length };
    // No event tells that a group has become crowded, but a writer whom nobody added does.
    const from = event.type === "message" && !isCrowded && event.from;
    if (from && !members.some(({ user }) => user === from)) this.wantsMembers = "all";
  }

  #forget() {
    this.stale.clear();
    this.#erased.clear();
    this.mayNameErased = false;
    this.markedSeq = 0;
    this.renamedAt = undefined;
    this.wantsMembers = undefined;
  }

  /** @param {number} seq */
  #loadedAt(seq) {
    const { messages } = this.data;
    return messages[seq - (messages[0]?.seq ?? 0)];
  }

  /** @param {number} seq */
  #at(seq) {
    return this.#loadedAt(seq) ?? this.data.quotes.find((quote) => quote.seq === seq);
  }
}
