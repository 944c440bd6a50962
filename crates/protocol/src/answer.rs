//! The fields of an `ok`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::AttachmentId;
use crate::{
    Channel, Conversation, ConversationId, EventId, FollowedThread, HistoryChange, Invitation,
    Invite, JoinRequest, Json, Kind, Listed, Member, Presence, PublicProfile, Quota, Report,
    Restriction, Settings, Suggestion, UserId, encoding::is_default, event::Message,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Done {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Welcome {
    pub user: UserId,
    pub resumed: Resumed,
    pub expires_at: u64,
    /// The time left until `expires_at`, for a device whose clock is wrong.
    #[serde(default)]
    pub expires_in_ms: u64,
    pub heartbeat_ms: u64,
    pub limits: Limits,
    /// How long the server keeps a message, from its `at`. Absent if history does not expire.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history_retention_ms: Option<u64>,
    /// The request types that this server denies to clients. It may also list `direct.start` and
    /// `channel.browse`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
}

/// Where a connection's events start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resumed {
    Cursor,
    Device,
    New,
    Now,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub body_bytes: usize,
    pub frame_bytes: usize,
    pub page_items: usize,
    /// The users whose presence one connection may watch.
    pub watches: usize,
    /// The conversations that one connection may watch. Zero from a server that cannot watch any.
    #[serde(default)]
    pub conversation_watches: usize,
    /// The largest file. Zero from a server that stores none.
    #[serde(default)]
    pub file_bytes: u64,
    /// The files of one message.
    #[serde(default)]
    pub attachments: usize,
    /// The quotas by action. The keys are plain text, so that an old client can ignore a new
    /// action.
    pub quotas: BTreeMap<String, Quota>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Refreshed {
    pub expires_at: u64,
    #[serde(default)]
    pub expires_in_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sent {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    pub at: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Messages {
    /// Oldest first.
    pub messages: Vec<Message>,
    /// Whether there are more messages in the requested direction.
    pub more: bool,
    /// With `around_seq`: whether there are earlier messages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_before: Option<bool>,
    /// With `around_seq`: whether there are later messages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_after: Option<bool>,
    /// With `changes`: who joined, left or renamed among these messages, oldest first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<HistoryChange>>,
    /// Whether some of the oldest changes did not fit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_changes: bool,
    /// With `thread_seq`: the thread's root, if the user may read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<Message>,
    /// With `thread_seq`, for a member: whether they follow the thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub following: Option<bool>,
    /// With `thread_seq`, for a member: their read mark in the thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_seq: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FoundMessages {
    /// Those that the user may read, oldest first.
    pub messages: Vec<Message>,
    /// Whether the later ones did not fit. Ask for them again.
    pub more: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Invitations {
    pub invitations: Vec<Invitation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Presences {
    pub users: Vec<Presence>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Contacts {
    pub contacts: Vec<Presence>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CurrentSettings {
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Revised {
    pub rev: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Marked {
    pub delivered_seq: u64,
    pub read_seq: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Created {
    pub conversation: ConversationId,
    /// With an `external_id`: whether this call made the group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Conversations {
    /// Latest first.
    pub conversations: Vec<Conversation>,
    /// The unread messages in all conversations that are not muted, not only those of this page.
    pub unread_total: u64,
    /// The unread mentions in all conversations, muted ones too.
    #[serde(default)]
    pub mention_total: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

/// A watch of a conversation has begun.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]

pub struct Watching {
    /// How many members are online. Left out if that is not known just now, or is denied to clients.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub online: Option<u64>,
    /// The first 100 of them by id. Left out for a user who may not list the members.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub users: Option<Vec<UserId>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Members {
    pub members: Vec<Member>,
    /// The members on all pages.
    #[serde(default)]
    pub total: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Channels {
    /// Newest first.
    pub channels: Vec<Channel>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Feed {
    /// Newest first.
    pub messages: Vec<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Blocks {
    pub users: Vec<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Occupants {
    /// The online members on all pages.
    pub online: u64,
    /// By id. Left out for a user who may not list the members.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub users: Option<Vec<UserId>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Joined {
    pub conversation: ConversationId,
    /// False while the user's request waits for an admin.
    pub joined: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JoinRequests {
    pub requests: Vec<JoinRequest>,
    /// The requests on all pages.
    pub total: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Invites {
    pub invites: Vec<Invite>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct InvitePreview {
    pub conversation: ConversationId,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
    /// How many members or followers it has.
    pub members: u64,
    /// Whether the user is one of them.
    pub joined: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Directory {
    pub conversations: Vec<Listed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Suggestions {
    /// Best first.
    pub suggestions: Vec<Suggestion>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CurrentProfile {
    pub profile: PublicProfile,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Profiles {
    /// In the order asked for, without those that are empty or that the user may not see.
    pub profiles: Vec<PublicProfile>,
    /// Whether later ones did not fit. Ask again for the users after the last one given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Users {
    /// Best first.
    pub users: Vec<PublicProfile>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Threads {
    /// Latest reply first.
    pub threads: Vec<FollowedThread>,
    /// How many threads have unread replies, on all pages.
    pub unread_threads: u64,
    /// The sum of `unread_mentions`, on all pages.
    pub mention_total: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pins {
    /// Last pinned first.
    pub messages: Vec<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Appended {
    /// The length of the text now, in UTF-8 bytes. The next append starts here.
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reported {
    pub report: EventId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Resolved {
    /// How many reports were open.
    pub resolved: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reports {
    /// Newest first.
    pub reports: Vec<Report>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Restrictions {
    pub restrictions: Vec<Restriction>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Upload {
    pub attachment: AttachmentId,
    /// It takes one `PUT`, or tus 1.0.
    pub upload_url: String,
    /// The upload is removed unless it is sent by then, in Unix milliseconds.
    pub expires_at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Forwarded {
    pub attachment: AttachmentId,
    /// It is removed unless it is sent by then, in Unix milliseconds.
    pub expires_at: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PushDevices {
    /// The least recently registered comes first.
    pub devices: Vec<crate::push::PushDevice>,
    /// The `applicationServerKey` of a Web Push subscription, in base64url.
    pub vapid_key: String,
}
