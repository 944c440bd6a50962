import { MAX_TIMER_MS, retryDelay } from "./backoff.js";
import { nextBatch, readySends } from "./batches.js";
import { Cooldowns, isCooldown } from "./cooldowns.js";
import { isTransient, TidingsError } from "./errors.js";
import { FailedSends, withdrawn } from "./failed-sends.js";
import { copyForWire, newKey, withValidUnicode } from "./fields.js";
import { checkFiles, describeFiles, isUploaded } from "./file-rules.js";
import { Holds } from "./holds.js";
import { nextTicket, overlap, overtakesUpload, targetKey, waitsForSend } from "./order.js";
import { OtherTabs } from "./other-tabs.js";
import { OutboxFiles } from "./outbox-files.js";
import { OutboxStorage, UNORDERED } from "./outbox-storage.js";
import { PeerGuard } from "./peer-guard.js";
import { Retries } from "./retries.js";
import { SendAttempts } from "./send-attempts.js";

/** @import { SendFields } from "./file-types.js" */
/** @import { Link } from "./link.js" */
/** @import { Listeners } from "./listeners.js" */
/** @import { ResolvedOptions } from "./options.js" */
/** @import { OrderedRequest } from "./order.js" */
/** @import { Limits, MessageSendFields, Sent } from "./protocol.js" */
/** @import { Bond, FailedRecord, Outgoing, QueuedSend } from "./send-types.js" */
/** @import { Uploader } from "./uploader.js" */

/**
 * @typedef {object} Callbacks
 * @property {() => void} throttleChanged
 * @property {(send: OrderedRequest) => boolean} blocks Whether an earlier request has to go first.
 * @property {() => void} advanced Requests that waited for sends may now be able to start.
 * @property {(id: string) => string | undefined} peerOf
 * @property {(chat: MessageSendFields) => number} shownSeq
 * @property {() => Limits | undefined} limits
 */

const MAX_SENDS = 10_000;
const [FIRST_BATCH, MAX_BATCH] = [16, 64];
/** A longer wait for a quota holds back only the conversation that met it. */
const MAX_PAUSE_MS = 1000;
/** Keeps many such refusals in a row clear of the server's flood guard. */
const PAUSE_AFTER_HOLD_MS = 20;

/**
 * The sends that have no final answer from the server yet, in the order in which they must arrive.
 */
export class Outbox {
  isThrottled = false;
  #options;
  #listeners;
  #callbacks;
  #storage;
  #attempts;
  #otherTabs;
  #files;
  #peerGuard = new PeerGuard();
  /** @type {QueuedSend[]} */
  #queue = [];
  /**
   * The promises of the sends that this client made, by id.
   * @type {Map<string, { ticket: number, resolve: (sent: Sent) => void, reject: (error: Error) => void }>}
   */
  #waiters = new Map();
  /**
   * Withdrawals by id. A send that is listed here is neither sent nor loaded again.
   * @type {Map<string, Promise<boolean>>}
   */
  #withdrawals = new Map();
  /** @type {Link | undefined} */
  #link;
  #isDraining = false;
  /** @type {TidingsError | undefined} */
  #closedError;
  #mustLoad = true;
  #hasLoaded = false;
  /**
   * Sends accepted since the last error. This caps the batch, because at the rate limit a larger
   * batch would only waste quota.
   */
  #acceptedInRow = FIRST_BATCH;
  /**
   * Sends that got `unavailable`. Each backs off alone, because other conversations may work.
   * @type {Retries<QueuedSend>}
   */
  #retries = new Retries(() => this.advance());
  #holds = new Holds(() => this.advance());
  #cooldowns = new Cooldowns(() => this.advance());
  /**
   * Runs while the rate limit holds back all sends.
   * @type {ReturnType<typeof setTimeout> | undefined}
   */
  #pauseTimer;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #expiryTimer;

  /**
   * @param {ResolvedOptions} options
   * @param {Listeners} listeners
   * @param {Uploader} uploader
   * @param {Callbacks} callbacks
   */
  constructor(options, listeners, uploader, callbacks) {
    this.#options = options;
    this.#listeners = listeners;
    this.#callbacks = callbacks;
    this.#storage = new OutboxStorage(options, (error) => listeners.emit("error", error));
    this.#attempts = new SendAttempts(this.#storage);
    this.#otherTabs = new OtherTabs(options.storage && this.#storage.prefix, (hasFailed) =>
      hasFailed ? this.reloadStorage() : this.advance(),
    );
    this.#files = new OutboxFiles(options, uploader, this.#storage, {
      limits: callbacks.limits,
      progressed: (send, held) =>
        listeners.emit("send", { ...outgoing(send), ...(held && { held }) }),
      ended: (send, error) => {
        if (error) this.#settle(send, { error });
        this.advance();
      },
      tookOver: () => this.reloadStorage(),
      onError: (error) => listeners.emit("error", error),
    });
    this.failures = new FailedSends(this.#storage, ({ id, files }) => {
      this.#files.discard(files);
      this.#tellOfFailure(id);
    });
    this.advance();
  }

  get sends() {
    return this.#queue.map(outgoing);
  }

  get isPaused() {
    return this.#isRetrying || this.#files.unfinished.length > 0;
  }

  get #isRetrying() {
    const waiting = this.#holds.size + this.#cooldowns.size + this.#retries.failing.size;
    return this.#pauseTimer !== undefined || waiting > 0;
  }

  /**
   * @param {SendFields} request
   * @param {{ bond?: Bond, isCurrent?: boolean, signal?: AbortSignal }} [how] With `isCurrent`, the
   *   peer is known to be the bond's at this moment.
   * @returns {Promise<Sent>}
   */
  add(request, { bond, isCurrent, signal } = {}) {
    if (this.#closedError) throw this.#closedError;
    if (signal?.aborted) throw withdrawn();
    if (this.#queue.length >= MAX_SENDS) {
      throw new TidingsError("limit_reached", `${MAX_SENDS} sends are waiting already`);
    }
    const files = describeFiles(request?.files);
    const copy = copyForWire(request?.files ? { ...request, files: undefined } : request);
    if (files) checkFiles(files, this.#callbacks.limits(), copy.attachments?.length);
    const [id, isOwnKey] = [newKey(), copy.key !== undefined && copy.key !== null];
    // Fixed now, because what arrives while the send waits was not read by its writer.
    const read_seq = copy.read_seq ?? this.#callbacks.shownSeq(copy);
    const fields = { ...copy, key: copy.key ?? id, read_seq };
    /** @type {QueuedSend} */
    const send = {
      version: files ? 3 : 1,
      id,
      at: Date.now(),
      order: UNORDERED,
      isOwnKey,
      fields,
      files,
      bond,
      holder: this.#attempts.firstHolder(this.#link !== undefined && !files),
      keep: this.failures.hasSubscribers,
    };
    if (isCurrent) this.#peerGuard.verified(send);
    this.#queue.push(send);
    this.#storage.save(send);
    this.#files.add(send, true);
    /** @type {Promise<Sent>} */
    const sent = new Promise((resolve, reject) => {
      this.#waiters.set(id, { ticket: nextTicket(), resolve, reject });
      this.#listeners.emit("send", outgoing(send));
      // Deferred, so that the sends of one tick share a batch.
      queueMicrotask(() => this.advance());
    });
    if (!signal) return sent;
    const withdraw = () => this.withdraw(id);
    signal.addEventListener("abort", withdraw);
    return sent.finally(() => signal.removeEventListener("abort", withdraw));
  }

  /**
   * A send that cannot even be queued, as when it is too large, joins the failures.
   * @param {SendFields} request
   * @param {Bond} [bond]
   * @param {boolean} [isCurrent]
   */
  addOrFail(request, bond, isCurrent) {
    try {
      this.add(request, { bond, isCurrent }).catch(() => {});
    } catch (thrown) {
      const [id, error] = [newKey(), /** @type {TidingsError} */ (thrown)];
      const { files, ...fields } = { ...request, key: request.key ?? id };
      this.failures.add({
        ...outgoing({ id, at: Date.now(), fields, files: describeFiles(files), bond }),
        error,
      });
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
   * Whether an earlier send has to go first. Sends restored from storage always count as earlier.
   * @param {OrderedRequest & { at: number }} request
   */
  blocks(request) {
    if (!this.#hasLoaded) return true;
    const uploading = this.#files.unfinished.filter(({ fields }) =>
      overlap(request, { type: "message.send", fields }),
    );
    if (uploading.some((send) => overtakesUpload(request, send))) return false;
    // A send can be stuck for days, and meanwhile the user must be able to delete and to leave.
    for (const [{ fields }, { since }] of this.#retries.failing) {
      const isStuck = request.at - since > this.#options.timeoutMs;
      if (isStuck && overlap(request, { type: "message.send", fields }) === "same") return false;
    }
    const isPaused = this.#isRetrying || uploading.length > 0;
    for (const send of this.#queue) {
      if ((this.#waiters.get(send.id)?.ticket ?? 0) > request.ticket) break;
      if (waitsForSend(request, send, isPaused)) return true;
    }
    return false;
  }

  /** @param {Link | undefined} link */
  setLink(link) {
    this.#link = link;
    if (link) this.reloadStorage();
  }

  /**
   * Picks up the sends that other tabs have stored, because those tabs may be closed. Idempotency
   * keys make it safe if both send one.
   */
  reloadStorage() {
    this.#mustLoad = true;
    this.advance();
  }

  /**
   * The sends stay in storage, for the next run.
   * @param {TidingsError} error
   */
  end(error) {
    this.#closedError = error;
    this.#link = undefined;
    this.isThrottled = false;
    this.#retries.stop();
    this.#holds.stop();
    this.#cooldowns.stop();
    this.#otherTabs.close();
    clearTimeout(this.#pauseTimer);
    clearTimeout(this.#expiryTimer);
    for (const { reject } of this.#waiters.values()) reject(error);
    this.#waiters.clear();
    return Promise.all([this.#storage.idle, this.#files.end()]);
  }

  async countUnsent() {
    const stored = (await this.#storage.load()).filter(({ fields }) => fields);
    return new Set([...stored, ...this.#queue, ...this.failures.sends].map(({ id }) => id)).size;
  }

  /** Call it after `end`. */
  clearStorage() {
    return Promise.all([this.#storage.clear(), this.#files.storage.clear()]);
  }

  /** Loads, expires, claims and sends, until nothing more can be done for now. */
  async advance() {
    if (this.#isDraining) return;
    this.#isDraining = true;
    clearTimeout(this.#expiryTimer);
    while (!this.#closedError) {
      if (this.#hasLoaded) this.#callbacks.advanced();
      const [first] = this.#queue;
      const leftMs = (first?.at ?? 0) + this.#options.sendWithinMs - Date.now();
      if (this.#mustLoad) {
        await this.#load();
      } else if (this.#otherTabs.sent.size > 0) {
        this.#takeSentElsewhere();
      } else if (!first) {
        break;
      } else if (leftMs <= 0) {
        // The server keeps keys for a limited time, and then a retry could double the message.
        this.#settle(first, { error: new TidingsError("timeout", "it has waited too long") });
      } else if (
        this.#link &&
        this.#queue.some((send) => isUploaded(send) && !this.#attempts.isClaimed(send))
      ) {
        // Until its files are there, no client can have sent it, so any may withdraw it.
        await this.#attempts.claim(this.#queue.filter(isUploaded));
      } else {
        if (this.#link) this.#files.advance((send) => this.#waitsForRequest(send));
        const link = this.#pauseTimer ? undefined : this.#link;
        const batchSize = Math.min(Math.max(this.#acceptedInRow, 1), MAX_BATCH);
        const ready = link
          ? readySends(
              this.#queue,
              batchSize,
              (send) => this.#mustWait(send),
              this.#callbacks.peerOf,
            )
          : [];
        if (!link || ready.length === 0) {
          this.#expiryTimer = setTimeout(() => this.advance(), Math.min(leftMs, MAX_TIMER_MS));
          break;
        }
        const unchecked = ready.filter((send) => this.#peerGuard.needsCheck(send));
        if (unchecked.length === 0) await this.#sendBatch(link, ready);
        else await this.#peerGuard.check(link, unchecked, (send) => this.#postpone(send));
      }
    }
    this.#isDraining = false;
  }

  /** @param {QueuedSend} send */
  #mustWait(send) {
    if (this.#withdrawals.has(send.id) || this.#retries.isWaiting(send)) return true;
    if (this.#holds.has(targetKey(send)) || this.#cooldowns.has(targetKey(send))) return true;
    return !isUploaded(send) || this.#waitsForRequest(send);
  }

  /** @param {QueuedSend} send */
  #waitsForRequest({ id, fields }) {
    const ticket = this.#waiters.get(id)?.ticket ?? 0;
    return this.#callbacks.blocks({ ticket, type: "message.send", fields });
  }

  /** @param {QueuedSend} send It may have been withdrawn during the check of its peer. */
  #postpone(send) {
    if (!this.#closedError && this.#queue.includes(send)) this.#retries.failed(send);
  }

  /** @param {QueuedSend} send */
  async #withdraw(send) {
    const isDone = (await this.#attempts.isUnsent(send)) && this.#queue.includes(send);
    if (isDone) this.#settle(send, { error: withdrawn() });
    else this.#withdrawals.delete(send.id);
    this.advance();
    return isDone;
  }

  async #load() {
    this.#mustLoad = false;
    const records = await this.#attempts.load(this.#queue);
    if (!this.#hasLoaded)
      this.#files.storage.removeOrphans(
        new Set(records.flatMap(({ files = [] }) => files.map(({ id }) => id))),
      );
    this.#hasLoaded = true;
    if (this.#closedError) return;
    const known = new Map(this.#queue.map((send) => [send.id, send]));
    /** @type {QueuedSend[]} */
    const found = [];
    for (const record of records.sort((one, other) => one.at - other.at)) {
      const send = known.get(record.id);
      if (record.version === 2) {
        this.#failedElsewhere(record, send);
      } else if (!send && !this.#withdrawals.has(record.id)) {
        found.push(Object.assign(record, { fields: withValidUnicode(record.fields) }));
      }
    }
    if (found.length === 0) return;
    this.#queue = [...found.sort(byOrder), ...this.#queue].sort(byOrder);
    for (const send of found) this.#files.add(send, false);
    for (const send of found) this.#listeners.emit("send", outgoing(send));
  }

  /**
   * @param {FailedRecord} record
   * @param {QueuedSend | undefined} send This client's copy.
   */
  #failedElsewhere(record, send) {
    const { code, message } = record.error;
    if (send) this.#settle(send, { error: new TidingsError(code, message, record.error) });
    else this.failures.restore(record);
  }

  #takeSentElsewhere() {
    for (const [id, sent] of this.#otherTabs.sent) {
      const send = this.#queue.find((one) => one.id === id);
      if (send) this.#settle(send, { sent });
    }
    this.#otherTabs.sent.clear();
  }

  /** @param {string} id */
  #tellOfFailure(id) {
    this.#storage.idle.then(() => this.#otherTabs.tell(id));
  }

  /**
   * @param {Link} link
   * @param {QueuedSend[]} ready
   */
  async #sendBatch(link, ready) {
    const answers = nextBatch(ready).map(({ send, after_key }) => {
      const fields = this.#peerGuard.fieldsOf(send, after_key);
      this.#attempts.count(send, 1);
      return new Promise((resolve) => {
        link.request("message.send", fields, (error, sent) => {
          resolve(undefined);
          if (!this.#closedError) this.#answered(send, after_key !== undefined, error, sent);
        });
      });
    });
    await Promise.all(answers);
  }

  /**
   * @param {QueuedSend} send
   * @param {boolean} wasChained
   * @param {TidingsError | undefined} error
   * @param {Sent} sent
   */
  #answered(send, wasChained, error, sent) {
    if (!error) {
      this.#acceptedInRow++;
      this.#otherTabs.tell(send.id, sent);
      this.#settle(send, { sent });
    } else if (error.code !== "disconnected") {
      this.#acceptedInRow = 0;
      // Only after `unavailable` is the outcome unknown.
      if (error.code !== "unavailable") this.#attempts.count(send, -1);
      if (isCooldown(error)) this.#coolDown(send, error);
      else if (error.code === "rate_limited") this.#pauseForRateLimit(send, error);
      else if (isTransient(error)) this.#retries.failed(send);
      else if (
        error.code === "not_found" &&
        error.field === "attachments" &&
        this.#files.restart(send)
      )
        this.#attempts.unclaim(send);
      // A chained send may have failed because of its `after_key`, so it is retried without one.
      else if (!wasChained) this.#settle(send, { error: this.#peerGuard.explain(send, error) });
    }
  }

  /**
   * @param {QueuedSend} send
   * @param {TidingsError} error
   */
  #coolDown(send, error) {
    this.#cooldowns.add(targetKey(send), error);
    const held = { reason: error, until: Date.now() + (error.retry_after_ms ?? 0) };
    this.#listeners.emit("send", { ...outgoing(send), held });
    // The quota has let this send through, so it is not what holds the others.
    if (!this.#pauseTimer && this.#holds.size === 0) this.#setThrottled(false);
  }

  /**
   * @param {QueuedSend} send
   * @param {TidingsError} error
   */
  #pauseForRateLimit(send, error) {
    const waitMs = error.retry_after_ms ?? 0;
    if (waitMs > MAX_PAUSE_MS) this.#holds.add(targetKey(send), waitMs);
    this.#pauseTimer ??= setTimeout(
      () => {
        this.#pauseTimer = undefined;
        this.advance();
      },
      waitMs > MAX_PAUSE_MS ? PAUSE_AFTER_HOLD_MS : retryDelay(error, 0, Math.random()),
    );
    this.#setThrottled(true);
  }

  /**
   * @param {QueuedSend} send
   * @param {{ sent: Sent } | { error: TidingsError }} outcome
   */
  #settle(send, outcome) {
    this.#queue.splice(this.#queue.indexOf(send), 1);
    this.#retries.forget(send);
    const key = targetKey(send);
    const hasMore = () => this.#queue.some((one) => targetKey(one) === key);
    this.#holds.settled(key, hasMore);
    if (this.#cooldowns.has(key) && !hasMore()) this.#cooldowns.delete(key);
    const error = "error" in outcome ? outcome.error : undefined;
    const isKept =
      error && error.code !== "withdrawn" && (send.keep || this.failures.hasSubscribers);
    if (isKept) this.failures.add({ ...outgoing(send), error });
    else if (error?.code === "withdrawn") this.#storage.saveFailed(send, error);
    else this.#storage.remove(send);
    this.#files.settled(send, !error);
    if (!isKept && send.files) this.#files.discard(send.files);
    if (error) this.#tellOfFailure(send.id);
    const waiter = this.#waiters.get(send.id);
    this.#waiters.delete(send.id);
    if ("sent" in outcome) waiter?.resolve(outcome.sent);
    else if (waiter) waiter.reject(outcome.error);
    else if (outcome.error.code !== "withdrawn") this.#listeners.emit("error", outcome.error);
    this.#listeners.emit("send", { ...outgoing(send), ...outcome });
    // The remaining sends may be waiting because of `unavailable`, which is not throttling.
    const isStuck = !this.#pauseTimer && this.#holds.size === 0 && this.#retries.failing.size > 0;
    if (isStuck || this.#queue.length === 0) this.#setThrottled(false);
  }

  /** @param {boolean} isThrottled */
  #setThrottled(isThrottled) {
    if (isThrottled === this.isThrottled) return;
    this.isThrottled = isThrottled;
    this.#callbacks.throttleChanged();
  }
}

/**
 * @param {Pick<QueuedSend, "id" | "at" | "fields" | "files" | "bond">} send
 * @returns {Outgoing}
 */
function outgoing({ id, at, fields, files, bond }) {
  return {
    id,
    at,
    fields,
    bond,
    ...(files && { files: files.map(({ upload, ...file }) => file) }),
  };
}

/**
 * Sends that have no `order` yet tie, and so stay as they were queued.
 * @param {QueuedSend} one
 * @param {QueuedSend} other
 */
function byOrder(one, other) {
  return one.order - other.order;
}
