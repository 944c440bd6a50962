import { sessions } from "../session.js";
import { lastSeq } from "./entries.js";
import { NO_POSTS } from "./feed.js";
import { Loader } from "./loader.js";
import { Marks } from "./marks.js";
import { People } from "./people.js";
import { bare, keyOf, Picture } from "./picture.js";
import { kept } from "./sharing.js";
import { Typists } from "./typists.js";

/** @import { Bond } from "../bonds.js" */
/** @import { Client } from "../client.js" */
/** @import { TidingsError } from "../errors.js" */
/** @import { Status } from "../listeners.js" */
/** @import { Outgoing } from "../outbox.js" */
/** @import { Conversation, Event, Presence } from "../protocol.js" */
/** @import { Session } from "../session.js" */
/** @import { Target } from "./entries.js" */
/** @import { Posts } from "./feed.js" */
/** @import { Timeline } from "./timeline.js" */

/**
 * @typedef {object} Snapshot
 * @property {Status} status
 * @property {boolean} loaded The list has been loaded.
 * @property {TidingsError | undefined} error Why it cannot be.
 * @property {readonly Conversation[]} conversations Latest first.
 * @property {number} unread In all conversations that are not muted.
 * @property {readonly Outgoing[]} pending Of all conversations.
 * @property {ReadonlyMap<string, Presence>} presence By user. Empty while there is no connection.
 * @property {ReadonlyMap<string, readonly string[]>} typing The users, by conversation.
 * @property {Posts} feed Empty until `loadFeed()`.
 */

const TYPING_EVERY_MS = 3000;
/** The list does not say what is marked as delivered, so each load marks its latest entries again. */
const MOST_MARKED = 100;

/** @type {Timeline} */
const UNOPENED = {
  entry: undefined,
  messages: [],
  pending: [],
  members: [],
  typing: [],
  loaded: false,
  more: false,
  error: undefined,
};

/** @type {Snapshot} */
const UNLOADED = {
  status: { state: "connecting", throttled: false },
  loaded: false,
  error: undefined,
  conversations: [],
  unread: 0,
  pending: [],
  presence: new Map(),
  typing: new Map(),
  feed: NO_POSTS,
};

/**
 * What a chat screen shows, kept right through reconnects and resets. What it gives is never changed,
 * and is the same object until there is something new, as `useSyncExternalStore` requires.
 */
export class ChatState {
  /** What to render on a server, which has no client, and while its HTML is being hydrated. */
  static emptySnapshot = () => UNLOADED;
  /** The same for `timeline`. */
  static emptyTimeline = () => UNOPENED;

  #client;
  #outbox;
  #picture = new Picture();
  #loader;
  #marks;
  #people;
  #typists = new Typists(() => {
    this.#typing = this.#typists.all;
    this.#changed();
  });
  #typing = this.#typists.all;
  #typed = { key: "", at: 0 };
  /** @type {Set<() => void>} */
  #subscribers = new Set();
  #isNoticeDue = false;
  #stops;
  /** @type {Snapshot | undefined} */
  #snapshot;
  #isFresh = false;
  /** Events arrive as they happen. */
  #isLive = false;
  /** @type {WeakMap<object, Timeline>} */
  #timelines = new WeakMap();

  /** @param {Client} client Best made with `start: "now"`, since the lists cover the backlog. */
  constructor(client) {
    this.#client = client;
    const session = /** @type {Session} */ (sessions.get(client));
    this.#outbox = session.outbox;
    this.#marks = new Marks(session);
    this.#people = new People(client);
    this.#loader = new Loader(session, this.#picture, (entries) => this.#loaded(entries));
    for (const send of [...this.#outbox.failures.sends, ...client.outbox]) this.#track(send);
    this.#stops = [
      this.#outbox.failures.follow((send) => this.#track(send)),
      client.on("event", (event) => this.#inTurn(() => this.#apply(event))),
      client.on("reset", () =>
        this.#inTurn(() => {
          this.#picture.reset();
          this.#marks.forget();
        }),
      ),
      client.on("synced", () => {
        this.#isLive = client.status.state === "online";
      }),
      client.on("send", (send) => this.#track(send)),
      client.on("presence", (presence) => {
        this.#people.set(presence);
        this.#changed();
      }),
      client.on("typing", (typing) => {
        if (typing.user !== client.user) this.#typists.add(typing);
      }),
      client.on("status", ({ state }) => {
        this.#isLive &&= state === "online";
        if (state !== "online") this.#forgetPeople();
        // With no cursor, the next link may start later than what has been loaded.
        if (state !== "online" && !client.cursor) this.#inTurn(() => this.#picture.reset());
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
    const { entries, feed, pending, isLoaded, error } = this.#picture;
    this.#isFresh = true;
    this.#snapshot = kept(this.#snapshot, {
      status: this.#client.status,
      loaded: isLoaded,
      error,
      conversations: entries.sorted,
      unread: entries.sorted.reduce((sum, entry) => sum + (entry.muted ? 0 : entry.unread), 0),
      pending: [...pending.values()],
      presence: this.#people.presence,
      typing: this.#typing,
      feed: feed.held,
    });
    return this.#snapshot;
  };

  /**
   * Loads a conversation's latest messages and its members, and keeps them up to date.
   * @param {Target} target
   * @returns {() => void} Closes it, so this can be returned from a React effect.
   */
  open(target) {
    const history = this.#picture.open(target);
    this.#people.watch([target.to ?? this.#picture.entries.get(target)?.peer], "opened");
    this.#changed();
    let isOpen = true;
    return () => {
      if (isOpen) history.opened--;
      isOpen = false;
    };
  }

  /**
   * Empty until the conversation is opened.
   * @param {Target} target
   * @returns {Timeline}
   */
  timeline(target) {
    const picture = this.#picture;
    const history = picture.historyOf(target);
    if (!history) return UNOPENED;
    const id = picture.entries.idOf(target) ?? this.#typists.directs.get(target.to ?? "");
    const timeline = kept(this.#timelines.get(history), {
      ...history.held,
      entry: picture.entries.get(target) ?? history.preview,
      pending: this.getSnapshot().pending.filter(({ fields }) => picture.isSame(target, fields)),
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
    const history = this.#picture.historyOf(target);
    if (history?.held.more) history.wants ??= "older";
    this.#loader.run();
  }

  /** Loads the feed's first page, or its next. */
  loadFeed() {
    const { feed } = this.#picture;
    if (!feed.held.loaded) feed.wants = "latest";
    else if (feed.held.more) feed.wants ??= "older";
    this.#loader.run();
  }

  /**
   * Call it whenever the conversation's end is on screen. It sends only what is new.
   * @param {Target} target
   */
  markRead(target) {
    const entry = this.#picture.entries.get(target);
    const history = this.#picture.historyOf(target);
    const shown = history?.held.messages.at(-1);
    // A first message is on screen before its conversation's entry has been fetched.
    const conversation = entry?.conversation ?? shown?.conversation;
    const seq = shown?.seq ?? (entry ? lastSeq(entry) : 0);
    const isOutsider = !entry && history?.preview && !history.preview.role;
    if (conversation && !isOutsider && seq > (entry?.read_seq ?? 0)) {
      this.#marks.raise(conversation, "read_seq", seq);
    }
    this.#marks.send();
  }

  /**
   * Call it on every key. It sends only every few seconds.
   * @param {Target} target
   */
  typing(target) {
    const [key, at] = [keyOf(target), Date.now()];
    if (key === this.#typed.key && Math.abs(at - this.#typed.at) < TYPING_EVERY_MS) return;
    this.#typed = { key, at };
    this.#client.typing(bare(target)).catch(() => {});
  }

  /**
   * As `client.message.send`, but the outcome shows only in `pending`. In a direct conversation that
   * exists it goes to the present peer or fails, even if their name passes to someone else.
   * @param {Parameters<Client["message"]["send"]>[0]} fields
   * @param {Bond} [bond] For text that was begun earlier, such as a draft from before a reload.
   */
  send(fields, bond) {
    const picture = this.#picture;
    const isCurrent = this.#isLive && picture.hasPeer(fields, bond);
    this.#typed.key = "";
    this.#outbox.addOrFail(
      fields,
      bond ?? picture.entries.bondFor(fields, this.#client.user),
      isCurrent,
    );
  }

  /**
   * Tries a failed send again, with the same key, and for the same person.
   * @param {Outgoing} send
   */
  retry(send) {
    if (!this.#picture.pending.get(send.id)?.error) return;
    // In this order, so that the storage has the text at every moment.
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
    for (const stop of this.#stops) stop();
    this.#subscribers.clear();
    this.#stopRequests();
    this.#forgetPeople();
  }

  #stopRequests() {
    this.#loader.stop();
    this.#marks.stop();
  }

  /**
   * @param {() => void} change
   * @returns {Promise<void> | void}
   */
  #inTurn(change) {
    if (this.#loader.busy) return this.#loader.busy.then(() => this.#inTurn(change));
    change();
    this.#changed();
  }

  /** @param {Outgoing} send */
  #track(send) {
    this.#picture.track(send, this.#client.user);
    this.#changed();
  }

  /** @param {Event} event */
  #apply(event) {
    const me = this.#client.user ?? "";
    this.#picture.apply(event, me);
    if (event.type === "conversation.deleted") this.#marks.forget(event.conversation);
    if (event.type !== "message") return;
    if (event.from !== undefined) this.#typists.remove(event.conversation, event.from);
    this.#markDelivered(this.#picture.entries.get({ conversation: event.conversation }));
  }

  /** @param {readonly Conversation[]} entries */
  #loaded(entries) {
    for (const entry of entries.slice(0, MOST_MARKED)) this.#markDelivered(entry);
    this.#people.watch(
      entries.map(({ peer }) => peer),
      "listed",
    );
    this.#changed();
  }

  /** @param {Conversation | undefined} entry */
  #markDelivered(entry) {
    if (!entry || entry.kind === "channel" || entry.unread === 0) return;
    this.#marks.raise(entry.conversation, "delivered_seq", lastSeq(entry));
  }

  #forgetPeople() {
    this.#people.forget();
    this.#typists.clear();
  }

  #changed() {
    this.#isFresh = false;
    if (this.#isNoticeDue) return;
    this.#isNoticeDue = true;
    queueMicrotask(() => {
      this.#isNoticeDue = false;
      this.#loader.run();
      this.#marks.send();
      for (const subscriber of [...this.#subscribers]) subscriber();
    });
  }
}
