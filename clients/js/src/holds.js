import { MAX_RETRY_AFTER_MS } from "./backoff.js";

/**
 * The conversations whose sends were told to wait for long. The quota may concern only them, as
 * `reach` does, so other sends pass. They are tried again in turn, which keeps refusals few however
 * many wait.
 */
export class Holds {
  /** Next in turn first. @type {Set<string>} */
  #held = new Set();
  /** @type {Set<string>} */
  #onTrial = new Set();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #released;

  /** @param {() => void} released */
  constructor(released) {
    this.#released = released;
  }

  get size() {
    return this.#held.size;
  }

  /** @param {string} key */
  has(key) {
    return this.#held.has(key);
  }

  /**
   * @param {string} key
   * @param {number} waitMs
   */
  add(key, waitMs) {
    this.#onTrial.delete(key);
    this.#held.add(key);
    this.#schedule(waitMs);
  }

  /**
   * Call it when a send has its outcome. If it was on trial, the next need not wait either.
   * @param {string} key
   * @param {() => boolean} hasMore Whether the conversation has other sends.
   */
  settled(key, hasMore) {
    if (this.#onTrial.delete(key)) this.#releaseNext();
    else if (this.has(key) && !hasMore()) this.#held.delete(key);
  }

  stop() {
    clearTimeout(this.#timer);
  }

  /** @param {number} waitMs */
  #schedule(waitMs) {
    const release = () => {
      this.#timer = undefined;
      this.#releaseNext();
      if (this.size > 0) this.#schedule(waitMs);
      this.#released();
    };
    this.#timer ??= setTimeout(release, Math.min(waitMs, MAX_RETRY_AFTER_MS));
  }

  #releaseNext() {
    const [key] = this.#held;
    if (key === undefined) return;
    this.#held.delete(key);
    this.#onTrial.add(key);
  }
}
