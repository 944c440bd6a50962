import { LONGEST_TIMER_MS, retryDelay } from "./backoff.js";
import { isPassing, TidingsError } from "./errors.js";
import { copyForWire, newKey } from "./fields.js";
import { nextRound } from "./rounds.js";
import { Shelf } from "./shelf.js";

/** @import { Link } from "./link.js" */
/** @import { Listeners } from "./listeners.js" */
/** @import { Settled } from "./options.js" */
/** @import { MessageSendFields, Sent } from "./protocol.js" */
/** @import { Stored } from "./shelf.js" */

/**
 * A send, as the app sees it.
 * @typedef {object} Outgoing
 * @property {string} id Names it in this client and in storage. The server never sees it.
 * @property {number} at When it was queued.
 * @property {MessageSendFields & { key: string }} fields
 * @property {Sent} [sent] The server has stored it.
 * @property {TidingsError} [error] It has failed for good.
 */

const MOST_SENDS = 10_000;
const [FIRST_ROUND, WIDEST_ROUND] = [16, 64];

/** The sends that the server has not answered for good, in the order in which they must arrive. */
export class Outbox {
  isThrottled = false;
  #options;
  #listeners;
  #throttleChanged;
  #shelf;
  /** @type {Stored[]} */
  #queue = [];
  /** @type {Map<string, { resolve: (sent: Sent) => void, reject: (error: Error) => void }>} */
  #waiters = new Map();
  /** @type {Link | undefined} */
  #link;
  #isDraining = false;
  #isEnded = false;
  #mustLoad = true;
  /** Accepted since the last refusal. At the rate limit, a wider round could only waste quota. */
  #streak = FIRST_ROUND;
  #failures = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pause;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #expiry;

  /**
   * @param {Settled} options
   * @param {Listeners} listeners
   * @param {() => void} throttleChanged
   */
  constructor(options, listeners, throttleChanged) {
    this.#options = options;
    this.#listeners = listeners;
    this.#throttleChanged = throttleChanged;
    this.#shelf = new Shelf(options, (error) => listeners.tell("error", error));
    this.#drain();
  }

  get sends() {
    return this.#queue.map(outgoing);
  }

  /**
   * @param {MessageSendFields} request
   * @returns {Promise<Sent>}
   */
  add(request) {
    if (this.#queue.length >= MOST_SENDS) {
      throw new TidingsError("limit_reached", `${MOST_SENDS} sends are waiting already`);
    }
    const copy = copyForWire(request);
    const [id, isOwnKey] = [newKey(), copy.key !== undefined && copy.key !== null];
    const fields = { ...copy, key: copy.key ?? id };
    /** @type {Stored} */
    const send = { version: 1, id, at: Date.now(), order: Number.MAX_VALUE, isOwnKey, fields };
    this.#queue.push(send);
    this.#shelf.save(send);
    return new Promise((resolve, reject) => {
      this.#waiters.set(id, { resolve, reject });
      this.#listeners.tell("send", outgoing(send));
      // Later, so that the sends of one tick share a round.
      queueMicrotask(() => this.#drain());
    });
  }

  /** @param {Link | undefined} link */
  use(link) {
    this.#link = link;
    if (link) this.adopt();
  }

  /** Takes on what other tabs have stored, since they may be gone. Keys make sending twice safe. */
  adopt() {
    this.#mustLoad = true;
    this.#drain();
  }

  /**
   * The sends stay in storage, for the next run.
   * @param {TidingsError} error
   */
  end(error) {
    this.#isEnded = true;
    this.#link = undefined;
    this.isThrottled = false;
    clearTimeout(this.#pause);
    clearTimeout(this.#expiry);
    for (const { reject } of this.#waiters.values()) reject(error);
    this.#waiters.clear();
    return this.#shelf.idle;
  }

  async #drain() {
    if (this.#isDraining) return;
    this.#isDraining = true;
    clearTimeout(this.#expiry);
    while (!this.#isEnded) {
      const [first] = this.#queue;
      const leftMs = (first?.at ?? 0) + this.#options.sendWithinMs - Date.now();
      if (this.#mustLoad) {
        await this.#load();
      } else if (!first) {
        break;
      } else if (leftMs <= 0) {
        // The server forgets a key in the end, and then a retry could double the message.
        this.#settle(first, { error: new TidingsError("timeout", "it has waited too long") });
      } else if (this.#link && !this.#pause) {
        await this.#round(this.#link);
      } else {
        this.#expiry = setTimeout(() => this.#drain(), Math.min(leftMs, LONGEST_TIMER_MS));
        break;
      }
    }
    this.#isDraining = false;
  }

  async #load() {
    this.#mustLoad = false;
    const stored = await this.#shelf.load();
    const known = new Set(this.#queue.map(({ id }) => id));
    const found = stored.filter(({ id }) => !known.has(id)).sort(byOrder);
    if (this.#isEnded || found.length === 0) return;
    this.#queue = [...found, ...this.#queue].sort(byOrder);
    for (const send of found) this.#listeners.tell("send", outgoing(send));
  }

  /** @param {Link} link */
  async #round(link) {
    const width = Math.min(Math.max(this.#streak, 1), WIDEST_ROUND);
    const answers = nextRound(this.#queue, width).map(({ send, after_key }) => {
      const fields = after_key === undefined ? send.fields : { ...send.fields, after_key };
      return new Promise((resolve) => {
        link.ask("message.send", fields, (error, sent) => {
          resolve(undefined);
          if (!this.#isEnded) this.#answered(send, after_key !== undefined, error, sent);
        });
      });
    });
    await Promise.all(answers);
  }

  /**
   * @param {Stored} send
   * @param {boolean} wasChained
   * @param {TidingsError | undefined} error
   * @param {Sent} sent
   */
  #answered(send, wasChained, error, sent) {
    if (!error) {
      this.#streak++;
      this.#failures = 0;
      this.#settle(send, { sent });
    } else if (error.code !== "disconnected") {
      this.#streak = 0;
      if (isPassing(error)) this.#wait(error);
      // The fault may lie with `after_key`. Sent again without one, its answer is final.
      else if (!wasChained) this.#settle(send, { error });
    }
  }

  /** @param {TidingsError} error */
  #wait(error) {
    this.#pause ??= setTimeout(
      () => {
        this.#pause = undefined;
        this.#drain();
      },
      retryDelay(error, this.#failures++, Math.random()),
    );
    if (error.code === "rate_limited") this.#throttle(true);
  }

  /**
   * @param {Stored} send
   * @param {{ sent: Sent } | { error: TidingsError }} outcome
   */
  #settle(send, outcome) {
    this.#queue.splice(this.#queue.indexOf(send), 1);
    this.#shelf.remove(send);
    const waiter = this.#waiters.get(send.id);
    this.#waiters.delete(send.id);
    if ("sent" in outcome) waiter?.resolve(outcome.sent);
    else if (waiter) waiter.reject(outcome.error);
    else this.#listeners.tell("error", outcome.error);
    this.#listeners.tell("send", { ...outgoing(send), ...outcome });
    if (this.#queue.length === 0) this.#throttle(false);
  }

  /** @param {boolean} isThrottled */
  #throttle(isThrottled) {
    if (isThrottled === this.isThrottled) return;
    this.isThrottled = isThrottled;
    this.#throttleChanged();
  }
}

/**
 * @param {Stored} send
 * @returns {Outgoing}
 */
function outgoing({ id, at, fields }) {
  return { id, at, fields };
}

/**
 * Sends that have no `order` yet tie, and so stay as they were queued.
 * @param {Stored} one
 * @param {Stored} other
 */
function byOrder(one, other) {
  return one.order - other.order;
}
