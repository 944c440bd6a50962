//! What the services' payloads share: their fields, and cutting them to size.

use serde::Serialize;
use tidings_protocol::push::{Notification, NotificationType};

use crate::Outcome;

/// What is shown in place of a text that is hidden.
pub const NEW_MESSAGE: &str = "New message";
pub const TEST: &str = "Test notification";
const ELLIPSIS: &str = "…";

/// The others only remove a notification and correct the badge.
pub fn is_shown(notification: &Notification) -> bool {
    matches!(notification.r#type, NotificationType::Message | NotificationType::Test)
}

/// The fields that are for the app's code, and not for the user's eyes.
pub fn data(notification: &Notification) -> Notification {
    Notification { sender_name: None, title: None, text: None, ..notification.clone() }
}

/// The first line, and in a group also the sender, for whom that line has no room.
pub fn headings(notification: &Notification) -> (Option<&str>, Option<&str>) {
    let sender = notification.sender_name.as_deref();
    match notification.title.as_deref().filter(|title| !title.is_empty()) {
        Some(title) => (Some(title), sender),
        None => (sender, None),
    }
}

pub fn text(notification: &Notification) -> Option<&str> {
    notification.text.as_deref().filter(|text| !text.is_empty())
}

pub fn to_json(payload: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut json = Vec::with_capacity(1024);
    serde_json::to_writer(&mut json, payload).map(|()| json)
}

/// Cuts the text, and then the names, until what `render` makes has at most `limit` bytes.
///
/// It measures the result, since escaping can make a character six times as long.
pub fn fit(
    notification: &Notification,
    limit: usize,
    render: impl Fn(&Notification) -> serde_json::Result<Vec<u8>>,
) -> Result<Vec<u8>, Outcome> {
    let fitting = |candidate: &Notification| render(candidate).ok().filter(|it| it.len() <= limit);
    if let Some(payload) = fitting(notification) {
        return Ok(payload);
    }
    let fields: [fn(&mut Notification) -> &mut Option<String>; 3] =
        [|it| &mut it.text, |it| &mut it.title, |it| &mut it.sender_name];
    let mut shorter = notification.clone();
    for field in fields {
        let Some(whole) = field(&mut shorter).clone() else { continue };
        let ends: Vec<_> =
            whole.char_indices().map(|(at, _)| at).take_while(|at| *at <= limit).collect();
        let mut cut_at = |end: usize| {
            *field(&mut shorter) = Some([&whole[..end], ELLIPSIS].concat());
            fitting(&shorter)
        };
        let fitting_ends = ends.partition_point(|end| cut_at(*end).is_some());
        if let Some(payload) = cut_at(ends[..fitting_ends].last().copied().unwrap_or(0)) {
            return Ok(payload);
        }
    }
    Err(Outcome::refused("the payload is too large"))
}
