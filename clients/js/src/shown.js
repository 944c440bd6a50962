import { markKey } from "./mark-keys.js";

/** @import { Conversation, Event, Message } from "./protocol.js" */

/** Forgetting a conversation or a thread is safe: a send to it then marks nothing as read. */
const MAX_REMEMBERED = 10_000;

/** How far the app has been shown each conversation and thread. That is a send's `read_seq`. */
export class Shown {
  /** Least recently shown first. @type {Map<string, { seq: number, peer?: string }>} */
  #byId = new Map();
  /** @type {Map<string, string>} */
  #idsByPeer = new Map();

  /** @param {{ conversation?: unknown, to?: unknown, thread_seq?: number }} chat */
  seqIn({ conversation, to, thread_seq }) {
    const id = to ? this.#idsByPeer.get(String(to)) : String(conversation).toLowerCase();
    return this.#byId.get(markKey(id ?? "", thread_seq))?.seq ?? 0;
  }

  /** @param {string} id */
  peerOf(id) {
    return this.#byId.get(id)?.peer;
  }

  /**
   * @param {Event} event
   * @param {string | undefined} me
   */
  noteEvent(event, me) {
    if (event.type === "message") this.#noteMessage(event, me);
    else if (event.type === "conversation.deleted") this.#forget(event.conversation);
  }

  /**
   * @param {Partial<Conversation> & { messages?: Message[], conversations?: Conversation[] }} answer
   * @param {string | undefined} me
   */
  noteAnswer(answer, me) {
    for (const message of answer.messages ?? []) this.#noteMessage(message, me);
    for (const { conversation, peer, last } of answer.conversations ?? [answer]) {
      if (conversation && peer) this.#note(conversation, 0, peer);
      if (last) this.#noteMessage(last, me);
    }
  }

  /** After the server's data is restored, a `seq` may belong to another message. */
  reset() {
    for (const shown of this.#byId.values()) shown.seq = 0;
  }

  /**
   * The user's own message does not count, because it may have been stored behind unseen ones.
   * @param {Message} message
   * @param {string | undefined} me
   */
  #noteMessage({ conversation, seq, thread_seq, from, to, system }, me) {
    this.#note(conversation, 0, to === me && !system ? from : to);
    if (from !== me) this.#note(markKey(conversation, thread_seq), seq, undefined);
  }

  /**
   * @param {string} id
   * @param {number} seq
   * @param {string | undefined} peer
   */
  #note(id, seq, peer) {
    const known = this.#byId.get(id);
    this.#byId.delete(id);
    this.#byId.set(id, { seq: Math.max(seq, known?.seq ?? 0), peer: known?.peer ?? peer });
    if (peer && !known?.peer) this.#idsByPeer.set(peer, id);
    if (this.#byId.size > MAX_REMEMBERED) this.#forget(this.#byId.keys().next().value ?? "");
  }

  /** @param {string} id */
  #forget(id) {
    this.#idsByPeer.delete(this.peerOf(id) ?? "");
    this.#byId.delete(id);
  }
}
