import { MAX_RETRY_AFTER_MS, MAX_TIMER_MS } from "./backoff.js";

/** @import { TidingsError } from "./errors.js" */

/**
 * Whether the wait is for one conversation, and not for a quota. Slow mode names the conversation,
 * and the before-send hook the body.
 * @param {TidingsError} error
 */
export function isCooldown({ code, field }) {
  return code === "rate_limited" && (field === "conversation" || field === "body");
}

/** The conversations whose sends wait for slow mode or for the hook, each for its own time. */
export class Cooldowns {
  /** @type {Map<string, ReturnType<typeof setTimeout>>} */
  #timers = new Map();
  #released;

  /** @param {() => void} released */
  constructor(released) {
    this.#released = released;
  }

  get size() {
    return this.#timers.size;
  }

  /** @param {string} key */
  has(key) {
    return this.#timers.has(key);
  }

  /**
   * @param {string} key
   * @param {TidingsError} error
   */
  add(key, { field, retry_after_ms = MAX_RETRY_AFTER_MS }) {
    // Slow mode may be turned off meanwhile. The app's hook is not asked before its time.
    const capMs = field === "conversation" ? MAX_RETRY_AFTER_MS : MAX_TIMER_MS;
    const release = () => {
      this.delete(key);
      this.#released();
    };
    this.delete(key);
    this.#timers.set(key, setTimeout(release, Math.min(retry_after_ms, capMs)));
  }

  /** @param {string} key */
  delete(key) {
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
  }

  stop() {
    for (const key of this.#timers.keys()) this.delete(key);
  }
}
