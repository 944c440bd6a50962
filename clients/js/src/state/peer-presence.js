import { USERS_PER_REQUEST } from "../watches.js";

/** @import { Client } from "../client.js" */
/** @import { Presence } from "../protocol.js" */

/** Of the server's 1,000 watches, some are left for the app's own. */
const MAX_WATCHED = { listed: 500, opened: 800 };

/** The presence of the peers in the list, and of the users whom the app asks for. */
export class PeerPresence {
  #client;
  /** The peers, who stay watched. @type {Set<string>} */
  #watched = new Set();
  /** How many callers watch each user for the time being. @type {Map<string, number>} */
  #held = new Map();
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
    this.#send("watch", fresh);
  }

  /**
   * @param {readonly string[]} users
   * @param {1 | -1} change
   * @param {readonly string[]} contacts The server watches these by itself.
   */
  hold(users, change, contacts) {
    const changed = [...new Set(users)].filter((user) => {
      const count = (this.#held.get(user) ?? 0) + change;
      if (count > 0) this.#held.set(user, count);
      else this.#held.delete(user);
      return count === (change > 0 ? 1 : 0) && !this.#watched.has(user);
    });
    this.#send(change > 0 ? "watch" : "unwatch", changed);
    if (change < 0) for (const user of changed) if (!contacts.includes(user)) this.drop(user);
  }

  /** @param {string} user Their presence may no longer be followed. */
  drop(user) {
    if (!this.#watched.has(user) && !this.#held.has(user) && this.#presence.delete(user))
      this.#copy = undefined;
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

  /**
   * The client keeps a watch that has timed out. After any other failure, presence stays unknown.
   * @param {"watch" | "unwatch"} verb
   * @param {string[]} users
   */
  #send(verb, users) {
    for (let start = 0; start < users.length; start += USERS_PER_REQUEST) {
      const batch = users.slice(start, start + USERS_PER_REQUEST);
      this.#client.presence[verb]({ users: batch }).catch(() => {});
    }
  }
}
