import { USERS_PER_REQUEST } from "../presence-watches.js";

/** @import { Client } from "../client.js" */
/** @import { Presence } from "../protocol.js" */

/** Of the server's 1,000 watches, some are left for the app's own. */
const MAX_WATCHED = { listed: 500, opened: 800 };

/** The presence of the peers in the list. */
export class PeerPresence {
  #client;
  #watched = new Set();
  /** @type {Map<string, Presence>} */
  #presence = new Map();
  /** @type {ReadonlyMap<string, Presence> | undefined} */
  #copy;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
  }

  get presence() {
    this.#copy ??= new Map(this.#presence);
    return this.#copy;
  }

  /**
   * @param {(string | undefined)[]} peers
   * @param {keyof typeof MAX_WATCHED} why
   */
  watch(peers, why) {
    const room = Math.max(0, MAX_WATCHED[why] - this.#watched.size);
    const fresh = peers
      .flatMap((peer) => (peer && !this.#watched.has(peer) ? peer : []))
      .slice(0, room);
    for (const peer of fresh) this.#watched.add(peer);
    while (fresh.length > 0) {
      // The client keeps a watch that has timed out. After any other failure, presence stays
      // unknown.
      this.#client.presence.watch({ users: fresh.splice(0, USERS_PER_REQUEST) }).catch(() => {});
    }
  }

  /** @param {Presence} presence */
  set(presence) {
    this.#presence.set(presence.user, presence);
    this.#copy = undefined;
  }

  /** Presence is unknown without a connection. The server sends it again on the next one. */
  forget() {
    if (this.#presence.size > 0) this.#copy = undefined;
    this.#presence.clear();
  }
}
