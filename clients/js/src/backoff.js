// When to try again. The caller passes `random`, a number from 0 to 1.

/** @import { TidingsError } from "./errors.js" */

/** @typedef {{ firstMs: number, capMs: number }} Backoff */

/** @type {Backoff} */
export const RECONNECT = { firstMs: 1000, capMs: 15_000 };
/** @type {Backoff} */
export const RETRY = { firstMs: 200, capMs: 5000 };

/** `setTimeout` fires at once if its delay is longer than this. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * The server does not announce a raised quota, and refused requests use no quota, so retry at least
 * this often.
 */
export const MAX_RETRY_AFTER_MS = 5000;
export const TOKEN_EXPIRED = 4001;
const [OVERLOADED, FLOODING] = [1013, 4003];

/**
 * Exponential backoff with full jitter. The first delay is jittered too, so that clients which were
 * disconnected together do not reconnect together.
 * @param {Backoff} backoff
 * @param {number} failures
 * @param {number} random
 */
export function jittered({ firstMs, capMs }, failures, random) {
  return Math.min(capMs, firstMs * 2 ** failures) * random;
}

/**
 * @param {TidingsError} error
 * @param {number} failures
 * @param {number} random
 */
export function retryDelay(error, failures, random) {
  return Math.min(error.retry_after_ms ?? jittered(RETRY, failures, random), MAX_RETRY_AFTER_MS);
}

/**
 * Returns undefined if the client must not reconnect. The range of a close code decides, so that
 * this client handles a newer server's codes.
 * @param {TidingsError} error
 * @param {Backoff} backoff
 * @param {number} failures
 * @param {number} random
 * @returns {number | undefined}
 */
export function reconnectDelay({ close_code = 0, retry_after_ms = 0 }, backoff, failures, random) {
  if (close_code >= 4500 && close_code <= 4999) return undefined;
  const minFailures = close_code === OVERLOADED || close_code === FLOODING ? 2 : 0;
  const askedMs = Math.min(retry_after_ms, MAX_RETRY_AFTER_MS);
  return askedMs + jittered(backoff, Math.max(failures, minFailures), random);
}
