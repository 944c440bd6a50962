import { isBefore } from "./changes.js";
import { mayErase, messageOf, revised } from "./revisions.js";

/** @import { Bond } from "../send-types.js" */
/** @import { Conversation, Event } from "../protocol.js" */

/**
 * A conversation, or the direct one with a user, which need not exist yet. An entry of the list can
 * be used as a target.
 * @typedef {{ conversation: string, to?: undefined } | { to: string, conversation?: undefined }} Target
 */

/** The entries that are known, in lists or not. The rules are those of docs/chat-screen.md. */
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
    this.#byId.set(entry.conversation, entry);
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
   * @param {Event & { conversation: string }} event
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
      const mayLoseName = changesPeer(event) || mayErase(event, entry.last);
      if (mayLoseName || leavesCountUnknown(entry, event, me) || isOvertaken(event, entry))
        this.stale.add(id);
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

/**
 * Returns the same object if the event changes nothing in it.
 * @param {Conversation} entry
 * @param {Event} event
 * @param {string} me
 */
export function withEvent(entry, event, me) {
  const changes = changesTo(entry, event, me);
  return changes ? /** @type {Conversation} */ (defined({ ...entry, ...changes })) : entry;
}

/**
 * The other user of a direct conversation has been erased, or someone has their name again.
 * @param {Event} event
 */
export function changesPeer(event) {
  return event.type === "membership" && event.kind === "direct";
}

/**
 * Whether the event can move a conversation in a list, or change its unread count.
 * @param {Event} event
 * @param {string} me
 */
export function mayChangeLists(event, me) {
  if (event.type === "receipt") return event.user === me;
  return !["reaction", "message.edited", "conversation.invited", "join_request"].includes(
    event.type,
  );
}

/**
 * Whether the event sets what a later message changes, and the entry has that message already.
 * @param {Event} event
 * @param {Conversation} entry
 */
function isOvertaken(event, { last }) {
  const types = ["conversation.unread", "conversation.preferences", "conversation.cleared"];
  return last !== undefined && types.includes(event.type) && isBefore(event, last);
}

/**
 * The last message that the entry counts.
 * @param {Conversation} entry
 */
export function lastSeq(entry) {
  return Math.max(entry.last?.seq ?? 0, entry.read_seq);
}

/**
 * @param {Event} event
 * @param {string} me
 */
function endsMembership(event, me) {
  if (event.type === "conversation.deleted") return true;
  return event.type === "membership" && event.change === "removed" && event.users.includes(me);
}

/**
 * @param {Conversation} entry
 * @param {Event} event
 * @param {string} me
 * @returns {Partial<Conversation> | undefined}
 */
function changesTo(entry, event, me) {
  if (event.type === "message" && event.seq > lastSeq(entry)) {
    const arrived = {
      last: messageOf(event),
      active_at: Math.max(event.at, entry.active_at),
      archived: (entry.muted && entry.archived) || undefined,
      cleared: undefined,
    };
    if (event.from === me)
      return event.behind ? arrived : { ...arrived, read_seq: event.seq, unread: 0 };
    return { ...arrived, unread: entry.unread + (event.deleted ? 0 : 1) };
  }
  switch (event.type) {
    case "receipt": {
      const { read_seq = 0 } = event;
      if (event.user !== me || read_seq <= entry.read_seq) return undefined;
      return read_seq < lastSeq(entry) ? { read_seq } : { read_seq, unread: 0 };
    }
    case "membership":
      if (changesPeer(event))
        return { peer: event.change === "added" ? event.users[0] : undefined };
      return event.users.includes(me) ? { role: event.role } : undefined;
    case "conversation.updated": {
      const { title, data, join, post, listed, category } = event;
      return { title, data, join, post, listed, category };
    }
    case "join_request":
      if (event.user !== me || entry.role) return undefined;
      return { requested: event.state === "pending" || undefined };
    case "conversation.muted":
      return { muted: event.muted };
    case "conversation.preferences": {
      const { archived, pinned, notify, private_data } = event;
      return { archived: archived || undefined, pinned: pinned || undefined, notify, private_data };
    }
    case "conversation.unread":
      return { read_seq: event.read_seq, unread: event.unread ?? entry.unread };
    case "conversation.cleared":
      if (event.last_seq < lastSeq(entry)) return undefined;
      return { cleared: true, last: undefined, read_seq: event.last_seq, unread: 0 };
    case "conversation.frozen":
      return { frozen: event.frozen || undefined };
    default: {
      const last = entry.last && revised(entry.last, event);
      return last === entry.last ? undefined : { last };
    }
  }
}

/**
 * @param {Conversation} entry As it was before the event.
 * @param {Event} event
 * @param {string} me
 */
function leavesCountUnknown(entry, event, me) {
  if (event.type === "message.deleted") return event.seq > entry.read_seq;
  if (event.type === "conversation.unread") return event.unread === undefined || !entry.last;
  if (event.type !== "receipt" || event.user !== me) return false;
  const { read_seq = 0 } = event;
  return read_seq > entry.read_seq && read_seq < lastSeq(entry);
}

/**
 * Drops undefined fields, so that an entry equals the one that the server would return.
 * @param {object} object
 */
function defined(object) {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
}
