import { History } from "./history.js";
import { trimmed } from "./timeline.js";

/** @import { Conversation } from "../protocol.js" */
/** @import { ConversationList, Target } from "./conversation-list.js" */

/** Timelines that were closed stay up to date, so that going back is instant and works offline. */
const MAX_CLOSED = 20;
/** A closed timeline is cut back to this many messages once it has twice as many. */
const CLOSED_MESSAGES = 200;

/** The histories that are kept: the open ones, those closed last, and the latest conversations'. */
export class Histories {
  /** Ordered from least to most recently opened. @type {Map<string, History>} */
  #byKey = new Map();
  #entries;
  #latestCount;
  #topLevel;

  /**
   * @param {ConversationList} entries
   * @param {number} latestCount How many of the latest conversations are loaded unasked.
   * @param {boolean} topLevel A conversation's history leaves out the replies.
   */
  constructor(entries, latestCount, topLevel) {
    this.#topLevel = topLevel;
    this.#entries = entries;
    this.#latestCount = latestCount;
  }

  get all() {
    return [...this.#byKey.values()];
  }

  get topLevel() {
    return this.#topLevel;
  }

  /** @param {Target} target */
  get(target) {
    return this.#byKey.get(keyOf(target)) ?? this.at(target)[0];
  }

  /**
   * A direct conversation can have two, one opened by its id and one by its peer.
   * @param {{ conversation?: string, to?: string, thread_seq?: number }} target
   */
  at(target) {
    return this.of(target).filter(({ scope }) => scope.thread_seq === target.thread_seq);
  }

  /**
   * Those of a conversation and of its threads.
   * @param {{ conversation?: string, to?: string }} chat
   */
  of(chat) {
    return this.all.filter(({ target }) => this.#entries.isSame(target, chat));
  }

  /**
   * Returns the history for exactly this target. A closed one under the other name is taken over.
   * @param {Target} target
   */
  add(target) {
    const { thread_seq } = target;
    const whole = this.#topLevel ? { top_level: true } : {};
    const history =
      this.#byKey.get(keyOf(target)) ??
      this.at(target).find(({ openCount }) => openCount === 0) ??
      new History(plainTarget(target), thread_seq === undefined ? whole : { thread_seq });
    this.#delete(history);
    history.target = plainTarget(target);
    this.#byKey.set(keyOf(target), history);
    return history;
  }

  /** @param {Target} target */
  open(target) {
    const history = this.add(target);
    if (history.openCount++ > 0) return history;
    history.reading.restart();
    // None of these gets events, so each may be out of date.
    if (history.data.error || history.mayBeErased.size > 0) history.reload();
    // No event tells that a group has become crowded, or of the marks in a large one.
    if (this.#entries.get(target)?.kind === "group" && !history.isThread)
      history.loadMembers("all");
    return history;
  }

  /** After a reset. The open ones keep their data until it is replaced. */
  reload() {
    for (const history of this.all) {
      history.room.forgetRequests();
      if (history.openCount > 0) history.reload();
      else this.#delete(history);
    }
  }

  /** Drops and trims the closed histories, and adds those of the latest conversations. */
  tidy() {
    const latest = this.#entries.sorted
      .slice(0, this.#latestCount)
      .map(targetOf)
      .map((target) => this.get(target) ?? this.add(target));
    const closed = this.all.filter(({ openCount }) => openCount === 0);
    const others = closed.filter((history) => !latest.includes(history) && !history.isThread);
    for (const history of others.slice(0, -MAX_CLOSED)) this.#delete(history);
    for (const history of closed) {
      // An outsider gets no events without a watch.
      if (history.preview || history.isThread) this.#delete(history);
      if (history.data.messages.length > 2 * CLOSED_MESSAGES)
        history.data = trimmed(history.data, CLOSED_MESSAGES);
    }
  }

  /** @param {History} history */
  #delete({ target, scope }) {
    this.#byKey.delete(keyOf({ ...target, thread_seq: scope.thread_seq }));
  }
}

/**
 * Names a direct conversation by its peer, unless they have been erased.
 * @param {Conversation} entry
 * @returns {Target}
 */
export function targetOf({ conversation, peer }) {
  return peer === undefined ? { conversation } : { to: peer };
}

/** @param {Target} target */
export function keyOf({ conversation, to, thread_seq }) {
  return `${thread_seq ?? ""} ${conversation ?? `@${to}`}`;
}

/**
 * Returns only `conversation` or `to`, because a target may be a whole entry.
 * @param {Target} target
 * @returns {Target}
 */
export function plainTarget({ conversation, to }) {
  return conversation === undefined ? { to } : { conversation };
}
