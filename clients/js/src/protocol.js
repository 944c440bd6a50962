// The wire types. Generated from `tidings schema` by `npm run generate`: do not edit.

/**
 * A frame from the server.
 * @typedef {({ type: "events" } & Events)
 *   | ({ type: "synced" } & Position)
 *   | ({ type: "heartbeat" } & Position)
 *   | ({ type: "reset" } & Reset)
 *   | ({ type: "presence" } & Presences)
 *   | ({ type: "typing" } & Typing)
 *   | ({ type: "error" } & Refusal)} Frame
 */

/**
 * @typedef {object} Blocks
 * @property {string} [next_page_token]
 * @property {Name[]} users
 */

/**
 * @typedef {object} Channel
 * @property {ConversationId} conversation
 * @property {Json} [data]
 * @property {number} followers
 * @property {boolean} following
 * @property {string} title
 */

/**
 * @typedef {object} Channels
 * @property {Channel[]} channels Newest first.
 * @property {string} [next_page_token]
 */

/**
 * @typedef {object} Contacts
 * @property {Presence[]} contacts
 * @property {string} [next_page_token]
 */

/**
 * A conversation as one user sees it.
 * @typedef {object} Conversation
 * @property {number} active_at The time of the last message or of joining, whichever is later. Lists are sorted by it.
 * @property {ConversationId} conversation
 * @property {Json} [data]
 * @property {Name} [external_id] The backend's own name for this group.
 * @property {boolean} [frozen] Only the system writes in it.
 * @property {Kind} kind
 * @property {Message} [last] The last message, if the user may read it.
 * @property {boolean} [managed] Only the backend changes the members, title and data.
 * @property {boolean} muted
 * @property {Name} [peer] The other user of a direct conversation.
 * @property {number} read_seq
 * @property {Role} [role] Left out for the system, and for a channel that the user does not follow.
 * @property {string} [title]
 * @property {number} unread
 */

/**
 * @typedef {string} ConversationId
 */

/**
 * @typedef {object} Conversations
 * @property {Conversation[]} conversations Latest first.
 * @property {string} [next_page_token]
 * @property {number} unread_total The unread messages in all conversations that are not muted, not only those of this page.
 */

/**
 * @typedef {object} Created
 * @property {ConversationId} conversation
 * @property {boolean} [created] With an `external_id`: whether this call made the group.
 */

/**
 * @typedef {object} CurrentSettings
 * @property {Settings} settings
 */

/**
 * @typedef {object} Deleted
 * @property {number} at
 * @property {Name} [by] Left out for the system.
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {number} rev
 * @property {number} seq
 */

/**
 * The conversation is gone, with its history and its members.
 * @typedef {object} Dissolved
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 */

/**
 * @typedef {Record<string, never>} Done
 */

/**
 * @typedef {object} Edited
 * @property {number} at
 * @property {Json} [body] The new body. During a catch-up it is the latest body, and is left out if the message has been deleted since.
 * @property {ConversationId} conversation
 * @property {boolean} [deleted]
 * @property {EventId} id
 * @property {number} rev
 * @property {number} seq
 */

/**
 * @typedef {"bad_request" | "unauthorized" | "forbidden" | "not_found" | "conflict" | "too_large" | "limit_reached" | "rate_limited"
 *   | "unavailable"} ErrorCode
 */

/**
 * @typedef {({ type: "message" } & Message)
 *   | ({ type: "message.edited" } & Edited)
 *   | ({ type: "message.deleted" } & Deleted)
 *   | ({ type: "reaction" } & Reacted)
 *   | ({ type: "receipt" } & Receipt)
 *   | ({ type: "membership" } & Membership)
 *   | ({ type: "conversation.updated" } & Updated)
 *   | ({ type: "conversation.muted" } & Muted)
 *   | ({ type: "conversation.frozen" } & Frozen)
 *   | ({ type: "conversation.deleted" } & Dissolved)
 *   | ({ type: "contact" } & Relation)
 *   | ({ type: "block" } & Relation)
 *   | ({ type: "settings" } & SettingsChanged)} Event
 */

/**
 * A 64-bit number, as text.
 * @typedef {string} EventId
 */

/**
 * @typedef {object} Events
 * @property {string} cursor
 * @property {Event[]} events
 */

/**
 * @typedef {object} Feed
 * @property {Message[]} messages Newest first.
 * @property {string} [next_page_token]
 */

/**
 * While it is frozen, only the system writes in a conversation.
 * @typedef {object} Frozen
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {boolean} frozen
 * @property {EventId} id
 */

/**
 * Which of a group's messages a new member may read.
 * @typedef {"joined" | "all"} History
 */

/**
 * Any JSON value, passed on unchanged.
 * @typedef {any} Json
 */

/**
 * @typedef {"direct" | "group" | "channel"} Kind
 */

/**
 * @typedef {object} Limits
 * @property {number} body_bytes
 * @property {number} frame_bytes
 * @property {number} page_items
 * @property {Record<string, Quota>} quotas The quotas by action. The keys are plain text, so that an old client can ignore a new action.
 * @property {number} watches
 */

/**
 * @typedef {object} Marked
 * @property {number} delivered_seq
 * @property {number} read_seq
 */

/**
 * @typedef {object} Member
 * @property {number} delivered_seq
 * @property {number} joined_at
 * @property {number} [read_seq] Left out for others if the member has turned read receipts off.
 * @property {Role} role
 * @property {Name} user
 */

/**
 * @typedef {"added" | "removed" | "role"} MemberChange
 */

/**
 * @typedef {object} Members
 * @property {Member[]} members
 * @property {string} [next_page_token]
 */

/**
 * @typedef {object} Membership
 * @property {number} at
 * @property {Name} [by] Who made the change. Left out for the system, and when a role passes by succession.
 * @property {MemberChange} change
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {Kind} kind
 * @property {number} last_seq The last message before the change.
 * @property {Role} [role] Their role from here on, unless they were removed.
 * @property {Name[]} users
 */

/**
 * @typedef {object} Message
 * @property {number} at
 * @property {Json} [body]
 * @property {ConversationId} conversation
 * @property {boolean} [deleted]
 * @property {number} [edited_at]
 * @property {Name} [from] Left out for the system, and once the sender has been erased.
 * @property {EventId} id
 * @property {Name} [key]
 * @property {Reaction[]} [reactions] Sorted by `reaction`.
 * @property {number} [reply_to_seq]
 * @property {number} [rev] The revision, which counts edits, reactions and the deletion. The message already includes every event whose `rev` is no higher.
 * @property {number} seq
 * @property {boolean} [system] Whether the app's backend sent it as the system, with no user.
 * @property {Name} [to] In a direct conversation, the other user.
 */

/**
 * @typedef {object} Messages
 * @property {Message[]} messages Oldest first.
 * @property {boolean} more Whether there are more messages in the requested direction.
 */

/**
 * @typedef {object} Muted
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {boolean} muted
 */

/**
 * Any text of 1 to 128 bytes in UTF-8.
 * @typedef {string} Name
 */

/**
 * @typedef {object} Position
 * @property {string} cursor
 */

/**
 * @typedef {object} Presence
 * @property {number} [last_seen]
 * @property {PresenceState} state
 * @property {Name} user
 */

/**
 * A user's state is the highest among their devices, from `offline` through `away` to `online`.
 * @typedef {"offline" | "away" | "online"} PresenceState
 */

/**
 * @typedef {object} Presences
 * @property {Presence[]} users
 */

/**
 * A token bucket: `burst` requests at once, refilled at `rate`.
 * @typedef {object} Quota
 * @property {number} burst
 * @property {Rate} rate
 */

/**
 * Such as 20/s, 30/m or 100/h.
 * @typedef {string} Rate
 */

/**
 * @typedef {object} Reacted
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {number} count How many users have this reaction after the change.
 * @property {EventId} id
 * @property {boolean} on
 * @property {Name} reaction
 * @property {number} rev
 * @property {number} seq
 * @property {Name} [user] Who reacted. In a channel it is left out unless it is the reader.
 */

/**
 * @typedef {object} Reaction
 * @property {number} count
 * @property {Name} reaction
 * @property {Name[]} users The users who reacted, sorted. In a channel it lists only the reader, if they reacted.
 */

/**
 * @typedef {object} Receipt
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {number} delivered_seq
 * @property {EventId} id
 * @property {number} [read_seq] Left out for others if the user has turned read receipts off.
 * @property {Name} user
 */

/**
 * @typedef {object} Refreshed
 * @property {number} expires_at
 * @property {number} expires_in_ms
 */

/**
 * @typedef {object} Refusal
 * @property {ErrorCode} code
 * @property {string} [field]
 * @property {string} message
 * @property {Json} [ref]
 * @property {number} [retry_after_ms]
 */

/**
 * A user was put on one of the reader's lists, or taken off it.
 * @typedef {object} Relation
 * @property {number} at
 * @property {EventId} id
 * @property {boolean} on
 * @property {Name} user
 */

/**
 * @typedef {object} Reset
 * @property {string} cursor
 * @property {string} reason `expired` or `rewound`.
 */

/**
 * Where a connection's events start.
 * @typedef {"cursor" | "device" | "new" | "now"} Resumed
 */

/**
 * @typedef {object} Revised
 * @property {number} rev
 */

/**
 * A member's role, from the fewest permissions to the most.
 * @typedef {"member" | "admin" | "owner"} Role
 */

/**
 * @typedef {object} Sent
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {number} seq
 */

/**
 * @typedef {object} Settings
 * @property {Visibility} presence
 * @property {boolean} read_receipts
 */

/**
 * @typedef {object} SettingsChanged
 * @property {number} at
 * @property {EventId} id
 * @property {Settings} settings
 */

/**
 * @typedef {"now"} Start
 */

/**
 * @typedef {object} Typing
 * @property {ConversationId} conversation
 * @property {Name} [to] In a direct conversation, the other user. Its id is unknown before its first message.
 * @property {Name} user
 */

/**
 * The title or data changed. The event has the new values of both.
 * @typedef {object} Updated
 * @property {number} at
 * @property {Name} [by] Left out for the system.
 * @property {ConversationId} conversation
 * @property {Json} [data]
 * @property {EventId} id
 * @property {string} [title]
 */

/**
 * Who sees a user's presence.
 * @typedef {"everyone" | "contacts" | "nobody"} Visibility
 */

/**
 * @typedef {object} Welcome
 * @property {string[]} [denied] The request types that this server denies to clients. It may also list `direct.start` and `channel.browse`.
 * @property {number} expires_at
 * @property {number} expires_in_ms The time left until `expires_at`, for a device whose clock is wrong.
 * @property {number} heartbeat_ms
 * @property {Limits} limits
 * @property {Resumed} resumed
 * @property {Name} user
 */

/**
 * Saves a cursor for this device.
 * @typedef {object} AckFields
 * @property {string} cursor
 */

/**
 * Blocks a user.
 * @typedef {object} BlockAddFields
 * @property {Name} user
 */

/**
 * Lists the blocked users.
 * @typedef {object} BlockListFields
 * @property {number} [limit]
 * @property {string} [page_token]
 */

/**
 * Unblocks a user.
 * @typedef {object} BlockRemoveFields
 * @property {Name} user
 */

/**
 * Creates a channel.
 * @typedef {object} ChannelCreateFields
 * @property {Json} [data]
 * @property {Name} [key]
 * @property {string} title
 */

/**
 * Follows a channel.
 * @typedef {object} ChannelFollowFields
 * @property {ConversationId} conversation
 */

/**
 * Lists all channels, or those that the user follows, newest first.
 * @typedef {object} ChannelListFields
 * @property {boolean} [following]
 * @property {number} [limit]
 * @property {string} [page_token]
 */

/**
 * Stops following a channel.
 * @typedef {object} ChannelUnfollowFields
 * @property {ConversationId} conversation
 */

/**
 * Adds a contact.
 * @typedef {object} ContactAddFields
 * @property {Name} user
 */

/**
 * Lists the contacts, with their presence.
 * @typedef {object} ContactListFields
 * @property {number} [limit]
 * @property {string} [page_token]
 */

/**
 * Removes a contact.
 * @typedef {object} ContactRemoveFields
 * @property {Name} user
 */

/**
 * Reads one conversation.
 * @typedef {object} ConversationGetFields
 * @property {ConversationId} [conversation]
 * @property {Name} [to]
 */

/**
 * Lists the user's conversations, latest first.
 * @typedef {object} ConversationListFields
 * @property {number} [limit]
 * @property {string} [page_token]
 */

/**
 * Mutes a conversation, or with `muted: false` unmutes it.
 * @typedef {object} ConversationMuteFields
 * @property {ConversationId} [conversation]
 * @property {boolean} [muted]
 * @property {Name} [to]
 */

/**
 * Changes the title or data. An empty title and `null` data remove them.
 * @typedef {object} ConversationUpdateFields
 * @property {ConversationId} [conversation]
 * @property {Json} [data]
 * @property {string} [title]
 * @property {Name} [to]
 */

/**
 * Lists the posts of all followed channels, newest first.
 * @typedef {object} FeedListFields
 * @property {number} [limit]
 * @property {string} [page_token]
 */

/**
 * Creates a group. With `external_id` it finds the group if it exists.
 * @typedef {object} GroupCreateFields
 * @property {Json} [data]
 * @property {Name} [external_id] Only from the backend: its own name for the group, such as an order number.
 * @property {History} [history]
 * @property {Name} [key]
 * @property {boolean} [managed] Only from the backend: clients cannot change the members, title or data.
 * @property {Name[]} members
 * @property {string} [title]
 */

/**
 * Authenticates the connection, and says where its events resume.
 * @typedef {object} HelloFields
 * @property {string} [cursor]
 * @property {Name} [device]
 * @property {PresenceState} [presence]
 * @property {Start} [start]
 * @property {string} token
 */

/**
 * Adds users to a group.
 * @typedef {object} MemberAddFields
 * @property {ConversationId} [conversation]
 * @property {Role} [role]
 * @property {Name} [to]
 * @property {Name[]} users
 */

/**
 * Lists the members, with their receipts.
 * @typedef {object} MemberListFields
 * @property {ConversationId} [conversation]
 * @property {number} [limit]
 * @property {string} [page_token]
 * @property {Name} [to]
 */

/**
 * Removes users from a group or channel.
 * @typedef {object} MemberRemoveFields
 * @property {ConversationId} [conversation]
 * @property {Name} [to]
 * @property {Name[]} users
 */

/**
 * Gives members a role.
 * @typedef {object} MemberRoleFields
 * @property {ConversationId} [conversation]
 * @property {Role} role
 * @property {Name} [to]
 * @property {Name[]} users
 */

/**
 * Deletes a message, which keeps its `seq`.
 * @typedef {object} MessageDeleteFields
 * @property {ConversationId} [conversation]
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Replaces a message's body.
 * @typedef {object} MessageEditFields
 * @property {Json} body
 * @property {ConversationId} [conversation]
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Reads a page of the history.
 * @typedef {object} MessageListFields
 * @property {number} [after_seq]
 * @property {number} [before_seq]
 * @property {ConversationId} [conversation]
 * @property {number} [limit]
 * @property {Name} [to]
 */

/**
 * Adds a reaction, or with `on: false` takes it back.
 * @typedef {object} MessageReactFields
 * @property {ConversationId} [conversation]
 * @property {boolean} [on]
 * @property {Name} reaction
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Sends a message. Name the conversation with either `conversation` or `to`.
 * @typedef {object} MessageSendFields
 * @property {Name} [after_key]
 * @property {Json} body
 * @property {ConversationId} [conversation]
 * @property {Name} [key]
 * @property {number} [reply_to_seq]
 * @property {Name} [to]
 */

/**
 * Sets this connection `online` or `away`.
 * @typedef {object} PresenceSetFields
 * @property {PresenceState} state
 */

/**
 * Ends watches.
 * @typedef {object} PresenceUnwatchFields
 * @property {Name[]} users
 */

/**
 * Gives the users' presence, and from then on its changes.
 * @typedef {object} PresenceWatchFields
 * @property {Name[]} users
 */

/**
 * Marks messages as delivered or read.
 * @typedef {object} ReceiptMarkFields
 * @property {ConversationId} [conversation]
 * @property {number} [delivered_seq]
 * @property {number} [read_seq]
 * @property {Name} [to]
 */

/**
 * Reads the privacy settings.
 * @typedef {Record<string, never>} SettingsGetFields
 */

/**
 * Changes the privacy settings.
 * @typedef {object} SettingsSetFields
 * @property {Visibility} [presence]
 * @property {boolean} [read_receipts]
 */

/**
 * Replaces the token with a newer one of the same user.
 * @typedef {object} TokenRefreshFields
 * @property {string} token
 */

/**
 * Tells the other members that the user is typing.
 * @typedef {object} TypingFields
 * @property {ConversationId} [conversation]
 * @property {Name} [to]
 */

/**
 * @typedef {{
 *   "ack": { fields: AckFields, answer: Done },
 *   "block.add": { fields: BlockAddFields, answer: Done },
 *   "block.list": { fields: BlockListFields, answer: Blocks },
 *   "block.remove": { fields: BlockRemoveFields, answer: Done },
 *   "channel.create": { fields: ChannelCreateFields, answer: Created },
 *   "channel.follow": { fields: ChannelFollowFields, answer: Done },
 *   "channel.list": { fields: ChannelListFields, answer: Channels },
 *   "channel.unfollow": { fields: ChannelUnfollowFields, answer: Done },
 *   "contact.add": { fields: ContactAddFields, answer: Done },
 *   "contact.list": { fields: ContactListFields, answer: Contacts },
 *   "contact.remove": { fields: ContactRemoveFields, answer: Done },
 *   "conversation.get": { fields: ConversationGetFields, answer: Conversation },
 *   "conversation.list": { fields: ConversationListFields, answer: Conversations },
 *   "conversation.mute": { fields: ConversationMuteFields, answer: Done },
 *   "conversation.update": { fields: ConversationUpdateFields, answer: Done },
 *   "feed.list": { fields: FeedListFields, answer: Feed },
 *   "group.create": { fields: GroupCreateFields, answer: Created },
 *   "hello": { fields: HelloFields, answer: Welcome },
 *   "member.add": { fields: MemberAddFields, answer: Done },
 *   "member.list": { fields: MemberListFields, answer: Members },
 *   "member.remove": { fields: MemberRemoveFields, answer: Done },
 *   "member.role": { fields: MemberRoleFields, answer: Done },
 *   "message.delete": { fields: MessageDeleteFields, answer: Revised },
 *   "message.edit": { fields: MessageEditFields, answer: Revised },
 *   "message.list": { fields: MessageListFields, answer: Messages },
 *   "message.react": { fields: MessageReactFields, answer: Revised },
 *   "message.send": { fields: MessageSendFields, answer: Sent },
 *   "presence.set": { fields: PresenceSetFields, answer: Done },
 *   "presence.unwatch": { fields: PresenceUnwatchFields, answer: Done },
 *   "presence.watch": { fields: PresenceWatchFields, answer: Presences },
 *   "receipt.mark": { fields: ReceiptMarkFields, answer: Marked },
 *   "settings.get": { fields: SettingsGetFields, answer: CurrentSettings },
 *   "settings.set": { fields: SettingsSetFields, answer: CurrentSettings },
 *   "token.refresh": { fields: TokenRefreshFields, answer: Refreshed },
 *   "typing": { fields: TypingFields, answer: Done },
 * }} Requests
 */

export {};
