//! What an Apple device is sent, whether directly or through FCM.

use serde::Serialize;
use tidings_protocol::{
    ConversationId,
    push::{Notification, NotificationType},
};

use crate::{
    Outcome, Push,
    payload::{self, NEW_MESSAGE, TEST},
};

pub const PAYLOAD_BYTES: usize = 4096;

#[derive(Serialize)]
struct Payload<'a> {
    aps: Aps<'a>,
    tidings: Notification,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Aps<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    alert: Option<Alert<'a>>,
    badge: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    sound: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interruption_level: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread_id: Option<ConversationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mutable_content: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_available: Option<u8>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Alert<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subtitle: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<&'a str>,
    /// An app that has no translation for the key shows the key itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    loc_key: Option<&'static str>,
}

impl Aps<'_> {
    pub fn without_alert(notification: &Notification) -> Self {
        let badge = notification.badge;
        if !payload::is_shown(notification) {
            return Self { badge, content_available: Some(1), ..Self::default() };
        }
        Self {
            badge,
            sound: (!notification.silent).then_some("default"),
            interruption_level: notification.silent.then_some("passive"),
            thread_id: notification.conversation,
            mutable_content: Some(1),
            ..Self::default()
        }
    }
}

pub fn body(notification: &Notification) -> Result<Vec<u8>, Outcome> {
    payload::fit(notification, PAYLOAD_BYTES, |notification| {
        let aps = Aps { alert: alert(notification), ..Aps::without_alert(notification) };
        payload::to_json(&Payload { aps, tidings: payload::data(notification) })
    })
}

pub fn headers(push: &Push) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let priority = if payload::is_shown(push.notification) { "10" } else { "5" };
    let collapse_id = push.notification.conversation.map(|id| ("apns-collapse-id", id.to_string()));
    [
        // Whatever sets the badge is of this type, even if it shows nothing.
        ("apns-push-type", "alert".into()),
        ("apns-priority", priority.into()),
        ("apns-expiration", (push.now_ms / 1000 + push.ttl_seconds()).to_string()),
    ]
    .into_iter()
    .chain(collapse_id)
}

fn alert(notification: &Notification) -> Option<Alert<'_>> {
    let body = match notification.r#type {
        NotificationType::Message => payload::text(notification),
        NotificationType::Test => Some(TEST),
        NotificationType::Read | NotificationType::Deleted | NotificationType::Badge => {
            return None;
        }
    };
    let (title, subtitle) = payload::headings(notification);
    Some(Alert { title, subtitle, body, loc_key: body.is_none().then_some(NEW_MESSAGE) })
}
