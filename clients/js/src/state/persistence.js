import { CacheStorage } from "./cache-storage.js";
import { dropExpired, recount, retentionOf, serverSweepMs } from "./retention.js";
import { restore, toSaved } from "./saved-cache.js";

/** @import { Session } from "../session.js" */
/** @import { Storage } from "../storage.js" */
/** @import { CacheRecord } from "./cache-storage.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { ReadMarks } from "./read-marks.js" */
/** @import { Retention } from "./retention.js" */

/**
 * @typedef {object} State
 * @property {ChatCache} cache
 * @property {ReadMarks} marks
 * @property {() => boolean} isLive
 * @property {() => void} onChanged
 */

const MAX_SWEEP_MS = 60_000;

/** Decides how long the cache lives: across reloads, but not past the history's retention. */
export class Persistence {
  /** Resolves once the stored copy, if there is one, is in the cache. @type {Promise<unknown>} */
  restored = Promise.resolve();
  #session;
  #state;
  #storage;
  /** @type {Retention | undefined} */
  #retention;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #sweepTimer;
  #countedAt = 0;
  #isStopped = false;

  /**
   * @param {Session} session
   * @param {Storage | undefined} storage
   * @param {State} state
   */
  constructor(session, storage, state) {
    this.#session = session;
    this.#state = state;
    this.#storage = storage && new CacheStorage(storage, session, () => this.#current());
    // A client that has connected has chosen where its events start.
    if (session.welcome) {
      this.connected();
    } else if (this.#storage) {
      this.restored = this.#storage.load((record) => this.#restore(record));
      session.connection.waitFor(this.restored);
    }
  }

  connected() {
    const { welcome, welcomedAt } = this.#session;
    this.#retention = welcome && retentionOf(welcome, welcomedAt);
    this.#sweep();
  }

  changed() {
    this.#storage?.saveSoon();
  }

  /** The server sweeps only now and then, so a loaded page may have expired messages. */
  loaded() {
    this.#sweep();
    this.changed();
  }

  flush() {
    this.#storage?.flush();
  }

  clear() {
    return this.#storage?.clear();
  }

  stop() {
    this.#isStopped = true;
    clearTimeout(this.#sweepTimer);
    this.#session.closingWork.add(this.#storage?.stop());
  }

  #current() {
    const { cache, marks, isLive } = this.#state;
    const cursor = this.#session.inbox.handled;
    if (!cursor || !cache.isCurrent) return undefined;
    const [retention, readMarks] = [this.#retention, marks.receipts.unconfirmedReads];
    return { record: { cursor, retention, readMarks, cache: toSaved(cache) }, isLive: isLive() };
  }

  /** @param {CacheRecord} record */
  #restore(record) {
    if (this.#isStopped) return;
    restore(this.#state.cache, record.cache, this.#session.user);
    this.#state.marks.restore(record.readMarks);
    this.#session.inbox.startAt(record.cursor);
    this.#retention = record.retention;
    this.#sweep();
  }

  #sweep() {
    const [retention, { cache, onChanged }, now] = [this.#retention, this.#state, Date.now()];
    if (!retention || this.#isStopped) return;
    const isCountOld = Math.abs(now - this.#countedAt) >= serverSweepMs(retention);
    if (isCountOld) {
      this.#countedAt = now;
      recount(cache);
    }
    const hasDropped = dropExpired(cache, retention, now);
    if (hasDropped) this.changed();
    if (hasDropped || isCountOld) onChanged();
    const again = () => {
      this.#sweepTimer = undefined;
      this.#sweep();
    };
    this.#sweepTimer ??= setTimeout(again, Math.min(serverSweepMs(retention), MAX_SWEEP_MS));
    // In Node, this timer alone must not keep the process running.
    /** @type {any} */ (this.#sweepTimer).unref?.();
  }
}
