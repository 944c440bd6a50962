import { sessions } from "../session.js";
import { lastIndex } from "./arrays.js";
import { ChatCache, keyOf, plainTarget } from "./chat-cache.js";
import { lastSeq } from "./conversation-list.js";
import { NO_POSTS } from "./feed.js";
import { NO_LIST } from "./list-windows.js";
import { Loader } from "./loader.js";
import { PeerPresence } from "./peer-presence.js";
import { Receipts } from "./receipts.js";
import { reuseUnchanged } from "./reuse-unchanged.js";
import { NO_DATA } from "./timeline.js";
import { TypingUsers } from "./typing.js";

/** @import { Client } from "../client.js" */
/** @import { TidingsError } from "../errors.js" */
/** @import { Status } from "../listeners.js" */
/** @import { Bond, Outgoing } from "../send-types.js" */
/** @import { Conversation, Event, Invitation, Presence, Settings } from "../protocol.js" */
/** @import { Session } from "../session.js" */
/** @import { Target } from "./conversation-list.js" */
/** @import { Posts } from "./feed.js" */
/** @import { Filter, List } from "./list-windows.js" */
/** @import { Timeline } from "./timeline.js" */

/**
 * @typedef {object} Snapshot
 * @property {Status} status
 * @property {boolean} loaded The list has been loaded.
 * @property {TidingsError | undefined} error Why the list cannot be loaded.
 * @property {readonly Conversation[]} conversations Latest first, archived ones included.
 * @property {boolean} more There are older conversations, which `loadMore()` adds.
 * @property {number} unread In all conversations that are not muted, loaded or not.
 * @property {readonly Invitation[]} invitations The first 200.
 * @property {Settings | undefined} settings
 * @property {readonly Outgoing[]} pending The pending sends of all conversations.
 * @property {ReadonlyMap<string, Presence>} presence By user. Empty while there is no connection.
 * @property {ReadonlyMap<string, readonly string[]>} typing The users, by conversation.
 * @property {Posts} feed Empty until `loadFeed()`.
 */

const TYPING_EVERY_MS = 3000;
/**
 * The list does not say what is marked as delivered, so each load marks its latest entries again.
 */
const MAX_MARKED = 100;

/** @type {Timeline} */
const UNOPENED = { ...NO_DATA, entry: undefined, pending: [], moreMembers: false, typing: [] };

/** @type {Snapshot} */
const UNLOADED = {
  status: { state: "connecting", throttled: false },
  ...NO_LIST,
  unread: 0,
  invitations: [],
  settings: undefined,
  pending: [],
  presence: new Map(),
  typing: new Map(),
  feed: NO_POSTS,
};

/**
 * The state of a chat screen, kept correct through reconnects and resets. Its results are
 * immutable, and are the same objects until something changes, as `useSyncExternalStore` requires.
 */
export class ChatState {
  /** What to render on a server, which has no client, and while its HTML is being hydrated. */
  static emptySnapshot = () => UNLOADED;
  /** The same for `timeline`. */
  static emptyTimeline = () => UNOPENED;
  /** The same for `list`. */
  static emptyList = () => NO_LIST;

  #client;
  #outbox;
  #cache;
  #loader;
  #receipts;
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
  #isLive = false;
  /** @type {WeakMap<object, Timeline>} */
  #timelines = new WeakMap();

  /**
   * @param {Client} client Best made with `start: "now"`, since the lists cover the backlog.
   * @param {{ listSize?: number }} [options] How many conversations a list loads at a time.
   */
  constructor(client, { listSize = 1000 } = {}) {
    if (!(Number.isInteger(listSize) && listSize > 0))
      throw new TypeError("`listSize` must be a positive integer");
    this.#client = client;
    this.#cache = new ChatCache(listSize);
    const session = /** @type {Session} */ (sessions.get(client));
    this.#outbox = session.outbox;
    this.#receipts = new Receipts(session);
    this.#peerPresence = new PeerPresence(client);
    this.#loader = new Loader(session, this.#cache, (entries) => this.#loaded(entries));
    for (const send of [...this.#outbox.failures.sends, ...client.outbox]) this.#track(send);
    this.#unsubscribes = [
      this.#outbox.failures.subscribe((send) => this.#track(send)),
      client.on("event", (event) => this.#afterLoads(() => this.#apply(event))),
      client.on("reset", () =>
        this.#afterLoads(() => {
          this.#cache.reset();
          this.#receipts.forget();
        }),
      ),
      client.on("synced", () => {
        this.#isLive = client.status.state === "online";
      }),
      client.on("send", (send) => this.#track(send)),
      client.on("presence", (presence) => {
        this.#peerPresence.set(presence);
        this.#changed();
      }),
      client.on("typing", (typing) => {
        if (typing.user !== client.user) this.#typingUsers.add(typing);
      }),
      client.on("status", ({ state }) => {
        this.#isLive &&= state === "online";
        if (state !== "online") this.#forgetPresence();
        // With no cursor, the next link may start later than what has been loaded.
        if (state !== "online" && !client.cursor) this.#afterLoads(() => this.#cache.reset());
        if (state === "closed") this.#stopRequests();
        this.#changed();
      }),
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

  /** @returns {Snapshot} */
  getSnapshot = () => {
    if (this.#snapshot && this.#isFresh) return this.#snapshot;
    const { account, feed, pending, unread } = this.#cache;
    this.#isFresh = true;
    this.#snapshot = reuseUnchanged(this.#snapshot, {
      status: this.#client.status,
      ...this.list({}),
      unread,
      invitations: account.invitations,
      settings: account.settings,
      pending: [...pending.values()],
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
   * @returns {List}
   */
  list(filter) {
    const { lists, entries } = this.#cache;
    return lists.get(filter)?.listOf(entries.sorted, lists.all) ?? NO_LIST;
  }

  /**
   * Returns a conversation's entry if it is known, whether or not a list has it.
   * @param {Target} target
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
   * Loads a conversation's latest messages and its members, and keeps them up to date.
   * @param {Target} target
   * @param {number} [aroundSeq] Starts at this message instead.
   * @returns {() => void} Closes it, so this can be returned from a React effect.
   */
  open(target, aroundSeq) {
    const history = this.#cache.open(target);
    if (aroundSeq !== undefined) history.jumpTo(aroundSeq);
    this.#peerPresence.watch([target.to ?? this.#cache.entries.get(target)?.peer], "opened");
    this.#changed();
    return once(() => history.openCount--);
  }

  /**
   * Empty until the conversation is opened.
   * @param {Target} target
   * @returns {Timeline}
   */
  timeline(target) {
    const cache = this.#cache;
    const history = cache.historyOf(target);
    if (!history) return UNOPENED;
    const id = cache.entries.idOf(target) ?? this.#typingUsers.directs.get(target.to ?? "");
    const { memberToken, ...data } = history.data;
    const timeline = reuseUnchanged(this.#timelines.get(history), {
      ...data,
      moreMembers: memberToken !== undefined,
      entry: cache.entries.get(target) ?? history.preview,
      pending: this.getSnapshot().pending.filter(({ fields }) => cache.isSame(target, fields)),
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
    const history = this.#cache.historyOf(target);
    if (history?.data.more) history.wants ??= "older";
    this.#loader.run();
  }

  /**
   * Adds a page of later messages, if it has `moreAfter`. With the last, it is live again.
   * @param {Target} target
   */
  loadNewer(target) {
    const history = this.#cache.historyOf(target);
    if (history?.data.moreAfter) history.wants ??= "newer";
    this.#loader.run();
  }

  /**
   * Replaces an open conversation's messages with those around one, unless that is loaded.
   * @param {Target} target
   * @param {number} [seq] Left out for the latest.
   */
  jumpTo(target, seq) {
    this.#cache.historyOf(target)?.jumpTo(seq);
    this.#loader.run();
  }

  /**
   * Adds a page of members, if it has `moreMembers`.
   * @param {Target} target
   */
  loadMembers(target) {
    const history = this.#cache.historyOf(target);
    if (history?.data.memberToken) history.wantsMembers ??= "more";
    this.#loader.run();
  }

  /**
   * Loads the members anew. Call it after you change those of a group of over 1,000, since no event
   * tells you of that.
   * @param {Target} target
   */
  reloadMembers(target) {
    const history = this.#cache.historyOf(target);
    if (history) history.wantsMembers = "all";
    this.#loader.run();
  }

  /** Loads the feed's first page, or its next. */
  loadFeed() {
    const { feed } = this.#cache;
    if (!feed.data.loaded) feed.wants = "latest";
    else if (feed.data.more) feed.wants ??= "older";
    this.#loader.run();
  }

  /**
   * Call it whenever the conversation's end is on screen. It sends only what is new, and while the
   * conversation stays open it does not undo "mark as unread".
   * @param {Target} target
   */
  markRead(target) {
    const entry = this.#cache.entries.get(target);
    const history = this.#cache.historyOf(target);
    const isOpen = history !== undefined && history.openCount > 0;
    const shown = isOpen || !history?.data.moreAfter ? history?.data.messages.at(-1) : undefined;
    // A first message is on screen before its conversation's entry has been fetched.
    const conversation = entry?.conversation ?? shown?.conversation;
    const seq = shown?.seq ?? (entry ? lastSeq(entry) : 0);
    const isOutsider = !entry && history?.preview && !history.preview.role;
    const isNew = seq > Math.max(entry?.read_seq ?? 0, isOpen ? history.markedSeq : 0);
    if (conversation && !isOutsider && isNew) this.#receipts.raise(conversation, "read_seq", seq);
    if (isOpen) history.markedSeq = Math.max(history.markedSeq, seq);
    this.#receipts.send();
  }

  /**
   * Makes the messages from `seq` on unread, for this user only.
   * @param {Target} target
   * @param {number} [seq] By default the last loaded message that is not the user's own.
   */
  async markUnread(target, seq) {
    const entry = this.#cache.entries.get(target);
    const history = this.#cache.historyOf(target);
    const messages = [...(history?.data.messages ?? []), ...(entry?.last ? [entry.last] : [])];
    const index = lastIndex(
      messages,
      ({ from, deleted }) => from !== this.#client.user && !deleted,
    );
    const first = seq ?? messages[index]?.seq;
    if (first === undefined) return;
    if (entry) this.#receipts.dropRead(entry.conversation);
    if (history) history.markedSeq = history.lastSeq;
    await this.#client.conversation.mark_unread({ ...plainTarget(target), seq: first });
  }

  /**
   * @param {Pick<Invitation, "conversation">} invitation
   * @param {boolean} accepts
   */
  async answerInvitation({ conversation }, accepts) {
    const client = this.#client;
    try {
      if (accepts) await client.conversation.join({ conversation });
      else await client.member.remove({ conversation, users: [client.user ?? ""] });
    } finally {
      // A refusal may mean that the invitation has been withdrawn, or has expired.
      this.#cache.account.isStale = true;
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
    this.#client.typing(plainTarget(target)).catch(() => {});
  }

  /**
   * As `client.message.send`, but the outcome shows only in `pending`. In a direct conversation
   * that exists it goes to the present peer or fails, even if their name passes to someone else.
   * `read_seq` defaults to what the user has seen by now.
   * @param {Parameters<Client["message"]["send"]>[0]} fields
   * @param {Bond} [bond] For text that was begun earlier, such as a draft from before a reload.
   */
  send(fields, bond) {
    const cache = this.#cache;
    const isCurrent = this.#isLive && cache.hasPeer(fields, bond);
    this.#lastTyping.key = "";
    this.#outbox.addOrFail(
      { ...fields, read_seq: fields.read_seq ?? this.#seenSeq(fields) },
      bond ?? cache.entries.bondFor(fields, this.#client.user),
      isCurrent,
    );
  }

  /**
   * Tries a failed send again, with the same key, and for the same person.
   * @param {Outgoing} send
   */
  retry(send) {
    if (!this.#cache.pending.get(send.id)?.error) return;
    // Send before dismissing, so that the storage has the text at every moment.
    this.send(send.fields, send.bond);
    this.dismiss(send);
  }

  /**
   * Takes a failed send out of `pending` and the storage.
   * @param {Outgoing} send
   * @returns {boolean} Whether it was there.
   */
  dismiss({ id }) {
    return this.#outbox.failures.dismiss(id);
  }

  /** Stops following the client, which stays open. */
  dispose() {
    for (const stop of this.#unsubscribes) stop();
    this.#subscribers.clear();
    this.#stopRequests();
    this.#forgetPresence();
  }

  /**
   * What has been marked as read but not yet confirmed, or is at the end of an open timeline.
   * @param {{ conversation?: string, to?: string }} chat
   */
  #seenSeq(chat) {
    const history = this.#cache.historyOf(/** @type {Target} */ (chat));
    const isOnScreen = history && history.openCount > 0 && !history.data.moreAfter;
    const marked = this.#receipts.unconfirmedRead(this.#cache.entries.idOf(chat) ?? "");
    return Math.max(marked, isOnScreen ? history.lastSeq : 0);
  }

  #stopRequests() {
    this.#loader.stop();
    this.#receipts.stop();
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
    this.#cache.track(send, this.#client.user);
    this.#changed();
  }

  /** @param {Event} event */
  #apply(event) {
    const me = this.#client.user ?? "";
    this.#cache.apply(event, me);
    if (event.type === "conversation.deleted") this.#receipts.forget(event.conversation);
    if (event.type !== "message") return;
    if (event.from !== undefined) this.#typingUsers.remove(event.conversation, event.from);
    this.#markDelivered(this.#cache.entries.get({ conversation: event.conversation }));
  }

  /** @param {readonly Conversation[]} entries */
  #loaded(entries) {
    for (const entry of entries.slice(0, MAX_MARKED)) this.#markDelivered(entry);
    this.#peerPresence.watch(
      entries.map(({ peer }) => peer),
      "listed",
    );
    this.#changed();
  }

  /** @param {Conversation | undefined} entry */
  #markDelivered(entry) {
    if (!entry || entry.kind === "channel" || entry.unread === 0) return;
    this.#receipts.raise(entry.conversation, "delivered_seq", lastSeq(entry));
  }

  #forgetPresence() {
    this.#peerPresence.forget();
    this.#typingUsers.clear();
  }

  #changed() {
    this.#isFresh = false;
    if (this.#isNotifyDue) return;
    this.#isNotifyDue = true;
    queueMicrotask(() => {
      this.#isNotifyDue = false;
      this.#loader.run();
      this.#receipts.send();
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
