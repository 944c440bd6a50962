//! What the server sends.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::encoding::{encode, encode_about};
use crate::{
    ConversationId, Delta, Error, Json, Occupancy, Presence, PublicProfile, UserId,
    encoding::type_of, event::Event,
};

/// A frame from the server.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Frame {
    Events(Events),
    Synced(Position),
    Heartbeat(Position),
    Reset(Reset),
    Presence(crate::answer::Presences),
    Typing(Typing),
    Signal(Signal),
    #[serde(rename = "message.delta")]
    Delta(Delta),
    Profile(PublicProfile),
    Occupancy(Occupancy),
    Error(Refusal),
    /// Its other fields depend on the request: read them from the frame's text. Written by [`ok`].
    #[serde(skip_serializing)]
    Ok {
        reference: Json,
    },
    /// A type from a newer server.
    #[serde(skip_serializing)]
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Events {
    pub events: Vec<Event>,
    pub cursor: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Position {
    pub cursor: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reset {
    pub cursor: String,
    /// `expired`, `rewound`, `unreadable`, `erased` or `imported`.
    pub reason: Cow<'static, str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Typing {
    pub conversation: ConversationId,
    pub user: UserId,
    /// In a direct conversation, the other user. Its id is unknown before its first message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<UserId>,
}

/// Data from another member, which is never stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Signal {
    pub conversation: ConversationId,
    /// Left out for the system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<UserId>,
    /// In a direct conversation, the other user. Its id is unknown before its first message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<UserId>,
    pub data: Json,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Refusal {
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<Json>,
    #[serde(flatten)]
    pub error: Error,
}

impl Frame {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Reference<T> {
            r#ref: T,
        }

        use serde_json::from_str;
        Ok(match type_of(text)?.as_ref() {
            "events" => Self::Events(from_str(text)?),
            "synced" => Self::Synced(from_str(text)?),
            "heartbeat" => Self::Heartbeat(from_str(text)?),
            "reset" => Self::Reset(from_str(text)?),
            "presence" => Self::Presence(from_str(text)?),
            "typing" => Self::Typing(from_str(text)?),
            "signal" => Self::Signal(from_str(text)?),
            "message.delta" => Self::Delta(from_str(text)?),
            "profile" => Self::Profile(from_str(text)?),
            "occupancy" => Self::Occupancy(from_str(text)?),
            "ok" => Self::Ok { reference: from_str::<Reference<Json>>(text)?.r#ref },
            "error" => {
                Self::error(from_str::<Reference<Option<Json>>>(text)?.r#ref, from_str(text)?)
            }
            _ => Self::Unknown,
        })
    }

    pub fn error(reference: Option<Json>, error: Error) -> Self {
        Self::Error(Refusal { reference, error })
    }

    pub fn presence(users: Vec<Presence>) -> Self {
        Self::Presence(crate::answer::Presences { users })
    }
}

/// The `ok` frame around an encoded answer, which is a JSON object.
pub fn ok(reference: &Json, answer: &str) -> String {
    let fields = answer.strip_prefix('{').unwrap_or("}");
    [r#"{"type":"ok","ref":"#, reference.text(), if fields == "}" { "" } else { "," }, fields]
        .concat()
}

/// The `events` frame around events that were each encoded once for all their recipients.
pub fn events<'a>(encoded: impl Iterator<Item = &'a str> + Clone, cursor: &str) -> String {
    let bytes: usize = encoded.clone().map(|event| event.len() + 1).sum();
    let mut frame = String::with_capacity(bytes + cursor.len() + 48);
    frame.extend([r#"{"type":"events","cursor":""#, cursor, r#"","events":["#]);
    for (index, event) in encoded.enumerate() {
        frame.extend([if index == 0 { "" } else { "," }, event]);
    }
    frame.push_str("]}");
    frame
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_survive_the_round_trip_and_unknown_ones_are_passed_over() {
        let message = r#"{"type":"message","id":"9007199254740993","conversation":"00000000-0000-0000-0000-000000000000","seq":1,"from":"a","body":null,"at":5}"#;
        let text = events([message, r#"{"type":"later"}"#].into_iter(), "c");
        let Frame::Events(frame) = Frame::parse(&text).unwrap() else { panic!("{text}") };
        assert_eq!(encode(&frame.events[0]), message);
        assert!(matches!(frame.events[1], Event::Unknown(_)));
        assert!(matches!(Frame::parse(r#"{"type":"later"}"#), Ok(Frame::Unknown)));
    }

    #[test]
    fn answers_repeat_the_reference_as_it_was_written() {
        let reference = Json::parse("12345678901234567890123").unwrap();
        assert_eq!(ok(&reference, "{}"), r#"{"type":"ok","ref":12345678901234567890123}"#);
        assert_eq!(
            ok(&reference, r#"{"a":1}"#),
            r#"{"type":"ok","ref":12345678901234567890123,"a":1}"#
        );
        let text = encode(&Frame::error(None, Error::bad_field("to", "no")));
        assert_eq!(text, r#"{"type":"error","code":"bad_request","message":"no","field":"to"}"#);
        assert!(matches!(Frame::parse(&text), Ok(Frame::Error(Refusal { reference: None, .. }))));
    }
}
