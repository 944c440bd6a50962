import { callbackFailed, TidingsError } from "./errors.js";

/** @typedef {string | (() => string | Promise<string>)} TokenSource */

const SOONEST_REFRESH_MS = 1000;

/** The token to connect with, and when to replace it. */
export class Tokens {
  #source;
  #timeoutMs;
  /** @type {string | undefined} */
  #current;
  #expiresAt = Infinity;
  /** The functions that abort the fetches in progress. @type {Set<(error: Error) => void>} */
  #fetching = new Set();

  /**
   * @param {TokenSource} source
   * @param {number} timeoutMs
   */
  constructor(source, timeoutMs) {
    this.#source = source;
    this.#timeoutMs = timeoutMs;
  }

  get canRenew() {
    return typeof this.#source === "function";
  }

  /** Reuses a valid token, so that a chat outage does not flood the app's login service. */
  async forHello() {
    if (this.#current === undefined || Date.now() >= this.#expiresAt) {
      this.accept(await this.fetch());
    }
    return /** @type {string} */ (this.#current);
  }

  /** @returns {Promise<string>} */
  fetch() {
    return new Promise((resolve, reject) => {
      /** @param {unknown} outcome */
      const end = (outcome) => {
        clearTimeout(deadline);
        this.#fetching.delete(end);
        if (typeof outcome === "string") resolve(outcome);
        else reject(outcome);
      };
      /** @param {unknown} cause */
      const failed = (cause) => {
        const isSignedOut = cause instanceof TidingsError && cause.code === "unauthorized";
        end(isSignedOut ? cause : callbackFailed("the token callback", cause));
      };
      const deadline = setTimeout(() => failed(new Error("no token in time")), this.#timeoutMs);
      this.#fetching.add(end);
      this.#callSource().then(end, failed);
    });
  }

  async #callSource() {
    const source = this.#source;
    const token = typeof source === "function" ? await source() : source;
    if (typeof token !== "string") throw new Error(`expected a string, not ${typeof token}`);
    return token.trim();
  }

  /**
   * @param {string | undefined} token
   * @param {number} [leftMs] The token's remaining life by the server's clock, since this device's
   *   clock may be wrong.
   */
  accept(token, leftMs = Infinity) {
    this.#current = token;
    this.#expiresAt = Date.now() + leftMs;
  }

  /**
   * Returns a random time in the third quarter of the token's remaining life. If the clock has
   * jumped past the expiry, no refresh is planned: the server's close code will say when the token
   * has expired.
   * @param {number} now
   * @param {number} random
   */
  refreshAt(now, random) {
    const leftMs = this.#expiresAt - now;
    if (!this.canRenew || leftMs <= 0) return Infinity;
    return now + Math.max(SOONEST_REFRESH_MS, leftMs * (0.5 + random / 4));
  }

  stop() {
    for (const end of this.#fetching)
      end(new TidingsError("disconnected", "the client has stopped"));
  }
}
