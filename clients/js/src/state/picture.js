import { Entries } from "./entries.js";
import { Feed } from "./feed.js";
import { History } from "./timeline.js";

/** @import { Bond } from "../bonds.js" */
/** @import { TidingsError } from "../errors.js" */
/** @import { Outgoing } from "../outbox.js" */
/** @import { Event, Message } from "../protocol.js" */
/** @import { Target } from "./entries.js" */

/** Timelines that were closed stay up to date, so that going back is instant and works offline. */
const MOST_CLOSED = 20;

/** All that is known of the user's conversations, and what has to be loaded. No I/O. */
export class Picture {
  entries = new Entries();
  feed = new Feed();
  wantsList = true;
  isLoaded = false;
  /** @type {TidingsError | undefined} */
  error;
  /** The last used last. @type {Map<string, History>} */
  histories = new Map();
  /** By their `id`. @type {Map<string, Outgoing>} */
  pending = new Map();

  /** @param {Target} target */
  historyOf(target) {
    return this.histories.get(keyOf(target)) ?? this.#historiesFor(target)[0];
  }

  /** @param {Target} target */
  open(target) {
    const key = keyOf(target);
    const history = this.histories.get(key) ?? new History(bare(target));
    this.histories.delete(key);
    this.histories.set(key, history);
    // No events come for these, so they may have changed.
    if (history.opened++ === 0 && (history.preview || history.held.error)) history.wants = "latest";
    const closed = [...this.histories].filter(([, { opened }]) => opened === 0);
    for (const [old] of closed.slice(0, -MOST_CLOSED)) this.histories.delete(old);
    return history;
  }

  /**
   * @param {Event} event
   * @param {string} me
   */
  apply(event, me) {
    if (!("conversation" in event)) return;
    const kind =
      "kind" in event ? event.kind : this.entries.get({ conversation: event.conversation })?.kind;
    this.entries.apply(event, me);
    for (const history of this.histories.values()) {
      if (this.entries.idOf(history.target) === event.conversation) history.apply(event, me);
    }
    if (kind === "channel") this.feed.apply(event);
    if (event.type === "message") this.arrived([event], me);
  }

  /**
   * The server takes an erased peer's name off the messages to them bit by bit, and with no event.
   * @param {string | undefined} me
   */
  dropErasedPeers(me) {
    /** @param {Message} message */
    const isNamed = ({ to }) => to !== undefined && to !== me;
    /** @param {Message} message */
    const nameless = ({ to, ...rest }) => rest;
    for (const entry of this.entries.sorted) {
      if (entry.kind !== "direct" || entry.peer !== undefined) continue;
      const { last } = entry;
      if (last && isNamed(last)) this.entries.put({ ...entry, last: nameless(last) });
      for (const history of this.#historiesFor(entry)) {
        const { held } = history;
        if (!held.messages.some(isNamed)) continue;
        const messages = held.messages.map((one) => (isNamed(one) ? nameless(one) : one));
        history.held = { ...held, messages };
      }
    }
  }

  /**
   * Whether a direct conversation is known to have a peer.
   * @param {{ conversation?: string, to?: string }} chat
   * @param {Bond} [bond] It has to be the same person as then.
   */
  hasPeer(chat, bond) {
    const peer = this.entries.get(chat)?.peer;
    if (this.wantsList || peer === undefined) return false;
    if (!bond) return true;
    return this.#historiesFor(chat).some(
      ({ wants, held }) =>
        wants !== "latest" &&
        held.members.some(({ user, joined_at }) => user === peer && joined_at <= bond.at),
    );
  }

  /** What is held stays on show until it is replaced. */
  reset() {
    this.wantsList = true;
    this.feed.reload();
    for (const [key, history] of this.histories) {
      if (history.opened > 0) history.wants = "latest";
      else this.histories.delete(key);
    }
    for (const send of this.pending.values()) if (send.sent) this.pending.delete(send.id);
  }

  /**
   * @param {Outgoing} send
   * @param {string | undefined} me
   */
  track(send, me) {
    const { to } = send.fields;
    // After a reload, the entry of an erased peer does not say that this name leads to it.
    if (to && send.bond) this.entries.pair(to, send.bond.conversation);
    const held = this.#historiesFor(send.fields).map(({ held }) => held);
    const { sent } = send;
    // An accepted send stays only for a timeline that its event has yet to reach.
    const isShown = sent
      ? !this.pending.has(send.id) ||
        held.every(({ loaded, messages }) => !loaded || (messages.at(-1)?.seq ?? 0) >= sent.seq)
      : !send.error && held.some(({ messages }) => messages.some((one) => isOwn(one, send, me)));
    if (isShown || send.error?.code === "withdrawn") this.pending.delete(send.id);
    else this.pending.set(send.id, send);
  }

  /**
   * Messages take the place of their pending sends.
   * @param {readonly Message[]} messages Of one conversation.
   * @param {string} me
   */
  arrived(messages, me) {
    const last = messages.at(-1);
    if (!last) return;
    for (const send of this.pending.values()) {
      const id = send.sent?.conversation ?? this.entries.idOf(send.fields);
      if (id !== last.conversation || send.error) continue;
      const isCovered = send.sent && send.sent.seq <= last.seq;
      if (isCovered || messages.some((one) => isOwn(one, send, me))) this.pending.delete(send.id);
    }
  }

  /**
   * @param {{ conversation?: string, to?: string }} one
   * @param {{ conversation?: string, to?: string }} other
   */
  isSame(one, other) {
    const id = this.entries.idOf(one);
    return id === undefined ? one.to === other.to : id === this.entries.idOf(other);
  }

  /** @param {{ conversation?: string, to?: string }} chat */
  #historiesFor(chat) {
    return [...this.histories.values()].filter(({ target }) => this.isSame(target, chat));
  }
}

/** @param {Target} target */
export function keyOf({ conversation, to }) {
  return conversation ?? `@${to}`;
}

/**
 * Without the other fields of an entry.
 * @param {Target} target
 * @returns {Target}
 */
export function bare({ conversation, to }) {
  return conversation === undefined ? { to } : { conversation };
}

/**
 * @param {Message} message
 * @param {Outgoing} send
 * @param {string | undefined} me
 */
function isOwn(message, send, me) {
  return message.key === send.fields.key && message.from === me;
}
