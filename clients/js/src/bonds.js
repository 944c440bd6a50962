import { isPassing, TidingsError } from "./errors.js";
import { newKey } from "./fields.js";

/** @import { Link } from "./link.js" */
/** @import { Member } from "./protocol.js" */
/** @import { Stored } from "./shelf.js" */

/**
 * Ties a send to the person whom it was written for, since an erased user's name can pass to another.
 * @typedef {object} Bond
 * @property {string} conversation A direct one.
 * @property {number} at By the server's clock. Whoever joined later is somebody else.
 */

/** How long it is taken for granted that a peer is still the same person. */
const TRUSTED_MS = 2000;

/** Keeps sends that have a bond from reaching the next holder of their peer's name. */
export class Bonds {
  /** @type {WeakMap<Stored, number>} */
  #trustedAt = new WeakMap();
  /** @type {WeakSet<Stored>} */
  #broken = new WeakSet();

  /** @param {Stored} send */
  trust(send) {
    this.#trustedAt.set(send, Date.now());
  }

  /** @param {Stored} send */
  isInDoubt(send) {
    if (!send.bond || this.#broken.has(send)) return false;
    return Math.abs(Date.now() - (this.#trustedAt.get(send) ?? 0)) > TRUSTED_MS;
  }

  /**
   * Asks who is in their conversations now. Events would not do, since a new run has no backlog.
   * @param {Link} link
   * @param {Stored[]} sends
   * @param {(send: Stored) => void} postpone
   */
  check(link, sends, postpone) {
    const ids = new Set(sends.map(({ bond }) => bond?.conversation));
    const ask = async (/** @type {string | undefined} */ conversation) => {
      /** @type {[TidingsError | undefined, { members: Member[] } | undefined]} */
      const [error, page] = await new Promise((resolve) => {
        link.ask("member.list", { conversation }, (error, page) => resolve([error, page]));
      });
      if (error?.code === "disconnected") return;
      for (const send of sends) {
        const { bond } = send;
        if (!bond || bond.conversation !== conversation) continue;
        const stayed = page?.members.filter(({ joined_at }) => joined_at <= bond.at);
        if (error && isPassing(error)) postpone(send);
        else if (stayed && stayed.length < 2) this.#broken.add(send);
        else this.trust(send);
      }
    };
    return Promise.all([...ids].map(ask));
  }

  /**
   * What to write. It names the conversation, because a `to` would bring the name's next holder in.
   * @param {Stored} send
   * @param {string | undefined} after_key
   */
  fieldsOf(send, after_key = send.fields.after_key) {
    const { fields, bond } = send;
    return {
      ...fields,
      ...(bond && { to: undefined, conversation: bond.conversation }),
      // Behind a key that does not exist it cannot be stored, but gets its `ok` if it was before.
      after_key: this.#broken.has(send) ? newKey() : after_key,
    };
  }

  /**
   * @param {Stored} send
   * @param {TidingsError} error The server's last word on it.
   */
  explain(send, error) {
    const isOurs = this.#broken.has(send) && error.field === "after_key";
    return isOurs ? new TidingsError("forbidden", "the other user has been erased") : error;
  }
}
