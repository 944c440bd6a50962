import { TOKEN_EXPIRED } from "../backoff.js";
import { ChatCache } from "./chat-cache.js";
import { Loader } from "./loader.js";
import { PeerPresence } from "./peer-presence.js";
import { Persistence } from "./persistence.js";
import { ProfileLoads } from "./profile-loads.js";
import { ReadMarks } from "./read-marks.js";
import { TypingUsers } from "./typing.js";

/** @import { Client } from "../client.js" */
/** @import { Status } from "../listeners.js" */
/** @import { Outgoing } from "../send-types.js" */
/** @import { Conversation, Event } from "../protocol.js" */
/** @import { Session } from "../session.js" */
/** @import { Storage } from "../storage.js" */

/** The list does not say what is marked as delivered, so each load marks its latest again. */
const MAX_MARKED = 100;
/** With a storage, the messages of this many conversations are loaded for reading offline. */
const CACHED_CONVERSATIONS = 20;

/** Keeps a cache in step with a client, and tells subscribers when it has changed. */
export class Sync {
  /** @type {Set<() => void>} */
  subscribers = new Set();
  /** Rises with each change. */
  version = 0;
  typingUsers = new TypingUsers(() => this.changed());
  #client;
  #persistence;
  #unsubscribes;
  #isNotifyDue = false;
  #isStopped = false;

  /**
   * @param {Client} client
   * @param {Session} session
   * @param {{ listSize: number, storage: Storage | undefined, topLevel: boolean }} options
   */
  constructor(client, session, { listSize, storage, topLevel }) {
    const { failures } = session.outbox;
    const isLive = () => this.isLive;
    this.#client = client;
    /** The backlog has been delivered, so the cache is current. @type {boolean} */
    this.isLive = client.status.state === "online" && client.cursor !== undefined;
    this.cache = new ChatCache(listSize, storage ? CACHED_CONVERSATIONS : 0, topLevel);
    this.marks = new ReadMarks(session, this.cache, isLive, () => this.marked());
    this.peerPresence = new PeerPresence(client);
    this.profileLoads = new ProfileLoads(session, this.cache);
    this.loader = new Loader(session, this.cache, (entries) => {
      this.#persistence.loaded();
      this.#addEntries(entries);
    });
    this.#persistence = new Persistence(session, storage, {
      cache: this.cache,
      marks: this.marks,
      isLive,
      onChanged: () => this.changed(),
    });
    this.#persistence.restored.then(() => this.#addEntries(this.cache.entries.sorted));
    session.onSignOut.add(() => this.#forgetUser());
    for (const send of [...failures.sends, ...client.outbox]) this.track(send);
    this.#unsubscribes = [
      failures.subscribe((send) => this.track(send)),
      client.on("event", (event) => this.#afterLoads(() => this.#apply(event))),
      // A delta is not saved, because a new connection starts with all the text so far.
      client.on("delta", (delta) =>
        this.#afterLoads(() =>
          this.cache.apply({ type: "message.delta", ...delta }, client.user ?? ""),
        ),
      ),
      client.on("reset", () =>
        this.#afterLoads(() => {
          this.cache.reset();
          this.marks.receipts.forget();
          // The stored copy has missed events, deletions among them.
          this.#persistence.clear();
        }),
      ),
      client.on("synced", () => {
        this.settle();
        this.isLive = client.status.state === "online";
        this.marked();
      }),
      client.on("send", (send) => this.track(send)),
      client.on("presence", (presence) => {
        this.peerPresence.set(presence);
        this.changed();
      }),
      client.on("profile", (profile) => {
        if (this.cache.profiles.put(profile)) this.#persistence.changed();
        this.profileLoads.answered();
        this.changed();
      }),
      client.on("occupancy", ({ conversation, to, ...occupancy }) => {
        for (const history of this.cache.histories.of({ conversation, to }))
          if (history.isWatched) history.room.occupancy = occupancy;
        this.changed();
      }),
      client.on("typing", (typing) => {
        if (typing.user !== client.user) this.typingUsers.add(typing);
      }),
      client.on("status", (status) => this.#onStatus(status)),
    ];
    this.changed();
  }

  /** @param {Outgoing} send */
  track(send) {
    this.cache.track(send, this.#client.user);
    this.changed();
  }

  /** Sends the read marks, and saves them in case that has to wait. */
  marked() {
    this.marks.receipts.send();
    this.#persistence.changed();
    this.changed();
  }

  /** Brings what is derived up to date at once. `changed` does so by the end of the tick. */
  settle() {
    const { user, status } = this.#client;
    this.cache.settle(user, this.isLive);
    if (status.state === "closed" && status.error) this.cache.failUnloaded(status.error);
    this.version++;
  }

  changed() {
    this.version++;
    if (this.#isNotifyDue) return;
    this.#isNotifyDue = true;
    queueMicrotask(() => {
      this.#isNotifyDue = false;
      this.settle();
      this.loader.run();
      if (this.isLive && !this.#isStopped) this.#watchShown();
      this.marks.receipts.send();
      for (const subscriber of [...this.subscribers]) subscriber();
    });
  }

  dispose() {
    for (const stop of this.#unsubscribes) stop();
    this.subscribers.clear();
    this.#stop();
    this.#forgetPresence();
  }

  /** @param {Status} status */
  #onStatus({ state, error }) {
    if (state === "online") {
      this.#persistence.connected();
    } else {
      // From now on a save has to read first, and a page that is closing has no time for that.
      if (this.isLive) this.#persistence.flush();
      this.isLive = false;
      this.#forgetPresence();
      this.profileLoads.disconnected();
      this.cache.reloadWatched();
      // With no cursor, the next link may start later than what has been loaded.
      if (!this.#client.cursor && this.#client.welcome) this.#afterLoads(() => this.cache.reset());
    }
    if (state === "closed") {
      this.#stop();
      // The user is signed out, banned or erased.
      const isRefused = error?.code === "unauthorized" || error?.code === "forbidden";
      if (isRefused && error.close_code !== TOKEN_EXPIRED) this.#forgetUser();
    }
    this.changed();
  }

  /** Watches the profiles of those who are shown, and who is online in the open conversations. */
  #watchShown() {
    const { cache } = this;
    // Until the list is loaded, the profiles from the storage would seem to be of nobody.
    if (cache.isCurrent) this.profileLoads.run(this.typingUsers.all);
    for (const history of cache.histories.all) {
      const { openCount, data, room, target } = history;
      const entry = openCount > 0 && data.loaded ? cache.entries.get(target) : undefined;
      if (!entry || entry.kind === "direct" || history.isThread) continue;
      if (entry.role === room.watchedAs) continue;
      [history.isWatched, room.watchedAs] = [true, entry.role];
      this.#client.conversation.watch(target).catch(() => {});
    }
  }

  #stop() {
    this.#isStopped = true;
    this.#persistence.stop();
    this.loader.stop();
    this.marks.receipts.stop();
  }

  #forgetUser() {
    this.#afterLoads(() => this.cache.clear());
    return this.#persistence.clear();
  }

  /**
   * @param {() => void} change
   * @returns {Promise<void> | void}
   */
  #afterLoads(change) {
    if (this.loader.busy) return this.loader.busy.then(() => this.#afterLoads(change));
    change();
    this.changed();
  }

  /** @param {Event} event */
  #apply(event) {
    this.marks.beforeEvent(event);
    this.cache.apply(event, this.#client.user ?? "");
    this.#persistence.changed();
    if (event.type === "contact" && !event.on) this.peerPresence.drop(event.user);
    if (event.type !== "message") return;
    if (event.from !== undefined) this.typingUsers.remove(event.conversation, event.from);
    this.marks.delivered(this.cache.entries.get({ conversation: event.conversation }));
  }

  /** @param {readonly Conversation[]} entries */
  #addEntries(entries) {
    for (const entry of entries.slice(0, MAX_MARKED)) this.marks.delivered(entry);
    const peers = entries.map(({ peer }) => peer);
    this.peerPresence.watch(peers, "listed");
    this.changed();
  }

  #forgetPresence() {
    this.peerPresence.forget();
    this.typingUsers.clear();
  }
}
