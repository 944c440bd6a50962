//! Inputs that the tests share.

use std::{sync::LazyLock, time::Duration};

use aws_lc_rs::{encoding::AsDer, rsa};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use serde_json::{Value, json};
use tidings_protocol::push::{Notification, NotificationType};
use tidings_schema::{notification_queue::Priority, push::Address};

use crate::{ApnsKey, Outcome, Push, ServiceAccount, Vapid, transport::Answer};

pub const NOW_MS: u64 = 1_800_000_000_000;
pub const CONVERSATION: &str = "0b9f4f6e-52c1-8d3a-9c47-1e2f3a4b5c6d";
/// The receiver of RFC 8291's example.
pub const P256DH: &str =
    "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4";
pub const AUTH: &str = "BTBZMqHH6r4Tts7J_aSIgg";

pub fn bytes(base64: &str) -> Vec<u8> {
    BASE64.decode(base64).unwrap()
}

pub fn claims(jwt: &str) -> Value {
    serde_json::from_slice(&bytes(jwt.split('.').nth(1).unwrap())).unwrap()
}

pub fn hidden(r#type: NotificationType) -> Notification {
    let conversation = CONVERSATION.parse().ok();
    Notification { conversation, seq: Some(7), ..Notification::blank(r#type, 3) }
}

pub fn group_message() -> Notification {
    Notification {
        user: "bob".parse().ok(),
        sender: "alice".parse().ok(),
        sender_name: Some("Alice".into()),
        title: Some("Hiking".into()),
        text: Some("At nine?".into()),
        ..hidden(NotificationType::Message)
    }
}

pub fn web_address(endpoint: &str) -> Address {
    let auth_secret = bytes(AUTH).try_into().unwrap();
    Address::WebPush { endpoint: endpoint.into(), public_key: bytes(P256DH), auth_secret }
}

/// Its address matters only to `Services::send`.
pub fn push(notification: &Notification) -> Push<'_> {
    static ADDRESS: LazyLock<Address> = LazyLock::new(|| web_address("http://127.0.0.1:1/"));
    static VAPID: LazyLock<Vapid> = LazyLock::new(vapid);
    let ttl = Duration::from_secs(600);
    Push {
        address: &ADDRESS,
        notification,
        vapid: &VAPID,
        ttl,
        priority: Priority::Personal,
        now_ms: NOW_MS,
    }
}

pub fn vapid() -> Vapid {
    Vapid::new(&Vapid::generate().unwrap()).unwrap()
}

pub fn apns_key() -> ApnsKey {
    let file = pem::encode(&pem::Pem::new("PRIVATE KEY", Vapid::generate().unwrap().0));
    ApnsKey::parse("TEAM456789", "KEY4567890", file.as_bytes()).unwrap()
}

pub fn service_account() -> ServiceAccount {
    static KEY: LazyLock<String> = LazyLock::new(|| {
        let der = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap().as_der().unwrap();
        pem::encode(&pem::Pem::new("PRIVATE KEY", der.as_ref()))
    });
    let file = json!({"project_id": "chat", "client_email": "a@example.com", "private_key": *KEY});
    ServiceAccount::parse(format!("\u{feff}{file:#} \r\n").as_bytes()).unwrap()
}

pub fn answer(status: u16, body: &Value) -> Answer {
    Answer { status, retry_after: None, body: body.to_string().into() }
}

pub fn kind(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Sent => "sent",
        Outcome::Gone { .. } => "gone",
        Outcome::Refused { .. } => "refused",
        Outcome::Throttled { .. } => "throttled",
        Outcome::Down { .. } => "down",
    }
}
