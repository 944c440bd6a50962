/** @import { Outgoing } from "../send-types.js" */
/** @import { Message } from "../protocol.js" */
/** @import { ConversationList } from "./conversation-list.js" */
/** @import { History } from "./history.js" */

/** The user's sends that no timeline has as a message yet. */
export class PendingSends {
  /** @type {Map<string, Outgoing>} */
  byId = new Map();
  #entries;

  /** @param {ConversationList} entries */
  constructor(entries) {
    this.#entries = entries;
  }

  /**
   * @param {Outgoing} send
   * @param {History[]} histories Those of its conversation.
   * @param {string | undefined} me
   */
  track(send, histories, me) {
    const data = histories.map(({ data }) => data);
    const { sent } = send;
    // An accepted send stays only for a timeline that its event has yet to reach.
    const isShown = sent
      ? !this.byId.has(send.id) ||
        data.every(
          ({ loaded, moreAfter, messages }) =>
            !loaded || moreAfter || (messages.at(-1)?.seq ?? 0) >= sent.seq,
        )
      : !send.error && data.some(({ messages }) => messages.some((one) => isOwn(one, send, me)));
    if (isShown || send.error?.code === "withdrawn") this.byId.delete(send.id);
    else this.byId.set(send.id, send);
  }

  /**
   * Removes the sends whose messages have arrived.
   * @param {readonly Message[]} messages Of one conversation.
   * @param {string | undefined} me
   */
  replaceWith(messages, me) {
    const last = messages.at(-1);
    if (!last) return;
    for (const send of this.byId.values()) {
      const id = send.sent?.conversation ?? this.#entries.idOf(send.fields);
      if (id !== last.conversation || send.error) continue;
      const isCovered = send.sent && send.sent.seq <= last.seq;
      if (isCovered || messages.some((one) => isOwn(one, send, me))) this.byId.delete(send.id);
    }
  }

  /** After a reset, the events of accepted sends may never come. */
  dropAccepted() {
    for (const send of this.byId.values()) if (send.sent) this.byId.delete(send.id);
  }
}

/**
 * @param {Message} message
 * @param {Outgoing} send
 * @param {string | undefined} me
 */
function isOwn(message, send, me) {
  return message.key === send.fields.key && message.from === me;
}
