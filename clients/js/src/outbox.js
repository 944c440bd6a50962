import { LONGEST_TIMER_MS, retryDelay } from "./backoff.js";
import { Bonds } from "./bonds.js";
import { Claims } from "./claims.js";
import { isPassing, TidingsError } from "./errors.js";
import { Failures, withdrawn } from "./failures.js";
import { copyForWire, mended, newKey } from "./fields.js";
import { nextTicket, overlap, waitsForSend } from "./order.js";
import { Retries } from "./retries.js";
import { nextRound, readySends } from "./rounds.js";
import { Shelf, UNORDERED } from "./shelf.js";

/** @import { Bond } from "./bonds.js" */
/** @import { Link } from "./link.js" */
/** @import { Listeners } from "./listeners.js" */
/** @import { Settled } from "./options.js" */
/** @import { Turn } from "./order.js" */
/** @import { MessageSendFields, Sent } from "./protocol.js" */
/** @import { Ended, Stored } from "./shelf.js" */

/**
 * A send, as the app sees it.
 * @typedef {object} Outgoing
 * @property {string} id Names it in this client and in storage. The server never sees it.
 * @property {number} at When it was queued.
 * @property {MessageSendFields & { key: string }} fields
 * @property {Bond} [bond] Whom it was written for, in a direct conversation that existed.
 * @property {Sent} [sent] The server has stored it.
 * @property {TidingsError} [error] It has failed for good.
 */

/**
 * @typedef {object} Owner
 * @property {() => void} throttleChanged
 * @property {(send: Turn) => boolean} holds Whether an earlier request has to go first.
 * @property {() => void} advanced Requests that waited for sends may have their turn.
 */

const MOST_SENDS = 10_000;
const [FIRST_ROUND, WIDEST_ROUND] = [16, 64];

/** The sends that the server has not answered for good, in the order in which they must arrive. */
export class Outbox {
  isThrottled = false;
  #options;
  #listeners;
  #owner;
  #shelf;
  #claims;
  #bonds = new Bonds();
  /** @type {Stored[]} */
  #queue = [];
  /**
   * Those that this client has made.
   * @type {Map<string, { ticket: number, resolve: (sent: Sent) => void, reject: (error: Error) => void }>}
   */
  #waiters = new Map();
  /** By id. One is never written, nor loaded again, while it is in here. @type {Map<string, Promise<boolean>>} */
  #withdrawals = new Map();
  /** @type {Link | undefined} */
  #link;
  #isDraining = false;
  /** @type {TidingsError | undefined} */
  #ending;
  #mustLoad = true;
  #hasLoaded = false;
  /** Accepted since the last refusal. At the rate limit, a wider round could only waste quota. */
  #streak = FIRST_ROUND;
  /** Those that got `unavailable`, which may be true of their conversation alone. @type {Retries<Stored>} */
  #retries = new Retries(() => this.advance());
  /** Waits out the rate limit, which is the same for all. @type {ReturnType<typeof setTimeout> | undefined} */
  #pause;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #expiry;

  /**
   * @param {Settled} options
   * @param {Listeners} listeners
   * @param {Owner} owner
   */
  constructor(options, listeners, owner) {
    this.#options = options;
    this.#listeners = listeners;
    this.#owner = owner;
    this.#shelf = new Shelf(options, (error) => listeners.tell("error", error));
    this.#claims = new Claims(this.#shelf);
    this.failures = new Failures(this.#shelf);
    this.advance();
  }

  get sends() {
    return this.#queue.map(outgoing);
  }

  get isPaused() {
    return this.#pause !== undefined || this.#retries.failing.size > 0;
  }

  /**
   * @param {MessageSendFields} request
   * @param {Bond} [bond]
   * @param {boolean} [isCurrent] The bond is known to hold at this moment.
   * @returns {Promise<Sent>}
   */
  add(request, bond, isCurrent) {
    if (this.#ending) throw this.#ending;
    if (this.#queue.length >= MOST_SENDS) {
      throw new TidingsError("limit_reached", `${MOST_SENDS} sends are waiting already`);
    }
    const copy = copyForWire(request);
    const [id, isOwnKey] = [newKey(), copy.key !== undefined && copy.key !== null];
    const fields = { ...copy, key: copy.key ?? id };
    /** @type {Stored} */
    const send = {
      version: 1,
      id,
      at: Date.now(),
      order: UNORDERED,
      isOwnKey,
      fields,
      bond,
      holder: this.#claims.first(this.#link !== undefined),
      keep: this.failures.isFollowed,
    };
    if (isCurrent) this.#bonds.trust(send);
    this.#queue.push(send);
    this.#shelf.save(send);
    return new Promise((resolve, reject) => {
      this.#waiters.set(id, { ticket: nextTicket(), resolve, reject });
      this.#listeners.tell("send", outgoing(send));
      // Later, so that the sends of one tick share a round.
      queueMicrotask(() => this.advance());
    });
  }

  /**
   * A send that cannot even be queued, as when it is too large, joins the failures.
   * @param {MessageSendFields} request
   * @param {Bond} [bond]
   * @param {boolean} [isCurrent]
   */
  addOrFail(request, bond, isCurrent) {
    try {
      this.add(request, bond, isCurrent).catch(() => {});
    } catch (thrown) {
      const [id, error] = [newKey(), /** @type {TidingsError} */ (thrown)];
      const fields = { ...request, key: request.key ?? id };
      this.failures.add({ id, at: Date.now(), fields, bond, error });
    }
  }

  /** @param {string} id */
  withdraw(id) {
    const send = this.#queue.find((one) => one.id === id);
    if (!send) return false;
    const done = this.#withdrawals.get(id) ?? this.#withdraw(send);
    this.#withdrawals.set(id, done);
    return done;
  }

  /**
   * Whether an earlier send has to go first. Those in storage are all earlier.
   * @param {Turn & { at: number }} request
   */
  holds(request) {
    if (!this.#hasLoaded) return true;
    // A send can be stuck for days, and meanwhile the user must be able to delete and to leave.
    for (const [{ fields }, { since }] of this.#retries.failing) {
      const isStuck = request.at - since > this.#options.timeoutMs;
      if (isStuck && overlap(request, { type: "message.send", fields }) === "same") return false;
    }
    for (const send of this.#queue) {
      if ((this.#waiters.get(send.id)?.ticket ?? 0) > request.ticket) break;
      if (waitsForSend(request, send, this.isPaused)) return true;
    }
    return false;
  }

  /** @param {Link | undefined} link */
  use(link) {
    this.#link = link;
    if (link) this.adopt();
  }

  /** Takes on what other tabs have stored, since they may be gone. Keys make sending twice safe. */
  adopt() {
    this.#mustLoad = true;
    this.advance();
  }

  /**
   * The sends stay in storage, for the next run.
   * @param {TidingsError} error
   */
  end(error) {
    this.#ending = error;
    this.#link = undefined;
    this.isThrottled = false;
    this.#retries.stop();
    clearTimeout(this.#pause);
    clearTimeout(this.#expiry);
    for (const { reject } of this.#waiters.values()) reject(error);
    this.#waiters.clear();
    return this.#shelf.idle;
  }

  /** Does whatever is due. */
  async advance() {
    if (this.#isDraining) return;
    this.#isDraining = true;
    clearTimeout(this.#expiry);
    while (!this.#ending) {
      if (this.#hasLoaded) this.#owner.advanced();
      const [first] = this.#queue;
      const leftMs = (first?.at ?? 0) + this.#options.sendWithinMs - Date.now();
      if (this.#mustLoad) {
        await this.#load();
      } else if (!first) {
        break;
      } else if (leftMs <= 0) {
        // The server forgets a key in the end, and then a retry could double the message.
        this.#settle(first, { error: new TidingsError("timeout", "it has waited too long") });
      } else if (this.#link && !this.#queue.every((send) => this.#claims.isMine(send))) {
        await this.#claims.take(this.#queue);
      } else {
        const link = this.#pause ? undefined : this.#link;
        const width = Math.min(Math.max(this.#streak, 1), WIDEST_ROUND);
        const ready = link ? readySends(this.#queue, width, (send) => this.#mustWait(send)) : [];
        if (!link || ready.length === 0) {
          this.#expiry = setTimeout(() => this.advance(), Math.min(leftMs, LONGEST_TIMER_MS));
          break;
        }
        const doubted = ready.filter((send) => this.#bonds.isInDoubt(send));
        if (doubted.length === 0) await this.#round(link, ready);
        else await this.#bonds.check(link, doubted, (send) => this.#postpone(send));
      }
    }
    this.#isDraining = false;
  }

  /** @param {Stored} send */
  #mustWait(send) {
    const { id, fields } = send;
    if (this.#withdrawals.has(id) || this.#retries.isWaiting(send)) return true;
    const ticket = this.#waiters.get(id)?.ticket ?? 0;
    return this.#owner.holds({ ticket, type: "message.send", fields });
  }

  /** @param {Stored} send It may have been withdrawn since it was asked about. */
  #postpone(send) {
    if (!this.#ending && this.#queue.includes(send)) this.#retries.failed(send);
  }

  /** @param {Stored} send */
  async #withdraw(send) {
    const isDone = (await this.#claims.isUnsent(send)) && this.#queue.includes(send);
    if (isDone) this.#settle(send, { error: withdrawn() });
    else this.#withdrawals.delete(send.id);
    this.advance();
    return isDone;
  }

  async #load() {
    this.#mustLoad = false;
    const records = await this.#claims.load(this.#queue);
    this.#hasLoaded = true;
    if (this.#ending) return;
    const known = new Map(this.#queue.map((send) => [send.id, send]));
    /** @type {Stored[]} */
    const found = [];
    for (const record of records.sort((one, other) => one.at - other.at)) {
      const send = known.get(record.id);
      if (record.version === 2) {
        this.#endedElsewhere(record, send);
      } else if (!send && !this.#withdrawals.has(record.id)) {
        found.push(Object.assign(record, { fields: mended(record.fields) }));
      }
    }
    if (found.length === 0) return;
    this.#queue = [...found.sort(byOrder), ...this.#queue].sort(byOrder);
    for (const send of found) this.#listeners.tell("send", outgoing(send));
  }

  /**
   * @param {Ended} record
   * @param {Stored | undefined} send This client's copy.
   */
  #endedElsewhere(record, send) {
    const { code, message } = record.error;
    if (send) this.#settle(send, { error: new TidingsError(code, message, record.error) });
    else this.failures.restore(record);
  }

  /**
   * @param {Link} link
   * @param {Stored[]} ready
   */
  async #round(link, ready) {
    const answers = nextRound(ready).map(({ send, after_key }) => {
      const fields = this.#bonds.fieldsOf(send, after_key);
      this.#claims.count(send, 1);
      return new Promise((resolve) => {
        link.ask("message.send", fields, (error, sent) => {
          resolve(undefined);
          if (!this.#ending) this.#answered(send, after_key !== undefined, error, sent);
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
      this.#settle(send, { sent });
    } else if (error.code !== "disconnected") {
      this.#streak = 0;
      // Only after `unavailable` is the outcome unknown.
      if (error.code !== "unavailable") this.#claims.count(send, -1);
      if (error.code === "rate_limited") this.#wait(error);
      else if (isPassing(error)) this.#retries.failed(send);
      // The fault may lie with `after_key`. Sent again without one, its answer is final.
      else if (!wasChained) this.#settle(send, { error: this.#bonds.explain(send, error) });
    }
  }

  /** @param {TidingsError} error */
  #wait(error) {
    this.#pause ??= setTimeout(
      () => {
        this.#pause = undefined;
        this.advance();
      },
      retryDelay(error, 0, Math.random()),
    );
    this.#throttle(true);
  }

  /**
   * @param {Stored} send
   * @param {{ sent: Sent } | { error: TidingsError }} outcome
   */
  #settle(send, outcome) {
    this.#queue.splice(this.#queue.indexOf(send), 1);
    this.#retries.forget(send);
    const error = "error" in outcome ? outcome.error : undefined;
    if (error?.code === "withdrawn") this.#shelf.end(send, error);
    else if (error && (send.keep || this.failures.isFollowed))
      this.failures.add({ ...outgoing(send), error });
    else this.#shelf.remove(send);
    const waiter = this.#waiters.get(send.id);
    this.#waiters.delete(send.id);
    if ("sent" in outcome) waiter?.resolve(outcome.sent);
    else if (waiter) waiter.reject(outcome.error);
    else if (outcome.error.code !== "withdrawn") this.#listeners.tell("error", outcome.error);
    this.#listeners.tell("send", { ...outgoing(send), ...outcome });
    // What is left may be stuck for another reason than the rate limit.
    const isStuck = !this.#pause && this.#retries.failing.size > 0;
    if (isStuck || this.#queue.length === 0) this.#throttle(false);
  }

  /** @param {boolean} isThrottled */
  #throttle(isThrottled) {
    if (isThrottled === this.isThrottled) return;
    this.isThrottled = isThrottled;
    this.#owner.throttleChanged();
  }
}

/**
 * @param {Stored} send
 * @returns {Outgoing}
 */
function outgoing({ id, at, fields, bond }) {
  return { id, at, fields, bond };
}

/**
 * Sends that have no `order` yet tie, and so stay as they were queued.
 * @param {Stored} one
 * @param {Stored} other
 */
function byOrder(one, other) {
  return one.order - other.order;
}
