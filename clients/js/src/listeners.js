import { callbackFailed } from "./errors.js";

/** @import { TidingsError } from "./errors.js" */
/** @import { Outgoing } from "./send-types.js" */
/** @import { Delta, Event, Occupancy, Presence, PublicProfile, Reset, Signal, Typing } from "./protocol.js" */

/**
 * @typedef {object} Status
 * @property {"connecting" | "online" | "offline" | "closed"} state `offline` follows
 *   `disconnect()`. `connecting` includes the waits between attempts.
 * @property {boolean} throttled Sends have met the rate limit, and some still wait.
 * @property {TidingsError} [error] Why the last connection, or the client, ended.
 */

/**
 * What `client.on` takes. The first four come in order, each once the last has been handled.
 * @template [Body=any]
 * @typedef {object} Updates
 * @property {Event<Body>} event
 * @property {Reset} reset Events are permanently lost: reload what the app shows.
 * @property {undefined} synced The backlog has been delivered.
 * @property {Delta} delta New text of a message that is being streamed.
 * @property {Signal} signal
 * @property {Presence} presence
 * @property {Typing} typing
 * @property {PublicProfile} profile The whole profile, which replaces the last.
 * @property {Partial<Occupancy> & { online: number, to?: string }} occupancy Who is online in a
 *   watched conversation. The answer to a watch that was made with `to` has no `conversation`.
 * @property {Outgoing<Body>} send A send was queued, restored from storage, accepted or refused,
 *   or its files have made progress.
 * @property {Status} status
 * @property {TidingsError} error A problem that no promise reports. Logged if nobody listens.
 */

export class Listeners {
  /** @type {Map<keyof Updates, Set<(update: any) => unknown>>} */
  #byName = new Map();
  /** @type {[keyof Updates, unknown][]} */
  #queue = [];

  /** @param {keyof Updates} name */
  of(name) {
    const listeners = this.#byName.get(name) ?? new Set();
    this.#byName.set(name, listeners);
    return listeners;
  }

  /**
   * An update that a listener causes is queued, so that all listeners get updates in the same
   * order.
   * @template {keyof Updates} Name
   * @param {Name} name
   * @param {Updates[Name]} update
   */
  emit(name, update) {
    if (this.#queue.push([name, update]) > 1) return;
    for (const next of this.#queue) this.#emitNow(...next);
    this.#queue = [];
  }

  /**
   * A listener that throws disturbs neither the others nor the client.
   * @param {keyof Updates} name
   * @param {unknown} update
   */
  #emitNow(name, update) {
    const listeners = [...this.of(name)];
    if (name === "error" && listeners.length === 0) console.error(update);
    for (const listener of listeners) {
      new Promise((resolve) => resolve(listener(update))).catch((cause) => {
        if (name === "error") console.error(cause);
        else this.emit("error", callbackFailed(`a "${name}" listener`, cause));
      });
    }
  }
}
