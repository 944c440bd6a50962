import { retryDelay } from "./backoff.js";
import { isPassing, TidingsError } from "./errors.js";

/** @import { Link, Reply } from "./link.js" */

/**
 * @typedef {object} Request
 * @property {string} type
 * @property {object} fields
 * @property {Reply} reply
 * @property {number} failures
 * @property {(() => void) | undefined} abandon Set while it is on a link or between two tries.
 * @property {ReturnType<typeof setTimeout>} deadline
 */

const MOST_REQUESTS = 1024;
/** Doing one of these twice, or late, changes nothing. Creations have a key. */
const REPEATABLE = /\.(list|get|create|watch|mark)$|^ack$/;

/** Requests other than sends. Each waits for a link, and is answered or fails within a timeout. */
export class Requests {
  #timeoutMs;
  /** @type {Set<Request>} */
  #open = new Set();
  /** @type {Link | undefined} */
  #link;

  /** @param {number} timeoutMs */
  constructor(timeoutMs) {
    this.#timeoutMs = timeoutMs;
  }

  /**
   * @param {string} type
   * @param {object} fields
   * @param {Reply} reply Called once, and for an answer before any later frame is handled.
   */
  add(type, fields, reply) {
    if (this.#open.size >= MOST_REQUESTS) {
      reply(new TidingsError("limit_reached", `${MOST_REQUESTS} requests are waiting already`));
      return;
    }
    const deadline = setTimeout(() => {
      const why = this.#link ? "no answer" : "no connection";
      this.#settle(request, new TidingsError("timeout", `${why} in time for ${type}`));
    }, this.#timeoutMs);
    /** @type {Request} */
    const request = { type, fields, reply, failures: 0, abandon: undefined, deadline };
    this.#open.add(request);
    this.#write(request);
  }

  /** @param {Link | undefined} link */
  use(link) {
    this.#link = link;
    for (const request of this.#open) if (!request.abandon) this.#write(request);
  }

  /** @param {TidingsError} error */
  end(error) {
    this.#link = undefined;
    for (const request of this.#open) this.#settle(request, error);
  }

  /** @param {Request} request */
  #write(request) {
    request.abandon = this.#link?.ask(request.type, request.fields, (error, answer) => {
      if (!this.#open.has(request)) return;
      if (error && isPassing(error) && REPEATABLE.test(request.type)) this.#repeat(request, error);
      else this.#settle(request, error, answer);
    });
  }

  /**
   * @param {Request} request
   * @param {TidingsError} error
   */
  #repeat(request, error) {
    const delayMs = retryDelay(error, request.failures++, Math.random());
    if (error.code === "rate_limited" && delayMs >= this.#timeoutMs) {
      this.#settle(request, error);
      return;
    }
    const timer = setTimeout(() => this.#write(request), delayMs);
    request.abandon = () => clearTimeout(timer);
  }

  /**
   * @param {Request} request
   * @param {TidingsError | undefined} error
   * @param {unknown} [answer]
   */
  #settle(request, error, answer) {
    this.#open.delete(request);
    clearTimeout(request.deadline);
    request.abandon?.();
    request.reply(error, answer);
  }
}
