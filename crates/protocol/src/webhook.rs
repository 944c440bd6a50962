//! What the server posts to the app's backend, and what the before-send hook answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Attachment, ConversationId, DownloadableFile, Json, Kind, Mentions, Name, PresenceState,
    Report, UserId,
    event::{Event, Message},
};

pub const PRESENCE: &str = "presence";
pub const UNDELIVERED: &str = "message.undelivered";
pub const UNREAD: &str = "message.unread";
pub const RECEIPT: &str = "receipt";
pub const REACTION: &str = "reaction";
pub const CONVERSATION_DELETED: &str = "conversation.deleted";
pub const REPORT: &str = "report";
pub const STOPPED: &str = "message.stopped";
/// The types that are sent only if they are asked for, since an endpoint may refuse what it does not know.
pub const OPT_IN_TYPES: [&str; 6] =
    [UNREAD, RECEIPT, REACTION, CONVERSATION_DELETED, REPORT, STOPPED];
/// The types that are sent by default. The first four are those of events.
pub const DEFAULT_TYPES: [&str; 6] =
    ["message", "message.edited", "message.deleted", "membership", PRESENCE, UNDELIVERED];

pub const BEFORE_SEND: &str = "message.before_send";
pub const BEFORE_EDIT: &str = "message.before_edit";
pub const BEFORE_REACT: &str = "message.before_react";
pub const BEFORE_CREATE: &str = "conversation.before_create";
pub const BEFORE_UPDATE: &str = "conversation.before_update";
pub const BEFORE_ADD: &str = "member.before_add";
pub const BEFORE_PROFILE: &str = "profile.before_update";
pub const BEFORE_SIGNAL: &str = "signal.before_send";
pub const BEFORE_REPORT: &str = "message.before_report";
pub const BEFORE_ATTACH: &str = "attachment.before_send";
/// The types that the before-send hook can be asked about. They cover all content that reaches others.
pub const HOOK_TYPES: [&str; 10] = [
    BEFORE_SEND,
    BEFORE_EDIT,
    BEFORE_REACT,
    BEFORE_CREATE,
    BEFORE_UPDATE,
    BEFORE_ADD,
    BEFORE_PROFILE,
    BEFORE_SIGNAL,
    BEFORE_REPORT,
    BEFORE_ATTACH,
];

/// The body of every call.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Call")]
pub struct Envelope<T> {
    pub r#type: &'static str,
    /// When it happened, in RFC 3339.
    pub timestamp: String,
    pub data: T,
}

impl<T: Serialize> Envelope<T> {
    pub fn encode(r#type: &'static str, at_ms: u64, data: T) -> String {
        let at = std::time::UNIX_EPOCH + std::time::Duration::from_millis(at_ms);
        let timestamp = humantime::format_rfc3339_millis(at).to_string();
        crate::encoding::encode(&Self { r#type, timestamp, data })
    }
}

/// An event as a client gets it.
#[derive(Serialize, JsonSchema)]
pub struct Happened {
    #[serde(flatten)]
    pub event: Event,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Name>,
}

/// A new report.
#[derive(Serialize, JsonSchema)]
pub struct ReportMade {
    #[serde(flatten)]
    pub report: Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Name>,
}

/// A user's true state, whatever their privacy setting.
#[derive(Serialize, JsonSchema)]
pub struct PresenceChanged {
    pub user: UserId,
    pub state: PresenceState,
    pub at: u64,
}

/// A recipient has not acknowledged a message in time, or has not read it.
#[derive(Serialize, JsonSchema)]
pub struct Undelivered {
    pub user: UserId,
    /// The user's unread messages in this conversation, at the time of the call.
    pub unread: u64,
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Name>,
    pub message: Message,
}

/// The user and the conversation that the before-send hook is asked about.
#[derive(Serialize, JsonSchema)]
pub struct Context {
    pub from: UserId,
    pub conversation: ConversationId,
    pub kind: Kind,
    /// In a direct conversation, the other user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<UserId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Name>,
}

/// A message or an edit that a client has asked for. It may still be refused afterwards.
#[derive(Serialize, JsonSchema)]
pub struct Proposal {
    #[serde(flatten)]
    pub context: Context,
    /// The `seq` of the message that is edited, or of the streamed one that is being closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Name>,
    pub body: Json,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_seq: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mentions: Option<Mentions>,
    /// The message is being opened, and its text is yet to come.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub streaming: bool,
}

/// Any other client text that others would see. The hook can allow or reject it.
#[derive(Serialize, JsonSchema)]
pub struct TextProposal {
    #[serde(flatten)]
    pub context: Context,
    #[serde(flatten)]
    pub texts: Texts,
}

/// The texts of a request. Only those that it has are present.
#[derive(Default, Serialize, JsonSchema)]
pub struct Texts {
    /// The `seq` of the message that is reacted to or reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reaction: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// The new members. A name can be any text, since users are not registered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub users: Option<Vec<UserId>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// A change to a profile. Only the fields that change are present, and an empty text removes one.
#[derive(Serialize, JsonSchema)]
pub struct ProfileProposal {
    pub from: UserId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avatar: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
}

/// The files of a message, or an avatar. The hook can fetch them, and allow or reject them.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum FileProposal {
    Message {
        #[serde(flatten)]
        context: Context,
        attachments: Vec<DownloadableFile>,
    },
    Avatar {
        from: UserId,
        attachments: Vec<DownloadableFile>,
    },
}

#[derive(Deserialize, JsonSchema)]
pub struct Verdict {
    pub action: Ruling,
    /// For `rewrite`: what is stored and delivered instead.
    #[serde(default, deserialize_with = "Json::present")]
    pub body: Option<Json>,
    /// For `reject`: what the sender is told.
    #[serde(default, deserialize_with = "crate::json::sanitized_text")]
    pub message: Option<String>,
    /// For `reject`: makes it `rate_limited`, so that clients try again after this time.
    #[serde(default, deserialize_with = "crate::json::whole_ms")]
    pub retry_after_ms: Option<u64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Allow,
    Reject,
    Rewrite,
}

impl Verdict {
    /// Limits nesting as for a frame, since a rewritten body is sent to clients.
    pub fn parse(answer: &str) -> Result<Self, crate::Error> {
        crate::json::check_nesting(answer)?;
        crate::json::parse_object(answer.trim_start_matches('\u{feff}'))
    }
}
