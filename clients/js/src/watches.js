import { retryDelay } from "./backoff.js";
import { isTransient } from "./errors.js";

/** @import { AnswerCallback, Link } from "./link.js" */
/** @import { Listeners } from "./listeners.js" */

/** This many of the longest names fit in a frame, however they are escaped. */
export const USERS_PER_REQUEST = 64;

/**
 * The users and conversations that the app watches. The server forgets watches with the connection,
 * so they are sent again on each new link.
 */
export class Watches {
  /** @type {Set<string>} */
  #users = new Set();
  /** The JSON of each target. @type {Set<string>} */
  #conversations = new Set();
  #listeners;
  /** @type {Link | undefined} */
  #link;
  /** @type {Record<string, ReturnType<typeof setTimeout>>} */
  #pauseTimers = {};

  /** @param {Listeners} listeners */
  constructor(listeners) {
    this.#listeners = listeners;
  }

  /**
   * Remembers what a request watches, unless the server refuses it.
   * @param {string} type
   * @param {any} fields
   * @returns {AnswerCallback | undefined} Call it with the answer.
   */
  note(type, { users, conversation, to }) {
    const [subject, verb] = type.split(".");
    const isPresence = subject === "presence";
    const watched = isPresence ? this.#users : this.#conversations;
    /** @type {string[]} */
    const named = isPresence ? [users].flat() : [JSON.stringify({ conversation, to })];
    if (verb === "unwatch") for (const one of named) watched.delete(one);
    if (verb !== "watch") return undefined;
    const added = named.filter((one) => !watched.has(one));
    for (const one of added) watched.add(one);
    return (error, answer) => {
      if (error && error.code !== "timeout") for (const one of added) watched.delete(one);
      this.#emitAnswer(type, { conversation, to }, answer);
    };
  }

  /** @param {Link | undefined} link */
  setLink(link) {
    for (const timer of Object.values(this.#pauseTimers)) clearTimeout(timer);
    this.#link = link;
    if (!link) return;
    this.#restore(link, "presence.watch", [...this.#users], 0);
    this.#restore(link, "conversation.watch", [...this.#conversations], 0);
  }

  /**
   * @param {Link} link
   * @param {"presence.watch" | "conversation.watch"} type
   * @param {string[]} left
   * @param {number} failures
   */
  #restore(link, type, left, failures) {
    const isPresence = type === "presence.watch";
    const watched = isPresence ? this.#users : this.#conversations;
    const wanted = left.filter((one) => watched.has(one));
    const batch = wanted.slice(0, isPresence ? USERS_PER_REQUEST : 1);
    if (!batch[0]) return;
    const fields = isPresence ? { users: batch } : JSON.parse(batch[0]);
    link.request(type, fields, (error, answer) => {
      if (link !== this.#link || error?.code === "disconnected") return;
      if (error && isTransient(error)) {
        const again = () => this.#restore(link, type, wanted, failures + 1);
        this.#pauseTimers[type] = setTimeout(again, retryDelay(error, failures, Math.random()));
        return;
      }
      // A conversation that has been deleted is no fault of the app.
      if (error?.code === "not_found") for (const one of batch) watched.delete(one);
      else if (error) this.#listeners.emit("error", error);
      this.#emitAnswer(type, fields, answer);
      this.#restore(link, type, wanted.slice(batch.length), 0);
    });
  }

  /**
   * An answer tells what the frames that follow it do, so it goes to the same listeners.
   * @param {string} type
   * @param {{ conversation?: string, to?: string }} fields
   * @param {any} answer
   */
  #emitAnswer(type, { conversation, to }, answer) {
    if (type === "presence.watch") {
      for (const presence of answer?.users ?? []) this.#listeners.emit("presence", presence);
    } else if (answer?.online !== undefined) {
      const target = conversation ? { conversation: conversation.toLowerCase() } : { to };
      this.#listeners.emit("occupancy", { ...target, ...answer });
    }
  }
}
