import { hostAndPath } from "./address.js";
import { callbackFailed } from "./errors.js";

/** @import { TidingsError } from "./errors.js" */
/** @import { ResolvedOptions } from "./options.js" */

const MAX_WAIT_MS = 5000;

/**
 * Returns the part of a key that keeps users and servers apart.
 * @param {Pick<ResolvedOptions, "url" | "user">} options
 */
export function ownerKey({ url, user }) {
  return JSON.stringify([hostAndPath(url), user]);
}

/**
 * Runs the operations on a storage one at a time, so that a removal never overtakes a save. If the
 * storage fails, that is reported once, and the client goes on from memory.
 */
export class StorageQueue {
  /** Resolves once every operation so far has finished. @type {Promise<unknown>} */
  idle = Promise.resolve();
  #timeoutMs;
  #onError;
  #isFailing = false;
  #isHung = false;

  /**
   * @param {number} timeoutMs
   * @param {(error: TidingsError) => void} onError
   */
  constructor(timeoutMs, onError) {
    this.#timeoutMs = Math.min(timeoutMs, MAX_WAIT_MS);
    this.#onError = onError;
  }

  /** @param {() => unknown} work */
  add(work) {
    this.idle = this.idle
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
    return this.idle;
  }

  /**
   * Sending and connecting wait for loads, so a storage that hangs is skipped until it answers.
   * @param {() => unknown} work
   */
  #withTimeout(work) {
    if (this.#isHung) throw new Error("it does not answer");
    const result = work();
    if (result === undefined) return result;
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
