import { NO_ACCOUNT } from "./account.js";
import { NO_POSTS } from "./feed.js";
import { NO_LIST } from "./list-windows.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Status } from "../listeners.js" */
/** @import { Outgoing } from "../send-types.js" */
/** @import { Conversation, Invitation, Presence, PublicProfile, Settings } from "../protocol.js" */
/** @import { Posts } from "./feed.js" */

/**
 * @template [Body=any]
 * @typedef {object} Snapshot
 * @property {Status} status
 * @property {boolean} loaded The list has been loaded, from the server or from the cache.
 * @property {TidingsError | undefined} error Why the list cannot be loaded.
 * @property {readonly Conversation<Body>[]} conversations Latest first, archived ones included.
 * @property {boolean} more There are older conversations, which `loadMore()` adds.
 * @property {number} unread In all conversations that are not muted, loaded or not.
 * @property {number} unreadMentions In all conversations, muted ones too.
 * @property {readonly Invitation[]} invitations The first 200.
 * @property {Settings | undefined} settings
 * @property {readonly string[]} contacts Sorted.
 * @property {readonly string[]} blocked The users whom this user has blocked, sorted.
 * @property {readonly Outgoing<Body>[]} pending The pending sends of all conversations.
 * @property {ReadonlyMap<string, Presence>} presence By user. Empty while there is no connection.
 * @property {ReadonlyMap<string, PublicProfile>} profiles By user, for everybody whom the state
 *   shows. Empty and hidden ones are left out.
 * @property {ReadonlyMap<string, readonly string[]>} typing The users, by conversation.
 * @property {Posts<Body>} feed Empty until `loadFeed()`.
 */

/** @type {Snapshot} */
export const NO_SNAPSHOT = {
  status: { state: "connecting", throttled: false },
  ...NO_LIST,
  ...NO_ACCOUNT,
  unread: 0,
  unreadMentions: 0,
  pending: [],
  presence: new Map(),
  profiles: new Map(),
  typing: new Map(),
  feed: NO_POSTS,
};
