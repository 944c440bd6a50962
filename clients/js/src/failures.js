import { TidingsError } from "./errors.js";

/** @import { Outgoing } from "./outbox.js" */
/** @import { Ended, Shelf } from "./shelf.js" */

export const withdrawn = () => new TidingsError("withdrawn", "the send was withdrawn");

/**
 * The failed sends that a `ChatState` shows until they are dismissed, also after a reload. Without
 * one nothing could dismiss them, so then they are not kept.
 */
export class Failures {
  #shelf;
  /** @type {Map<string, Outgoing>} */
  #byId = new Map();
  /** @type {Set<(send: Outgoing) => void>} */
  #followers = new Set();
  /** A load that was under way, or a storage that fails, must not bring these back. */
  #dismissed = new Set();

  /** @param {Shelf} shelf */
  constructor(shelf) {
    this.#shelf = shelf;
  }

  get isFollowed() {
    return this.#followers.size > 0;
  }

  get sends() {
    return [...this.#byId.values()];
  }

  /** @param {(send: Outgoing) => void} follower Hears of each, and with `withdrawn` of its end. */
  follow(follower) {
    this.#followers.add(follower);
    return () => void this.#followers.delete(follower);
  }

  /** @param {Outgoing & { error: TidingsError }} send */
  add(send) {
    this.#shelf.end(send, send.error);
    this.#set(send);
  }

  /** @param {Ended} record What an earlier run or another tab has stored. */
  restore({ id, at, fields, bond, error }) {
    if (!fields) this.#forget(id);
    else if (!this.#byId.has(id) && !this.#dismissed.has(id)) {
      this.#set({
        id,
        at,
        fields,
        bond,
        error: new TidingsError(error.code, error.message, error),
      });
    }
  }

  /** @param {string} id */
  dismiss(id) {
    const send = this.#byId.get(id);
    if (send) this.#shelf.end(send, withdrawn());
    this.#forget(id);
    return send !== undefined;
  }

  /** @param {Outgoing} send */
  #set(send) {
    this.#byId.set(send.id, send);
    for (const follower of this.#followers) follower(send);
  }

  /** @param {string} id */
  #forget(id) {
    const send = this.#byId.get(id);
    if (!send) return;
    this.#byId.delete(id);
    this.#dismissed.add(id);
    for (const follower of this.#followers) follower({ ...send, error: withdrawn() });
  }
}
