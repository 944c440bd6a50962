import { ownerKey, StorageQueue } from "../storage-queue.js";

/** @import { Session } from "../session.js" */
/** @import { Storage } from "../storage.js" */
/** @import { Retention } from "./retention.js" */
/** @import { SavedCache } from "./saved-cache.js" */

/**
 * The cache and its cursor are one value, so that neither is ever stored without the other. The
 * server has all of it, so a value of another version is simply not used.
 * @typedef {object} CacheRecord
 * @property {string} cursor
 * @property {Retention} [retention]
 * @property {Record<string, number>} readMarks Those not yet confirmed, by conversation.
 * @property {SavedCache} cache
 */

const VERSION = 2;
const SAVE_AFTER_MS = 1000;

/** One user's cache in the app's storage. */
export class CacheStorage {
  #storage;
  #key;
  #queue;
  #current;
  /** The cursor that this tab last loaded or saved. @type {string | undefined} */
  #storedCursor;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #isStopped = false;

  /**
   * @param {Storage} storage
   * @param {Session} session
   * @param {() => { record: CacheRecord, isLive: boolean } | undefined} current Undefined while
   *   there is nothing to save.
   */
  constructor(storage, { options, listeners }, current) {
    this.#storage = storage;
    this.#key = `tidings-cache:${ownerKey(options)}`;
    this.#queue = new StorageQueue(options.timeoutMs, (error) => listeners.emit("error", error));
    this.#current = current;
    globalThis.addEventListener?.("pagehide", this.flush);
  }

  /** @param {(record: CacheRecord) => void} take Not called if the storage answers too late. */
  async load(take) {
    let isLate = false;
    await this.#queue.add(async () => {
      const record = await this.#read();
      this.#storedCursor = record?.cursor;
      if (record && !isLate) take(record);
    });
    isLate = true;
  }

  saveSoon() {
    if (!this.#isStopped) this.#timer ??= setTimeout(this.flush, SAVE_AFTER_MS);
  }

  clear() {
    return this.#queue.add(async () => {
      await this.#storage.remove(this.#key);
      this.#storedCursor = undefined;
    });
  }

  /** Saves what is due, and nothing after it. */
  stop() {
    this.flush();
    this.#isStopped = true;
    globalThis.removeEventListener?.("pagehide", this.flush);
    return this.#queue.idle;
  }

  /** Saves what is due. */
  flush = () => {
    const current = this.#timer !== undefined && this.#current();
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (!current) return;
    const { record, isLive } = current;
    this.#queue.add(async () => {
      // A tab that is behind must not bring back what another has removed from the storage.
      if (!isLive && (await this.#read())?.cursor !== this.#storedCursor) return;
      try {
        await this.#storage.save(this.#key, JSON.stringify({ version: VERSION, ...record }));
        this.#storedCursor = record.cursor;
      } catch (cause) {
        // A full storage would otherwise keep the old copy, with all that has been deleted since.
        await this.#storage.remove(this.#key);
        this.#storedCursor = undefined;
        throw cause;
      }
    });
  };

  /** @returns {Promise<CacheRecord | undefined>} */
  async #read() {
    const [text] = await this.#storage.load(this.#key);
    const record = text && JSON.parse(text);
    return record?.version === VERSION ? record : undefined;
  }
}
