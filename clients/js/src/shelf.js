import { hostAndPath } from "./address.js";
import { callbackFailed } from "./errors.js";

/** @import { Bond } from "./bonds.js" */
/** @import { Code, TidingsError } from "./errors.js" */
/** @import { Settled } from "./options.js" */
/** @import { MessageSendFields } from "./protocol.js" */

/**
 * A send that waits. This is a stored format: later releases must read it.
 * @typedef {object} Stored
 * @property {1} version
 * @property {string} id
 * @property {number} at When it was queued.
 * @property {number} order The same, but rising even if the clock does not.
 * @property {boolean} isOwnKey The app chose the key, so an earlier run may have used it.
 * @property {MessageSendFields & { key: string }} fields
 * @property {Bond} [bond]
 * @property {string} [holder] The last client that was online with it, and so may have written it.
 *   Empty if none has been.
 * @property {boolean} [keep] If it fails, it stays until it is dismissed.
 */

/**
 * A send that no tab may write any more, also a stored format. A withdrawn one has no `fields`.
 * @typedef {object} Ended
 * @property {2} version
 * @property {string} id
 * @property {number} at
 * @property {Stored["fields"]} [fields]
 * @property {Bond} [bond]
 * @property {{ code: Code, message: string, field?: string }} error
 */

/** Small enough that a burst in one tab does not get ahead of the other tabs' clocks. */
const ORDER_STEP = 0.001;
/** The `order` of a send that has not been saved yet. */
export const UNORDERED = Number.MAX_VALUE;
const PATIENCE_MS = 5000;

/** One user's sends in the app's storage. A storage that fails is reported, and stops nothing. */
export class Shelf {
  #storage;
  #prefix;
  #troubled;
  #lastOrder = 0;
  #patienceMs;
  #isFailing = false;
  #isHung = false;
  #keptMs;
  /** @type {WeakSet<Stored>} */
  #inStorage = new WeakSet();
  /** One step at a time, so that a removal never overtakes its save. @type {Promise<unknown>} */
  #steps = Promise.resolve();

  /**
   * @param {Settled} options
   * @param {(error: TidingsError) => void} troubled
   */
  constructor({ storage, url, user, timeoutMs, sendWithinMs }, troubled) {
    this.#storage = storage;
    this.#prefix = `tidings:${JSON.stringify([hostAndPath(url), user])}:`;
    this.#patienceMs = Math.min(timeoutMs, PATIENCE_MS);
    this.#keptMs = sendWithinMs;
    this.#troubled = troubled;
  }

  /**
   * Those of other tabs and earlier runs too.
   * @param {string} [id] Only this one.
   */
  async load(id = "") {
    /** @type {(Stored | Ended)[]} */
    const found = [];
    await this.#step(async () => {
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
   * Whether the storage has had it, so that other tabs may have it too.
   * @param {Stored} send
   */
  hasStored(send) {
    return this.#inStorage.has(send);
  }

  /**
   * Gives a new send its `order`, which has to wait until the earlier ones are loaded.
   * @param {Stored} send
   */
  save(send) {
    this.#step(async () => {
      if (send.order === UNORDERED) {
        send.order = this.#lastOrder = Math.max(send.at, this.#lastOrder + ORDER_STEP);
      }
      await this.#storage?.save(this.#prefix + send.id, JSON.stringify(send));
      if (this.#storage) this.#inStorage.add(send);
    });
  }

  /**
   * Removing it would not do, since another tab may hold a copy, and would send that.
   * @param {Pick<Stored, "id" | "at" | "fields" | "bond">} send
   * @param {TidingsError} error
   */
  end({ id, at, fields, bond }, { code, message, field }) {
    /** @type {Ended} */
    const ended = { version: 2, id, at, error: { code, message, field } };
    if (code !== "withdrawn") Object.assign(ended, { fields, bond });
    this.#step(async () => {
      try {
        await this.#storage?.save(this.#prefix + id, JSON.stringify(ended));
      } catch (cause) {
        // A storage that is full must not keep the send as one that waits.
        await this.#storage?.remove(this.#prefix + id);
        throw cause;
      }
    });
  }

  /** @param {{ id: string }} send */
  remove(send) {
    this.#step(() => this.#storage?.remove(this.#prefix + send.id));
  }

  /** Resolves once all that was asked so far is done. */
  get idle() {
    return this.#steps;
  }

  /**
   * Throws if it is damaged.
   * @param {string} text
   * @returns {Stored | Ended | undefined}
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
    // By now every tab's copy has expired.
    if (!fields && at + this.#keptMs < Date.now()) this.remove(record);
    return record;
  }

  /** @param {() => unknown} work */
  #step(work) {
    this.#steps = this.#steps
      .then(() => this.#inTime(work))
      .then(
        () => {
          this.#isFailing = false;
        },
        (cause) => {
          if (!this.#isFailing) this.#troubled(callbackFailed("the storage", cause));
          this.#isFailing = true;
        },
      );
    return this.#steps;
  }

  /**
   * Sends wait for loads, so a storage that hangs is done without until it answers.
   * @param {() => unknown} work
   */
  #inTime(work) {
    if (this.#isHung) throw new Error("it does not answer");
    const result = work();
    if (!this.#storage) return result;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.#isHung = true;
        reject(new Error("it does not answer"));
      }, this.#patienceMs);
      Promise.resolve(result)
        .then(resolve, reject)
        .finally(() => {
          this.#isHung = false;
          clearTimeout(timer);
        });
    });
  }
}
