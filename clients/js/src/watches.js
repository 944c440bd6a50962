import { retryDelay } from "./backoff.js";
import { isPassing } from "./errors.js";

/** @import { Link } from "./link.js" */
/** @import { Listeners } from "./listeners.js" */

/** So many of the longest names fit a frame, however they are escaped. */
export const USERS_PER_REQUEST = 64;

/** The server forgets watches with the connection, so each new link is told them again. */
export class Watches {
  /** @type {Set<string>} */
  users = new Set();
  #listeners;
  /** @type {Link | undefined} */
  #link;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pause;

  /** @param {Listeners} listeners */
  constructor(listeners) {
    this.#listeners = listeners;
  }

  /** @param {Link | undefined} link */
  use(link) {
    clearTimeout(this.#pause);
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
    link.ask("presence.watch", { users: wanted.slice(0, USERS_PER_REQUEST) }, (error, answer) => {
      if (link !== this.#link || error?.code === "disconnected") return;
      if (error && isPassing(error)) {
        const delayMs = retryDelay(error, failures, Math.random());
        this.#pause = setTimeout(() => this.#restore(link, wanted, failures + 1), delayMs);
        return;
      }
      if (error) this.#listeners.tell("error", error);
      for (const presence of answer?.users ?? []) this.#listeners.tell("presence", presence);
      this.#restore(link, wanted.slice(USERS_PER_REQUEST), 0);
    });
  }
}
