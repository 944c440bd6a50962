import { sessions } from "../session.js";
import { isStorage } from "../storage.js";
import { ChatCache } from "./chat-cache.js";
import { keyOf, plainTarget } from "./histories.js";
import { NO_LIST } from "./list-windows.js";
import { Loader } from "./loader.js";
import { PeerPresence } from "./peer-presence.js";
import { Persistence } from "./persistence.js";
import { ReadMarks } from "./read-marks.js";
import { reuseUnchanged } from "./reuse-unchanged.js";
import { NO_SNAPSHOT } from "./snapshot.js";
import { NO_TIMELINE } from "./timeline.js";
import { TypingUsers } from "./typing.js";

/** @import { Client } from "../client.js" */
/** @import { Status } from "../listeners.js" */
/** @import { Bond, Outgoing } from "../send-types.js" */
/** @import { Conversation, Event, Invitation, Message, MessageSendFields } from "../protocol.js" */
/** @import { Session } from "../session.js" */
/** @import { Storage } from "../storage.js" */
/** @import { Target } from "./conversation-list.js" */
/** @import { History } from "./history.js" */
/** @import { Filter, List } from "./list-windows.js" */
/** @import { Snapshot } from "./snapshot.js" */
/** @import { Place, Timeline } from "./timeline.js" */

/**
 * @typedef {object} StateOptions
 * @property {number} [listSize] How many conversations a list loads at a time. Default 1,000.
 * @property {Storage} [cache] Keeps the state across reloads, such as `indexedDbStorage()`. The
 *   client needs `user`, and must not have connected yet.
 */

const TYPING_EVERY_MS = 3000;
/** The list does not say what is marked as delivered, so each load marks its latest again. */
const MAX_MARKED = 100;
/** With a cache, the messages of this many conversations are loaded for reading offline. */
const CACHED_CONVERSATIONS = 20;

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

  #outbox;
  #cache;
  #loader;
  #marks;
  #persistence;
  #peerPresence;
  #typingUsers = new TypingUsers(() => {
    this.#typing = this.#typingUsers.all;
    this.#changed();
  });
  #typing = this.#typingUsers.all;
  #lastTyping = { key: "", at: 0 };
  /** @type {Set<() => void>} */
  #subscribers = new Set();
  #isNotifyDue = false;
  #unsubscribes;
  /** @type {Snapshot | undefined} */
  #snapshot;
  #isFresh = false;
  /** The backlog has been delivered, so the cache is current. */
  #isLive;
  /** @type {WeakMap<object, Timeline>} */
  #timelines = new WeakMap();

  /**
   * @param {Client<Body>} client Best made with `start: "now"`, since the lists cover the backlog.
   * @param {StateOptions} [options]
   */
  constructor(client, { listSize = 1000, cache } = {}) {
    const session = /** @type {Session} */ (sessions.get(client));
    if (!(Number.isInteger(listSize) && listSize > 0))
      throw new TypeError("`listSize` must be a positive integer");
    if (cache && !isStorage(cache))
      throw new TypeError("`cache` must be a storage, such as `indexedDbStorage()`");
    if (cache && session.options.user === undefined)
      throw new TypeError("`cache` is kept apart for each user, so the client needs `user`");
    /** @readonly */
    this.client = client;
    this.#isLive = client.status.state === "online" && client.cursor !== undefined;
    this.#cache = new ChatCache(listSize, cache ? CACHED_CONVERSATIONS : 0);
    this.#outbox = session.outbox;
    this.#marks = new ReadMarks(session, this.#cache);
    this.#peerPresence = new PeerPresence(client);
    this.#loader = new Loader(session, this.#cache, (entries) => this.#loaded(entries));
    this.#persistence = new Persistence(session, this.#cache, cache, {
      isLive: () => this.#isLive,
      onChanged: () => this.#changed(),
    });
    this.#persistence.restored.then(() => this.#addEntries(this.#cache.entries.sorted));
    for (const send of [...this.#outbox.failures.sends, ...client.outbox]) this.#track(send);
    this.#unsubscribes = [
      this.#outbox.failures.subscribe((send) => this.#track(send)),
      client.on("event", (event) => this.#afterLoads(() => this.#apply(event))),
      client.on("reset", () =>
        this.#afterLoads(() => {
          this.#cache.reset();
          this.#persistence.reset();
          this.#marks.receipts.forget();
        }),
      ),
      client.on("synced", () => {
        this.#settle();
        this.#isLive = client.status.state === "online";
        this.#persistence.changed();
      }),
      client.on("send", (send) => this.#track(send)),
      client.on("presence", (presence) => {
        this.#peerPresence.set(presence);
        this.#changed();
      }),
      client.on("typing", (typing) => {
        if (typing.user !== client.user) this.#typingUsers.add(typing);
      }),
      client.on("status", (status) => this.#onStatus(status)),
    ];
    this.#changed();
  }

  /**
   * @param {() => void} subscriber Called after a change, at most once a tick.
   * @returns {() => void}
   */
  subscribe = (subscriber) => {
    const entry = () => subscriber();
    this.#subscribers.add(entry);
    return () => void this.#subscribers.delete(entry);
  };

  /** @returns {Snapshot<Body>} */
  getSnapshot = () => {
    if (this.#snapshot && this.#isFresh) return this.#snapshot;
    const { account, feed, pending, unread } = this.#cache;
    this.#isFresh = true;
    this.#snapshot = reuseUnchanged(this.#snapshot, {
      status: this.client.status,
      ...this.list({}),
      ...account.data,
      unread,
      pending: [...pending.byId.values()],
      presence: this.#peerPresence.presence,
      typing: this.#typing,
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
    this.#changed();
    return once(() => this.#cache.lists.close(window));
  }

  /**
   * Empty until the list is opened.
   * @param {Filter} filter
   * @returns {List<Body>}
   */
  list(filter) {
    const { lists, entries } = this.#cache;
    return lists.get(filter)?.listOf(entries.sorted, lists.all) ?? NO_LIST;
  }

  /**
   * Returns a conversation's entry if it is known, whether or not a list has it.
   * @param {Target} target
   * @returns {Conversation<Body> | undefined}
   */
  entry(target) {
    return this.#cache.entries.get(target);
  }

  /**
   * Adds older conversations to an open list, if it has `more`.
   * @param {Filter} [filter] Left out for the snapshot's list.
   */
  loadMore(filter = {}) {
    this.#cache.lists.extend(filter);
    this.#loader.run();
  }

  /**
   * Loads a conversation's members and its messages at a place, and keeps them up to date.
   * @param {Target} target
   * @param {Place} [place] With any but "latest", the view has to call `loadNewer`.
   * @returns {() => void} Closes it, so this can be returned from a React effect.
   */
  open(target, place = "latest") {
    const { histories, entries, pending } = this.#cache;
    const history = histories.open(target);
    const isFirst = history.openCount === 1;
    if (isFirst || typeof place === "number") this.jumpTo(target, place);
    // What is left from the last visit would flash on screen, and count as seen.
    if (isFirst && history.sought !== undefined && history.data.loaded && this.#isLive) {
      history.fail();
      history.reload();
    }
    for (const send of pending.byId.values()) if (send.fields.reply_to_seq) this.#track(send);
    this.#peerPresence.watch([target.to ?? entries.get(target)?.peer], "opened");
    this.#settle();
    this.#changed();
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
    const { reading, preview } = history;
    const id = entries.idOf(target) ?? this.#typingUsers.directs.get(target.to ?? "");
    const entry = entries.get(target);
    const { memberToken, ...data } = history.data;
    const isRead = data.loaded && !preview;
    const timeline = reuseUnchanged(this.#timelines.get(history), {
      ...data,
      moreMembers: memberToken !== undefined,
      seeking: history.sought !== undefined,
      entry: entry ?? preview,
      newMessages: reading.newMessages,
      firstUnread: isRead ? reading.firstUnread(data, { me: this.client.user, entry }) : undefined,
      pending: this.getSnapshot().pending.filter(({ fields }) => entries.isSame(target, fields)),
      typing: this.#typing.get(id ?? "") ?? [],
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
    history.findSought(this.#cache.entries.get(target));
    this.#changed();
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
    this.#ask(target, (history) => history.loadMembers("more"));
  }

  /**
   * Loads the members anew. No event tells of those of a channel, or of a group of over 1,000, so
   * call it before you show them and after you change them.
   * @param {Target} target
   */
  reloadMembers(target) {
    this.#ask(target, (history) => history.loadMembers("all"));
  }

  /** Loads the feed's first page, or its next. */
  loadFeed() {
    const { feed } = this.#cache;
    if (!feed.data.loaded) feed.wants = "latest";
    else if (feed.data.more) feed.wants ??= "older";
    this.#loader.run();
  }

  /**
   * Says which messages of an open timeline are on screen. Call it after each draw and scroll, and
   * with none while the page is hidden. A message is read once it and all before it have been seen.
   * @param {Target} target
   * @param {readonly number[]} seqs
   */
  markSeen(target, seqs) {
    if (this.#marks.seen(target, seqs)) this.#changed();
  }

  /**
   * The same for the feed.
   * @param {readonly Pick<Message, "id" | "conversation">[]} posts
   */
  markPostsSeen(posts) {
    this.#marks.seenInFeed(posts);
    this.#marks.receipts.send();
  }

  /**
   * Marks the whole conversation as read, seen or not. It sends only what is new, and while the
   * conversation stays open it does not undo "mark as unread".
   * @param {Target} target
   */
  markRead(target) {
    if (this.#marks.allRead(target)) this.#changed();
    this.#marks.receipts.send();
  }

  /**
   * Makes the messages from `seq` on unread, for this user only.
   * @param {Target} target
   * @param {number} [seq] By default the last loaded message that is not the user's own.
   */
  markUnread(target, seq) {
    return this.#marks.unread(target, seq);
  }

  /**
   * Adds users to the snapshot's `presence`, which has contacts and recent peers anyway.
   * @param {readonly string[]} users
   * @returns {() => void} Ends the watch.
   */
  watchPresence(users) {
    /** @param {1 | -1} change */
    const hold = (change) => {
      this.#peerPresence.hold(users, change, this.#cache.account.data.contacts);
      this.#changed();
    };
    hold(1);
    return once(() => hold(-1));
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
      this.#changed();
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
   * @param {MessageSendFields<Body>} fields
   * @param {Bond} [bond] For text that was begun earlier, such as a draft from before a reload.
   */
  send(fields, bond) {
    const { entries, histories } = this.#cache;
    const isCurrent = this.#isLive && this.#cache.hasPeer(fields, bond);
    const seenSeq = this.#marks.receipts.unconfirmedRead(entries.idOf(fields) ?? "");
    this.#lastTyping.key = "";
    for (const { reading } of histories.of(fields)) reading.answered();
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
    this.send(send.fields, send.bond);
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
    for (const stop of this.#unsubscribes) stop();
    this.#subscribers.clear();
    this.#persistence.stop();
    this.#stopRequests();
    this.#forgetPresence();
  }

  /**
   * @param {Target} target
   * @param {(history: History) => unknown} want
   */
  #ask(target, want) {
    const history = this.#cache.histories.get(target);
    if (history) want(history);
    this.#loader.run();
  }

  /** @param {History} history */
  #close(history) {
    if (--history.openCount > 0) return;
    history.reading.restart();
    if (history.isWatched) this.client.conversation.unwatch(history.target).catch(() => {});
    history.isWatched = false;
    this.#changed();
  }

  /** @param {Status} status */
  #onStatus(status) {
    const { state } = status;
    this.#persistence.onStatus(status);
    if (state !== "online") {
      this.#isLive = false;
      this.#forgetPresence();
      this.#cache.reloadWatched();
      // With no cursor, the next link may start later than what has been loaded.
      if (!this.client.cursor && this.client.welcome) this.#afterLoads(() => this.#cache.reset());
    }
    if (state === "closed") this.#stopRequests();
    this.#changed();
  }

  #stopRequests() {
    this.#loader.stop();
    this.#marks.receipts.stop();
  }

  /**
   * @param {() => void} change
   * @returns {Promise<void> | void}
   */
  #afterLoads(change) {
    if (this.#loader.busy) return this.#loader.busy.then(() => this.#afterLoads(change));
    change();
    this.#changed();
  }

  /** @param {Outgoing} send */
  #track(send) {
    this.#cache.track(send, this.client.user);
    this.#changed();
  }

  /** @param {Event} event */
  #apply(event) {
    this.#cache.apply(event, this.client.user ?? "");
    this.#persistence.changed();
    if (event.type === "conversation.deleted") this.#marks.receipts.forget(event.conversation);
    if (event.type === "contact" && !event.on) this.#peerPresence.drop(event.user);
    if (event.type !== "message") return;
    if (event.from !== undefined) this.#typingUsers.remove(event.conversation, event.from);
    this.#marks.delivered(this.#cache.entries.get({ conversation: event.conversation }));
  }

  /** @param {readonly Conversation[]} entries */
  #loaded(entries) {
    this.#persistence.loaded();
    this.#addEntries(entries);
  }

  /** @param {readonly Conversation[]} entries */
  #addEntries(entries) {
    for (const entry of entries.slice(0, MAX_MARKED)) this.#marks.delivered(entry);
    const peers = entries.map(({ peer }) => peer);
    this.#peerPresence.watch(peers, "listed");
    this.#changed();
  }

  #forgetPresence() {
    this.#peerPresence.forget();
    this.#typingUsers.clear();
  }

  #settle() {
    const { user, status } = this.client;
    this.#cache.settle(user, this.#isLive);
    if (status.state === "closed" && status.error) this.#cache.failUnloaded(status.error);
    this.#isFresh = false;
  }

  #changed() {
    this.#isFresh = false;
    if (this.#isNotifyDue) return;
    this.#isNotifyDue = true;
    queueMicrotask(() => {
      this.#isNotifyDue = false;
      this.#settle();
      this.#loader.run();
      this.#marks.receipts.send();
      for (const subscriber of [...this.#subscribers]) subscriber();
    });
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
