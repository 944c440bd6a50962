// When to try again. A `roll` is a random number from 0 to 1.

/** @import { TidingsError } from "./errors.js" */

/** @typedef {{ firstMs: number, capMs: number }} Backoff */

/** @type {Backoff} */
export const RECONNECT = { firstMs: 1000, capMs: 15_000 };
/** @type {Backoff} */
export const RETRY = { firstMs: 200, capMs: 5000 };

/** A longer one would fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Nothing announces that a quota was lifted, and a refusal costs none, so a client asks again. */
const LONGEST_RETRY_AFTER_MS = 5000;
const [OVERLOADED, FLOODING] = [1013, 4003];

/**
 * Full jitter, the first wait too, so that clients which were cut off together return apart.
 * @param {Backoff} backoff
 * @param {number} failures
 * @param {number} roll
 */
export function jittered({ firstMs, capMs }, failures, roll) {
  return Math.min(capMs, firstMs * 2 ** failures) * roll;
}

/**
 * @param {TidingsError} error
 * @param {number} failures
 * @param {number} roll
 */
export function retryDelay(error, failures, roll) {
  return Math.min(error.retry_after_ms ?? jittered(RETRY, failures, roll), LONGEST_RETRY_AFTER_MS);
}

/**
 * Gives nothing if the client must not reconnect. The range of a close code decides, so that this
 * client handles a newer server's codes.
 * @param {TidingsError} error
 * @param {Backoff} backoff
 * @param {number} failures
 * @param {number} roll
 * @returns {number | undefined}
 */
export function reconnectDelay({ close_code = 0, retry_after_ms = 0 }, backoff, failures, roll) {
  if (close_code >= 4500 && close_code <= 4999) return undefined;
  const least = close_code === OVERLOADED || close_code === FLOODING ? 2 : 0;
  const asked = Math.min(retry_after_ms, LONGEST_RETRY_AFTER_MS);
  return asked + jittered(backoff, Math.max(failures, least), roll);
}
