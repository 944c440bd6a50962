//! What happened, as it arrives in an `events` frame.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::Attachment;
use crate::{
    ConversationId, EventId, JoinRequestState, JoinRule, Json, Kind, Mentions, Name, Notify,
    PostRule, RestrictionKind, Role, Settings, StopReason, Thread, UserId,
    encoding::{is_default, type_of},
};

impl Event {
    pub fn encode(&self) -> String {
        let body = if let Self::Message(message) = self { message.body.as_ref() } else { None };
        crate::encoding::encode_about(256 + body.map_or(0, |body| body.text().len()), self)
    }
}

macro_rules! events {
    ($($type:literal $variant:ident($fields:ty),)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
        #[serde(tag = "type")]
        pub enum Event {
            $(#[serde(rename = $type)] $variant($fields),)*
            /// A type from a newer server.
            #[serde(untagged)]
            #[schemars(skip)]
            Unknown(Json),
        }

        impl Event {
            pub const TYPES: &[&str] = &[$($type),*];

            // By hand, because serde cannot read raw JSON inside an internally tagged enum.
            fn from_json(json: Json) -> serde_json::Result<Self> {
                match type_of(json.text())?.as_ref() {
                    $($type => serde_json::from_str(json.text()).map(Self::$variant),)*
                    _ => Ok(Self::Unknown(json)),
                }
            }
        }
    };
}

events! {
    "message" Message(Message),
    "message.edited" Edited(Edited),
    "message.deleted" Deleted(Deleted),
    "reaction" Reaction(Reacted),
    "message.pinned" Pinned(Pinned),
    "thread.updated" ThreadUpdated(ThreadUpdated),
    "thread.marked" ThreadMarked(ThreadMarked),
    "member.restricted" Restricted(Restricted),
    "report" Report(ReportChanged),
    "receipt" Receipt(Receipt),
    "membership" Membership(Membership),
    "conversation.updated" Updated(Updated),
    "conversation.muted" Muted(Muted),
    "conversation.preferences" Preferences(Preferences),
    "conversation.unread" Unread(UnreadChanged),
    "conversation.cleared" Cleared(Cleared),
    "conversation.invited" Invited(Invited),
    "conversation.frozen" Frozen(Frozen),
    "conversation.deleted" Dissolved(Dissolved),
    "join_request" JoinRequest(JoinRequested),
    "contact" Contact(Relation),
    "block" Block(Relation),
    "settings" Settings(SettingsChanged),
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Json::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    /// Left out for the system, and once the sender has been erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<UserId>,
    /// Whether the app's backend sent it as the system, with no user.
    #[serde(default, skip_serializing_if = "is_default")]
    pub system: bool,
    /// In a direct conversation, the other user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "Json::present")]
    pub body: Option<Json>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to_seq: Option<u64>,
    /// For a reply: the root of its thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread_seq: Option<u64>,
    /// For a root: its replies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Thread>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mentions: Option<Mentions>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: bool,
    /// It is open, and its `body.text` may grow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub streaming: bool,
    /// It was streamed, and its author did not finish it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<StopReason>,
    /// The sender had not read all earlier messages, so this one marks nothing as read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub behind: bool,
    pub at: u64,
    /// The revision, which counts edits, reactions, pins, replies and the deletion. The message already
    /// includes every event whose `rev` is no higher.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rev: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_at: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleted: bool,
    /// Sorted by `reaction`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reactions: Vec<Reaction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reaction {
    pub reaction: Name,
    pub count: u64,
    /// The users who reacted, sorted. Of those who reacted in a channel, or in a group of over 1,000,
    /// it lists only the reader.
    pub users: Vec<UserId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edited {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    pub rev: u64,
    /// The new body. During a catch-up it is the latest body, and is left out if the message has
    /// been deleted since.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "Json::present")]
    pub body: Option<Json>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleted: bool,
    /// The mentions that go with this body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mentions: Option<Mentions>,
    /// This closes a streamed message, and is no edit by its author.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ends_stream: bool,
    /// The message was streamed, and its author did not finish it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<StopReason>,
    pub at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Deleted {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    pub rev: u64,
    /// Left out for the system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<UserId>,
    pub at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reacted {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    pub rev: u64,
    /// Who reacted. In a channel, or a group of over 1,000, it is left out unless it is the reader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    pub reaction: Name,
    pub on: bool,
    /// How many users have this reaction after the change.
    pub count: u64,
    pub at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub id: EventId,
    pub conversation: ConversationId,
    pub user: UserId,
    pub delivered_seq: u64,
    /// Left out for others if the user has turned read receipts off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_seq: Option<u64>,
    pub at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemberChange {
    Added,
    Removed,
    Role,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Membership {
    pub id: EventId,
    pub conversation: ConversationId,
    pub kind: Kind,
    pub change: MemberChange,
    pub users: Vec<UserId>,
    /// Their role from here on, unless they were removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Who made the change. Left out for the system, and when a role passes by succession.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<UserId>,
    /// The last message before the change.
    pub last_seq: u64,
    pub at: u64,
}

/// The details changed. The event has the new values of all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Updated {
    pub id: EventId,
    pub conversation: ConversationId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
    /// Left out for `invite`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub join: JoinRule,
    /// Left out for `members`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub post: PostRule,
    /// Whether this group is in the directory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub listed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub slow_mode_ms: u64,

    /// Left out for the system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<UserId>,
    pub at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Muted {
    pub id: EventId,
    pub conversation: ConversationId,
    pub muted: bool,
    pub at: u64,
}

/// The user's own preferences changed. The event has the new values of all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preferences {
    pub id: EventId,
    pub conversation: ConversationId,
    pub archived: bool,
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notify: Option<Notify>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private_data: Option<Json>,
    pub at: u64,
}

/// The user's read mark and unread count, when the other events do not give them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnreadChanged {
    pub id: EventId,
    pub conversation: ConversationId,
    /// It may be lower than before.
    pub read_seq: u64,
    /// Left out if a message after the mark is deleted. `conversation.get` then has the count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread: Option<u64>,
    pub at: u64,
}

/// The messages up to `last_seq` are hidden from the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cleared {
    pub id: EventId,
    pub conversation: ConversationId,
    pub last_seq: u64,
    pub at: u64,
}

/// The user is in too many large groups to be added to this one, and may join it instead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Invited {
    pub id: EventId,
    pub conversation: ConversationId,
    /// Left out for the system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<UserId>,
    pub at: u64,
}

/// A request to join a group was made or settled. Its user and the group's admins get this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JoinRequested {
    pub id: EventId,
    pub conversation: ConversationId,
    pub user: UserId,
    pub state: JoinRequestState,
    pub at: u64,
}

/// While it is frozen, only the system writes in a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Frozen {
    pub id: EventId,
    pub conversation: ConversationId,
    pub frozen: bool,
    pub at: u64,
}

/// The conversation is gone, with its history and its members.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dissolved {
    pub id: EventId,
    pub conversation: ConversationId,
    pub at: u64,
}

/// A user was put on one of the reader's lists, or taken off it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Relation {
    pub id: EventId,
    pub user: UserId,
    pub on: bool,
    pub at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SettingsChanged {
    pub id: EventId,
    pub settings: Settings,
    pub at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pinned {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    pub rev: u64,
    pub on: bool,
    /// Left out for the system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<UserId>,
    pub at: u64,
}

/// A reply to the message `seq` was sent or deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThreadUpdated {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    pub rev: u64,
    pub thread: Thread,
    pub at: u64,
}

/// The user's own state in a thread changed. The event has the new values of all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThreadMarked {
    pub id: EventId,
    pub conversation: ConversationId,
    pub thread_seq: u64,
    pub following: bool,
    pub read_seq: u64,
    pub at: u64,
}

/// The user was timed out or banned in a conversation, or that was ended early.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restricted {
    pub id: EventId,
    pub conversation: ConversationId,
    /// Left out if it was ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restriction: Option<RestrictionKind>,
    /// Left out if it has no end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
    pub at: u64,
}

/// A message was reported, or its reports were resolved. The conversation's admins get this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReportChanged {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    pub resolved: bool,
    pub at: u64,
}
