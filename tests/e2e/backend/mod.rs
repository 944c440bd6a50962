//! The app's backend in charge: its API, webhooks, the before-send hook, moderation and privacy.

mod api;
mod control;
mod hook;
mod marketplace;
mod moderation;
mod openapi;
mod privacy;
mod removal;
mod strangers;
mod undelivered;
mod webhooks;

use serde_json::{Value, json};

use crate::{
    conversations::{Chat, lines},
    support::Deployment,
};

#[track_caller]
fn create(server: &Deployment, kind: &'static str, fields: Value) -> Chat {
    Chat { id: server.api(&format!("{kind}.create"), fields)["conversation"].take(), kind }
}

/// The latest page, as the system sees it.
#[track_caller]
fn history(server: &Deployment, chat: &Chat) -> Vec<String> {
    lines(list(&server.api("message.list", chat.with(json!({"limit": 200})))["messages"]))
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}
