import { CHANNEL_ID } from "../order.js";
import { Account } from "./account.js";
import { ConversationList } from "./conversation-list.js";
import { mayChangeTotals } from "./entry-rules.js";
import { Feed } from "./feed.js";
import { Histories } from "./histories.js";
import { ListWindows } from "./list-windows.js";
import { LiveLists } from "./live-lists.js";
import { PendingSends } from "./pending-sends.js";
import { Profiles } from "./profiles.js";
import { readerOf } from "./reader.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Bond, Outgoing } from "../send-types.js" */
/** @import { Conversation, Message } from "../protocol.js" */
/** @import { History } from "./history.js" */
/** @import { Update } from "./revisions.js" */

/** Once events have brought this many entries beyond those asked for, the lists are cut back. */
const MAX_EXTRA_ENTRIES = 5000;

/** All that is known of the user's conversations, and what has to be loaded. No I/O. */
export class ChatCache {
  entries = new ConversationList();
  pending = new PendingSends(this.entries);
  liveLists = new LiveLists(this.entries);
  feed = new Feed();
  account = new Account();
  profiles = new Profiles();
  wantsList = true;
  /** The entries have every event up to the client's cursor. */
  isCurrent = false;
  /** The server's counts, which are needed only if some conversations are not loaded. */
  total = { unread: 0, mentions: 0, isStale: false };
  /** Conversations that the user is not in. Their events come by a watch. @type {Set<string>} */
  #outside = new Set();

  /**
   * @param {number} listSize
   * @param {number} latestCount How many of the latest conversations' histories are loaded unasked.
   * @param {boolean} topLevel
   */
  constructor(listSize, latestCount, topLevel) {
    this.lists = new ListWindows(listSize);
    this.histories = new Histories(this.entries, latestCount, topLevel);
  }

  get unread() {
    if (!this.lists.all.isComplete) return this.total.unread;
    return this.entries.sorted.reduce((sum, entry) => sum + (entry.muted ? 0 : entry.unread), 0);
  }

  get unreadMentions() {
    if (!this.lists.all.isComplete) return this.total.mentions;
    return this.entries.sorted.reduce((sum, entry) => sum + entry.unread_mentions, 0);
  }

  get wantsTotal() {
    return this.total.isStale && this.lists.all.pageToken !== undefined;
  }

  get isOvergrown() {
    const wanted = this.lists.active.reduce((sum, window) => sum + window.wanted, 0);
    return this.entries.size > wanted + this.histories.all.length + MAX_EXTRA_ENTRIES;
  }

  /** The entries that something else shows, whether or not a conversation list has them. */
  get shownEntries() {
    const chats = [
      ...this.histories.all.map(({ target }) => target),
      ...this.feed.data.messages,
      ...this.liveLists.opened.flatMap(({ places }) => places),
    ];
    return [...new Set(chats.flatMap((chat) => this.entries.get(chat) ?? []))];
  }

  /** @param {Conversation[]} listed */
  replaceEntries(listed) {
    this.entries.replace(listed, this.shownEntries);
    [this.wantsList, this.isCurrent] = [false, true];
  }

  /** @param {Conversation} entry An answer to `conversation.get`. */
  putEntry(entry) {
    this.entries.put(entry);
    if (entry.role) return;
    this.#outside.add(entry.conversation);
    this.feed.keepOnly(({ conversation }) => conversation !== entry.conversation);
  }

  /**
   * @param {History} history
   * @param {string | undefined} me
   */
  readerOf(history, me) {
    const entry = this.entries.get(history.target);
    const { thread_seq } = history.scope;
    const listed = thread_seq ? this.liveLists.thread(entry?.conversation, thread_seq) : undefined;
    return readerOf(history, entry, listed, me);
  }

  /**
   * @param {Update} event
   * @param {string} me
   */
  apply(event, me) {
    if (event.type !== "message.delta") this.account.apply(event);
    if (!("conversation" in event)) return;
    const id = event.conversation;
    if (event.type === "membership" || this.entries.get({ conversation: id }))
      this.#outside.delete(id);
    if (!this.#outside.has(id)) {
      this.total.isStale ||= mayChangeTotals(event, me);
      this.entries.apply(event, me);
      if (CHANNEL_ID.test(id)) this.feed.apply(event, me);
    }
    for (const history of this.histories.of({ conversation: id })) history.apply(event, me);
    this.liveLists.apply(event, me);
    if (event.type === "message") this.pending.replaceWith([event], me);
  }

  /**
   * Brings what is derived up to date. Call it after changes, before they are shown.
   * @param {string | undefined} me
   * @param {boolean} isLive
   */
  settle(me, isLive) {
    this.histories.tidy();
    for (const history of this.histories.all) {
      const reader = this.readerOf(history, me);
      history.findSought(reader.entry);
      if (history.openCount === 0) continue;
      // It was loaded while it was closed, and so was not watched.
      if (history.preview && !history.isWatched && !history.outdated) history.reload();
      if (history.tracksUnread) history.reading.update(history.data, reader, isLive);
    }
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
    /** @param {readonly Message[]} all */
    const cleaned = (all) => all.map((one) => (isNamed(one) ? nameless(one) : one));
    for (const entry of this.entries.sorted) {
      if (entry.kind !== "direct" || entry.peer !== undefined) continue;
      const { last } = entry;
      if (last && isNamed(last)) this.entries.put({ ...entry, last: nameless(last) });
      for (const history of this.histories.of(entry)) {
        const { messages, quotes, root } = history.data;
        if (root && isNamed(root)) history.data = { ...history.data, root: nameless(root) };
        if (!messages.some(isNamed) && !quotes.some(isNamed)) continue;
        history.data = { ...history.data, messages: cleaned(messages), quotes: cleaned(quotes) };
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
    return this.histories
      .of(chat)
      .some(
        ({ outdated, data }) =>
          !outdated &&
          data.members.some(({ user, joined_at }) => user === peer && joined_at <= bond.at),
      );
  }

  /** Marks everything for reloading. The old data stays visible until it is replaced. */
  reset() {
    [this.wantsList, this.isCurrent] = [true, false];
    this.#outside.clear();
    this.account.reload();
    this.feed.reload();
    this.feed.isOutdated = true;
    this.histories.reload();
    this.liveLists.reload();
    this.pending.dropAccepted();
  }

  /** Drops all of the user's data, except the sends that they may still want back. */
  clear() {
    for (const history of this.histories.all) history.fail();
    this.feed = new Feed();
    this.account = new Account();
    this.profiles = new Profiles();
    for (const list of this.liveLists.opened) list.fail();
    this.total.unread = this.total.mentions = 0;
    this.entries.replace([], []);
    this.lists.keepOnly([]);
  }

  /** A watch ends with its connection, and what happens until the next one is not replayed. */
  reloadWatched() {
    for (const history of this.histories.all) {
      history.room.occupancy = undefined;
      // A thread that was not found may have got its root meanwhile.
      if (!history.preview && !(history.isThread && history.data.error)) continue;
      history.reload();
      const pins = this.liveLists.pins.get(history.target);
      if (pins) pins.isStale = true;
    }
  }

  /**
   * Gives the error to all that is not loaded, because the client has ended and never will load it.
   * @param {TidingsError} error
   */
  failUnloaded(error) {
    for (const window of this.lists.opened) if (!window.loaded) window.error = error;
    for (const history of this.histories.all)
      if (!history.data.loaded && history.data.error !== error) history.fail(error);
    for (const list of this.liveLists.opened)
      if (!list.data.loaded && list.data.error !== error) list.fail(error);
    const { data } = this.feed;
    if (!data.loaded && data.error !== error) this.feed.data = { ...data, error };
  }

  /**
   * @param {Outgoing} send
   * @param {string | undefined} me
   */
  track(send, me) {
    const { to, reply_to_seq } = send.fields;
    // After a reload, the entry of an erased peer does not say that this name leads to it.
    if (to && send.bond) this.entries.pair(to, send.bond.conversation);
    const histories = this.histories.of(send.fields).filter((one) => one.includes(send.fields));
    if (reply_to_seq) for (const history of histories) history.keepQuote(reply_to_seq);
    this.pending.track(send, histories, me);
  }
}
