/** @import { Sent } from "./protocol.js" */

/**
 * Tells the tabs that share a storage how a send has ended. Without that, a tab that is offline
 * would show a send as waiting after another has sent it.
 */
export class OtherTabs {
  /** What other tabs have sent, by id, until the outbox takes it. @type {Map<string, Sent>} */
  sent = new Map();
  /** @type {BroadcastChannel | undefined} */
  #channel;

  /**
   * @param {string | undefined} name Undefined if there is no storage to share.
   * @param {(hasFailed: boolean) => void} ended The storage says why a send has failed.
   */
  constructor(name, ended) {
    if (name === undefined || !globalThis.document || !globalThis.BroadcastChannel) return;
    this.#channel = new BroadcastChannel(name);
    this.#channel.onmessage = ({ data: { id, sent } }) => {
      if (sent) this.sent.set(id, sent);
      ended(!sent);
    };
  }

  /**
   * @param {string} id
   * @param {Sent} [sent] Left out if the send has failed or was withdrawn.
   */
  tell(id, sent) {
    this.#channel?.postMessage({ id, sent });
  }

  close() {
    this.#channel?.close();
    this.#channel = undefined;
  }
}

/**
 * Resolves once no other tab holds the lock, or at once where there are no locks, as on plain HTTP.
 * @param {string} name
 * @param {AbortSignal} signal Ends the wait, or frees the lock.
 * @param {() => unknown} finish The next holder waits for its result.
 */
export function holdLock(name, signal, finish) {
  const freed = new Promise((resolve) => signal.addEventListener("abort", resolve)).then(finish);
  return new Promise((granted) => {
    const hold = () => {
      granted(undefined);
      return freed;
    };
    Promise.resolve(globalThis.navigator?.locks?.request(name, { signal }, hold)).then(
      granted,
      granted,
    );
  });
}
