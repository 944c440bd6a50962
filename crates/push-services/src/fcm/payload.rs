//! The message that FCM is given.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use tidings_protocol::{
    ConversationId,
    push::{Notification, NotificationType},
};

use crate::{
    Outcome, Push,
    apns::{self, payload::Aps},
    payload::{self, NEW_MESSAGE, TEST},
};

/// FCM counts only a part of the request. Counting all but the token also keeps what it passes on
/// to APNs within Apple's limit.
pub const PAYLOAD_BYTES: usize = 4096;

#[derive(Serialize)]
struct Request<'a> {
    message: Message<'a>,
}

#[derive(Serialize)]
struct Message<'a> {
    #[serde(flatten)]
    target: Target<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notification: Option<Display<'a>>,
    data: BTreeMap<String, String>,
    android: Android,
    apns: Apns<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Target<'a> {
    Token(&'a str),
    /// A Firebase installation id, which newer apps register in place of a token.
    Fid(&'a str),
}

impl<'a> Target<'a> {
    /// An installation id is 22 characters of base64url, of which the first four bits are 0111.
    fn of(token: &'a str) -> Self {
        let is_fid =
            token.len() == 22 && token.starts_with(['c', 'd', 'e', 'f']) && !token.contains(':');
        if is_fid { Self::Fid(token) } else { Self::Token(token) }
    }
}

#[derive(Serialize)]
struct Display<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
    body: String,
}

#[derive(Serialize)]
struct Android {
    priority: &'static str,
    ttl: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    notification: Option<AndroidDisplay>,
}

#[derive(Serialize)]
struct AndroidDisplay {
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<ConversationId>,
    notification_count: u64,
    default_sound: bool,
}

#[derive(Serialize)]
struct Apns<'a> {
    headers: BTreeMap<&'static str, String>,
    payload: ApnsPayload<'a>,
}

/// FCM adds the alert, which it makes of `notification`.
#[derive(Serialize)]
struct ApnsPayload<'a> {
    aps: Aps<'a>,
}

pub fn body(token: &str, push: &Push) -> Result<Vec<u8>, Outcome> {
    payload::fit(push.notification, PAYLOAD_BYTES + token.len(), |notification| {
        let message = Message {
            target: Target::of(token),
            notification: display(notification),
            data: data(notification)?,
            android: android(notification, push.ttl_seconds()),
            apns: Apns {
                headers: apns::payload::headers(push).collect(),
                payload: ApnsPayload { aps: Aps::without_alert(notification) },
            },
        };
        payload::to_json(&Request { message })
    })
}

fn display(notification: &Notification) -> Option<Display<'_>> {
    let text = match notification.r#type {
        NotificationType::Message => payload::text(notification).unwrap_or(NEW_MESSAGE),
        NotificationType::Test => TEST,
        NotificationType::Read | NotificationType::Deleted | NotificationType::Badge => {
            return None;
        }
    };
    // Android has no subtitle.
    let (title, sender) = payload::headings(notification);
    let body = sender.map_or_else(|| text.to_owned(), |sender| format!("{sender}: {text}"));
    Some(Display { title, body })
}

/// FCM takes only strings as values.
fn data(notification: &Notification) -> serde_json::Result<BTreeMap<String, String>> {
    let Value::Object(fields) = serde_json::to_value(payload::data(notification))? else {
        return Ok(BTreeMap::new());
    };
    let as_string = |(name, value)| match value {
        Value::String(text) => (name, text),
        other => (name, other.to_string()),
    };
    Ok(fields.into_iter().map(as_string).collect())
}

fn android(notification: &Notification, ttl_seconds: u64) -> Android {
    let is_shown = payload::is_shown(notification);
    Android {
        // Android demotes an app whose messages of high priority show nothing.
        priority: if is_shown { "high" } else { "normal" },
        ttl: format!("{ttl_seconds}s"),
        notification: is_shown.then(|| AndroidDisplay {
            tag: notification.conversation,
            // A launcher adds up the counts of an app's notifications.
            notification_count: notification.unread.unwrap_or(1).clamp(1, i32::MAX as u64),
            default_sound: !notification.silent,
        }),
    }
}
