import { LONGEST_RETRY_AFTER_MS } from "../backoff.js";
import { isPassing } from "../errors.js";

/** @import { Client } from "../client.js" */
/** @import { TidingsError } from "../errors.js" */

/** @typedef {{ delivered_seq: number, read_seq: number }} Mark */

/** Sends the highest receipt of each conversation, one at a time, and keeps them while offline. */
export class Marks {
  #client;
  /** @type {Map<string, Mark>} */
  #highest = new Map();
  /** Reading goes first, because the user waits for the badge. */
  #unsent = { read_seq: new Set(), delivered_seq: new Set() };
  #isSending = false;
  #isStopped = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pause;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
  }

  /**
   * @param {string} conversation
   * @param {keyof Mark} kind
   * @param {number} seq
   */
  raise(conversation, kind, seq) {
    const mark = this.#highest.get(conversation) ?? { delivered_seq: 0, read_seq: 0 };
    if (seq <= mark[kind]) return;
    this.#highest.set(conversation, { ...mark, [kind]: seq });
    this.#unsent[kind].add(conversation);
  }

  /**
   * After a rewind, or the deletion of a conversation, `seq` may start lower.
   * @param {string} [conversation]
   */
  forget(conversation) {
    if (conversation === undefined) this.#highest.clear();
    else this.#highest.delete(conversation);
  }

  stop() {
    this.#isStopped = true;
    clearTimeout(this.#pause);
  }

  async send() {
    if (this.#isSending || this.#isStopped) return;
    clearTimeout(this.#pause);
    this.#isSending = true;
    const { read_seq: read, delivered_seq: delivered } = this.#unsent;
    while (read.size + delivered.size > 0 && this.#client.status.state === "online") {
      const unsent = read.size > 0 ? read : delivered;
      const [conversation] = unsent;
      read.delete(conversation);
      delivered.delete(conversation);
      const mark = this.#highest.get(conversation);
      try {
        if (mark) await this.#client.receipt.mark({ conversation, ...mark });
      } catch (error) {
        if (isPassing(/** @type {TidingsError} */ (error))) {
          unsent.add(conversation);
          if (!this.#isStopped) this.#pause = setTimeout(() => this.send(), LONGEST_RETRY_AFTER_MS);
          break;
        }
        // The refusal may end, as when the user is added again, and then the app can mark again.
        if (this.#highest.get(conversation) === mark) this.forget(conversation);
      }
    }
    this.#isSending = false;
  }
}
