import { sessions } from "../session.js";
import { isStorage } from "../storage.js";
import { keyOf, plainTarget } from "./histories.js";
import { NO_LIST } from "./list-windows.js";
import { NO_ITEMS } from "./live-list.js";
import { reuseUnchanged } from "./reuse-unchanged.js";
import { Room } from "./room.js";
import { NO_SNAPSHOT } from "./snapshot.js";
import { Sync } from "./sync.js";
import { NO_TIMELINE } from "./timeline.js";

/** @import { Client } from "../client.js" */
/** @import { SendFields } from "../file-types.js" */
/** @import { Bond, Outgoing } from "../send-types.js" */
/** @import { Conversation, FollowedThread, Invitation, Message } from "../protocol.js" */
/** @import { Session } from "../session.js" */
/** @import { Storage } from "../storage.js" */
/** @import { Target } from "./conversation-list.js" */
/** @import { History } from "./history.js" */
/** @import { Filter, List } from "./list-windows.js" */
/** @import { Items, LiveList } from "./live-list.js" */
/** @import { Snapshot } from "./snapshot.js" */
/** @import { Place, Timeline } from "./timeline.js" */

/**
 * @typedef {object} StateOptions
 * @property {number} [listSize] How many conversations a list loads at a time. Default 1,000.
 * @property {Storage} [cache] Keeps the state across reloads, such as `indexedDbStorage()`. The
 *   client needs `user`, and must not have connected yet.
 * @property {boolean} [topLevel] A conversation's timeline leaves out replies, which then show only
 *   in their threads.
 */

const TYPING_EVERY_MS = 3000;

/**
 * The state of a chat screen, kept correct through reconnects and resets. Its results are
 * immutable, and are the same objects until something changes, as `useSyncExternalStore` requires.
 * @template [Body=any] The type of the app's message bodies, which is the client's.
 */
export class ChatState {
  /** What to render on a server, which has no client, and while its HTML is being hydrated. */
  static emptySnapshot = () => NO_SNAPSHOT;
  /** The same for `timeline`. */
  static emptyTimeline = () => NO_TIMELINE;
  /** The same for `list`. */
  static emptyList = () => NO_LIST;
  /** The same for `threads`, `unreadThreads`, `mentions` and `pins`. */
  static emptyItems = () => NO_ITEMS;

  #outbox;
  #sync;
  #cache;
  #lastTyping = { key: "", at: 0 };
  /** @type {Snapshot | undefined} */
  #snapshot;
  #snapshotVersion = -1;
  /** @type {WeakMap<object, Timeline>} */
  #timelines = new WeakMap();

  /**
   * @param {Client<Body>} client Best made with `start: "now"`, since the lists cover the backlog.
   * @param {StateOptions} [options]
   */
  constructor(client, { listSize = 1000, cache, topLevel = false } = {}) {
    const session = /** @type {Session} */ (sessions.get(client));
    if (!(Number.isInteger(listSize) && listSize > 0))
      throw new TypeError("`listSize` must be a positive integer");
    if (cache && !isStorage(cache))
      throw new TypeError("`cache` must be a storage, such as `indexedDbStorage()`");
    if (cache && session.options.user === undefined)
      throw new TypeError("`cache` is kept apart for each user, so the client needs `user`");
    /** @readonly */
    this.client = client;
    this.#outbox = session.outbox;
    this.#sync = new Sync(client, session, { listSize, storage: cache, topLevel });
    this.#cache = this.#sync.cache;
  }

  /**
   * @param {() => void} subscriber Called after a change, at most once a tick.
   * @returns {() => void}
   */
  subscribe = (subscriber) => {
    const entry = () => subscriber();
    this.#sync.subscribers.add(entry);
    return () => void this.#sync.subscribers.delete(entry);
  };

  /** @returns {Snapshot<Body>} */
  getSnapshot = () => {
    if (this.#snapshot && this.#snapshotVersion === this.#sync.version) return this.#snapshot;
    const { account, feed, pending, profiles } = this.#cache;
    this.#snapshotVersion = this.#sync.version;
    this.#snapshot = reuseUnchanged(this.#snapshot, {
      status: this.client.status,
      ...this.list({}),
      ...account.data,
      unread: this.#sync.marks.unreadTotal,
      unreadMentions: this.#sync.marks.mentionTotal,
      pending: [...pending.byId.values()],
      presence: this.#sync.peerPresence.presence,
      profiles: profiles.all,
      typing: this.#sync.typingUsers.all,
      feed: feed.data,
    });
    return this.#snapshot;
  };

  /**
   * Loads the start of a filtered list, and keeps it up to date.
   * @param {Filter} filter
   * @returns {() => void} Closes it.
   */
  openList(filter) {
    const window = this.#cache.lists.open(filter);
    this.#sync.changed();
    return once(() => this.#cache.lists.close(window));
  }

  /**
   * Empty until the list is opened.
   * @param {Filter} filter
   * @returns {List<Body>}
   */
  list(filter) {
    const { lists } = this.#cache;
    return lists.get(filter)?.listOf(this.#sync.marks.sorted, lists.all) ?? NO_LIST;
  }

  /**
   * Returns a conversation's entry if it is known, whether or not a list has it.
   * @param {Target} target
   * @returns {Conversation<Body> | undefined}
   */
  entry(target) {
    const entry = this.#cache.entries.get(target);
    return entry && this.#sync.marks.shown(entry);
  }

  /**
   * Adds older conversations to an open list, if it has `more`.
   * @param {Filter} [filter] Left out for the snapshot's list.
   */
  loadMore(filter = {}) {
    this.#cache.lists.extend(filter);
    this.#sync.loader.run();
  }

  /**
   * Loads a conversation's members and its messages at a place, and keeps them up to date.
   * With `thread_seq` in the target, it loads that thread.
   * @param {Target} target
   * @param {Place} [place] With any but "latest", the view has to call `loadNewer`.
   * @returns {() => void} Closes it, so this can be returned from a React effect.
   */
  open(target, place = "latest") {
    const { histories, entries, pending } = this.#cache;
    const history = histories.open(target);
    this.#sync.marks.opened(history);
    const isFirst = history.openCount === 1;
    if (isFirst || typeof place === "number") this.jumpTo(target, place);
    // What is left from the last visit would flash on screen, and count as seen.
    if (isFirst && history.sought !== undefined && history.data.loaded && this.#sync.isLive) {
      history.fail();
      history.reload();
    }
    for (const send of pending.byId.values()) if (send.fields.reply_to_seq) this.#sync.track(send);
    this.#sync.peerPresence.watch([target.to ?? entries.get(target)?.peer], "opened");
    this.#sync.settle();
    this.#sync.changed();
    return once(() => this.#close(history));
  }

  /**
   * Empty until the conversation is opened.
   * @param {Target} target
   * @returns {Timeline<Body>}
   */
  timeline(target) {
    const { histories, entries } = this.#cache;
    const history = histories.get(target);
    if (!history) return NO_TIMELINE;
    const { reading, preview, room } = history;
    const id = entries.idOf(target) ?? this.#sync.typingUsers.directs.get(target.to ?? "");
    const { memberToken, threadReadSeq, ...data } = history.data;
    const reader = this.#cache.readerOf(history, this.client.user);
    /** @param {Outgoing} send A failed reply shows in its conversation too, or it might never. */
    const isHere = ({ fields, error }) =>
      entries.isSame(target, fields) && (history.includes(fields) || (error && !history.isThread));
    const timeline = reuseUnchanged(this.#timelines.get(history), {
      ...data,
      moreMembers: memberToken !== undefined,
      seeking: history.sought !== undefined,
      entry: this.entry(target) ?? preview,
      newMessages: reading.newMessages,
      firstUnread: history.tracksUnread ? reading.firstUnread(data, reader) : undefined,
      pending: this.getSnapshot().pending.filter(isHere),
      typing: this.#sync.typingUsers.all.get(id ?? "") ?? [],
      occupancy: room.occupancy,
      joinRequests: room.joinRequests,
    });
    this.#timelines.set(history, timeline);
    return timeline;
  }

  /**
   * Adds a page of history to an open conversation, if it has `more`.
   * @param {Target} target
   */
  loadOlder(target) {
    this.#ask(target, (history) => history.extend("older"));
  }

  /**
   * Adds a page of later messages, if it has `moreAfter`. With the last, it is live again.
   * @param {Target} target
   */
  loadNewer(target) {
    this.#ask(target, (history) => history.extend("newer"));
  }

  /**
   * Replaces an open conversation's messages with those at a place, unless that is loaded.
   * @param {Target} target
   * @param {Place} [place]
   */
  jumpTo(target, place = "latest") {
    const history = this.#cache.histories.get(target);
    if (!history) return;
    history.sought = place;
    history.mayLeaveEnd ||= place !== "latest";
    history.findSought(this.#cache.readerOf(history, this.client.user).entry);
    this.#sync.changed();
  }

  /**
   * Loads an open timeline anew. No event tells an outsider that a ban has ended, or that the rules
   * of a group that they cannot read have changed.
   * @param {Target} target
   */
  reload(target) {
    this.#ask(target, (history) => history.reload());
  }

  /**
   * Keeps a message among an open timeline's `messages` or `quotes`, as for a draft's reply.
   * @param {Target} target
   * @param {number} seq
   */
  loadQuote(target, seq) {
    this.#ask(target, (history) => history.keepQuote(seq));
  }

  /**
   * Adds a page of members, if it has `moreMembers`.
   * @param {Target} target
   */
  loadMembers(target) {
    this.#ask(plainTarget(target), (history) => history.loadMembers("more"));
  }

  /**
   * Loads the members anew. No event tells of those of a channel, or of a group of over 1,000, so
   * call it before you show them and after you change them.
   * @param {Target} target
   */
  reloadMembers(target) {
    this.#ask(plainTarget(target), (history) => history.loadMembers("all"));
  }

  /**
   * Loads the threads that the user follows, and keeps them up to date.
   * @returns {() => void} Closes the list.
   */
  openThreads() {
    return this.#openLiveList(this.#cache.liveLists.threads);
  }

  /** @returns {Items<FollowedThread<Body>>} Latest reply first. */
  threads() {
    return this.#cache.liveLists.threads.data;
  }

  loadMoreThreads() {
    this.#cache.liveLists.threads.extend();
    this.#sync.loader.run();
  }

  /**
   * Loads all of a conversation's followed threads that have unread replies, and keeps them up to date.
   * @param {Target} target
   * @returns {() => void} Closes the list.
   */
  openUnreadThreads(target) {
    return this.#openLiveList(this.#cache.liveLists.unreadThreads.add(target));
  }

  /**
   * @param {Target} target
   * @returns {Items<FollowedThread<Body>>} Latest reply first.
   */
  unreadThreads(target) {
    return this.#cache.liveLists.unreadThreads.get(target)?.data ?? NO_ITEMS;
  }

  /**
   * Loads the messages that mention the user, and keeps them up to date.
   * @returns {() => void} Closes the list.
   */
  openMentions() {
    return this.#openLiveList(this.#cache.liveLists.mentions);
  }

  /** @returns {Items<Message<Body>>} Newest first. */
  mentions() {
    return this.#cache.liveLists.mentions.data;
  }

  loadMoreMentions() {
    this.#cache.liveLists.mentions.extend();
    this.#sync.loader.run();
  }

  /**
   * Loads all of a conversation's pinned messages, and keeps them up to date.
   * @param {Target} target
   * @returns {() => void} Closes the list.
   */
  openPins(target) {
    return this.#openLiveList(this.#cache.liveLists.pins.add(target));
  }

  /**
   * @param {Target} target
   * @returns {Items<Message<Body>>} Last pinned first.
   */
  pins(target) {
    return this.#cache.liveLists.pins.get(target)?.data ?? NO_ITEMS;
  }

  /** Loads the feed's first page, or its next. */
  loadFeed() {
    const { feed } = this.#cache;
    if (!feed.data.loaded) feed.wants = "latest";
    else if (feed.data.more) feed.wants ??= "older";
    this.#sync.loader.run();
  }

  /**
   * Says which messages of an open timeline are on screen. Call it after each draw and scroll, and
   * with none while the page is hidden. A message is read once it and all before it have been seen.
   * @param {Target} target
   * @param {readonly number[]} seqs
   */
  markSeen(target, seqs) {
    if (this.#sync.marks.seen(target, seqs)) this.#sync.marked();
  }

  /**
   * The same for the feed.
   * @param {readonly Pick<Message, "id" | "conversation">[]} posts
   */
  markPostsSeen(posts) {
    if (this.#sync.marks.seenInFeed(posts)) this.#sync.marked();
  }

  /**
   * Marks the whole conversation or thread as read, seen or not. It sends only what is new, and while the
   * conversation stays open it does not undo "mark as unread".
   * @param {Target} target
   */
  markRead(target) {
    if (this.#sync.marks.allRead(target)) this.#sync.marked();
  }

  /**
   * Makes the messages from `seq` on unread, for this user only.
   * @param {Target} target
   * @param {number} [seq] By default the last loaded message that is not the user's own.
   */
  markUnread(target, seq) {
    return this.#sync.marks.unread(target, seq);
  }

  /**
   * Adds users to the snapshot's `presence`, which has contacts and recent peers anyway.
   * @param {readonly string[]} users
   * @returns {() => void} Ends the watch.
   */
  watchPresence(users) {
    /** @param {1 | -1} change */
    const hold = (change) => {
      this.#sync.peerPresence.hold(users, change, this.#cache.account.data.contacts);
      this.#sync.changed();
    };
    hold(1);
    return once(() => hold(-1));
  }

  /**
   * Adds users to the snapshot's `profiles`, which has those whom the state shows anyway.
   * @param {readonly string[]} users
   * @param {string} [conversation] Where they were seen.
   * @returns {() => void} Ends the watch.
   */
  watchProfiles(users, conversation) {
    const release = this.#sync.profileLoads.hold(users, conversation);
    this.#sync.changed();
    return once(release);
  }

  /**
   * @param {Pick<Invitation, "conversation">} invitation
   * @param {boolean} accepts
   */
  async answerInvitation({ conversation }, accepts) {
    const { client } = this;
    try {
      if (accepts) await client.conversation.join({ conversation });
      else await client.member.remove({ conversation, users: [client.user ?? ""] });
    } finally {
      // A refusal may mean that the invitation has been withdrawn, or has expired.
      this.#cache.account.wantsInvitations = true;
      this.#sync.changed();
    }
  }

  /**
   * Call it on every keystroke. It sends only every few seconds.
   * @param {Target} target
   */
  typing(target) {
    const [key, at] = [keyOf(target), Date.now()];
    if (key === this.#lastTyping.key && Math.abs(at - this.#lastTyping.at) < TYPING_EVERY_MS)
      return;
    this.#lastTyping = { key, at };
    this.client.typing(plainTarget(target)).catch(() => {});
  }

  /**
   * As `client.message.send`, but the outcome shows only in `pending`. In a direct conversation
   * that exists it goes to the present peer or fails, even if their name passes to someone else.
   * It marks as read only what `markSeen` or `markRead` have been told of.
   * @param {SendFields<Body>} fields
   * @param {Bond} [bond] For text that was begun earlier, such as a draft from before a reload.
   */
  send(fields, bond) {
    const { entries, histories } = this.#cache;
    const isCurrent = this.#sync.isLive && this.#cache.hasPeer(fields, bond);
    const seenSeq = this.#sync.marks.unconfirmed(fields);
    this.#lastTyping.key = "";
    for (const { reading } of histories.at(fields)) reading.answered();
    this.#outbox.addOrFail(
      { ...fields, read_seq: fields.read_seq ?? seenSeq },
      bond ?? entries.bondFor(fields, this.client.user),
      isCurrent,
    );
  }

  /**
   * Tries a failed send again, with the same key, and for the same person.
   * @param {Outgoing<Body>} send
   */
  retry(send) {
    if (!this.#cache.pending.byId.get(send.id)?.error) return;
    // Send before dismissing, so that the storage has the text at every moment.
    this.send({ ...send.fields, files: send.files }, send.bond);
    this.dismiss(send);
  }

  /**
   * Takes a failed send out of `pending` and the storage.
   * @param {Pick<Outgoing, "id">} send
   * @returns {boolean} Whether it was there.
   */
  dismiss({ id }) {
    return this.#outbox.failures.dismiss(id);
  }

  /** Stops following the client, which stays open. */
  dispose() {
    this.#sync.dispose();
  }

  /**
   * @param {Target} target
   * @param {(history: History) => unknown} want
   */
  #ask(target, want) {
    const history = this.#cache.histories.get(target);
    if (history) want(history);
    this.#sync.loader.run();
  }

  /** @param {LiveList<any>} list */
  #openLiveList(list) {
    list.openCount++;
    this.#sync.changed();
    return once(() => this.#cache.liveLists.close(list));
  }

  /** @param {History} history */
  #close(history) {
    if (--history.openCount > 0) return;
    history.reading.restart();
    const { isWatched, target } = history;
    history.isWatched = false;
    // A conversation and its threads share one watch.
    if (isWatched && !this.#cache.histories.of(target).some((other) => other.isWatched))
      this.client.conversation.unwatch(target).catch(() => {});
    history.room = new Room();
    this.#sync.changed();
  }
}

/** @param {() => unknown} close */
function once(close) {
  let isOpen = true;
  return () => {
    if (isOpen) close();
    isOpen = false;
  };
}
