import { changesPeer } from "./conversation-list.js";
import { membersAfter } from "./members.js";
import { allRevised, mayErase, messageOf } from "./revisions.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Outgoing } from "../send-types.js" */
/** @import { Conversation, Event, Member, Message } from "../protocol.js" */
/** @import { Target } from "./conversation-list.js" */

/**
 * What a conversation view shows.
 * @typedef {object} Timeline
 * @property {Conversation | undefined} entry Absent before a direct conversation's first message.
 * @property {readonly Message[]} messages Oldest first, with no holes.
 * @property {readonly Outgoing[]} pending The user's sends that are not among the messages: those
 *   that wait, and those with an `error`.
 * @property {readonly Member[]} members With their marks. Empty in a channel.
 * @property {readonly string[]} typing
 * @property {boolean} loaded
 * @property {boolean} more There is older history.
 * @property {TidingsError | undefined} error Why it cannot be read.
 */

/** The messages and members of a conversation that the app has opened. */
export class History {
  /** How many callers have it open. */
  openCount = 0;
  /** @type {"latest" | "older" | undefined} */
  wants = "latest";
  /** @type {Pick<Timeline, "messages" | "members" | "loaded" | "more" | "error">} */
  data = { messages: [], members: [], loaded: false, more: false, error: undefined };
  /** The entry of a channel that the user does not follow. @type {Conversation | undefined} */
  preview;
  /**
   * Tombstones to fetch again, by `seq`, because their sender may have been erased.
   * @type {Set<number>}
   */
  stale = new Set();

  /** @param {Target} target */
  constructor(target) {
    this.target = target;
  }

  /**
   * Drops the loaded data, because it may be out of date.
   * @param {TidingsError} error
   */
  fail(error) {
    this.data = { messages: [], members: [], more: false, loaded: false, error };
    this.preview = undefined;
    this.stale.clear();
  }

  /**
   * @param {Event} event An event of this conversation.
   * @param {string} me
   */
  apply(event, me) {
    const { messages, members, loaded, error } = this.data;
    const isMine =
      event.type === "membership" && event.change !== "role" && event.users.includes(me);
    // What the user may read has changed, or a block has been lifted.
    if (isMine || changesPeer(event) || event.type === "conversation.deleted" || error) {
      this.wants = "latest";
    } else if (loaded) {
      if ("seq" in event && mayErase(event, messages[event.seq - (messages[0]?.seq ?? 0)])) {
        this.stale.add(event.seq);
      }
      const isNew = event.type === "message" && event.seq > (messages.at(-1)?.seq ?? 0);
      this.data = {
        ...this.data,
        messages: isNew ? [...messages, messageOf(event)] : allRevised(messages, event),
        members: membersAfter(members, event),
      };
    }
  }
}
