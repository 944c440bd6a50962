import { callbackFailed } from "./errors.js";

/** @import { TidingsError } from "./errors.js" */
/** @import { Settled } from "./options.js" */
/** @import { MessageSendFields } from "./protocol.js" */

/**
 * A stored format: later releases must read it.
 * @typedef {object} Stored
 * @property {1} version
 * @property {string} id
 * @property {number} at When it was queued.
 * @property {number} order The same, but rising even if the clock does not.
 * @property {boolean} isOwnKey The app chose the key, so an earlier run may have used it.
 * @property {MessageSendFields & { key: string }} fields
 */

/** Small enough that a burst in one tab does not get ahead of the other tabs' clocks. */
const ORDER_STEP = 0.001;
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
  /** One step at a time, so that a removal never overtakes its save. @type {Promise<unknown>} */
  #steps = Promise.resolve();

  /**
   * @param {Settled} options
   * @param {(error: TidingsError) => void} troubled
   */
  constructor({ storage, url, user, timeoutMs }, troubled) {
    this.#storage = storage;
    const { host, pathname } = new URL(url);
    this.#prefix = `tidings:${JSON.stringify([host + pathname, user])}:`;
    this.#patienceMs = Math.min(timeoutMs, PATIENCE_MS);
    this.#troubled = troubled;
  }

  /** Those of other tabs and earlier runs too. */
  async load() {
    /** @type {Stored[]} */
    const found = [];
    await this.#step(async () => {
      let damage;
      for (const text of (await this.#storage?.load(this.#prefix)) ?? []) {
        try {
          const stored = JSON.parse(text);
          // Another version is left to the tab that wrote it.
          if (stored.version !== 1) continue;
          if (!(stored.id && stored.fields.key && stored.at && stored.order)) throw new Error();
          this.#lastOrder = Math.max(this.#lastOrder, stored.order);
          found.push(stored);
        } catch {
          damage = new Error(`a value under ${this.#prefix} is damaged, and was passed over`);
        }
      }
      if (damage) throw damage;
    });
    return found;
  }

  /**
   * Gives the send its `order`, which has to wait until the earlier ones are loaded.
   * @param {Stored} send
   */
  save(send) {
    this.#step(() => {
      send.order = this.#lastOrder = Math.max(send.at, this.#lastOrder + ORDER_STEP);
      return this.#storage?.save(this.#prefix + send.id, JSON.stringify(send));
    });
  }

  /** @param {Stored} send */
  remove(send) {
    this.#step(() => this.#storage?.remove(this.#prefix + send.id));
  }

  /** Resolves once all that was asked so far is done. */
  get idle() {
    return this.#steps;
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
