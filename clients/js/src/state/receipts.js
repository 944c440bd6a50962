import { isTransient } from "../errors.js";
import { markedBy } from "../mark-keys.js";
import { Retries } from "../retries.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Link } from "../link.js" */
/** @import { Session } from "../session.js" */

/** @typedef {{ delivered_seq: number, read_seq: number }} Mark */

/** Scrolling raises a read mark many times a second, and each receipt goes to every member. */
const READ_EVERY_MS = 250;

/**
 * Sends the highest receipt of each conversation, one at a time, and keeps them while offline. A
 * thread counts as a conversation here, under its `markKey`.
 */
export class Receipts {
  #session;
  #isLive;
  /** @type {Map<string, Mark>} */
  #highest = new Map();
  /** Read receipts go first, because the user is waiting for the unread badge to clear. */
  #unsent = { read_seq: new Set(), delivered_seq: new Set() };
  /** The conversations whose next read mark has to wait. @type {Set<string>} */
  #paused = new Set();
  #isSending = false;
  #isStopped = false;
  /** @type {Retries<string>} */
  #retries = new Retries(() => this.send());

  /**
   * @param {Session} session
   * @param {() => boolean} isLive Until then a `reset` may come, and make the marks wrong.
   */
  constructor(session, isLive) {
    this.#session = session;
    this.#isLive = isLive;
    session.onClosing.add((link) => this.#sendLast(link));
  }

  /** The read marks that the server has yet to confirm, by conversation. */
  get unconfirmedReads() {
    const reads = [...this.#highest].filter(([, { read_seq }]) => read_seq > 0);
    return Object.fromEntries(reads.map(([id, { read_seq }]) => [id, read_seq]));
  }

  /**
   * @param {string} conversation
   * @param {keyof Mark} kind
   * @param {number} seq
   * @returns {boolean} Whether that is higher than before.
   */
  raise(conversation, kind, seq) {
    const mark = this.#highest.get(conversation) ?? { delivered_seq: 0, read_seq: 0 };
    if (seq <= mark[kind]) return false;
    this.#highest.set(conversation, { ...mark, [kind]: seq });
    this.#unsent[kind].add(conversation);
    return true;
  }

  /**
   * The read mark that the server has yet to confirm, or 0.
   * @param {string} conversation
   */
  unconfirmedRead(conversation) {
    return this.#highest.get(conversation)?.read_seq ?? 0;
  }

  /** @param {string} conversation */
  dropRead(conversation) {
    const mark = this.#highest.get(conversation);
    if (mark) this.#highest.set(conversation, { ...mark, read_seq: 0 });
    this.#unsent.read_seq.delete(conversation);
  }

  /**
   * Forgets the highest marks. After the server's data is restored, or a conversation is deleted,
   * `seq` may be lower than before.
   * @param {string} [conversation]
   */
  forget(conversation) {
    for (const key of this.#highest.keys())
      if ([undefined, markedBy(key).conversation].includes(conversation)) this.#highest.delete(key);
  }

  stop() {
    this.#isStopped = true;
    this.#retries.stop();
  }

  async send() {
    if (this.#isSending) return;
    this.#isSending = true;
    const { read_seq: read, delivered_seq: delivered } = this.#unsent;
    while (!this.#isStopped && this.#isLive()) {
      const conversation = [...read, ...delivered].find(
        (id) => !this.#retries.isWaiting(id) && !(read.has(id) && this.#paused.has(id)),
      );
      if (conversation === undefined) break;
      const unsent = read.delete(conversation) ? read : delivered;
      delivered.delete(conversation);
      if (unsent === read) this.#pause(conversation);
      const mark = this.#highest.get(conversation);
      try {
        if (mark) await this.#session.request("receipt.mark", fieldsOf(conversation, mark), true);
        // If it went out again with a later mark of delivery, it would undo "mark as unread".
        if (this.unconfirmedRead(conversation) === mark?.read_seq) this.dropRead(conversation);
      } catch (error) {
        if (isTransient(/** @type {TidingsError} */ (error))) {
          unsent.add(conversation);
          this.#retries.failed(conversation);
          continue;
        }
        // Forget the refused mark, so that it can be sent later, as when the user is added again.
        if (this.#highest.get(conversation) === mark) this.#highest.delete(conversation);
      }
      this.#retries.forget(conversation);
    }
    this.#isSending = false;
  }

  /**
   * The user reads a message and closes the app, all within one pause.
   * @param {Link} link
   */
  #sendLast(link) {
    const due = this.#isStopped || !this.#isLive() ? [] : [...this.#unsent.read_seq];
    return Promise.all(
      due.map((conversation) => {
        const fields = { ...markedBy(conversation), read_seq: this.unconfirmedRead(conversation) };
        return new Promise((done) => link.request("receipt.mark", fields, done));
      }),
    );
  }

  /** @param {string} conversation */
  #pause(conversation) {
    this.#paused.add(conversation);
    setTimeout(() => {
      this.#paused.delete(conversation);
      this.send();
    }, READ_EVERY_MS);
  }
}

/**
 * @param {string} key
 * @param {Mark} mark
 */
function fieldsOf(key, mark) {
  const chat = markedBy(key);
  return { ...chat, ...(chat.thread_seq ? { read_seq: mark.read_seq } : mark) };
}
