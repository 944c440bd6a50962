import { newKey } from "./fields.js";

/** @import { OutboxStorage } from "./outbox-storage.js" */
/** @import { QueuedSend } from "./send-types.js" */

/**
 * Tracks which sends may have reached the server, because only the others can be withdrawn. Tabs
 * share a storage and send each other's messages. So before a client sends one, it claims it: it
 * saves its own id as the `holder`.
 */
export class SendAttempts {
  #clientId = newKey();
  #storage;
  /**
   * How many tries, by any client, may have reached the server.
   * @type {WeakMap<QueuedSend, number>}
   */
  #tries = new WeakMap();

  /** @param {OutboxStorage} storage */
  constructor(storage) {
    this.#storage = storage;
  }

  /**
   * Returns the `holder` of a new send.
   * @param {boolean} isOnline
   */
  firstHolder(isOnline) {
    return isOnline ? this.#clientId : "";
  }

  /** @param {QueuedSend} send */
  isClaimed(send) {
    return send.holder === this.#clientId;
  }

  /**
   * A send that goes back to uploading can then be withdrawn after a reload too.
   * @param {QueuedSend} send
   */
  unclaim(send) {
    if (!this.#tries.get(send)) send.holder = "";
  }

  /** @param {QueuedSend[]} sends */
  claim(sends) {
    for (const send of sends.filter((send) => !this.isClaimed(send))) {
      send.holder = this.#clientId;
      this.#storage.save(send);
    }
    return this.#storage.idle;
  }

  /**
   * Loads the storage, and notes the sends that another client may have sent.
   * @param {QueuedSend[]} queue
   * @param {string} [id] Loads only the send with this id.
   */
  async load(queue, id) {
    const stored = queue.filter((send) => this.#storage.hasStored(send));
    const records = await this.#storage.load(id);
    const [known, found] = [new Map(queue.map((send) => [send.id, send])), new Set()];
    for (const record of records) {
      found.add(record.id);
      if (record.version === 2 || record.holder === "" || this.isClaimed(record)) continue;
      this.count(known.get(record.id) ?? record, 1);
    }
    // A send that has left the storage was sent by another tab.
    for (const send of stored) if (!found.has(send.id)) this.count(send, 1);
    return records;
  }

  /**
   * Counts the tries whose outcome is unknown.
   * @param {QueuedSend} send
   * @param {1 | -1} change
   */
  count(send, change) {
    this.#tries.set(send, (this.#tries.get(send) ?? 0) + change);
  }

  /** @param {QueuedSend} send */
  async isUnsent(send) {
    await this.load([send], send.id);
    return !this.#tries.get(send);
  }
}
