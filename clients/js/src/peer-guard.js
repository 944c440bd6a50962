import { isTransient, TidingsError } from "./errors.js";
import { newKey } from "./fields.js";

/** @import { Link } from "./link.js" */
/** @import { Member } from "./protocol.js" */
/** @import { QueuedSend } from "./send-types.js" */

/** After a check, the peer counts as the same person for this long. */
const VERIFIED_MS = 2000;

/** Stops a send that has a `bond` from reaching a new user who got the name of its erased peer. */
export class PeerGuard {
  /** @type {WeakMap<QueuedSend, number>} */
  #verifiedAt = new WeakMap();
  /** @type {WeakSet<QueuedSend>} */
  #peerReplaced = new WeakSet();

  /** @param {QueuedSend} send */
  verified(send) {
    this.#verifiedAt.set(send, Date.now());
  }

  /** @param {QueuedSend} send */
  needsCheck(send) {
    if (!send.bond || this.#peerReplaced.has(send)) return false;
    return Math.abs(Date.now() - (this.#verifiedAt.get(send) ?? 0)) > VERIFIED_MS;
  }

  /**
   * Asks the server who is in the sends' conversations now. Events cannot tell, because a client
   * that has just started may have skipped the backlog.
   * @param {Link} link
   * @param {QueuedSend[]} sends
   * @param {(send: QueuedSend) => void} postpone
   */
  check(link, sends, postpone) {
    const ids = new Set(sends.map(({ bond }) => bond?.conversation));
    const checkOne = async (/** @type {string | undefined} */ conversation) => {
      /** @type {[TidingsError | undefined, { members: Member[] } | undefined]} */
      const [error, page] = await new Promise((resolve) => {
        link.request("member.list", { conversation }, (error, page) => resolve([error, page]));
      });
      if (error?.code === "disconnected") return;
      for (const send of sends) {
        const { bond } = send;
        if (!bond || bond.conversation !== conversation) continue;
        const stayed = page?.members.filter(({ joined_at }) => joined_at <= bond.at);
        if (error && isTransient(error)) postpone(send);
        else if (stayed && stayed.length < 2) this.#peerReplaced.add(send);
        else this.verified(send);
      }
    };
    return Promise.all([...ids].map(checkOne));
  }

  /**
   * Returns the fields to send. They name the conversation by id, because `to` would add the name's
   * new user to it.
   * @param {QueuedSend} send
   * @param {string | undefined} after_key
   */
  fieldsOf(send, after_key = send.fields.after_key) {
    const { fields, files, bond } = send;
    const uploads = files?.map(({ upload }) => upload?.attachment);
    return {
      ...fields,
      ...(uploads && { attachments: [fields.attachments ?? [], uploads].flat() }),
      ...(bond && { to: undefined, conversation: bond.conversation }),
      // An unknown `after_key` makes the server refuse the send, unless it has stored it already.
      after_key: this.#peerReplaced.has(send) ? newKey() : after_key,
    };
  }

  /**
   * @param {QueuedSend} send
   * @param {TidingsError} error The server's final error.
   */
  explain(send, error) {
    const isOurs = this.#peerReplaced.has(send) && error.field === "after_key";
    return isOurs ? new TidingsError("forbidden", "the other user has been erased") : error;
  }
}
