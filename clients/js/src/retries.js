import { jittered, RETRY } from "./backoff.js";

/**
 * Keeps a separate backoff for each key, so that one which keeps failing delays no other.
 * @template Key
 */
export class Retries {
  /** @type {Map<Key, { since: number, count: number, timer?: ReturnType<typeof setTimeout> }>} */
  failing = new Map();
  #due;
  #isStopped = false;

  /** @param {() => void} due Called when a key may be tried again. */
  constructor(due) {
    this.#due = due;
  }

  /** @param {Key} key */
  isWaiting(key) {
    return this.failing.get(key)?.timer !== undefined;
  }

  /**
   * @param {Key} key
   * @returns {number} How often it has failed in a row.
   */
  failed(key) {
    const failure = this.failing.get(key) ?? { since: Date.now(), count: 0 };
    this.failing.set(key, failure);
    clearTimeout(failure.timer);
    const again = () => {
      failure.timer = undefined;
      this.#due();
    };
    const delayMs = jittered(RETRY, failure.count, (1 + Math.random()) / 2);
    if (!this.#isStopped) failure.timer = setTimeout(again, delayMs);
    return ++failure.count;
  }

  /** @param {Key} key */
  forget(key) {
    clearTimeout(this.failing.get(key)?.timer);
    this.failing.delete(key);
  }

  stop() {
    this.#isStopped = true;
    for (const key of this.failing.keys()) this.forget(key);
  }
}
