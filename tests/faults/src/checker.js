// Checks a record against the eight guarantees. It knows the public protocol, and nothing of the
// server.

import { changeOf, SITUATIONS, Spans } from "./spans.js";

/** @import { Entry, EventSummary } from "./record.js" */

/**
 * @typedef {object} Message
 * @property {string} key
 * @property {string} conversation
 * @property {string} body
 * @property {string} [after] the key that its sender sent before it, in the same conversation
 * @property {string} [keylessBy] the device, if it left the key out
 * @property {number} [seq] as first answered or seen
 * @property {string} [id]
 * @property {string} [edit]
 * @property {boolean} [isAccepted]
 * @property {boolean} [isEditAccepted]
 * @property {unknown} [stored] its body in the final history
 * @typedef {object} Conversation
 * @property {string[]} members who belong to it from before its first message to the end
 * @property {string[]} visitors who join and leave, and belong to it at the end
 * @property {Spans} [spans] if it is a room
 * @property {Message[]} bySeq
 * @property {number} stored
 * @property {number[]} edited
 * @typedef {object} View What a device has seen of a conversation.
 * @property {number} seq
 * @property {bigint} id
 * @property {Set<number>} edited
 * @property {boolean} isMember
 * @property {Set<string>} ids of a room's events other than messages
 */

export const GUARANTEES = {
  stored: "1. Accepted means stored",
  whole: "2. All or none",
  once: "3. No gap, no repeat",
  order: "4. One order",
  retries: "5. Retries are safe",
  ghosts: "6. No ghosts",
  budget: "7. One budget",
  bounded: "8. Bounded",
  works: "The service works",
};

const MAX_MIB = 1024;
const EXAMPLES = 5;

export class Checker {
  /** @type {Map<string, Message>} */
  #messages = new Map();
  /** @type {Map<string, Conversation>} */
  #conversations = new Map();
  /** @type {Map<string, {user: string, views: Map<string, View>}>} */
  #devices = new Map();
  #ids = new Set();
  /**
   * By device and conversation, the last accepted send without a key.
   * @type {Map<string, number>}
   */
  #keyless = new Map();
  #missing = new Set(["history", "presence", "budget", "memory", "size", "end"]);
  /** @type {Set<string>} */
  #covered = new Set();
  /** @type {Map<keyof typeof GUARANTEES, {count: number, examples: string[]}>} */
  #broken = new Map();

  /** @param {Entry} entry */
  add(entry) {
    this.#missing.delete(entry.t);
    switch (entry.t) {
      case "conversation":
        return this.#conversations.set(entry.conversation, {
          members: entry.members,
          visitors: entry.visitors ?? [],
          spans: entry.visitors && new Spans(),
          bySeq: [],
          stored: 0,
          edited: [],
        });
      case "size":
      case "moved":
        return mustGet(this.#conversations, entry.conversation).spans?.note(entry);
      case "device":
        return this.#devices.set(entry.device, { user: entry.user, views: new Map() });
      case "sent":
        return this.#messages.set(entry.key, { ...entry });
      case "accepted":
        return this.#accept(mustGet(this.#messages, entry.key), entry.seq, entry.id);
      case "edit":
        return Object.assign(mustGet(this.#messages, entry.key), { edit: entry.body });
      case "edited":
        return Object.assign(mustGet(this.#messages, entry.key), { isEditAccepted: true });
      case "saw":
        return entry.events.map((event) => this.#checkEvent(entry.device, event));
      case "history":
        return entry.messages.map((message) => this.#checkListed(message));
      case "reset":
        return this.#fail("once", `${entry.device} got a reset, though nothing expired`);
      case "presence":
        return Object.entries(entry.shown)
          .filter(([, state]) => state !== entry.expected)
          .map(([user, state]) => this.#fail("ghosts", `${user} is ${state} after ${entry.ms} ms`));
      case "budget": {
        const allowed = entry.burst + Math.ceil((entry.rate * entry.ms) / 1000);
        const isRight = entry.accepted >= entry.burst && entry.accepted <= allowed;
        return isRight || this.#fail("budget", `${entry.accepted} sends of ${allowed} allowed`);
      }
      case "memory":
        return entry.mib <= MAX_MIB || this.#fail("bounded", `${entry.node}: ${entry.mib} MiB`);
      case "trouble":
        return this.#fail("works", entry.what);
    }
  }

  /** Returns the guarantees that were broken, each with how often and the first examples. */
  finish() {
    for (const kind of this.#missing) this.#fail("works", `the record has no ${kind} entry`);
    if (!this.#missing.has("history")) {
      for (const message of this.#messages.values()) this.#checkStored(message);
      for (const device of this.#devices.keys()) this.#checkComplete(device);
      for (const situation of Object.values(SITUATIONS)) {
        if (!this.#covered.has(situation)) this.#fail("works", `no large group had ${situation}`);
      }
    }
    return this.#broken;
  }

  /** @param {keyof typeof GUARANTEES} guarantee @param {string} what */
  #fail(guarantee, what) {
    const found = this.#broken.get(guarantee) ?? { count: 0, examples: [] };
    if (found.count++ < EXAMPLES) found.examples.push(what);
    this.#broken.set(guarantee, found);
  }

  /** @param {Message} message @param {number} seq @param {string} id */
  #accept(message, seq, id) {
    message.isAccepted = true;
    this.#checkPosition(message, seq, id);
    if (!message.keylessBy) return;
    const sender = `${message.keylessBy} ${message.conversation}`;
    if (seq <= (this.#keyless.get(sender) ?? 0)) {
      this.#fail("order", `${message.key} overtook the send before it`);
    }
    this.#keyless.set(sender, seq);
  }

  /**
   * All answers, events and lists must agree on a message's `seq` and id.
   * @param {Message} message
   * @param {number} seq
   * @param {string} id
   */
  #checkPosition(message, seq, id) {
    const { bySeq } = mustGet(this.#conversations, message.conversation);
    if (message.id === undefined) {
      if (this.#ids.has(id)) this.#fail("order", `the id ${id} was given twice`);
      this.#ids.add(id);
      Object.assign(message, { seq, id });
    } else if (message.seq !== seq || message.id !== id) {
      this.#fail("retries", `${message.key} is ${message.seq}/${message.id} and ${seq}/${id}`);
    }
    bySeq[seq] ??= message;
    if (bySeq[seq] !== message) {
      this.#fail("order", `${bySeq[seq].key} and ${message.key} both have seq ${seq}`);
    }
  }

  /** @param {EventSummary} summary */
  #matchToSend([, conversation, seq, id, key, body]) {
    const message = this.#messages.get(key ?? "");
    if (
      message?.conversation !== conversation ||
      ![message.body, message.edit].includes(`${body}`)
    ) {
      return this.#fail("stored", `nobody sent ${key} with the body ${body} to ${conversation}`);
    }
    this.#checkPosition(message, seq, id);
    return message;
  }

  /** @param {string} device @param {EventSummary} event */
  #checkEvent(device, event) {
    const [type, id, seq, eventId, , body] = event;
    const { user, views } = mustGet(this.#devices, device);
    const conversation = this.#conversations.get(id);
    if (!conversation || !belongsTo(conversation, user)) {
      return this.#fail("whole", `${device} got an event of ${id}, and is no member`);
    }
    const view = views.get(id) ?? emptyView(!conversation.spans);
    views.set(id, view);
    if (BigInt(eventId) <= view.id)
      this.#fail("order", `${device} got ${eventId} after ${view.id}`);
    view.id = BigInt(eventId);
    if (conversation.spans) this.#followSpans(device, conversation.spans, view, event);
    if (type !== "message" && type !== "message.edited") return;
    if (type === "message") {
      if (seq !== view.seq + 1)
        this.#fail("once", `${device} got ${seq} after ${view.seq} in ${id}`);
      view.seq = seq;
      this.#matchToSend(event);
    } else if (view.edited.has(seq)) {
      this.#fail("once", `${device} got the edit of ${seq} in ${id} twice`);
    } else if (seq > view.seq || conversation.bySeq[seq]?.edit !== body) {
      this.#fail("order", `${device} got an edit of ${seq} in ${id} that does not fit`);
    } else {
      view.edited.add(seq);
    }
  }

  /** @param {string} device @param {Spans} spans @param {View} view @param {EventSummary} event */
  #followSpans(device, spans, view, event) {
    const [type, id, seq, eventId] = event;
    const { user } = mustGet(this.#devices, device);
    const change = changeOf(user, event);
    if (view.ids.has(eventId)) this.#fail("once", `${device} got ${eventId} twice`);
    if (view.isMember === (change === "added")) {
      const state = view.isMember ? "a member already" : "no member";
      this.#fail("whole", `${device} got the ${type} ${eventId} of ${id}, and is ${state}`);
    }
    if (change === "added") Object.assign(view, { isMember: true, seq });
    if (type === "membership" && seq !== view.seq) {
      this.#fail("once", `${device} got ${eventId} after ${view.seq} and not ${seq} in ${id}`);
    }
    if (change === "removed") view.isMember = false;
    if (type === "message") return;
    view.ids.add(eventId);
    spans.add(user, event);
  }

  /** @param {EventSummary} listed */
  #checkListed(listed) {
    const [, id, seq, , , body] = listed;
    const conversation = mustGet(this.#conversations, id);
    if (seq !== conversation.stored + 1) {
      this.#fail("order", `the history of ${id} has ${seq} after ${conversation.stored}`);
    }
    conversation.stored = seq;
    const message = this.#matchToSend(listed);
    if (message) message.stored = body;
    if (message?.edit === body) conversation.edited.push(seq);
  }

  /** @param {Message} message */
  #checkStored({ key, seq, after, stored, edit, isAccepted, isEditAccepted }) {
    if (seq === undefined) return;
    if (stored === undefined) {
      this.#fail(
        isAccepted ? "stored" : "whole",
        `${key} had seq ${seq}, and is not in the history`,
      );
    } else if (isEditAccepted && stored !== edit) {
      this.#fail("stored", `the edit of ${key} is not in the history`);
    }
    if (after && (mustGet(this.#messages, after).seq ?? seq) >= seq) {
      this.#fail("order", `${key} overtook ${after}`);
    }
  }

  /** @param {string} device */
  #checkComplete(device) {
    const { user, views } = mustGet(this.#devices, device);
    for (const [id, conversation] of this.#conversations) {
      if (!belongsTo(conversation, user)) continue;
      const { members, spans, stored, edited } = conversation;
      const view = views.get(id) ?? emptyView(false);
      for (const flaw of spans?.check(user, view.ids, this.#covered) ?? []) {
        this.#fail("whole", `${device} ${flaw} in ${id}`);
      }
      if (view.seq !== stored) {
        this.#fail("whole", `${device} got ${view.seq} of the ${stored} messages in ${id}`);
      }
      if (!members.includes(user)) continue;
      if (view.edited.size !== edited.length || edited.some((seq) => !view.edited.has(seq))) {
        this.#fail("whole", `${device} got ${view.edited.size} of ${edited.length} edits in ${id}`);
      }
    }
  }
}

/** @param {Conversation} conversation @param {string} user */
function belongsTo({ members, visitors }, user) {
  return members.includes(user) || visitors.includes(user);
}

/** @param {boolean} isMember @returns {View} */
function emptyView(isMember) {
  return { seq: 0, id: 0n, edited: new Set(), isMember, ids: new Set() };
}

/** @template T @param {Map<string, T>} map @param {string} name */
function mustGet(map, name) {
  const found = map.get(name);
  if (found === undefined) throw new Error(`the record uses ${name} before it introduces it`);
  return found;
}
