//! Everything that the chat prints, for people and as JSON.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    time::{Duration, UNIX_EPOCH},
};

use serde::Serialize;
use tidings_protocol::{
    ConversationId, Json, Kind, Presence, PresenceState, RestrictionKind, Role, UserId,
    answer::Sent,
    event::{Event, MemberChange, Membership, Message},
    frame::encode,
};

use super::escape;

/// The end of the year 9999, past which a time cannot be written.
const LATEST_MS: u64 = 253_402_300_799_000;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Output {
    Connected {
        user: UserId,
    },
    Disconnected {
        cause: String,
    },
    Opened {
        conversation: ConversationId,
        kind: Kind,
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<String>,
        created: bool,
        #[serde(skip)]
        label: String,
    },
    Presence(Presence),
    Throttled {
        retry_after_ms: u64,
    },
    Reset {
        reason: String,
    },
    Uploading {
        line: u64,
        name: String,
        size: u64,
    },
    Sent {
        line: u64,
        #[serde(flatten)]
        sent: Sent,
        /// The name of its file.
        #[serde(skip)]
        file: Option<String>,
    },
    Saved {
        line: u64,
        seq: u64,
        path: String,
        size: u64,
    },
    /// The error of a `/save`.
    #[serde(rename = "error")]
    Unsaved {
        line: u64,
        message: String,
    },
    Error {
        #[serde(skip_serializing_if = "Option::is_none")]
        line: Option<u64>,
        message: String,
    },
    /// An event, with the label of its conversation.
    #[serde(untagged)]
    Event {
        #[serde(flatten)]
        event: Box<Event>,
        #[serde(skip)]
        label: Option<String>,
        /// Whether it is a message that `/save` can reach.
        #[serde(skip)]
        can_save: bool,
    },
}

impl Output {
    pub fn print(&self, as_json: bool) -> io::Result<()> {
        if as_json {
            return writeln!(io::stdout(), "{}", escape::json(&encode(self)));
        }
        let label = match self {
            Self::Event { label: Some(label), .. } => format!("[{label}] "),
            _ => String::new(),
        };
        let files = match self {
            Self::Event { event, can_save, .. } if let Event::Message(message) = &**event => {
                describe_files(message, *can_save)
            }
            _ => Vec::new(),
        };
        self.readable().into_iter().chain(files).try_for_each(|line| {
            let line = escape::text(&format!("{label}{line}"));
            match self {
                Self::Error { .. } | Self::Unsaved { .. } => writeln!(io::stderr(), "{line}"),
                _ => writeln!(io::stdout(), "{line}"),
            }
        })
    }

    fn readable(&self) -> Option<String> {
        Some(match self {
            Self::Connected { user } => format!("* connected as {}", escape::name(user)),
            Self::Disconnected { cause } => format!("* reconnecting: {cause}"),
            Self::Opened { conversation, created, label, .. } => {
                format!(
                    "* {} {label}, id {conversation}",
                    if *created { "created" } else { "opened" }
                )
            }
            Self::Event { event, .. } => describe_event(event)?,
            Self::Presence(presence) => {
                format!("* {} is {}", escape::name(&presence.user), state(presence))
            }
            Self::Throttled { .. } => {
                "* throttled: your messages are queued and go out at the allowed rate".to_owned()
            }
            Self::Reset { reason } => format!("* some earlier messages cannot be shown ({reason})"),
            Self::Uploading { name, size: bytes, .. } => {
                format!("* sending {} ({})", escape::name(name), size(*bytes))
            }
            Self::Sent { sent, file, .. } => {
                format!("* sent {} in #{}", escape::name(file.as_ref()?), sent.seq)
            }
            Self::Saved { path, size: bytes, .. } => format!("* saved {path} ({})", size(*bytes)),
            Self::Unsaved { line, message } => format!("! line {line} could not save: {message}"),
            Self::Error { line: Some(line), message } => {
                format!("! line {line} was not sent: {message}")
            }
            Self::Error { line: None, message } => format!("! {message}"),
        })
    }
}

/// Returns `None` for a message or edit that has been deleted since. A later event reports that.
fn describe_event(event: &Event) -> Option<String> {
    Some(match event {
        Event::Message(message) if message.streaming => {
            format!("* {} is writing #{}", actor(message.from.as_ref()), message.seq)
        }
        Event::Message(message) if is_only_files(message) => return None,
        Event::Message(message) => {
            let thread =
                message.thread_seq.map(|root| format!(" (in thread {root})")).unwrap_or_default();
            let said = format!(
                "{}{thread}: {}",
                actor(message.from.as_ref()),
                body(message.body.as_ref()?)
            );
            if message.to.is_some() { said } else { format!("#{} {said}", message.seq) }
        }
        Event::Edited(edit) => {
            let what = match (edit.ends_stream, edit.stopped) {
                (false, _) => "was edited",
                (true, None) => "is finished",
                (true, Some(_)) => "was stopped",
            };
            format!("* #{} {what}: {}", edit.seq, body(edit.body.as_ref()?))
        }
        Event::Pinned(pin) => {
            format!(
                "* {} {} #{}",
                actor(pin.by.as_ref()),
                if pin.on { "pinned" } else { "unpinned" },
                pin.seq
            )
        }
        Event::Restricted(change) => match change.restriction {
            Some(RestrictionKind::Timeout) => "* you are timed out".to_owned(),
            Some(RestrictionKind::Ban) => "* you are banned".to_owned(),
            None => "* you may write again".to_owned(),
        },
        Event::Deleted(deletion) => {
            format!("* {} deleted #{}", actor(deletion.by.as_ref()), deletion.seq)
        }
        Event::Reaction(change) => {
            let user = change.user.as_deref().map_or_else(|| "someone".into(), escape::name);
            let (seq, reaction) = (change.seq, &*change.reaction);
            if change.on {
                format!("* {user} reacted to #{seq} with {reaction}")
            } else {
                format!("* {user} took back a reaction to #{seq}: {reaction}")
            }
        }
        Event::Membership(change) => format!("* {}", membership(change)),
        Event::Updated(update) => {
            let title = update.title.as_deref().map(escape::name);
            let title = title
                .map_or_else(|| "it has no title".into(), |title| format!("the title is {title}"));
            format!("* {} updated it; {title}", actor(update.by.as_ref()))
        }
        Event::JoinRequest(request)
            if request.state == tidings_protocol::JoinRequestState::Pending =>
        {
            format!("* {} asks to join", actor(Some(&request.user)))
        }
        Event::Frozen(change) => {
            format!("* it is {}", if change.frozen { "frozen" } else { "no longer frozen" })
        }
        Event::Dissolved(_) => "* the conversation was deleted".to_owned(),
        _ => return None,
    })
}

fn is_only_files(message: &Message) -> bool {
    !message.attachments.is_empty() && message.body.as_ref().is_some_and(|body| body.text() == "{}")
}

/// Each file has a line of its own, which no message's text can imitate.
fn describe_files(message: &Message, can_save: bool) -> Vec<String> {
    let (from, seq) = (actor(message.from.as_ref()), message.seq);
    let hint = if can_save { format!("; /save {seq} saves it") } else { String::new() };
    let files = message.attachments.iter().map(|file| (escape::name(&file.name), size(file.size)));
    files.map(|(name, size)| format!("* {from} sent {name} ({size}) in #{seq}{hint}")).collect()
}

fn actor(user: Option<&UserId>) -> String {
    user.map_or_else(|| "(system)".to_owned(), |user| escape::name(user))
}

fn membership(Membership { change, users, role, by, .. }: &Membership) -> String {
    let names = Vec::from_iter(users.iter().map(|user| escape::name(user))).join(", ");
    let other = by.as_ref().filter(|by| users != std::slice::from_ref(*by));
    match (change, other.map(|by| escape::name(by))) {
        (MemberChange::Added, Some(by)) => format!("{by} added {names}"),
        (MemberChange::Added, None) => format!("{names} joined"),
        (MemberChange::Removed, Some(by)) => format!("{by} removed {names}"),
        (MemberChange::Removed, None) => format!("{names} left"),
        (MemberChange::Role, _) => match role.unwrap_or_default() {
            Role::Member => format!("{names} became member"),
            Role::Admin => format!("{names} became admin"),
            Role::Owner => format!("{names} became owner"),
        },
    }
}

/// The text of `{"text":…}`, and any other body as JSON.
fn body(body: &Json) -> String {
    let fields = serde_json::from_str::<BTreeMap<String, String>>(body.text()).ok();
    let text = fields.filter(|fields| fields.len() == 1).and_then(|mut only| only.remove("text"));
    text.unwrap_or_else(|| escape::json(body.text()))
}

fn size(bytes: u64) -> String {
    let units = [("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, shift)| bytes >> shift > 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)),
        None => format!("{bytes} B"),
    }
}

fn state(presence: &Presence) -> String {
    match (presence.state, presence.last_seen) {
        (PresenceState::Online, _) => "online".to_owned(),
        (PresenceState::Away, _) => "away".to_owned(),
        (PresenceState::Offline, None) => "offline".to_owned(),
        (PresenceState::Offline, Some(at)) => {
            let at = UNIX_EPOCH + Duration::from_millis(at.min(LATEST_MS));
            let at = humantime::format_rfc3339_seconds(at).to_string();
            format!("offline, last seen {}", at.replace('T', " ").replace('Z', " UTC"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_body_that_is_just_text_is_shown_as_text() {
        let shown = |json| body(&Json::parse(json).unwrap());
        assert_eq!(shown(r#"{"text": "hi"}"#), "hi");
        for other in [r#"{"text":"hi","url":"x"}"#, r#"{"text":1}"#, r#"["hi"]"#, "1e999", "null"] {
            assert_eq!(shown(other), other);
        }
    }

    #[test]
    fn any_last_seen_time_can_be_shown() {
        let (user, offline) = ("bob".parse::<UserId>().unwrap(), PresenceState::Offline);
        let seen =
            |at| state(&Presence { user: user.clone(), state: offline, last_seen: Some(at) });
        assert_eq!(seen(1_798_200_000_123), "offline, last seen 2026-12-25 12:00:00 UTC");
        assert_eq!(seen(u64::MAX), "offline, last seen 9999-12-31 23:59:59 UTC");
    }
}
