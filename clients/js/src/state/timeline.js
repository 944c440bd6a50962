// What a conversation view shows.

/** @import { TidingsError } from "../errors.js" */
/** @import { Outgoing } from "../send-types.js" */
/** @import { Conversation, HistoryChange, JoinRequest, Member, Message, Occupancy } from "../protocol.js" */

/**
 * Where a timeline is opened or moved: its first unread message, its end, or a message's `seq`.
 * @typedef {"unread" | "latest" | number} Place
 */

/**
 * @template [Body=any]
 * @typedef {object} Timeline
 * @property {Conversation<Body> | undefined} entry Absent before a direct conversation's first
 *   message.
 * @property {readonly Message<Body>[]} messages Oldest first, with none left out between them. In a
 *   thread, and with the option `topLevel`, their `seq`s are not consecutive.
 * @property {Message<Body> | undefined} root In a thread, the message that it is about.
 * @property {boolean} following In a thread, whether the user follows it.
 * @property {readonly HistoryChange[]} changes Who joined, left or renamed, oldest first. Each
 *   belongs after the message `last_seq`.
 * @property {readonly Message<Body>[]} quotes Messages outside `messages` that are replied to.
 * @property {readonly Outgoing<Body>[]} pending The user's sends that are not among the messages:
 *   those that wait, and those with an `error`.
 * @property {{ seq: number, count: number } | undefined} newMessages Where to draw the line above
 *   what the user has missed. It stays in place while they read.
 * @property {number | undefined} firstUnread The first message that is still to be seen. It may not
 *   be loaded.
 * @property {readonly Member[]} members With their marks. Only the loaded pages, in a channel and
 *   in a group of over 1,000.
 * @property {number} memberCount There it is as of the last load of the members.
 * @property {boolean} moreMembers
 * @property {readonly string[]} typing
 * @property {Omit<Occupancy, "conversation"> | undefined} occupancy Who is online in a group or a
 *   channel. Unknown while there is no connection.
 * @property {readonly JoinRequest[]} joinRequests For a group's admins, oldest first.
 * @property {boolean} loaded
 * @property {boolean} seeking The place that was asked for is still to be loaded.
 * @property {boolean} more There is older history.
 * @property {boolean} moreAfter There is newer history, so new messages are not added yet.
 * @property {TidingsError | undefined} error Why it cannot be read.
 */

/**
 * The part of a timeline that comes from the server's pages.
 * @typedef {Pick<Timeline, "messages" | "changes" | "quotes" | "members" | "memberCount" | "loaded"
 *   | "more" | "moreAfter" | "error" | "root" | "following">
 *   & { memberToken?: string, threadReadSeq?: number }} Data
 */

/** @type {Data} */
export const NO_DATA = {
  messages: [],
  root: undefined,
  following: false,
  changes: [],
  quotes: [],
  members: [],
  memberCount: 0,
  loaded: false,
  more: false,
  moreAfter: false,
  error: undefined,
};

/** @type {Timeline} */
export const NO_TIMELINE = {
  ...NO_DATA,
  entry: undefined,
  pending: [],
  newMessages: undefined,
  firstUnread: undefined,
  moreMembers: false,
  seeking: false,
  typing: [],
  occupancy: undefined,
  joinRequests: [],
};

/**
 * Returns a timeline's message, root or quote with this `seq`, such as the one that another replies to.
 * @template [Body=any]
 * @param {Pick<Timeline<Body>, "messages" | "quotes"> & { root?: Message<Body> }} timeline
 * @param {number | undefined} seq
 * @returns {Message<Body> | undefined}
 */
export function messageAt({ messages, quotes, root }, seq = 0) {
  return findSeq(messages, seq) ?? [root, ...quotes].find((one) => one?.seq === seq);
}

/**
 * Returns the index of the first message whose `seq` is at least this, or the length.
 * @param {readonly { seq: number }[]} messages Oldest first.
 * @param {number} seq
 */
export function indexOfSeq(messages, seq) {
  let [low, high] = [0, messages.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((messages[middle]?.seq ?? 0) < seq) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * @param {readonly Message[]} messages Oldest first.
 * @param {number} seq
 */
export function findSeq(messages, seq) {
  const message = messages[indexOfSeq(messages, seq)];
  return message?.seq === seq ? message : undefined;
}

/**
 * Keeps only the newest messages, with their changes and quotes.
 * @param {Data} data
 * @param {number} count
 * @returns {Data}
 */
export function trimmed(data, count) {
  const messages = data.messages.slice(-count);
  const start = messages[0]?.seq ?? 0;
  if (messages.length === data.messages.length) return data;
  const quoted = new Set(messages.map(({ reply_to_seq }) => reply_to_seq));
  return {
    ...data,
    messages,
    more: true,
    changes: data.changes.filter(({ last_seq }) => last_seq >= start),
    quotes: [...data.quotes, ...data.messages].filter(
      ({ seq }) => quoted.has(seq) && !findSeq(messages, seq),
    ),
  };
}
