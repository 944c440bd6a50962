import { withoutData } from "./file-rules.js";
import { ownerKey, StorageQueue } from "./storage-queue.js";

/** @import { TidingsError } from "./errors.js" */
/** @import { ResolvedOptions } from "./options.js" */
/** @import { FailedRecord, QueuedSend } from "./send-types.js" */

/**
 * The step of `order`, in milliseconds. It is small so that a burst in one tab does not get ahead
 * of the other tabs' clocks.
 */
const ORDER_STEP = 0.001;
/** The `order` of a send that has not been saved yet. */
export const UNORDERED = Number.MAX_VALUE;

/**
 * One user's sends in the app's storage. If the storage fails, that is reported and sending goes
 * on.
 */
export class OutboxStorage {
  #storage;
  #queue;
  #lastOrder = 0;
  #sendWithinMs;
  /** @type {WeakSet<QueuedSend>} */
  #inStorage = new WeakSet();

  /**
   * @param {ResolvedOptions} options
   * @param {(error: TidingsError) => void} onError
   */
  constructor({ storage, url, user, timeoutMs, sendWithinMs }, onError) {
    this.#storage = storage;
    this.prefix = `tidings:${ownerKey({ url, user })}:`;
    this.#queue = new StorageQueue(timeoutMs, onError);
    this.#sendWithinMs = sendWithinMs;
  }

  /**
   * Loads the stored sends, including those of other tabs and earlier runs.
   * @param {string} [id] Loads only the send with this id.
   */
  async load(id = "") {
    /** @type {(QueuedSend | FailedRecord)[]} */
    const found = [];
    await this.#queue.add(async () => {
      let damage;
      for (const text of (await this.#storage?.load(this.prefix + id)) ?? []) {
        try {
          const record = this.#read(text);
          if (record) found.push(record);
        } catch {
          damage = new Error(`a value under ${this.prefix} is damaged, and was passed over`);
        }
      }
      if (damage) throw damage;
    });
    return found;
  }

  /**
   * Whether the send has been in the storage, so that other tabs may have a copy.
   * @param {QueuedSend} send
   */
  hasStored(send) {
    return this.#inStorage.has(send);
  }

  /**
   * Saves a send. A new one gets its `order` here, after the earlier sends have been loaded.
   * @param {QueuedSend} send
   */
  save(send) {
    this.#queue.add(async () => {
      if (send.order === UNORDERED) {
        send.order = this.#lastOrder = Math.max(send.at, this.#lastOrder + ORDER_STEP);
      }
      const record = { ...send, files: withoutData(send.files) };
      await this.#storage?.save(this.prefix + send.id, JSON.stringify(record));
      if (this.#storage) this.#inStorage.add(send);
    });
  }

  /**
   * Replaces a send with a record of its failure. If it were only removed, another tab that has a
   * copy would still send it.
   * @param {Pick<QueuedSend, "id" | "at" | "fields" | "files" | "bond">} send
   * @param {TidingsError} error
   */
  saveFailed({ id, at, fields, files, bond }, { code, message, field }) {
    /** @type {FailedRecord} */
    const record = { version: 2, id, at, error: { code, message, field } };
    if (code !== "withdrawn") Object.assign(record, { fields, files: withoutData(files), bond });
    this.#queue.add(async () => {
      try {
        await this.#storage?.save(this.prefix + id, JSON.stringify(record));
      } catch (cause) {
        // If the storage is full, remove the send, so that it does not stay queued.
        await this.#storage?.remove(this.prefix + id);
        throw cause;
      }
    });
  }

  /** @param {{ id: string }} send */
  remove(send) {
    this.#queue.add(() => this.#storage?.remove(this.prefix + send.id));
  }

  /** Removes all of the user's sends, those of other tabs and the failed ones too. */
  async clear() {
    for (const record of await this.load()) this.remove(record);
    await this.idle;
  }

  /** Resolves once every operation so far has finished. */
  get idle() {
    return this.#queue.idle;
  }

  /**
   * Parses a stored value, and throws if it is damaged.
   * @param {string} text
   * @returns {QueuedSend | FailedRecord | undefined}
   */
  #read(text) {
    const record = JSON.parse(text);
    const { version, id, at, order, fields, error } = record;
    if (version === 1 || version === 3) {
      if (!(id && fields.key && at && order) || (version === 3 && !record.files.length))
        throw new Error();
      this.#lastOrder = Math.max(this.#lastOrder, order);
      this.#inStorage.add(record);
      return record;
    }
    // A later version is left to the tab that wrote it.
    if (version !== 2) return undefined;
    if (!(id && at && error.code)) throw new Error();
    // The record of a withdrawal is needed only until every tab's copy has expired.
    if (!fields && at + this.#sendWithinMs < Date.now()) this.remove(record);
    return record;
  }
}
