import { newKey } from "./fields.js";

/** @import { Shelf, Stored } from "./shelf.js" */

/**
 * Knows which sends the server cannot have, so that those can be withdrawn. Tabs share a storage and
 * send for each other, so a client writes its name into a stored send before it writes the send.
 */
export class Claims {
  #name = newKey();
  #shelf;
  /** How many tries, of any client, may have reached the server. @type {WeakMap<Stored, number>} */
  #tries = new WeakMap();

  /** @param {Shelf} shelf */
  constructor(shelf) {
    this.#shelf = shelf;
  }

  /**
   * The `holder` of a new send.
   * @param {boolean} isOnline
   */
  first(isOnline) {
    return isOnline ? this.#name : "";
  }

  /** @param {Stored} send */
  isMine(send) {
    return send.holder === this.#name;
  }

  /** @param {Stored[]} sends */
  take(sends) {
    for (const send of sends.filter((send) => !this.isMine(send))) {
      send.holder = this.#name;
      this.#shelf.save(send);
    }
    return this.#shelf.idle;
  }

  /**
   * Loads the storage, and notes the sends that another client may have written.
   * @param {Stored[]} queue
   * @param {string} [id] Only this one.
   */
  async load(queue, id) {
    const stored = queue.filter((send) => this.#shelf.hasStored(send));
    const records = await this.#shelf.load(id);
    const [known, found] = [new Map(queue.map((send) => [send.id, send])), new Set()];
    for (const record of records) {
      found.add(record.id);
      if (record.version !== 1 || record.holder === "" || this.isMine(record)) continue;
      this.count(known.get(record.id) ?? record, 1);
    }
    // One is gone from the storage once another tab has sent it.
    for (const send of stored) if (!found.has(send.id)) this.count(send, 1);
    return records;
  }

  /**
   * Counts the tries whose outcome is unknown.
   * @param {Stored} send
   * @param {1 | -1} change
   */
  count(send, change) {
    this.#tries.set(send, (this.#tries.get(send) ?? 0) + change);
  }

  /** @param {Stored} send */
  async isUnsent(send) {
    await this.load([send], send.id);
    return !this.#tries.get(send);
  }
}
