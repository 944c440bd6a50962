import { endsMembership, mayChangeLists, needsFetch, withEvent } from "./entry-rules.js";

/** @import { Bond } from "../send-types.js" */
/** @import { Conversation } from "../protocol.js" */
/** @import { Update } from "./revisions.js" */

/**
 * A conversation, or the direct one with a user, which need not exist yet. An entry of the list can
 * be used as a target. With `thread_seq` it is a thread of that conversation.
 * @typedef {({ conversation: string, to?: undefined } | { to: string, conversation?: undefined })
 *   & { thread_seq?: number }} Target
 */

/** The entries that are known, in lists or not. */
export class ConversationList {
  /** The ids of the entries that have to be fetched. @type {Set<string>} */
  stale = new Set();
  /** Those of `stale` that the freshly loaded lists did not have. @type {Set<string>} */
  unlisted = new Set();
  /** @type {Map<string, Conversation>} */
  #byId = new Map();
  /**
   * A name always leads to the same id, also once its user is erased.
   * @type {Map<string, string>}
   */
  #idsByPeer = new Map();
  /** @type {readonly Conversation[] | undefined} */
  #sorted;

  get size() {
    return this.#byId.size;
  }

  /** Latest first. The same array until something changes. */
  get sorted() {
    this.#sorted ??= [...this.#byId.values()].sort(
      (one, other) =>
        other.active_at - one.active_at || (one.conversation < other.conversation ? -1 : 1),
    );
    return this.#sorted;
  }

  /** @param {{ conversation?: string, to?: string }} target */
  idOf({ conversation, to }) {
    return conversation ?? this.#idsByPeer.get(to ?? "");
  }

  /** @param {{ conversation?: string, to?: string }} target */
  get(target) {
    return this.#byId.get(this.idOf(target) ?? "");
  }

  /**
   * @param {{ conversation?: string, to?: string }} one
   * @param {{ conversation?: string, to?: string }} other
   */
  isSame(one, other) {
    const id = this.idOf(one);
    return id === undefined ? one.to === other.to : id === this.idOf(other);
  }

  /**
   * Has an entry fetched that no list needs, unless it is known.
   * @param {string} id
   */
  want(id) {
    if (!this.#byId.has(id)) for (const set of [this.stale, this.unlisted]) set.add(id);
  }

  /**
   * Returns the bond for a new send. A `to` whose user is known to be erased gets none, because it
   * is meant for whoever has the name next.
   * @param {{ conversation?: string, to?: string }} target
   * @param {string | undefined} me
   * @returns {Bond | undefined}
   */
  bondFor(target, me) {
    const entry = this.get(target);
    if (entry?.kind !== "direct" || entry.peer === me) return undefined;
    if (target.to && entry.peer === undefined) return undefined;
    // A new peer joins only with a message, so the current peer had joined by `active_at`.
    return { conversation: entry.conversation, at: entry.active_at };
  }

  /**
   * @param {string} peer
   * @param {string} id
   */
  pair(peer, id) {
    this.#idsByPeer.set(peer, id);
  }

  /**
   * @param {Conversation[]} entries
   * @param {Conversation[]} needed Each of these that `entries` lacks stays until it is fetched.
   */
  replace(entries, needed) {
    this.#byId.clear();
    this.#sorted = undefined;
    for (const entry of entries) this.put(entry);
    const missing = needed.filter((entry) => !this.get(entry));
    for (const entry of missing) this.put(entry);
    this.unlisted = new Set(missing.map(({ conversation }) => conversation));
    this.stale = new Set(this.unlisted);
  }

  /** @param {Conversation} entry */
  put(entry) {
    if (!entry.role) {
      this.forget(entry.conversation);
      return;
    }
    // During an upgrade, the answer may be from a node that knows no mentions.
    const isOld = entry.unread_mentions === undefined;
    this.#byId.set(entry.conversation, isOld ? { ...entry, unread_mentions: 0 } : entry);
    if (entry.peer !== undefined) this.pair(entry.peer, entry.conversation);
    this.#sorted = undefined;
  }

  /** @param {string} id */
  forget(id) {
    this.stale.delete(id);
    this.unlisted.delete(id);
    if (this.#byId.delete(id)) this.#sorted = undefined;
  }

  /**
   * @param {Update & { conversation: string }} event
   * @param {string} me
   */
  apply(event, me) {
    const id = event.conversation;
    const entry = this.#byId.get(id);
    if (endsMembership(event, me)) {
      this.forget(id);
    } else if (entry) {
      const changed = withEvent(entry, event, me);
      if (changed !== entry) this.put(changed);
      if (needsFetch(entry, event, me)) this.stale.add(id);
    } else if (mayChangeLists(event, me)) {
      this.stale.add(id);
      // Pair the peer with the id now, so that the first message replaces its pending send without
      // flicker.
      const isDirect = event.type === "message" && event.to !== undefined;
      const peer = isDirect && (event.to === me && !event.system ? event.from : event.to);
      if (peer) this.pair(peer, id);
    }
  }
}
