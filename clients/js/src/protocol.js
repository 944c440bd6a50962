// The wire types. Generated from `tidings schema` by `npm run generate`: do not edit.

/**
 * A frame from the server.
 * @template [Body=any]
 * @typedef {({ type: "events" } & Events<Body>)
 *   | ({ type: "synced" } & Position)
 *   | ({ type: "heartbeat" } & Position)
 *   | ({ type: "reset" } & Reset)
 *   | ({ type: "presence" } & Presences)
 *   | ({ type: "typing" } & Typing)
 *   | ({ type: "signal" } & Signal)
 *   | ({ type: "message.delta" } & Delta)
 *   | ({ type: "profile" } & PublicProfile)
 *   | ({ type: "occupancy" } & Occupancy)
 *   | ({ type: "error" } & Refusal)} Frame
 */

/**
 * @typedef {object} Appended
 * @property {number} offset The length of the text now, in UTF-8 bytes. The next append starts here.
 */

/**
 * @typedef {object} Attachment
 * @property {AttachmentId} attachment
 * @property {string} content_type
 * @property {number} [height]
 * @property {string} name Any text, as the sender gave it. It is not safe as a path.
 * @property {string} [placeholder] A few pixels of the picture, as a `data:` URL, to stretch until the thumbnail is there.
 * @property {number} size In bytes.
 * @property {number} [width] Of a picture, in pixels, as it is shown.
 */

/**
 * One use of a file: in a message, or as an avatar.
 * @typedef {string} AttachmentId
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
 * The messages up to `last_seq` are hidden from the user.
 * @typedef {object} Cleared
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {number} last_seq
 */

/**
 * @typedef {object} Contacts
 * @property {Presence[]} contacts
 * @property {string} [next_page_token]
 */

/**
 * A conversation as one user sees it.
 * @template [Body=any]
 * @typedef {object} Conversation
 * @property {number} active_at The time of the last message or of joining, whichever is later. Lists are sorted by it.
 * @property {boolean} [archived] A new message ends it, unless the conversation is muted.
 * @property {Name} [category]
 * @property {boolean} [cleared] The user has cleared it and no message has come since, so lists leave it out.
 * @property {ConversationId} conversation
 * @property {Json} [data]
 * @property {Name} [external_id] The backend's own name for this group.
 * @property {boolean} [frozen] Only the system writes in it.
 * @property {JoinRule} [join] Left out for `invite`.
 * @property {Kind} kind
 * @property {Message<Body>} [last] The last message, if the user may read it.
 * @property {boolean} [listed] Whether this group is in the directory.
 * @property {boolean} [managed] Only the backend changes the members, title and data.
 * @property {number} [members] For a user who is not in it: how many members or followers it has.
 * @property {boolean} muted
 * @property {Notify} [notify] Left out until the user sets it.
 * @property {Name} [peer] The other user of a direct conversation.
 * @property {boolean} [pinned]
 * @property {PostRule} [post] Left out for `members`.
 * @property {Json} [private_data] Only this user sees it.
 * @property {number} read_seq
 * @property {boolean} [readable] For a user who is not in it: whether they may read its messages.
 * @property {boolean} [requested] The user has asked to join it, and waits for an answer.
 * @property {number} [restricted_until] When that ends. Left out if it has no end.
 * @property {RestrictionKind} [restriction] The user is timed out or banned here.
 * @property {Role} [role] Left out for the system, and for a user who is not in it.
 * @property {number} [slow_mode_ms] The least time between two messages of a member who is no admin.
 * @property {string} [title]
 * @property {number} unread Replies are not counted here, but in their threads.
 * @property {number} unread_mentions The unread messages and replies that mention the user.
 */

/**
 * @typedef {string} ConversationId
 */

/**
 * @template [Body=any]
 * @typedef {object} Conversations
 * @property {Conversation<Body>[]} conversations Latest first.
 * @property {number} mention_total The unread mentions in all conversations, muted ones too.
 * @property {string} [next_page_token]
 * @property {number} unread_total The unread messages in all conversations that are not muted, not only those of this page.
 */

/**
 * @typedef {object} Created
 * @property {ConversationId} conversation
 * @property {boolean} [created] With an `external_id`: whether this call made the group.
 */

/**
 * @typedef {object} CurrentProfile
 * @property {PublicProfile} profile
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
 * New text of an open message.
 * @typedef {object} Delta
 * @property {ConversationId} conversation
 * @property {number} offset Where `text` begins in the message's `body.text`, in UTF-8 bytes.
 * @property {number} seq
 * @property {string} text
 */

/**
 * @typedef {object} Directory
 * @property {Listed[]} conversations
 * @property {string} [next_page_token]
 */

/**
 * @typedef {"new" | "trending"} DirectoryOrder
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
 * Where a file can be fetched for a short time. A URL that begins with `/` is on this server.
 * @typedef {object} Download
 * @property {number} expires_at In Unix milliseconds.
 * @property {number} expires_in_ms The time left until `expires_at`, for a device whose clock is wrong.
 * @property {string} [thumbnail_url]
 * @property {string} url
 */

/**
 * @template [Body=any]
 * @typedef {object} Edited
 * @property {number} at
 * @property {Body} [body] The new body. During a catch-up it is the latest body, and is left out if the message has been deleted since.
 * @property {ConversationId} conversation
 * @property {boolean} [deleted]
 * @property {boolean} [ends_stream] This closes a streamed message, and is no edit by its author.
 * @property {EventId} id
 * @property {Mentions} [mentions] The mentions that go with this body.
 * @property {number} rev
 * @property {number} seq
 * @property {StopReason} [stopped] The message was streamed, and its author did not finish it.
 */

/**
 * @typedef {"bad_request" | "unauthorized" | "forbidden" | "not_found" | "conflict" | "too_large" | "limit_reached" | "rate_limited"
 *   | "unavailable"} ErrorCode
 */

/**
 * @template [Body=any]
 * @typedef {({ type: "message" } & Message<Body>)
 *   | ({ type: "message.edited" } & Edited<Body>)
 *   | ({ type: "message.deleted" } & Deleted)
 *   | ({ type: "reaction" } & Reacted)
 *   | ({ type: "message.pinned" } & Pinned)
 *   | ({ type: "thread.updated" } & ThreadUpdated)
 *   | ({ type: "thread.marked" } & ThreadMarked)
 *   | ({ type: "member.restricted" } & Restricted)
 *   | ({ type: "report" } & ReportChanged)
 *   | ({ type: "receipt" } & Receipt)
 *   | ({ type: "membership" } & Membership)
 *   | ({ type: "conversation.updated" } & Updated)
 *   | ({ type: "conversation.muted" } & Muted)
 *   | ({ type: "conversation.preferences" } & Preferences)
 *   | ({ type: "conversation.unread" } & UnreadChanged)
 *   | ({ type: "conversation.cleared" } & Cleared)
 *   | ({ type: "conversation.invited" } & Invited)
 *   | ({ type: "conversation.frozen" } & Frozen)
 *   | ({ type: "conversation.deleted" } & Dissolved)
 *   | ({ type: "join_request" } & JoinRequested)
 *   | ({ type: "contact" } & Relation)
 *   | ({ type: "block" } & Relation)
 *   | ({ type: "settings" } & SettingsChanged)} Event
 */

/**
 * A 64-bit number, as text.
 * @typedef {string} EventId
 */

/**
 * @template [Body=any]
 * @typedef {object} Events
 * @property {string} cursor
 * @property {Event<Body>[]} events
 */

/**
 * @template [Body=any]
 * @typedef {object} Feed
 * @property {Message<Body>[]} messages Newest first.
 * @property {string} [next_page_token]
 */

/**
 * A thread that the user follows.
 * @template [Body=any]
 * @typedef {object} FollowedThread
 * @property {number} active_at The time of the last reply, or else of the root. The list is sorted by it.
 * @property {ConversationId} conversation
 * @property {number} read_seq The user's read mark in this thread.
 * @property {Message<Body>} [root] Absent if the user may read only later replies.
 * @property {number} thread_seq
 * @property {number} unread
 * @property {number} unread_mentions Those of the unread replies that mention the user.
 */

/**
 * @typedef {object} Forwarded
 * @property {AttachmentId} attachment
 * @property {number} expires_at It is removed unless it is sent by then, in Unix milliseconds.
 */

/**
 * @template [Body=any]
 * @typedef {object} FoundMessages
 * @property {Message<Body>[]} messages Those that the user may read, oldest first.
 * @property {boolean} more Whether the later ones did not fit. Ask for them again.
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
 * Something that a message must have. Each but `link` is a kind of attachment.
 * @typedef {"file" | "image" | "video" | "audio" | "link"} Has
 */

/**
 * One text of a message that has some of the query's words.
 * @typedef {object} Highlight
 * @property {string} field The text's path in the message, such as `body.text` or `attachments.0.name`.
 * @property {HighlightPart[]} parts Joined, they are the text, or for a long one an excerpt with `…` where it is cut.
 */

/**
 * @typedef {object} HighlightPart
 * @property {boolean} [matched]
 * @property {string} text Plain text, never markup.
 */

/**
 * Which of a group's messages a new member may read.
 * @typedef {"joined" | "all"} History
 */

/**
 * @typedef {object} HistoryChange
 * @property {number} at
 * @property {Name} [by] Left out for the system, and once that user has been erased.
 * @property {HistoryChangeKind} change
 * @property {EventId} id The id of the event that told of it.
 * @property {number} last_seq The last message before the change.
 * @property {Role} [role] The users' role from here on, unless they were removed.
 * @property {string} [title] The new title. Left out if it was removed.
 * @property {Name[]} [users]
 */

/**
 * @typedef {"added" | "removed" | "role" | "renamed"} HistoryChangeKind
 */

/**
 * A place in a large group that the user can take with `conversation.join`.
 * @typedef {object} Invitation
 * @property {number} at
 * @property {Name} [by] Left out for the system.
 * @property {ConversationId} conversation
 * @property {Role} role
 * @property {string} [title]
 */

/**
 * @typedef {object} Invitations
 * @property {Invitation[]} invitations
 * @property {string} [next_page_token]
 */

/**
 * An invite link.
 * @typedef {object} Invite
 * @property {number} at
 * @property {Name} [by] Left out for the system.
 * @property {string} code
 * @property {ConversationId} conversation
 * @property {number} [expires_at]
 * @property {number} [max_uses]
 * @property {string} [url] Present if the server has `--invite-url`.
 * @property {number} uses
 */

/**
 * @typedef {object} InvitePreview
 * @property {ConversationId} conversation
 * @property {Json} [data]
 * @property {number} [expires_at]
 * @property {boolean} joined Whether the user is one of them.
 * @property {Kind} kind
 * @property {number} members How many members or followers it has.
 * @property {string} [title]
 */

/**
 * The user is in too many large groups to be added to this one, and may join it instead.
 * @typedef {object} Invited
 * @property {number} at
 * @property {Name} [by] Left out for the system.
 * @property {ConversationId} conversation
 * @property {EventId} id
 */

/**
 * @typedef {object} Invites
 * @property {Invite[]} invites
 * @property {string} [next_page_token]
 */

/**
 * @typedef {object} JoinRequest
 * @property {number} at
 * @property {Name} user
 */

/**
 * @typedef {"pending" | "accepted" | "declined" | "withdrawn"} JoinRequestState
 */

/**
 * A request to join a group was made or settled. Its user and the group's admins get this.
 * @typedef {object} JoinRequested
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {JoinRequestState} state
 * @property {Name} user
 */

/**
 * @typedef {object} JoinRequests
 * @property {string} [next_page_token]
 * @property {JoinRequest[]} requests
 * @property {number} total The requests on all pages.
 */

/**
 * How a user gets into a group, besides being added or following an invite link.
 * @typedef {"invite" | "request" | "open"} JoinRule
 */

/**
 * @typedef {object} Joined
 * @property {ConversationId} conversation
 * @property {boolean} joined False while the user's request waits for an admin.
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
 * @property {number} attachments The files of one message.
 * @property {number} body_bytes
 * @property {number} conversation_watches The conversations that one connection may watch. Zero from a server that cannot watch any.
 * @property {number} file_bytes The largest file. Zero from a server that stores none.
 * @property {number} frame_bytes
 * @property {number} page_items
 * @property {Record<string, Quota>} quotas The quotas by action. The keys are plain text, so that an old client can ignore a new action.
 * @property {number} watches The users whose presence one connection may watch.
 */

/**
 * A listed group or a channel.
 * @typedef {object} Listed
 * @property {number} active How many of them have written or reacted in the past week.
 * @property {Name} [category]
 * @property {ConversationId} conversation
 * @property {Json} [data]
 * @property {JoinRule} [join] Left out for a channel, which anybody may follow.
 * @property {boolean} joined Whether the user is one of them.
 * @property {Kind} kind
 * @property {number} members How many members or followers it has.
 * @property {boolean} [requested] The user has asked to join it, and waits for an answer.
 * @property {string} title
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
 * @property {number} total The members on all pages.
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
 * A list of users, or `"all"`.
 * @typedef {Name[]
 *   | "all"} Mentions
 */

/**
 * @template [Body=any]
 * @typedef {object} Message
 * @property {number} at
 * @property {Attachment[]} [attachments]
 * @property {boolean} [behind] The sender had not read all earlier messages, so this one marks nothing as read.
 * @property {Body} [body]
 * @property {ConversationId} conversation
 * @property {boolean} [deleted]
 * @property {number} [edited_at]
 * @property {Name} [from] Left out for the system, and once the sender has been erased.
 * @property {EventId} id
 * @property {Name} [key]
 * @property {Mentions} [mentions]
 * @property {boolean} [pinned]
 * @property {Reaction[]} [reactions] Sorted by `reaction`.
 * @property {number} [reply_to_seq]
 * @property {number} [rev] The revision, which counts edits, reactions, pins, replies and the deletion. The message already includes every event whose `rev` is no higher.
 * @property {number} seq
 * @property {StopReason} [stopped] It was streamed, and its author did not finish it.
 * @property {boolean} [streaming] It is open, and its `body.text` may grow.
 * @property {boolean} [system] Whether the app's backend sent it as the system, with no user.
 * @property {Thread} [thread] For a root: its replies.
 * @property {number} [thread_seq] For a reply: the root of its thread.
 * @property {Name} [to] In a direct conversation, the other user.
 */

/**
 * @template [Body=any]
 * @typedef {object} Messages
 * @property {HistoryChange[]} [changes] With `changes`: who joined, left or renamed among these messages, oldest first.
 * @property {boolean} [following] With `thread_seq`, for a member: whether they follow the thread.
 * @property {Message<Body>[]} messages Oldest first.
 * @property {boolean} more Whether there are more messages in the requested direction.
 * @property {boolean} [more_after] With `around_seq`: whether there are later messages.
 * @property {boolean} [more_before] With `around_seq`: whether there are earlier messages.
 * @property {boolean} [more_changes] Whether some of the oldest changes did not fit.
 * @property {number} [read_seq] With `thread_seq`, for a member: their read mark in the thread.
 * @property {Message<Body>} [root] With `thread_seq`: the thread's root, if the user may read it.
 */

/**
 * @typedef {object} Muted
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {boolean} muted
 */

/**
 * Any text of 1 to 128 bytes in UTF-8. With tenants, a user's id is TENANT/ and such a text.
 * @typedef {string} Name
 */

/**
 * @typedef {"message"
 *   | "read"
 *   | "deleted"
 *   | "badge"
 *   | "test"} NotificationType
 */

/**
 * Which of a conversation's messages a user wants to be notified of.
 * @typedef {"all" | "mentions" | "none"} Notify
 */

/**
 * Who is online in a conversation, without those who hide from the reader.
 * @typedef {object} Occupancy
 * @property {ConversationId} conversation
 * @property {number} online How many members are `online` or `away`.
 * @property {Name[]} [users] The first 100 of them by id. Left out for a reader who may not list the members.
 */

/**
 * @typedef {object} Occupants
 * @property {string} [next_page_token]
 * @property {number} online The online members on all pages.
 * @property {Name[]} [users] By id. Left out for a user who may not list the members.
 */

/**
 * @typedef {object} Pinned
 * @property {number} at
 * @property {Name} [by] Left out for the system.
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {boolean} on
 * @property {number} rev
 * @property {number} seq
 */

/**
 * @template [Body=any]
 * @typedef {object} Pins
 * @property {Message<Body>[]} messages Last pinned first.
 * @property {string} [next_page_token]
 */

/**
 * @typedef {object} Position
 * @property {string} cursor
 */

/**
 * Who may write in a group.
 * @typedef {"members" | "admins"} PostRule
 */

/**
 * The user's own preferences changed. The event has the new values of all of them.
 * @typedef {object} Preferences
 * @property {boolean} archived
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {Notify} [notify]
 * @property {boolean} pinned
 * @property {Json} [private_data]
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
 * @typedef {object} Profiles
 * @property {boolean} [more] Whether later ones did not fit. Ask again for the users after the last one given.
 * @property {PublicProfile[]} profiles In the order asked for, without those that are empty or that the user may not see.
 */

/**
 * A field that is not set is left out.
 * @typedef {object} PublicProfile
 * @property {string} [avatar] An HTTP address, or the app's own name for a picture.
 * @property {Json} [data]
 * @property {string} [name]
 * @property {string} [status]
 * @property {Name} user
 */

/**
 * A device that is registered for notifications.
 * @typedef {object} PushDevice
 * @property {string} [app] The bundle id for APNs, or the project id for FCM.
 * @property {Name} device
 * @property {PushOutcome} [last] What became of its last notification, if that was within 30 days.
 * @property {PushProvider} provider
 * @property {number} registered_at
 * @property {boolean} [sandbox]
 * @property {string} [token] Only in an export: the token, or the subscription's endpoint.
 */

/**
 * @typedef {object} PushDevices
 * @property {PushDevice[]} devices The least recently registered comes first.
 * @property {string} vapid_key The `applicationServerKey` of a Web Push subscription, in base64url.
 */

/**
 * Both are in base64url.
 * @typedef {object} PushKeys
 * @property {string} auth
 * @property {string} p256dh
 */

/**
 * What a device is sent. It is the whole payload of a Web Push message.
 * @typedef {object} PushNotification
 * @property {number} badge The user's `unread_total`.
 * @property {ConversationId} [conversation] A test and a badge have none.
 * @property {boolean} [mention]
 * @property {Name} [sender] The system has none.
 * @property {string} [sender_name] The name in the sender's profile, or else their id without its tenant.
 * @property {number} [seq]
 * @property {boolean} [silent] It replaces one that has just made a sound, and so should make none.
 * @property {string} [text] The start of the message's text, or else the names of its files.
 * @property {number} [thread_seq]
 * @property {string} [title] The title of the group or channel.
 * @property {NotificationType} type
 * @property {number} [unread] For `message`: the unread messages of this conversation, which leave out replies.
 * @property {Name} [user] The recipient. This and all later fields are left out when previews are off.
 */

/**
 * @typedef {object} PushOutcome
 * @property {number} at
 * @property {EventId} [message] The id of the message. A test has none.
 * @property {string} [reason] What went wrong.
 * @property {PushResult} result
 */

/**
 * @typedef {"apns" | "fcm" | "webpush"} PushProvider
 */

/**
 * @typedef {"sent"
 *   | "failed"
 *   | "refused"
 *   | "gone"} PushResult
 */

/**
 * What a browser's `PushSubscription.toJSON()` gives.
 * @typedef {object} PushSubscription
 * @property {string} endpoint
 * @property {PushKeys} keys
 */

/**
 * A token bucket: `burst` requests, bytes or people at once, refilled at `rate`.
 * @typedef {object} Quota
 * @property {number} burst
 * @property {Rate} rate
 */

/**
 * Such as 20/s, 30/m, 100/h or 5000/d.
 * @typedef {string} Rate
 */

/**
 * Who may start a direct conversation with a user, or add them to a group.
 * @typedef {"everyone" | "contacts"} ReachableBy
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
 * @property {Name} [user] Who reacted. In a channel, or a group of over 1,000, it is left out unless it is the reader.
 */

/**
 * @typedef {object} Reaction
 * @property {number} count
 * @property {Name} reaction
 * @property {Name[]} users The users who reacted, sorted. Of those who reacted in a channel, or in a group of over 1,000, it lists only the reader.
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
 * A user's complaint about a message.
 * @template [Body=any]
 * @typedef {object} Report
 * @property {number} at
 * @property {Name} [by] Who reported it. Left out for the system, for an erased user, and if the reader wrote the message.
 * @property {ConversationId} conversation
 * @property {number} expires_at When the report is deleted, with its copy of the message.
 * @property {Message<Body>} message The message as it was when it was reported. It is a tombstone once its sender is erased.
 * @property {string} [reason]
 * @property {EventId} report
 * @property {Resolution} [resolved] Left out while the report is open.
 * @property {number} seq
 */

/**
 * A message was reported, or its reports were resolved. The conversation's admins get this.
 * @typedef {object} ReportChanged
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {boolean} resolved
 * @property {number} seq
 */

/**
 * @typedef {object} Reported
 * @property {EventId} report
 */

/**
 * @template [Body=any]
 * @typedef {object} Reports
 * @property {string} [next_page_token]
 * @property {Report<Body>[]} reports Newest first.
 */

/**
 * @typedef {object} Reset
 * @property {string} cursor
 * @property {string} reason `expired`, `rewound`, `unreadable`, `erased` or `imported`.
 */

/**
 * @typedef {object} Resolution
 * @property {number} at
 * @property {Name} [by] Left out for the system, and for an erased user.
 * @property {string} [reason]
 */

/**
 * @typedef {object} Resolved
 * @property {number} resolved How many reports were open.
 */

/**
 * The user was timed out or banned in a conversation, or that was ended early.
 * @typedef {object} Restricted
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {RestrictionKind} [restriction] Left out if it was ended.
 * @property {number} [until] Left out if it has no end.
 */

/**
 * @typedef {object} Restriction
 * @property {number} at
 * @property {RestrictionKind} restriction
 * @property {number} [until] Left out if it lasts until `member.unban`.
 * @property {Name} user
 */

/**
 * @typedef {"timeout"
 *   | "ban"} RestrictionKind
 */

/**
 * @typedef {object} Restrictions
 * @property {string} [next_page_token]
 * @property {Restriction[]} restrictions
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
 * A message that matches, and where it does.
 * @template [Body=any]
 * @typedef {object} SearchHit
 * @property {number} at
 * @property {Attachment[]} [attachments]
 * @property {boolean} [behind] The sender had not read all earlier messages, so this one marks nothing as read.
 * @property {Body} [body]
 * @property {ConversationId} conversation
 * @property {boolean} [deleted]
 * @property {number} [edited_at]
 * @property {Name} [from] Left out for the system, and once the sender has been erased.
 * @property {Highlight[]} highlights
 * @property {EventId} id
 * @property {Name} [key]
 * @property {Mentions} [mentions]
 * @property {boolean} [pinned]
 * @property {Reaction[]} [reactions] Sorted by `reaction`.
 * @property {number} [reply_to_seq]
 * @property {number} [rev] The revision, which counts edits, reactions, pins, replies and the deletion. The message already includes every event whose `rev` is no higher.
 * @property {number} seq
 * @property {StopReason} [stopped] It was streamed, and its author did not finish it.
 * @property {boolean} [streaming] It is open, and its `body.text` may grow.
 * @property {boolean} [system] Whether the app's backend sent it as the system, with no user.
 * @property {Thread} [thread] For a root: its replies.
 * @property {number} [thread_seq] For a reply: the root of its thread.
 * @property {Name} [to] In a direct conversation, the other user.
 */

/**
 * @typedef {"newest" | "relevance"} SearchOrder
 */

/**
 * @template [Body=any]
 * @typedef {object} SearchResults
 * @property {boolean} [incomplete] Some matches may be missing, because an index is being built or cannot be reached.
 * @property {SearchHit<Body>[]} messages
 * @property {string} [next_page_token]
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
 * @property {boolean} push_preview Whether push notifications show the sender, the title and the text.
 * @property {number} [quiet_until] No message from before this time causes a notification. It may be in the past.
 * @property {ReachableBy} reachable_by
 * @property {boolean} read_receipts
 */

/**
 * @typedef {object} SettingsChanged
 * @property {number} at
 * @property {EventId} id
 * @property {Settings} settings
 */

/**
 * Data from another member, which is never stored.
 * @typedef {object} Signal
 * @property {ConversationId} conversation
 * @property {Json} data
 * @property {Name} [from] Left out for the system.
 * @property {Name} [to] In a direct conversation, the other user. Its id is unknown before its first message.
 */

/**
 * @typedef {"now"} Start
 */

/**
 * Why a streamed message ended before its author finished it.
 * @typedef {"requested"
 *   | "abandoned"} StopReason
 */

/**
 * It has `user` and `profile`, or `conversation` and `listing`.
 * @typedef {object} Suggestion
 * @property {ConversationId} [conversation]
 * @property {Listed} [listing]
 * @property {PublicProfile} [profile]
 * @property {SuggestionReason} reason
 * @property {number} [shared] How many groups the two share, at least.
 * @property {Name} [user]
 */

/**
 * @typedef {"users" | "conversations"} SuggestionKind
 */

/**
 * @typedef {"popular"
 *   | "shared_conversations"
 *   | "similar_members"} SuggestionReason
 */

/**
 * @typedef {object} Suggestions
 * @property {Suggestion[]} suggestions Best first.
 */

/**
 * Any text of 1 to 64 bytes in UTF-8, without a slash.
 * @typedef {string} Tenant
 */

/**
 * What a thread's root says about its replies.
 * @typedef {object} Thread
 * @property {number} count The replies that are not deleted.
 * @property {number} last_seq The last reply, even if it is deleted.
 * @property {Name[]} users The first ten users who replied.
 */

/**
 * The user's own state in a thread changed. The event has the new values of all of it.
 * @typedef {object} ThreadMarked
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {boolean} following
 * @property {EventId} id
 * @property {number} read_seq
 * @property {number} thread_seq
 */

/**
 * A reply to the message `seq` was sent or deleted.
 * @typedef {object} ThreadUpdated
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {number} rev
 * @property {number} seq
 * @property {Thread} thread
 */

/**
 * @template [Body=any]
 * @typedef {object} Threads
 * @property {number} mention_total The sum of `unread_mentions`, on all pages.
 * @property {string} [next_page_token]
 * @property {FollowedThread<Body>[]} threads Latest reply first.
 * @property {number} unread_threads How many threads have unread replies, on all pages.
 */

/**
 * @typedef {object} Typing
 * @property {ConversationId} conversation
 * @property {Name} [to] In a direct conversation, the other user. Its id is unknown before its first message.
 * @property {Name} user
 */

/**
 * The user's read mark and unread count, when the other events do not give them.
 * @typedef {object} UnreadChanged
 * @property {number} at
 * @property {ConversationId} conversation
 * @property {EventId} id
 * @property {number} read_seq It may be lower than before.
 * @property {number} [unread] Left out if a message after the mark is deleted. `conversation.get` then has the count.
 */

/**
 * The details changed. The event has the new values of all of them.
 * @typedef {object} Updated
 * @property {number} at
 * @property {Name} [by] Left out for the system.
 * @property {Name} [category]
 * @property {ConversationId} conversation
 * @property {Json} [data]
 * @property {EventId} id
 * @property {JoinRule} [join] Left out for `invite`.
 * @property {boolean} [listed] Whether this group is in the directory.
 * @property {PostRule} [post] Left out for `members`.
 * @property {number} [slow_mode_ms]
 * @property {string} [title]
 */

/**
 * @typedef {object} Upload
 * @property {AttachmentId} attachment
 * @property {number} expires_at The upload is removed unless it is sent by then, in Unix milliseconds.
 * @property {string} upload_url It takes one `PUT`, or tus 1.0.
 */

/**
 * @typedef {object} Users
 * @property {PublicProfile[]} users Best first.
 */

/**
 * Who sees a user's presence.
 * @typedef {"everyone" | "contacts" | "nobody"} Visibility
 */

/**
 * A watch of a conversation has begun.
 * @typedef {object} Watching
 * @property {number} [online] How many members are online. Left out if that is not known just now, or is denied to clients.
 * @property {Name[]} [users] The first 100 of them by id. Left out for a user who may not list the members.
 */

/**
 * @typedef {object} Welcome
 * @property {string[]} [denied] The request types that this server denies to clients. It may also list `direct.start` and `channel.browse`.
 * @property {number} expires_at
 * @property {number} expires_in_ms The time left until `expires_at`, for a device whose clock is wrong.
 * @property {number} heartbeat_ms
 * @property {number} [history_retention_ms] How long the server keeps a message, from its `at`. Absent if history does not expire.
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
 * Begins an upload. Send the bytes to `upload_url`, and then name the attachment in `message.send`.
 * @typedef {object} AttachmentCreateFields
 * @property {boolean} [avatar] In place of a conversation: the file is a picture for `profile.set`.
 * @property {string} [content_type]
 * @property {ConversationId} [conversation]
 * @property {string} name
 * @property {number} size
 * @property {Name} [to]
 */

/**
 * Makes a message's file ready to be sent in another conversation, named by `into` or `into_user`.
 * @typedef {object} AttachmentForwardFields
 * @property {AttachmentId} attachment
 * @property {ConversationId} [conversation]
 * @property {ConversationId} [into]
 * @property {Name} [into_user]
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Gives short-lived URLs for a message's file.
 * @typedef {object} AttachmentGetFields
 * @property {AttachmentId} attachment
 * @property {ConversationId} [conversation]
 * @property {number} seq
 * @property {Name} [to]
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
 * @property {string} [category]
 * @property {Json} [data]
 * @property {Name} [key]
 * @property {Tenant} [tenant]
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
 * @property {Tenant} [tenant]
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
 * Hides the history so far from this user, and the list's entry until a new message.
 * @typedef {object} ConversationClearFields
 * @property {ConversationId} [conversation]
 * @property {Name} [to]
 */

/**
 * Reads one conversation.
 * @typedef {object} ConversationGetFields
 * @property {ConversationId} [conversation]
 * @property {Name} [to]
 */

/**
 * Joins an open group, asks to join one, or accepts an invitation.
 * @typedef {object} ConversationJoinFields
 * @property {ConversationId} conversation
 */

/**
 * Lists the user's conversations, latest first. A filter gives only those, or with `false` none of them.
 * @typedef {object} ConversationListFields
 * @property {boolean} [archived]
 * @property {number} [limit]
 * @property {string} [page_token]
 * @property {boolean} [pinned]
 * @property {boolean} [unread]
 */

/**
 * Makes the messages from `seq` on unread again, for this user only.
 * @typedef {object} ConversationMark_unreadFields
 * @property {ConversationId} [conversation]
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Mutes a conversation, or with `muted: false` unmutes it.
 * @typedef {object} ConversationMuteFields
 * @property {ConversationId} [conversation]
 * @property {boolean} [muted]
 * @property {Name} [to]
 */

/**
 * Changes the user's own preferences for a conversation. `null` removes the private data.
 * @typedef {object} ConversationPreferencesFields
 * @property {boolean} [archived]
 * @property {ConversationId} [conversation]
 * @property {Notify} [notify]
 * @property {boolean} [pinned]
 * @property {Json} [private_data]
 * @property {Name} [to]
 */

/**
 * Ends the watch of a conversation.
 * @typedef {object} ConversationUnwatchFields
 * @property {ConversationId} [conversation]
 * @property {Name} [to]
 */

/**
 * Changes the details. An empty title or category, and `null` data, remove them.
 * @typedef {object} ConversationUpdateFields
 * @property {string} [category]
 * @property {ConversationId} [conversation]
 * @property {Json} [data]
 * @property {JoinRule} [join]
 * @property {boolean} [listed]
 * @property {PostRule} [post]
 * @property {number} [slow_mode_ms] The least time between two messages of a member. Zero turns it off.
 * @property {string} [title]
 * @property {Name} [to]
 */

/**
 * Tells this connection who is online in a conversation. If the user may read it without being a member, it also gives its live events.
 * @typedef {object} ConversationWatchFields
 * @property {ConversationId} [conversation]
 * @property {Name} [to]
 */

/**
 * Finds listed groups and channels.
 * @typedef {object} DirectoryListFields
 * @property {string} [category]
 * @property {number} [limit]
 * @property {string} [page_token]
 * @property {string} [query] Each of its words must begin a word of the title.
 * @property {DirectoryOrder} [sort]
 * @property {Tenant} [tenant]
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
 * @property {string} [category]
 * @property {Json} [data]
 * @property {Name} [external_id] Only from the backend: its own name for the group, such as an order number.
 * @property {History} [history]
 * @property {JoinRule} [join]
 * @property {Name} [key]
 * @property {boolean} [listed]
 * @property {boolean} [managed] Only from the backend: clients cannot change the members, title or data.
 * @property {Name[]} members
 * @property {PostRule} [post]
 * @property {Tenant} [tenant] With tenants: whose group it is, if no user says so.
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
 * Lists the user's invitations.
 * @typedef {object} InvitationListFields
 * @property {number} [limit]
 * @property {string} [page_token]
 */

/**
 * Joins the group, or follows the channel, to which an invite link leads.
 * @typedef {object} InviteAcceptFields
 * @property {string} code
 */

/**
 * Makes an invite link to a group or a channel.
 * @typedef {object} InviteCreateFields
 * @property {ConversationId} conversation
 * @property {number} [expires_at] In Unix milliseconds.
 * @property {number} [max_uses]
 */

/**
 * Shows where an invite link leads.
 * @typedef {object} InviteGetFields
 * @property {string} code
 */

/**
 * Lists a conversation's working invite links, newest first.
 * @typedef {object} InviteListFields
 * @property {ConversationId} conversation
 * @property {number} [limit]
 * @property {string} [page_token]
 */

/**
 * Ends an invite link.
 * @typedef {object} InviteRevokeFields
 * @property {string} code
 * @property {ConversationId} [conversation]
 */

/**
 * Accepts or declines a request to join.
 * @typedef {object} Join_requestAnswerFields
 * @property {boolean} accept
 * @property {ConversationId} conversation
 * @property {Name} user
 */

/**
 * Lists who has asked to join a group, oldest first.
 * @typedef {object} Join_requestListFields
 * @property {ConversationId} conversation
 * @property {number} [limit]
 * @property {string} [page_token]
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
 * Removes users from a conversation, and keeps them out.
 * @typedef {object} MemberBanFields
 * @property {ConversationId} [conversation]
 * @property {Name} [to]
 * @property {number} [until] In Unix milliseconds. Without it, the ban lasts until `member.unban`.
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
 * Keeps users from writing in a conversation.
 * @typedef {object} MemberTimeoutFields
 * @property {ConversationId} [conversation]
 * @property {Name} [to]
 * @property {number} [until] In Unix milliseconds. Without it, the timeout lasts until `member.unban`.
 * @property {Name[]} users
 */

/**
 * Ends the users' bans and timeouts in a conversation.
 * @typedef {object} MemberUnbanFields
 * @property {ConversationId} [conversation]
 * @property {Name} [to]
 * @property {Name[]} users
 */

/**
 * Lists the messages that mention the user, newest first.
 * @typedef {object} MentionListFields
 * @property {ConversationId} [conversation]
 * @property {number} [limit]
 * @property {string} [page_token]
 * @property {Name} [to]
 */

/**
 * Adds text to an open message. `offset` is the length of its text so far, in UTF-8 bytes.
 * @typedef {object} MessageAppendFields
 * @property {ConversationId} [conversation]
 * @property {number} offset
 * @property {number} seq
 * @property {string} text
 * @property {Name} [to]
 */

/**
 * Deletes a message, which keeps its `seq`.
 * @typedef {object} MessageDeleteFields
 * @property {ConversationId} [conversation]
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Replaces a message's body. Its mentions stay, unless new ones are given.
 * @template [Body=any]
 * @typedef {object} MessageEditFields
 * @property {Body} body
 * @property {ConversationId} [conversation]
 * @property {Mentions} [mentions]
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Closes one's own open message. A `body` replaces what was streamed.
 * @template [Body=any]
 * @typedef {object} MessageFinishFields
 * @property {Body} [body]
 * @property {ConversationId} [conversation]
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Reads single messages, such as those that others quote.
 * @typedef {object} MessageGetFields
 * @property {ConversationId} [conversation]
 * @property {number[]} seqs
 * @property {Name} [to]
 */

/**
 * Reads a page of the history.
 * @typedef {object} MessageListFields
 * @property {number} [after_seq]
 * @property {number} [around_seq]
 * @property {number} [before_seq]
 * @property {boolean} [changes] Also gives who joined, left or renamed.
 * @property {ConversationId} [conversation]
 * @property {number} [limit]
 * @property {number} [thread_seq] Gives only the replies to this message.
 * @property {Name} [to]
 * @property {boolean} [top_level] Leaves out all replies.
 */

/**
 * Pins a message, or with `on: false` unpins it.
 * @typedef {object} MessagePinFields
 * @property {ConversationId} [conversation]
 * @property {boolean} [on]
 * @property {number} seq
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
 * Reports a message to the conversation's admins and the backend.
 * @typedef {object} MessageReportFields
 * @property {ConversationId} [conversation]
 * @property {string} [reason]
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Finds messages by their words, in all of the user's conversations or in the one that is named.
 * @typedef {object} MessageSearchFields
 * @property {number} [after] Only messages whose `at` is above this.
 * @property {number} [before] Only messages whose `at` is below this.
 * @property {ConversationId} [conversation]
 * @property {Name} [from] Only this user's messages.
 * @property {Has} [has]
 * @property {number} [limit]
 * @property {string} [page_token]
 * @property {string} query
 * @property {SearchOrder} [sort]
 * @property {Name} [to]
 */

/**
 * Sends a message. Name the conversation with either `conversation` or `to`.
 * @template [Body=any]
 * @typedef {object} MessageSendFields
 * @property {Name} [after_key]
 * @property {AttachmentId[]} [attachments] Files that are uploaded or forwarded, and not yet sent.
 * @property {Body} body
 * @property {ConversationId} [conversation]
 * @property {Name} [key]
 * @property {Mentions} [mentions]
 * @property {number} [read_seq] The sender has read only this far, so later messages stay unread.
 * @property {number} [reply_to_seq]
 * @property {boolean} [streaming] Leaves the message open, so that `message.append` can add to its `body.text`.
 * @property {number} [thread_seq] Makes it a reply in the thread of this message.
 * @property {Name} [to]
 */

/**
 * Closes anybody's open message, with the text that it has.
 * @typedef {object} MessageStopFields
 * @property {ConversationId} [conversation]
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Lists who is online in a conversation.
 * @typedef {object} OccupancyListFields
 * @property {ConversationId} [conversation]
 * @property {number} [limit]
 * @property {string} [page_token]
 * @property {Name} [to]
 */

/**
 * Lists the pinned messages, last pinned first.
 * @typedef {object} PinListFields
 * @property {ConversationId} [conversation]
 * @property {number} [limit]
 * @property {string} [page_token]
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
 * Reads the profiles that the user may see.
 * @typedef {object} ProfileGetFields
 * @property {ConversationId} [conversation] Where the user has seen them. It is needed for a conversation that the user is not in.
 * @property {Name[]} users
 * @property {boolean} [watch] Only on a WebSocket: sends a `profile` frame whenever one of them changes.
 */

/**
 * Changes the user's profile. An empty text and `null` data remove a field.
 * @typedef {object} ProfileSetFields
 * @property {string} [avatar]
 * @property {AttachmentId} [avatar_attachment] In place of `avatar`: a picture that was uploaded with `avatar: true`.
 * @property {Json} [data]
 * @property {string} [name]
 * @property {string} [status]
 */

/**
 * Lists the user's devices that get notifications, and gives the key that a browser subscribes with.
 * @typedef {Record<string, never>} PushListFields
 */

/**
 * Has this device notified of unread messages. Give `token` for APNs and FCM, or `subscription` for Web Push.
 * @typedef {object} PushRegisterFields
 * @property {string} [app] The bundle id for APNs, or the project id for FCM. It is needed only if the server has several.
 * @property {Name} device
 * @property {PushProvider} provider
 * @property {boolean} [sandbox] The token is from Apple's sandbox, as that of a development build is.
 * @property {PushSubscription} [subscription]
 * @property {string} [token]
 */

/**
 * Ends a device's notifications.
 * @typedef {object} PushUnregisterFields
 * @property {Name} device
 */

/**
 * Marks messages as delivered or read.
 * @typedef {object} ReceiptMarkFields
 * @property {ConversationId} [conversation]
 * @property {number} [delivered_seq]
 * @property {number} [read_seq]
 * @property {number} [thread_seq] Applies `read_seq` to this thread, and not to the conversation.
 * @property {Name} [to]
 */

/**
 * Lists the open reports, newest first. Only the system may leave out the conversation.
 * @typedef {object} ReportListFields
 * @property {ConversationId} [conversation]
 * @property {number} [limit]
 * @property {string} [page_token]
 * @property {boolean} [resolved] Gives the resolved reports instead.
 * @property {Tenant} [tenant]
 * @property {Name} [to]
 */

/**
 * Resolves all open reports of a message.
 * @typedef {object} ReportResolveFields
 * @property {ConversationId} [conversation]
 * @property {string} [reason]
 * @property {number} seq
 * @property {Name} [to]
 */

/**
 * Lists a conversation's bans and timeouts, by user.
 * @typedef {object} RestrictionListFields
 * @property {ConversationId} conversation
 * @property {number} [limit]
 * @property {string} [page_token]
 */

/**
 * Reads the user's settings.
 * @typedef {Record<string, never>} SettingsGetFields
 */

/**
 * Changes the user's settings.
 * @typedef {object} SettingsSetFields
 * @property {Visibility} [presence]
 * @property {boolean} [push_preview] With `false`, push notifications have no sender, title or text.
 * @property {number} [quiet_until] In Unix milliseconds. No message until then causes a notification. Zero ends the quiet time.
 * @property {ReachableBy} [reachable_by]
 * @property {boolean} [read_receipts]
 */

/**
 * Sends data to the other members who are online. It is never stored.
 * @typedef {object} SignalFields
 * @property {ConversationId} [conversation]
 * @property {Json} data
 * @property {Name} [to]
 */

/**
 * Stops suggesting a user or a conversation.
 * @typedef {object} SuggestionDismissFields
 * @property {ConversationId} [conversation]
 * @property {Name} [user]
 */

/**
 * Suggests people to talk to, or conversations to join.
 * @typedef {object} SuggestionListFields
 * @property {number} [limit]
 * @property {SuggestionKind} of
 */

/**
 * Follows a thread, or with `on: false` stops.
 * @typedef {object} ThreadFollowFields
 * @property {ConversationId} [conversation]
 * @property {boolean} [on]
 * @property {number} thread_seq
 * @property {Name} [to]
 */

/**
 * Lists the threads that the user follows, latest reply first.
 * @typedef {object} ThreadListFields
 * @property {ConversationId} [conversation]
 * @property {number} [limit]
 * @property {string} [page_token]
 * @property {Name} [to]
 * @property {boolean} [unread]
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
 * Completes a name, among the people whom the user knows or the members of one conversation.
 * @typedef {object} UserSuggestFields
 * @property {ConversationId} [conversation]
 * @property {number} [limit]
 * @property {string} prefix
 * @property {Name} [to]
 */

/**
 * @template [Body=any]
 * @typedef {{
 *   "ack": { fields: AckFields, answer: Done },
 *   "attachment.create": { fields: AttachmentCreateFields, answer: Upload },
 *   "attachment.forward": { fields: AttachmentForwardFields, answer: Forwarded },
 *   "attachment.get": { fields: AttachmentGetFields, answer: Download },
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
 *   "conversation.clear": { fields: ConversationClearFields, answer: Done },
 *   "conversation.get": { fields: ConversationGetFields, answer: Conversation<Body> },
 *   "conversation.join": { fields: ConversationJoinFields, answer: Joined },
 *   "conversation.list": { fields: ConversationListFields, answer: Conversations<Body> },
 *   "conversation.mark_unread": { fields: ConversationMark_unreadFields, answer: Done },
 *   "conversation.mute": { fields: ConversationMuteFields, answer: Done },
 *   "conversation.preferences": { fields: ConversationPreferencesFields, answer: Done },
 *   "conversation.unwatch": { fields: ConversationUnwatchFields, answer: Done },
 *   "conversation.update": { fields: ConversationUpdateFields, answer: Done },
 *   "conversation.watch": { fields: ConversationWatchFields, answer: Watching },
 *   "directory.list": { fields: DirectoryListFields, answer: Directory },
 *   "feed.list": { fields: FeedListFields, answer: Feed<Body> },
 *   "group.create": { fields: GroupCreateFields, answer: Created },
 *   "hello": { fields: HelloFields, answer: Welcome },
 *   "invitation.list": { fields: InvitationListFields, answer: Invitations },
 *   "invite.accept": { fields: InviteAcceptFields, answer: Joined },
 *   "invite.create": { fields: InviteCreateFields, answer: Invite },
 *   "invite.get": { fields: InviteGetFields, answer: InvitePreview },
 *   "invite.list": { fields: InviteListFields, answer: Invites },
 *   "invite.revoke": { fields: InviteRevokeFields, answer: Done },
 *   "join_request.answer": { fields: Join_requestAnswerFields, answer: Done },
 *   "join_request.list": { fields: Join_requestListFields, answer: JoinRequests },
 *   "member.add": { fields: MemberAddFields, answer: Done },
 *   "member.ban": { fields: MemberBanFields, answer: Done },
 *   "member.list": { fields: MemberListFields, answer: Members },
 *   "member.remove": { fields: MemberRemoveFields, answer: Done },
 *   "member.role": { fields: MemberRoleFields, answer: Done },
 *   "member.timeout": { fields: MemberTimeoutFields, answer: Done },
 *   "member.unban": { fields: MemberUnbanFields, answer: Done },
 *   "mention.list": { fields: MentionListFields, answer: Feed<Body> },
 *   "message.append": { fields: MessageAppendFields, answer: Appended },
 *   "message.delete": { fields: MessageDeleteFields, answer: Revised },
 *   "message.edit": { fields: MessageEditFields<Body>, answer: Revised },
 *   "message.finish": { fields: MessageFinishFields<Body>, answer: Revised },
 *   "message.get": { fields: MessageGetFields, answer: FoundMessages<Body> },
 *   "message.list": { fields: MessageListFields, answer: Messages<Body> },
 *   "message.pin": { fields: MessagePinFields, answer: Revised },
 *   "message.react": { fields: MessageReactFields, answer: Revised },
 *   "message.report": { fields: MessageReportFields, answer: Reported },
 *   "message.search": { fields: MessageSearchFields, answer: SearchResults<Body> },
 *   "message.send": { fields: MessageSendFields<Body>, answer: Sent },
 *   "message.stop": { fields: MessageStopFields, answer: Revised },
 *   "occupancy.list": { fields: OccupancyListFields, answer: Occupants },
 *   "pin.list": { fields: PinListFields, answer: Pins<Body> },
 *   "presence.set": { fields: PresenceSetFields, answer: Done },
 *   "presence.unwatch": { fields: PresenceUnwatchFields, answer: Done },
 *   "presence.watch": { fields: PresenceWatchFields, answer: Presences },
 *   "profile.get": { fields: ProfileGetFields, answer: Profiles },
 *   "profile.set": { fields: ProfileSetFields, answer: CurrentProfile },
 *   "push.list": { fields: PushListFields, answer: PushDevices },
 *   "push.register": { fields: PushRegisterFields, answer: Done },
 *   "push.unregister": { fields: PushUnregisterFields, answer: Done },
 *   "receipt.mark": { fields: ReceiptMarkFields, answer: Marked },
 *   "report.list": { fields: ReportListFields, answer: Reports<Body> },
 *   "report.resolve": { fields: ReportResolveFields, answer: Resolved },
 *   "restriction.list": { fields: RestrictionListFields, answer: Restrictions },
 *   "settings.get": { fields: SettingsGetFields, answer: CurrentSettings },
 *   "settings.set": { fields: SettingsSetFields, answer: CurrentSettings },
 *   "signal": { fields: SignalFields, answer: Done },
 *   "suggestion.dismiss": { fields: SuggestionDismissFields, answer: Done },
 *   "suggestion.list": { fields: SuggestionListFields, answer: Suggestions },
 *   "thread.follow": { fields: ThreadFollowFields, answer: Done },
 *   "thread.list": { fields: ThreadListFields, answer: Threads<Body> },
 *   "token.refresh": { fields: TokenRefreshFields, answer: Refreshed },
 *   "typing": { fields: TypingFields, answer: Done },
 *   "user.suggest": { fields: UserSuggestFields, answer: Users },
 * }} Requests
 */

export {};
