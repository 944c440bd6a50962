import { jittered, RETRY } from "./backoff.js";
import { callbackFailed, TidingsError } from "./errors.js";

/** @import { Listeners } from "./listeners.js" */

/**
 * A frame that keeps its place among the events.
 * @typedef {object} Delivery
 * @property {"event" | "reset" | "synced" | "delta"} name
 * @property {unknown[]} updates
 * @property {string} [cursor] A delta has none.
 * @property {number} size
 */

/**
 * @typedef {object} Callbacks
 * @property {(cursor: string) => void} ack
 * @property {() => void} replay
 * @property {(name: Delivery["name"], update: any) => void} showing Called before the listeners.
 */

/** The most characters of frames that may wait. Further frames are dropped, and replayed later. */
const MAX_WAITING = 4 * 1024 * 1024;
const ACK_AT_LEAST_EVERY_MS = 1000;

const unhandledReset = () =>
  new TidingsError(
    "reset",
    'events are missing for good: listen for "reset", and reload the lists',
  );

/** Hands events to the app one at a time, and acknowledges only what it has handled. */
export class Inbox {
  /** The app has handled every event up to this cursor. */
  handled;
  #received;
  #listeners;
  #callbacks;
  /** @type {Delivery[]} */
  #waiting = [];
  #size = 0;
  /** How many updates of the first frame are handled, and which listeners have had the next. */
  #handledUpdates = 0;
  #calledListeners = new Set();
  #failures = 0;
  #ackedAt = 0;
  /** The cursor that has yet to be acknowledged. @type {string | undefined} */
  #unacked;
  #isBehind = false;
  #isRunning = false;
  #isEnded = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pauseTimer;

  /**
   * @param {string | undefined} cursor
   * @param {Listeners} listeners
   * @param {Callbacks} callbacks
   */
  constructor(cursor, listeners, callbacks) {
    this.handled = cursor;
    this.#received = cursor;
    this.#listeners = listeners;
    this.#callbacks = callbacks;
  }

  /** @param {string} cursor Where the first link starts. */
  startAt(cursor) {
    this.handled = this.#received = cursor;
  }

  /** Returns the cursor that a new link resumes from. */
  resume() {
    this.#isBehind = false;
    return this.#received;
  }

  /** @param {Delivery} delivery */
  add(delivery) {
    this.#isBehind ||= this.#size > MAX_WAITING;
    if (this.#isBehind) return;
    this.#received = delivery.cursor ?? this.#received;
    this.#size += delivery.size;
    this.#waiting.push(delivery);
    this.run();
  }

  end() {
    this.#isEnded = true;
    clearTimeout(this.#pauseTimer);
  }

  /** Awaits only listeners that return a promise, so that a page of events causes one redraw. */
  async run() {
    if (this.#isRunning || this.#pauseTimer) return;
    this.#isRunning = true;
    for (let frame = this.#waiting[0]; frame; frame = this.#waiting[0]) {
      if (this.#handledUpdates === frame.updates.length) {
        this.#finish(frame);
        continue;
      }
      const listener = [...this.#listeners.of(frame.name)].find(
        (one) => !this.#calledListeners.has(one),
      );
      const isUnhandled = this.#calledListeners.size === 0;
      if (isUnhandled && (listener || frame.name === "reset"))
        this.#callbacks.showing(frame.name, frame.updates[this.#handledUpdates]);
      // An update with no listener is skipped only once the app listens for events. Until then it
      // may still be adding its listeners.
      if (!listener && (!isUnhandled || this.#listeners.of("event").size > 0)) {
        if (isUnhandled && frame.name === "reset") this.#listeners.emit("error", unhandledReset());
        this.#handledUpdates++;
        this.#calledListeners.clear();
        continue;
      }
      if (!listener || this.#isEnded) break;
      try {
        const result = /** @type {any} */ (listener(frame.updates[this.#handledUpdates]));
        if (result?.then) await result;
        this.#calledListeners.add(listener);
        this.#failures = 0;
      } catch (cause) {
        this.#retry(frame.name, cause);
        break;
      }
    }
    this.#isRunning = false;
    if (this.#isBehind && this.#waiting.length === 0 && !this.#isEnded) this.#callbacks.replay();
  }

  /** @param {Delivery} frame */
  #finish(frame) {
    this.#waiting.shift();
    this.#size -= frame.size;
    this.#handledUpdates = 0;
    if (frame.cursor !== undefined) this.handled = this.#unacked = frame.cursor;
    const cursor = this.#unacked;
    if (cursor === undefined) return;
    // This uses no timer, because a background tab would delay it.
    const isLast = !this.#waiting[0] || this.#listeners.of("event").size === 0;
    if (isLast || Math.abs(Date.now() - this.#ackedAt) >= ACK_AT_LEAST_EVERY_MS) {
      [this.#ackedAt, this.#unacked] = [Date.now(), undefined];
      this.#callbacks.ack(cursor);
    }
  }

  /**
   * @param {string} name
   * @param {unknown} cause
   */
  #retry(name, cause) {
    if (this.#isEnded) return;
    const again = () => {
      this.#pauseTimer = undefined;
      this.run();
    };
    this.#pauseTimer = setTimeout(again, jittered(RETRY, this.#failures++, 1));
    this.#listeners.emit("error", callbackFailed(`a "${name}" listener`, cause));
  }
}
