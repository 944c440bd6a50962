//! Push notifications: how a device is registered, and what it is sent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ConversationId, EventId, Name, UserId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PushProvider {
    Apns,
    Fcm,
    Webpush,
}

/// What a browser's `PushSubscription.toJSON()` gives.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PushSubscription {
    pub endpoint: String,
    pub keys: PushKeys,
}

/// Both are in base64url.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PushKeys {
    pub p256dh: String,
    pub auth: String,
}

/// A device that is registered for notifications.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PushDevice {
    pub device: Name,
    pub provider: PushProvider,
    /// The bundle id for APNs, or the project id for FCM.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sandbox: bool,
    pub registered_at: u64,
    /// Only in an export: the token, or the subscription's endpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// What became of its last notification, if that was within 30 days.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<PushOutcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PushOutcome {
    pub at: u64,
    pub result: PushResult,
    /// The id of the message. A test has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<EventId>,
    /// What went wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PushResult {
    /// The service has accepted it.
    Sent,
    /// It may succeed later.
    Failed,
    /// It would fail again, so it is not retried.
    Refused,
    /// The token is dead, and the device is no longer registered.
    Gone,
}

/// Why a user is not notified of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Silence {
    /// The user sent it, has read it, or may not read it.
    Read,
    NotAMember,
    Deleted,
    /// It is still being streamed.
    Streaming,
    /// The user is banned, or is being erased.
    Banned,
    Blocked,
    QuietTime,
    NotifyNone,
    Muted,
    /// The user wants only mentions, which is the default in a channel or a group of over 1,000.
    NotMentioned,
    NotFollowing,
}

/// What a device is sent. It is the whole payload of a Web Push message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PushNotification")]
pub struct Notification {
    pub r#type: NotificationType,
    /// A test and a badge have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread_seq: Option<u64>,
    /// The user's `unread_total`.
    pub badge: u64,
    /// For `message`: the unread messages of this conversation, which leave out replies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread: Option<u64>,
    /// It replaces one that has just made a sound, and so should make none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub silent: bool,
    /// The recipient. This and all later fields are left out when previews are off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    /// The system has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<UserId>,
    /// The name in the sender's profile, or else their id without its tenant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender_name: Option<String>,
    /// The title of the group or channel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The start of the message's text, or else the names of its files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mention: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NotificationType {
    /// Show it, in place of the conversation's earlier notification.
    Message,
    /// The message was read elsewhere. Remove the conversation's notification.
    Read,
    /// The message was deleted. Remove the conversation's notification.
    Deleted,
    /// Only `badge` has changed, since the user has read elsewhere. Web Push never gets this.
    Badge,
    /// The operator has asked for it. Show it.
    Test,
}

impl Notification {
    /// One with no conversation and no content.
    pub fn blank(r#type: NotificationType, badge: u64) -> Self {
        Self {
            r#type,
            conversation: None,
            seq: None,
            thread_seq: None,
            badge,
            unread: None,
            silent: false,
            user: None,
            sender: None,
            sender_name: None,
            title: None,
            text: None,
            mention: false,
        }
    }
}
