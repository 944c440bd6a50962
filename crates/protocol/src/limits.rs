//! The limits that a client can meet.

/// A user id, device name or key.
pub const NAME_BYTES: usize = 128;
pub const TENANT_BYTES: usize = 64;
/// The id of a user who has a tenant.
pub const USER_BYTES: usize = TENANT_BYTES + 1 + NAME_BYTES;
pub const BODY_BYTES: usize = 32 * 1024;
pub const FRAME_BYTES: usize = 64 * 1024;
/// The fragments of one frame. Without this limit, empty fragments could go on for ever.
pub const FRAGMENTS: u16 = 4096;
/// The depth of arrays and objects in a frame. It also protects the parsers of a body's recipients.
pub const NESTING: usize = 64;
pub const TITLE_BYTES: usize = 256;
/// A conversation's `data`, and a user's `private_data` for it.
pub const DATA_BYTES: usize = 4096;

pub const PAGE_ITEMS: usize = 200;
pub const DEFAULT_PAGE_ITEMS: usize = 50;
pub const PAGE_BYTES: usize = 256 * 1024;

pub const CONNECTIONS_PER_USER: usize = 32;
pub const DEVICES_PER_USER: usize = 100;
pub const CONTACTS_PER_USER: usize = 2000;
pub const BLOCKS_PER_USER: usize = 2000;
pub const FOLLOWS_PER_USER: usize = 1000;
/// The large groups that others can put a user in, and again those that the user can choose.
pub const LARGE_GROUPS_PER_USER: usize = 1000;
/// The users whose presence one connection may watch.
pub const WATCHES_PER_CONNECTION: usize = 1000;
pub const CONVERSATION_WATCHES_PER_CONNECTION: usize = 100;
/// How far deleting, leaving, blocking and the like may overdraw the `storage` quota. They store
/// events too, so without a bound they could fill the disk.
pub const STORAGE_OVERDRAFT: u32 = 256 << 20;
/// The users and tiers that have a stored quota or tier.
pub const QUOTA_OVERRIDES: usize = 100_000;

/// The body of an HTTP call, which has room for a full request of the longest names.
pub const CALL_BYTES: usize = 256 * 1024;
/// The users in one `presence.get` or `unread.get`.
pub const USERS_PER_LOOKUP: usize = 1000;

pub const GROUP_MEMBERS: usize = 100_000;
/// A group that grows beyond this becomes a large group for good: its events are stored once, in
/// its log, instead of in each member's inbox.
pub const INBOX_MEMBERS: usize = 64;
/// A group with more members is crowded: joins and reactions are told as in a channel.
pub const CROWD_MEMBERS: usize = 1000;
/// The owners and admins of a group or channel.
pub const ADMINS: usize = 1000;
pub const USERS_PER_REQUEST: usize = 1000;
/// How far behind the read mark `conversation.mark_unread` reaches.
pub const MARK_UNREAD_MESSAGES: u64 = 1000;
/// In a larger group, a receipt goes only to the reader's own devices.
pub const RECEIPT_MEMBERS: usize = 32;
/// The limits on one message: distinct reactions, reactions by one user, and the total of those
/// that name their user.
pub const DISTINCT_REACTIONS: usize = 32;
pub const REACTIONS_PER_USER: usize = 8;
pub const REACTIONS_PER_MESSAGE: usize = 2000;

pub const CATEGORY_BYTES: usize = 64;
/// The fields of a profile. Its `data` has [`DATA_BYTES`].
pub const PROFILE_NAME_BYTES: usize = 256;
pub const AVATAR_BYTES: usize = 2048;
pub const STATUS_BYTES: usize = 512;
/// The profiles that one connection watches. Beyond it, the oldest watch ends.
pub const PROFILE_WATCHES_PER_CONNECTION: usize = 2000;
/// The `prefix` of `user.suggest`, and the `query` of `directory.list`.
pub const QUERY_BYTES: usize = 256;
/// The `query` of `message.search`.
pub const SEARCH_BYTES: usize = 1024;
/// The answers of `user.suggest` and `suggestion.list`.
pub const SUGGESTIONS: usize = 50;
pub const DEFAULT_SUGGESTIONS: usize = 10;
pub const DISMISSALS_PER_USER: usize = 2000;
/// The working invite links of one conversation.
pub const INVITES: usize = 200;
/// The waiting join requests of one group.
pub const JOIN_REQUESTS: usize = 1000;
/// The names in an `occupancy` frame.
pub const OCCUPANTS_NAMED: usize = 100;

/// The users whom one message mentions by name.
pub const MENTIONS: usize = 100;
/// The unread count of a thread, and that of a conversation's mentions, stop here.
pub const COUNTED: usize = 10_000;
/// The names in a root's `thread`.
pub const THREAD_USERS: usize = 10;
/// `thread.list` has this many of a user's threads: those that they began to follow last.
pub const LISTED_THREADS: usize = 1000;
/// The pinned messages of one conversation.
pub const PINS: usize = 100;
pub const SIGNAL_BYTES: usize = 16 * 1024;
/// How long a streamed message may stay open.
pub const STREAM_MS: u64 = 3_600_000;
/// The `reason` of a report, or of its resolution.
pub const REASON_BYTES: usize = 1024;
/// The open reports of one message.
pub const REPORTS_PER_MESSAGE: usize = 100;
pub const SLOW_MODE_MS: u64 = 24 * 3_600_000;

/// The files of one message.
pub const ATTACHMENTS: usize = 10;
/// It has room for the 255 characters that file systems allow, in any script.
pub const FILE_NAME_BYTES: usize = 1024;
pub const CONTENT_TYPE_BYTES: usize = 255;
pub const AVATAR_FILE_BYTES: u64 = 25 << 20;

/// The devices of one user that get push notifications. One more replaces the least recently registered.
pub const PUSH_DEVICES: usize = 32;
/// A push token, or a subscription's endpoint.
pub const PUSH_TOKEN_BYTES: usize = 2048;

const _: () = assert!(BODY_BYTES * 2 <= FRAME_BYTES && FRAME_BYTES <= PAGE_BYTES);
