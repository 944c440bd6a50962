import { TidingsError } from "./errors.js";

/** @import { OutboxStorage } from "./outbox-storage.js" */
/** @import { FailedRecord, Outgoing } from "./send-types.js" */

export const withdrawn = () => new TidingsError("withdrawn", "the send was withdrawn");

/**
 * The failed sends that a `ChatState` shows until they are dismissed, also after a reload. If the
 * app has no `ChatState`, nothing could dismiss them, so they are not kept.
 */
export class FailedSends {
  #storage;
  /** @type {Map<string, Outgoing>} */
  #byId = new Map();
  /** @type {Set<(send: Outgoing) => void>} */
  #subscribers = new Set();
  /** The ids of dismissed sends. A slow load or a failing storage must not bring them back. */
  #dismissed = new Set();
  #onDismissed;

  /**
   * @param {OutboxStorage} storage
   * @param {(send: Outgoing) => void} onDismissed
   */
  constructor(storage, onDismissed) {
    this.#storage = storage;
    this.#onDismissed = onDismissed;
  }

  get hasSubscribers() {
    return this.#subscribers.size > 0;
  }

  get sends() {
    return [...this.#byId.values()];
  }

  /**
   * @param {(send: Outgoing) => void} subscriber Gets each failed send, and gets it again with the
   *   error `withdrawn` once it is dismissed.
   */
  subscribe(subscriber) {
    this.#subscribers.add(subscriber);
    return () => void this.#subscribers.delete(subscriber);
  }

  /** @param {Outgoing & { error: TidingsError }} send */
  add(send) {
    this.#storage.saveFailed(send, send.error);
    this.#set(send);
  }

  /** @param {FailedRecord} record What an earlier run or another tab has stored. */
  restore({ id, at, fields, files, bond, error }) {
    if (!fields) this.#forget(id);
    else if (!this.#byId.has(id) && !this.#dismissed.has(id)) {
      this.#set({
        id,
        at,
        fields,
        ...(files && { files }),
        bond,
        error: new TidingsError(error.code, error.message, error),
      });
    }
  }

  /** @param {string} id */
  dismiss(id) {
    const send = this.#byId.get(id);
    if (!send) return false;
    this.#storage.saveFailed(send, withdrawn());
    this.#onDismissed(send);
    this.#forget(id);
    return true;
  }

  /** @param {Outgoing} send */
  #set(send) {
    this.#byId.set(send.id, send);
    for (const subscriber of this.#subscribers) subscriber(send);
  }

  /** @param {string} id */
  #forget(id) {
    const send = this.#byId.get(id);
    if (!send) return;
    this.#byId.delete(id);
    this.#dismissed.add(id);
    for (const subscriber of this.#subscribers) subscriber({ ...send, error: withdrawn() });
  }
}
