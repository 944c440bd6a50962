import { CHANNEL_ID } from "../order.js";
import { Account } from "./account.js";
import { ConversationList, mayChangeLists } from "./conversation-list.js";
import { Feed } from "./feed.js";
import { ListWindows } from "./list-windows.js";
import { CROWD } from "./members.js";
import { History } from "./timeline.js";

/** @import { Bond, Outgoing } from "../send-types.js" */
/** @import { Conversation, Event, Message } from "../protocol.js" */
/** @import { Target } from "./conversation-list.js" */

/** Timelines that were closed stay up to date, so that going back is instant and works offline. */
const MAX_CLOSED = 20;
/** Once events have brought this many entries beyond those asked for, the lists are cut back. */
const MAX_EXTRA_ENTRIES = 5000;

/** All that is known of the user's conversations, and what has to be loaded. No I/O. */
export class ChatCache {
  entries = new ConversationList();
  feed = new Feed();
  wantsList = true;
  account = new Account();
  /** The server's count, which is needed only if some conversations are not loaded. */
  total = { unread: 0, isStale: false };
  /** Ordered from least to most recently opened. @type {Map<string, History>} */
  histories = new Map();
  /** By their `id`. @type {Map<string, Outgoing>} */
  pending = new Map();

  /** @param {number} listSize */
  constructor(listSize) {
    this.lists = new ListWindows(listSize);
  }

  get unread() {
    if (!this.lists.all.isComplete) return this.total.unread;
    return this.entries.sorted.reduce((sum, entry) => sum + (entry.muted ? 0 : entry.unread), 0);
  }

  get wantsTotal() {
    return this.total.isStale && this.lists.all.pageToken !== undefined;
  }

  get isOvergrown() {
    const wanted = this.lists.active.reduce((sum, window) => sum + window.wanted, 0);
    return this.entries.size > wanted + this.histories.size + MAX_EXTRA_ENTRIES;
  }

  /** @param {Conversation[]} listed */
  replaceEntries(listed) {
    const opened = [...this.histories.values()].flatMap(
      ({ target }) => this.entries.get(target) ?? [],
    );
    this.entries.replace(listed, opened);
    this.wantsList = false;
  }

  /** @param {Target} target */
  historyOf(target) {
    return this.histories.get(keyOf(target)) ?? this.#historiesFor(target)[0];
  }

  /** @param {Target} target */
  open(target) {
    const key = keyOf(target);
    const history = this.histories.get(key) ?? new History(plainTarget(target));
    this.histories.delete(key);
    this.histories.set(key, history);
    if (history.openCount++ === 0) {
      history.markedSeq = 0;
      history.jumpTo(undefined);
      // None of these gets events, so each may be out of date.
      if (history.preview || history.data.error || history.mayNameErased) history.reload();
      if (history.data.memberCount > CROWD) history.wantsMembers = "all";
    }
    const closed = [...this.histories].filter(([, { openCount }]) => openCount === 0);
    for (const [old] of closed.slice(0, -MAX_CLOSED)) this.histories.delete(old);
    return history;
  }

  /**
   * @param {Event} event
   * @param {string} me
   */
  apply(event, me) {
    this.account.apply(event);
    if (!("conversation" in event)) return;
    this.total.isStale ||= mayChangeLists(event, me);
    this.entries.apply(event, me);
    for (const history of this.histories.values()) {
      if (this.entries.idOf(history.target) === event.conversation) history.apply(event, me);
    }
    if (CHANNEL_ID.test(event.conversation)) this.feed.apply(event);
    if (event.type === "message") this.replacePending([event], me);
  }

  /**
   * Removes an erased peer's name from the cached messages to them. The server does the same
   * gradually, and sends no event for it.
   * @param {string | undefined} me
   */
  dropErasedPeers(me) {
    /** @param {Message} message */
    const isNamed = ({ to }) => to !== undefined && to !== me;
    /** @param {Message} message */
    const nameless = ({ to, ...rest }) => rest;
    for (const entry of this.entries.sorted) {
      if (entry.kind !== "direct" || entry.peer !== undefined) continue;
      const { last } = entry;
      if (last && isNamed(last)) this.entries.put({ ...entry, last: nameless(last) });
      for (const history of this.#historiesFor(entry)) {
        const { data } = history;
        if (!data.messages.some(isNamed)) continue;
        const messages = data.messages.map((one) => (isNamed(one) ? nameless(one) : one));
        history.data = { ...data, messages };
      }
    }
  }

  /**
   * Whether a direct conversation is known to have a peer.
   * @param {{ conversation?: string, to?: string }} chat
   * @param {Bond} [bond] If given, the peer must also be the person whom it identifies.
   */
  hasPeer(chat, bond) {
    const peer = this.entries.get(chat)?.peer;
    if (this.wantsList || peer === undefined) return false;
    if (!bond) return true;
    return this.#historiesFor(chat).some(
      ({ wants, data }) =>
        wants !== "all" &&
        data.members.some(({ user, joined_at }) => user === peer && joined_at <= bond.at),
    );
  }

  /** Marks everything for reloading. The old data stays visible until it is replaced. */
  reset() {
    this.wantsList = true;
    this.account.isStale = true;
    this.feed.reload();
    for (const [key, history] of this.histories) {
      if (history.openCount > 0) history.reload();
      else this.histories.delete(key);
    }
    for (const send of this.pending.values()) if (send.sent) this.pending.delete(send.id);
  }

  /**
   * @param {Outgoing} send
   * @param {string | undefined} me
   */
  track(send, me) {
    const { to } = send.fields;
    // After a reload, the entry of an erased peer does not say that this name leads to it.
    if (to && send.bond) this.entries.pair(to, send.bond.conversation);
    const data = this.#historiesFor(send.fields).map(({ data }) => data);
    const { sent } = send;
    // An accepted send stays only for a timeline that its event has yet to reach.
    const isShown = sent
      ? !this.pending.has(send.id) ||
        data.every(({ loaded, messages }) => !loaded || (messages.at(-1)?.seq ?? 0) >= sent.seq)
      : !send.error && data.some(({ messages }) => messages.some((one) => isOwn(one, send, me)));
    if (isShown || send.error?.code === "withdrawn") this.pending.delete(send.id);
    else this.pending.set(send.id, send);
  }

  /**
   * Removes the pending sends whose messages have arrived.
   * @param {readonly Message[]} messages Of one conversation.
   * @param {string} me
   */
  replacePending(messages, me) {
    const last = messages.at(-1);
    if (!last) return;
    for (const send of this.pending.values()) {
      const id = send.sent?.conversation ?? this.entries.idOf(send.fields);
      if (id !== last.conversation || send.error) continue;
      const isCovered = send.sent && send.sent.seq <= last.seq;
      if (isCovered || messages.some((one) => isOwn(one, send, me))) this.pending.delete(send.id);
    }
  }

  /**
   * @param {{ conversation?: string, to?: string }} one
   * @param {{ conversation?: string, to?: string }} other
   */
  isSame(one, other) {
    const id = this.entries.idOf(one);
    return id === undefined ? one.to === other.to : id === this.entries.idOf(other);
  }

  /** @param {{ conversation?: string, to?: string }} chat */
  #historiesFor(chat) {
    return [...this.histories.values()].filter(({ target }) => this.isSame(target, chat));
  }
}

/** @param {Target} target */
export function keyOf({ conversation, to }) {
  return conversation ?? `@${to}`;
}

/**
 * Returns only `conversation` or `to`, because a target may be a whole entry.
 * @param {Target} target
 * @returns {Target}
 */
export function plainTarget({ conversation, to }) {
  return conversation === undefined ? { to } : { conversation };
}

/**
 * @param {Message} message
 * @param {Outgoing} send
 * @param {string | undefined} me
 */
function isOwn(message, send, me) {
  return message.key === send.fields.key && message.from === me;
}
