import { retryDelay } from "./backoff.js";
import { isTransient } from "./errors.js";

/** @import { Link } from "./link.js" */
/** @import { Listeners } from "./listeners.js" */

/** This many of the longest names fit in a frame, however they are escaped. */
export const USERS_PER_REQUEST = 64;

/** The server forgets watches with the connection, so they are sent again on each new link. */
export class PresenceWatches {
  /** @type {Set<string>} */
  users = new Set();
  #listeners;
  /** @type {Link | undefined} */
  #link;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pauseTimer;

  /** @param {Listeners} listeners */
  constructor(listeners) {
    this.#listeners = listeners;
  }

  /** @param {Link | undefined} link */
  setLink(link) {
    clearTimeout(this.#pauseTimer);
    this.#link = link;
    if (link) this.#restore(link, [...this.users], 0);
  }

  /**
   * @param {Link} link
   * @param {string[]} left
   * @param {number} failures
   */
  #restore(link, left, failures) {
    const wanted = left.filter((user) => this.users.has(user));
    if (wanted.length === 0) return;
    link.request(
      "presence.watch",
      { users: wanted.slice(0, USERS_PER_REQUEST) },
      (error, answer) => {
        if (link !== this.#link || error?.code === "disconnected") return;
        if (error && isTransient(error)) {
          const delayMs = retryDelay(error, failures, Math.random());
          this.#pauseTimer = setTimeout(() => this.#restore(link, wanted, failures + 1), delayMs);
          return;
        }
        if (error) this.#listeners.emit("error", error);
        for (const presence of answer?.users ?? []) this.#listeners.emit("presence", presence);
        this.#restore(link, wanted.slice(USERS_PER_REQUEST), 0);
      },
    );
  }
}
