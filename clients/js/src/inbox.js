import { jittered, RETRY } from "./backoff.js";
import { callbackFailed, TidingsError } from "./errors.js";

/** @import { Listeners } from "./listeners.js" */

/**
 * A frame that has a cursor.
 * @typedef {object} Delivery
 * @property {"event" | "reset" | "synced"} name
 * @property {unknown[]} updates
 * @property {string} cursor
 * @property {number} size
 */

/** In characters of frames. Past it, frames are passed over and fetched again later. */
const MOST_WAITING = 4 * 1024 * 1024;
const ACK_AT_LEAST_EVERY_MS = 1000;

const unheardReset = () =>
  new TidingsError(
    "reset",
    'events are missing for good: listen for "reset", and reload the lists',
  );

/** Hands events to the app one at a time, and acknowledges only what it has handled. */
export class Inbox {
  /** All up to here has been handled. */
  handled;
  #received;
  #listeners;
  #owner;
  /** @type {Delivery[]} */
  #waiting = [];
  #size = 0;
  /** How many updates of the first frame are handled, and by whom the next one is. */
  #done = 0;
  #served = new Set();
  #failures = 0;
  #ackedAt = 0;
  #isBehind = false;
  #isRunning = false;
  #isEnded = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pause;

  /**
   * @param {string | undefined} cursor
   * @param {Listeners} listeners
   * @param {{ ack: (cursor: string) => void, replay: () => void }} owner
   */
  constructor(cursor, listeners, owner) {
    this.handled = cursor;
    this.#received = cursor;
    this.#listeners = listeners;
    this.#owner = owner;
  }

  /** The cursor for a new link. */
  resume() {
    this.#isBehind = false;
    return this.#received;
  }

  /** @param {Delivery} delivery */
  take(delivery) {
    this.#isBehind ||= this.#size > MOST_WAITING;
    if (this.#isBehind) return;
    this.#received = delivery.cursor;
    this.#size += delivery.size;
    this.#waiting.push(delivery);
    this.run();
  }

  end() {
    this.#isEnded = true;
    clearTimeout(this.#pause);
  }

  /** Stays in one tick for as long as the listeners do, so that a page of events is one update. */
  async run() {
    if (this.#isRunning || this.#pause) return;
    this.#isRunning = true;
    for (let frame = this.#waiting[0]; frame; frame = this.#waiting[0]) {
      if (this.#done === frame.updates.length) {
        this.#finish(frame);
        continue;
      }
      const listener = [...this.#listeners.of(frame.name)].find((one) => !this.#served.has(one));
      const isUnheard = this.#served.size === 0;
      // Until the app listens for events, it may be about to listen for the rest too.
      if (!listener && (!isUnheard || this.#listeners.of("event").size > 0)) {
        if (isUnheard && frame.name === "reset") this.#listeners.tell("error", unheardReset());
        this.#done++;
        this.#served.clear();
        continue;
      }
      if (!listener || this.#isEnded) break;
      try {
        const result = /** @type {any} */ (listener(frame.updates[this.#done]));
        if (result?.then) await result;
        this.#served.add(listener);
        this.#failures = 0;
      } catch (cause) {
        this.#retry(frame.name, cause);
        break;
      }
    }
    this.#isRunning = false;
    if (this.#isBehind && this.#waiting.length === 0 && !this.#isEnded) this.#owner.replay();
  }

  /** @param {Delivery} frame */
  #finish(frame) {
    this.#waiting.shift();
    this.#size -= frame.size;
    this.#done = 0;
    this.handled = frame.cursor;
    // No timer, which a background tab would hold back.
    const isLast = !this.#waiting[0] || this.#listeners.of("event").size === 0;
    if (isLast || Math.abs(Date.now() - this.#ackedAt) >= ACK_AT_LEAST_EVERY_MS) {
      this.#ackedAt = Date.now();
      this.#owner.ack(frame.cursor);
    }
  }

  /**
   * @param {string} name
   * @param {unknown} cause
   */
  #retry(name, cause) {
    if (this.#isEnded) return;
    const again = () => {
      this.#pause = undefined;
      this.run();
    };
    this.#pause = setTimeout(again, jittered(RETRY, this.#failures++, 1));
    this.#listeners.tell("error", callbackFailed(`a "${name}" listener`, cause));
  }
}
