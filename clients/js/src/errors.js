/** @import { ErrorCode } from "./protocol.js" */

/**
 * The server's codes, and the client's own:
 * - `timeout`: no answer in time. The request may have taken effect.
 * - `disconnected`: the link was lost. A request that was under way may have taken effect.
 * - `closed`: the client has ended, and `cause` says why.
 * - `callback`: the app's token callback, listener or storage threw `cause`.
 * - `reset`: events are permanently lost, and nobody listens for `reset`.
 * - `withdrawn`: the app took the send back.
 * - `stopped`: a streamed message was closed before its writer finished it.
 * - `unreadable`: a file to upload has been changed or removed, or was lost in a reload.
 * - `browser`: the browser would not make or end a push subscription, and `cause` says why.
 * @typedef {ErrorCode | "timeout" | "disconnected" | "closed" | "callback" | "reset" | "withdrawn"
 *   | "stopped" | "unreadable" | "browser"} Code
 */

/**
 * @typedef {object} Details
 * @property {string} [field]
 * @property {number} [retry_after_ms]
 * @property {number} [close_code]
 * @property {unknown} [cause]
 */

/** What every promise of the client rejects with. */
export class TidingsError extends Error {
  /**
   * @param {Code} code
   * @param {string} message
   * @param {Details} [details]
   */
  constructor(code, message, details = {}) {
    super(message, details);
    this.name = "TidingsError";
    this.code = code;
    /** The field at fault. */
    this.field = details.field;
    /** Set with `rate_limited`. */
    this.retry_after_ms = details.retry_after_ms;
    /** Set if the socket was closed. */
    this.close_code = details.close_code;
  }
}

/**
 * Whether the same request may succeed later.
 * @param {TidingsError} error
 */
export function isTransient(error) {
  return ["rate_limited", "unavailable", "timeout", "disconnected"].includes(error.code);
}

/**
 * @param {string} what
 * @param {unknown} cause
 * @param {string} [field]
 */
export function callbackFailed(what, cause, field) {
  const why = cause instanceof Error ? `: ${cause.message}` : "";
  return new TidingsError("callback", `${what} failed${why}`, { cause, field });
}
