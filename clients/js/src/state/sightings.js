// Whom the state shows, and where. Where somebody was seen decides if their profile may be read.

/** @import { Conversation, Message } from "../protocol.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { History } from "./history.js" */

/**
 * @typedef {object} Sighting
 * @property {readonly (string | undefined)[]} users
 * @property {string} [conversation] The hint for `profile.get`.
 * @property {string} place A profile that is hidden in one place may show in another.
 */

/** Each hint takes a request of its own, so the rest of a long list goes without. */
const HINTED_ROWS = 20;

/**
 * Returns the sightings, with the most prominent first.
 * @param {ChatCache} cache
 * @param {ReadonlyMap<string, readonly string[]>} typing
 * @returns {Sighting[]}
 */
export function sightingsIn({ entries, histories, account, feed, liveLists }, typing) {
  const { contacts, blocked, invitations } = account.data;
  /** @param {boolean} isOpen */
  const timelines = (isOpen) =>
    histories.all
      .filter(({ openCount }) => isOpen === openCount > 0)
      .flatMap((history) => inHistory(history, entries.get(history.target) ?? history.preview));
  return [
    ...timelines(true),
    ...entries.sorted.map((entry, index) => inRow(entry, index < HINTED_ROWS)),
    ...[...typing].map(([conversation, users]) => ({ users, conversation, place: conversation })),
    ...feed.data.messages.map(({ from, conversation }) => writers([from], conversation)),
    ...liveLists.opened
      .flatMap(({ messages }) => messages)
      .flatMap((message) => inMessages([message], message.conversation)),
    ...invitations.map(({ by, conversation }) => ({ users: [by], place: conversation })),
    { users: contacts, place: "contacts" },
    { users: blocked, place: "blocked" },
    ...timelines(false),
  ];
}

/**
 * All that `sightingsIn` reads. Each is the same object until it changes.
 * @param {ChatCache} cache
 * @returns {unknown[]}
 */
export function sourcesIn({ entries, histories, account, feed, liveLists }) {
  const timelines = histories.all.flatMap(({ data, openCount, room }) => [
    data,
    openCount,
    room.occupancy,
    room.joinRequests,
  ]);
  const lists = liveLists.opened.map(({ data }) => data);
  return [entries.sorted, account.data, feed.data, ...timelines, ...lists];
}

/**
 * @param {Conversation} entry
 * @param {boolean} isHinted
 * @returns {Sighting}
 */
function inRow({ conversation, kind, peer, last }, isHinted) {
  // The server finds a direct conversation with no hint, so all peers share a request.
  if (kind === "direct") return { users: [peer], place: conversation };
  const users = [last?.from];
  return isHinted ? writers(users, conversation) : { users, place: "list" };
}

/**
 * @param {History} history
 * @param {Conversation | undefined} entry
 * @returns {Sighting[]}
 */
function inHistory({ target, data, room, openCount }, entry) {
  if (!entry) return [{ users: [target.to], place: "unbegun" }];
  if (entry.kind === "direct") return [inRow(entry, false)];
  const { conversation, role } = entry;
  /** @type {Message[]} */
  const messages = [...data.messages, ...data.quotes, ...(data.root ? [data.root] : [])];
  const present = openCount > 0 ? [...room.joinRequests, ...data.members] : [];
  const others = [
    ...data.changes.flatMap(({ by, users = [] }) => [by, ...users]),
    ...(room.occupancy?.users ?? []),
    ...present.map(({ user }) => user),
    ...messages.flatMap(({ reactions }) => reactions?.flatMap(({ users }) => users) ?? []),
  ];
  return [
    ...inMessages(messages, conversation),
    { users: others, conversation, place: `${conversation} ${role}` },
  ];
}

/**
 * @param {readonly Message[]} messages
 * @param {string} conversation
 * @returns {Sighting[]}
 */
function inMessages(messages, conversation) {
  const authors = messages.flatMap(({ from, thread }) => [from, ...(thread?.users ?? [])]);
  const named = messages.flatMap(({ mentions = [] }) => (mentions === "all" ? [] : mentions));
  return [
    writers([...new Set(authors)], conversation),
    { users: [...new Set(named)], conversation, place: `${conversation} mentioned` },
  ];
}

/**
 * Writing shows a profile even to those who may not list the members.
 * @param {Sighting["users"]} users
 * @param {string} conversation
 */
function writers(users, conversation) {
  return { users, conversation, place: `${conversation} wrote` };
}
