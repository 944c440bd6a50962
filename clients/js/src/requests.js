import { retryDelay } from "./backoff.js";
import { isTransient, TidingsError } from "./errors.js";
import { isIdempotent, isOrdered, nextTicket, waitsForRequest } from "./order.js";

/** @import { Link, AnswerCallback } from "./link.js" */
/** @import { OrderedRequest } from "./order.js" */
/** @import { Outbox } from "./outbox.js" */

/**
 * @typedef {object} Request
 * @property {number} ticket
 * @property {number} at When it was made.
 * @property {string} type
 * @property {object} fields
 * @property {boolean} isWritten It has been handed to a link at least once.
 * @property {AnswerCallback} reply
 * @property {boolean} failsFast
 * @property {number} failures
 * @property {(() => void) | undefined} cancel Set while it is on a link or between two tries.
 * @property {ReturnType<typeof setTimeout>} deadline
 */

const MAX_REQUESTS = 1024;

/**
 * Requests other than sends. Each waits for a link and for its turn in its conversation, and is
 * answered or fails within a timeout.
 */
export class Requests {
  #timeoutMs;
  #outbox;
  /** @type {Set<Request>} */
  #open = new Set();
  /** @type {Link | undefined} */
  #link;

  /**
   * @param {number} timeoutMs
   * @param {Outbox} outbox
   */
  constructor(timeoutMs, outbox) {
    this.#outbox = outbox;
    this.#timeoutMs = timeoutMs;
  }

  /**
   * @param {string} type
   * @param {object} fields
   * @param {AnswerCallback} reply Called once, and for an answer before any later frame is handled.
   * @param {boolean} failsFast It is not repeated after `unavailable`.
   */
  add(type, fields, reply, failsFast) {
    if (this.#open.size >= MAX_REQUESTS) {
      reply(new TidingsError("limit_reached", `${MAX_REQUESTS} requests are waiting already`));
      return;
    }
    const deadline = setTimeout(() => {
      const unwritten = this.#link
        ? "no end to its conversation's earlier requests"
        : "no connection";
      const why = this.#link && request.isWritten ? "no answer" : unwritten;
      this.#settle(request, new TidingsError("timeout", `${why} in time for ${type}`));
    }, this.#timeoutMs);
    /** @type {Request} */
    const request = {
      ticket: nextTicket(),
      at: Date.now(),
      failsFast,
      type,
      fields,
      reply,
      isWritten: false,
      failures: 0,
      cancel: undefined,
      deadline,
    };
    this.#open.add(request);
    this.#start(request);
  }

  /** @param {Link | undefined} link */
  setLink(link) {
    this.#link = link;
    this.advance();
  }

  /** Starts the requests that nothing blocks any more. */
  advance() {
    const started = [...this.#open].filter((request) => this.#start(request));
    if (started.length > 0) this.#outbox.advance();
  }

  /**
   * Whether an earlier request has to go first.
   * @param {OrderedRequest} later
   */
  blocks(later) {
    for (const earlier of this.#open) {
      if (earlier.ticket >= later.ticket) break;
      if (waitsForRequest(later, earlier, this.#outbox.isPaused)) return true;
    }
    return false;
  }

  /** @param {TidingsError} error */
  end(error) {
    this.#link = undefined;
    for (const request of this.#open) this.#settle(request, error);
  }

  /** @param {Request} request */
  #start(request) {
    if (!this.#link || request.cancel) return false;
    if (isOrdered(request) && (this.#outbox.blocks(request) || this.blocks(request))) return false;
    request.isWritten = true;
    this.#write(request);
    return true;
  }

  /** @param {Request} request */
  #write(request) {
    request.cancel = this.#link?.request(request.type, request.fields, (error, answer) => {
      if (!this.#open.has(request)) return;
      if (error && isTransient(error) && isIdempotent(request.type)) this.#retry(request, error);
      else this.#settle(request, error, answer);
    });
  }

  /**
   * @param {Request} request
   * @param {TidingsError} error
   */
  #retry(request, error) {
    const isWaitTooLong = (error.retry_after_ms ?? 0) >= this.#timeoutMs;
    if (isWaitTooLong || (request.failsFast && error.code === "unavailable")) {
      this.#settle(request, error);
      return;
    }
    const delayMs = retryDelay(error, request.failures++, Math.random());
    const timer = setTimeout(() => this.#write(request), delayMs);
    request.cancel = () => clearTimeout(timer);
  }

  /**
   * @param {Request} request
   * @param {TidingsError | undefined} error
   * @param {unknown} [answer]
   */
  #settle(request, error, answer) {
    this.#open.delete(request);
    clearTimeout(request.deadline);
    request.cancel?.();
    request.reply(error, answer);
    if (!isOrdered(request)) return;
    this.advance();
    if (!request.isWritten) this.#outbox.advance();
  }
}
