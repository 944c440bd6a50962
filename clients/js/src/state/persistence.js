import { CacheStorage } from "./cache-storage.js";
import { dropExpired, retentionOf, sweepEveryMs } from "./retention.js";
import { restore, toSaved } from "./saved-cache.js";

/** @import { Status } from "../listeners.js" */
/** @import { Session } from "../session.js" */
/** @import { Storage } from "../storage.js" */
/** @import { CacheRecord } from "./cache-storage.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { Retention } from "./retention.js" */

const TOKEN_EXPIRED = 4001;

/** Decides how long the cache lives: across reloads, but not past the history's retention. */
export class Persistence {
  /** Resolves once the stored cache, if there is one, has been put into the cache. @type {Promise<unknown>} */
  restored = Promise.resolve();
  #session;
  #cache;
  #onChanged;
  #storage;
  /** @type {Retention | undefined} */
  #retention;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #sweepTimer;
  #isStopped = false;

  /**
   * @param {Session} session
   * @param {ChatCache} cache
   * @param {Storage | undefined} storage
   * @param {{ isLive: () => boolean, onChanged: () => void }} state
   */
  constructor(session, cache, storage, { isLive, onChanged }) {
    this.#session = session;
    this.#cache = cache;
    this.#onChanged = onChanged;
    this.#storage =
      storage &&
      new CacheStorage(storage, session, () => {
        const cursor = session.inbox.handled;
        if (!cursor || !cache.isCurrent) return undefined;
        const record = { cursor, retention: this.#retention, cache: toSaved(cache) };
        return { record, isLive: isLive() };
      });
    if (session.welcome) this.#retention = retentionOf(session.welcome, session.welcomedAt);
    if (!this.#storage) return;
    session.onSignOut.add(() => this.#storage?.clear());
    // A client that has connected has chosen where its events start.
    if (session.welcome) return;
    this.restored = this.#storage.load((record) => this.#restore(record));
    session.connection.waitFor(this.restored);
  }

  /** Call it after events. */
  changed() {
    this.#storage?.saveSoon();
  }

  /** Call it after loads. The server sweeps only now and then, so a page may have expired messages. */
  loaded() {
    this.#sweep();
    this.changed();
  }

  /** The stored copy has missed events, deletions among them. */
  reset() {
    this.#storage?.clear();
  }

  /** @param {Status} status */
  onStatus({ state, error }) {
    const { welcome, welcomedAt } = this.#session;
    if (state === "online" && welcome) {
      this.#retention = retentionOf(welcome, welcomedAt);
      this.#sweep();
    }
    if (state !== "closed") return;
    this.#session.closingWork.add(this.stop());
    // The user is signed out, banned or erased.
    const isRefused = error?.code === "unauthorized" || error?.code === "forbidden";
    if (isRefused && error.close_code !== TOKEN_EXPIRED) this.#storage?.clear();
  }

  stop() {
    this.#isStopped = true;
    clearTimeout(this.#sweepTimer);
    return this.#storage?.stop();
  }

  /** @param {CacheRecord} record */
  #restore(record) {
    if (this.#isStopped) return;
    restore(this.#cache, record.cache, this.#session.user);
    this.#session.inbox.startAt(record.cursor);
    this.#retention = record.retention;
    // Unread messages may have expired, and only the server can count the rest.
    this.#cache.wantsList ||= record.retention !== undefined;
    this.#sweep();
  }

  #sweep() {
    const retention = this.#retention;
    if (!retention || this.#isStopped) return;
    if (dropExpired(this.#cache, retention, Date.now())) {
      this.changed();
      this.#onChanged();
    }
    this.#sweepTimer ??= setTimeout(() => {
      this.#sweepTimer = undefined;
      this.#sweep();
    }, sweepEveryMs(retention));
  }
}
