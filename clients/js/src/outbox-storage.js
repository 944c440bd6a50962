import { hostAndPath } from "./address.js";
import { callbackFailed } from "./errors.js";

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
const MAX_WAIT_MS = 5000;

/**
 * One user's sends in the app's storage. If the storage fails, that is reported and sending goes
 * on.
 */
export class OutboxStorage {
  #storage;
  #prefix;
  #onError;
  #lastOrder = 0;
  #timeoutMs;
  #isFailing = false;
  #isHung = false;
  #sendWithinMs;
  /** @type {WeakSet<QueuedSend>} */
  #inStorage = new WeakSet();
  /**
   * Operations run one at a time, so that a removal never overtakes its save.
   * @type {Promise<unknown>}
   */
  #lastOperation = Promise.resolve();

  /**
   * @param {ResolvedOptions} options
   * @param {(error: TidingsError) => void} onError
   */
  constructor({ storage, url, user, timeoutMs, sendWithinMs }, onError) {
    this.#storage = storage;
    this.#prefix = `tidings:${JSON.stringify([hostAndPath(url), user])}:`;
    this.#timeoutMs = Math.min(timeoutMs, MAX_WAIT_MS);
    this.#sendWithinMs = sendWithinMs;
    this.#onError = onError;
  }

  /**
   * Loads the stored sends, including those of other tabs and earlier runs.
   * @param {string} [id] Loads only the send with this id.
   */
  async load(id = "") {
    /** @type {(QueuedSend | FailedRecord)[]} */
    const found = [];
    await this.#enqueue(async () => {
      let damage;
      for (const text of (await this.#storage?.load(this.#prefix + id)) ?? []) {
        try {
          const record = this.#read(text);
          if (record) found.push(record);
        } catch {
          damage = new Error(`a value under ${this.#prefix} is damaged, and was passed over`);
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
    this.#enqueue(async () => {
      if (send.order === UNORDERED) {
        send.order = this.#lastOrder = Math.max(send.at, this.#lastOrder + ORDER_STEP);
      }
      await this.#storage?.save(this.#prefix + send.id, JSON.stringify(send));
      if (this.#storage) this.#inStorage.add(send);
    });
  }

  /**
   * Replaces a send with a record of its failure. If it were only removed, another tab that has a
   * copy would still send it.
   * @param {Pick<QueuedSend, "id" | "at" | "fields" | "bond">} send
   * @param {TidingsError} error
   */
  saveFailed({ id, at, fields, bond }, { code, message, field }) {
    /** @type {FailedRecord} */
    const record = { version: 2, id, at, error: { code, message, field } };
    if (code !== "withdrawn") Object.assign(record, { fields, bond });
    this.#enqueue(async () => {
      try {
        await this.#storage?.save(this.#prefix + id, JSON.stringify(record));
      } catch (cause) {
        // If the storage is full, remove the send, so that it does not stay queued.
        await this.#storage?.remove(this.#prefix + id);
        throw cause;
      }
    });
  }

  /** @param {{ id: string }} send */
  remove(send) {
    this.#enqueue(() => this.#storage?.remove(this.#prefix + send.id));
  }

  /** Resolves once every operation so far has finished. */
  get idle() {
    return this.#lastOperation;
  }

  /**
   * Parses a stored value, and throws if it is damaged.
   * @param {string} text
   * @returns {QueuedSend | FailedRecord | undefined}
   */
  #read(text) {
    const record = JSON.parse(text);
    const { version, id, at, order, fields, error } = record;
    if (version === 1) {
      if (!(id && fields.key && at && order)) throw new Error();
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

  /** @param {() => unknown} work */
  #enqueue(work) {
    this.#lastOperation = this.#lastOperation
      .then(() => this.#withTimeout(work))
      .then(
        () => {
          this.#isFailing = false;
        },
        (cause) => {
          if (!this.#isFailing) this.#onError(callbackFailed("the storage", cause));
          this.#isFailing = true;
        },
      );
    return this.#lastOperation;
  }

  /**
   * Sends wait for loads, so a storage that hangs is skipped until it answers.
   * @param {() => unknown} work
   */
  #withTimeout(work) {
    if (this.#isHung) throw new Error("it does not answer");
    const result = work();
    if (!this.#storage) return result;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.#isHung = true;
        reject(new Error("it does not answer"));
      }, this.#timeoutMs);
      Promise.resolve(result)
        .then(resolve, reject)
        .finally(() => {
          this.#isHung = false;
          clearTimeout(timer);
        });
    });
  }
}
