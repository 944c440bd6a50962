//! What a client sends.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    ConversationId, Error, ErrorCode, History, Json, Name, PresenceState, Role, UserId, Visibility,
    answer,
    json::{check_nesting, parse_object},
};

/// A request's fields, tied to its `type` and to the fields of its `ok`.
pub trait Call: Serialize {
    const TYPE: &'static str;
    type Answer: DeserializeOwned;

    /// The frame that asks for this. Without a `reference`, only an error is answered.
    fn frame(&self, reference: Option<u64>) -> String {
        #[derive(Serialize)]
        struct Frame<'a, T: ?Sized> {
            r#type: &'static str,
            #[serde(skip_serializing_if = "Option::is_none")]
            r#ref: Option<u64>,
            #[serde(flatten)]
            fields: &'a T,
        }
        crate::frame::encode(&Frame { r#type: Self::TYPE, r#ref: reference, fields: self })
    }
}

/// The table of requests: `"type" Name { required fields; optional fields } -> answer`.
macro_rules! requests {
    ($(
        $(#[$doc:meta])*
        $type:literal $name:ident {
            $($required:ident: $required_type:ty),*; $($(#[$attribute:meta])* $optional:ident: $optional_type:ty),*
        } -> $answer:ty;
    )*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Serialize, Deserialize)]
            pub struct $name {
                $(pub $required: $required_type,)*
                $(
                    $(#[$attribute])*
                    #[serde(default, skip_serializing_if = "Option::is_none")]
                    pub $optional: Option<$optional_type>,
                )*
            }

            impl $name {
                /// With no optional field set.
                #[allow(clippy::new_without_default, reason = "only some requests have no required field")]
                pub fn new($($required: $required_type),*) -> Self {
                    Self { $($required,)* $($optional: None,)* }
                }
            }

            impl Call for $name {
                const TYPE: &'static str = $type;
                type Answer = $answer;
            }
        )*

        pub enum Request {
            $($name($name),)*
        }

        impl Request {
            pub const TYPES: &[&str] = &[$($type),*];

            /// Reads the fields of a request of the given type from a JSON object.
            pub fn parse(r#type: &str, object: &str) -> Result<Self, Error> {
                check_nesting(object)?;
                match r#type {
                    $($type => parse_object(object).map(Self::$name),)*
                    _ => Err(Error::bad_field("type", format!("unknown request type {:?}", format!("{:.64}", r#type)))),
                }
            }
        }
    };
}

requests! {
    "hello" Hello { token: String; device: Name, cursor: String, start: Start, presence: PresenceState } -> answer::Welcome;
    "ack" Ack { cursor: String; } -> answer::Done;
    "token.refresh" TokenRefresh { token: String; } -> answer::Refreshed;

    /// Name the conversation with either `conversation` or `to`, here and in every request with both.
    "message.send" MessageSend {
        body: Json; conversation: ConversationId, to: UserId, key: Name, after_key: Name, reply_to_seq: u64
    } -> answer::Sent;
    "message.list" MessageList {
        ; conversation: ConversationId, to: UserId, before_seq: u64, after_seq: u64, limit: usize
    } -> answer::Messages;
    "message.edit" MessageEdit { seq: u64, body: Json; conversation: ConversationId, to: UserId } -> answer::Revised;
    "message.delete" MessageDelete { seq: u64; conversation: ConversationId, to: UserId } -> answer::Revised;
    "message.react" MessageReact {
        seq: u64, reaction: Name; conversation: ConversationId, to: UserId, on: bool
    } -> answer::Revised;
    "receipt.mark" ReceiptMark {
        ; conversation: ConversationId, to: UserId, delivered_seq: u64, read_seq: u64
    } -> answer::Marked;
    "typing" Typing { ; conversation: ConversationId, to: UserId } -> answer::Done;

    "conversation.list" ConversationList { ; limit: usize, page_token: String } -> answer::Conversations;
    "conversation.get" ConversationGet { ; conversation: ConversationId, to: UserId } -> crate::Conversation;
    "conversation.mute" ConversationMute { ; conversation: ConversationId, to: UserId, muted: bool } -> answer::Done;
    "conversation.update" ConversationUpdate {
        ; conversation: ConversationId, to: UserId, title: String,
        #[serde(deserialize_with = "Json::present")] data: Json
    } -> answer::Done;

    "group.create" GroupCreate {
        members: Vec<UserId>; title: String, data: Json, history: History, key: Name
    } -> answer::Created;
    "member.add" MemberAdd { users: Vec<UserId>; conversation: ConversationId, to: UserId, role: Role } -> answer::Done;
    "member.remove" MemberRemove { users: Vec<UserId>; conversation: ConversationId, to: UserId } -> answer::Done;
    "member.role" MemberRole { users: Vec<UserId>, role: Role; conversation: ConversationId, to: UserId } -> answer::Done;
    "member.list" MemberList {
        ; conversation: ConversationId, to: UserId, limit: usize, page_token: String
    } -> answer::Members;

    "channel.create" ChannelCreate { title: String; data: Json, key: Name } -> answer::Created;
    "channel.follow" ChannelFollow { conversation: ConversationId; } -> answer::Done;
    "channel.unfollow" ChannelUnfollow { conversation: ConversationId; } -> answer::Done;
    "channel.list" ChannelList { ; following: bool, limit: usize, page_token: String } -> answer::Channels;
    "feed.list" FeedList { ; limit: usize, page_token: String } -> answer::Feed;

    "presence.set" PresenceSet { state: PresenceState; } -> answer::Done;
    "presence.watch" PresenceWatch { users: Vec<UserId>; } -> answer::Presences;
    "presence.unwatch" PresenceUnwatch { users: Vec<UserId>; } -> answer::Done;

    "contact.add" ContactAdd { user: UserId; } -> answer::Done;
    "contact.remove" ContactRemove { user: UserId; } -> answer::Done;
    "contact.list" ContactList { ; limit: usize, page_token: String } -> answer::Contacts;
    "block.add" BlockAdd { user: UserId; } -> answer::Done;
    "block.remove" BlockRemove { user: UserId; } -> answer::Done;
    "block.list" BlockList { ; limit: usize, page_token: String } -> answer::Blocks;

    "settings.get" SettingsGet { ; } -> answer::CurrentSettings;
    "settings.set" SettingsSet { ; presence: Visibility, read_receipts: bool } -> answer::CurrentSettings;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// Skip the backlog.
    Now,
}

/// One inbound frame. The reference survives a bad request, so that the error can repeat it.
pub struct Incoming {
    pub reference: Option<Json>,
    pub request: Result<Request, Error>,
}

impl Incoming {
    pub fn parse(frame: &str) -> Self {
        #[derive(Deserialize)]
        struct Head<'a> {
            #[serde(borrow)]
            r#type: Option<&'a serde_json::value::RawValue>,
            r#ref: Option<Json>,
        }

        let head: Head = match parse_object(frame) {
            Ok(head) => head,
            Err(error) => return Self::refused(error),
        };
        if let Some(reference) = &head.r#ref
            && let Err(error) = check_reference(reference.text())
        {
            return Self::refused(error);
        }
        let r#type = head.r#type.and_then(|raw| serde_json::from_str::<String>(raw.get()).ok());
        let request = match r#type {
            Some(r#type) => Request::parse(&r#type, frame),
            None => Err(Error::bad_field("type", "a request needs a `type`, which is a string")),
        };
        Self { reference: head.r#ref, request }
    }

    pub fn refused(error: Error) -> Self {
        Self { reference: None, request: Err(error) }
    }
}

fn check_reference(text: &str) -> Result<(), Error> {
    if !text.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit()) {
        return Err(Error::bad_field("ref", "`ref` must be a number or a string"));
    }
    if text.len() > 256 {
        return Err(ErrorCode::TooLarge.because("`ref` may take at most 256 bytes").at("ref"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(frame: &str) -> (Option<String>, Option<String>) {
        let incoming = Incoming::parse(frame);
        let error = incoming.request.err().unwrap_or_else(|| panic!("accepted {frame}"));
        assert_eq!(error.code, ErrorCode::BadRequest);
        (incoming.reference.map(|reference| reference.text().to_owned()), error.field)
    }

    #[test]
    fn a_body_keeps_its_text() {
        for body in ["null", "123456789012345678901234567890.10", r#"{"b": 1,"a":"\u00e9"}"#] {
            let frame = format!(r#"{{"to":"bob","body":{body},"new":[1],"type":"message.send"}}"#);
            let Ok(Request::MessageSend(send)) = Incoming::parse(&frame).request else {
                panic!("refused {frame}")
            };
            assert_eq!(send.body.text(), body);
            assert_eq!(
                send.frame(Some(1)),
                format!(r#"{{"type":"message.send","ref":1,"body":{body},"to":"bob"}}"#)
            );
        }
    }

    #[test]
    fn errors_name_the_field_and_keep_the_reference() {
        for (frame, field) in [
            (r#"{"ref":"r","type":"nope"}"#, "type"),
            (r#"{"ref":"r","type":7}"#, "type"),
            (r#"{"ref":"r"}"#, "type"),
            (r#"{"ref":"r","type":"message.send","to":"bob"}"#, "body"),
            (r#"{"ref":"r","type":"message.send","to":5,"body":1}"#, "to"),
            (r#"{"ref":"r","type":"message.send","to":"","body":1}"#, "to"),
            (r#"{"ref":"r","type":"message.send","to":"a","to":"b","body":1}"#, "to"),
            (r#"{"ref":"r","type":"message.list","conversation":"x"}"#, "conversation"),
            (r#"{"ref":"r","type":"message.list","limit":-1}"#, "limit"),
            (r#"{"ref":"r","type":"presence.watch","users":["a",1]}"#, "users"),
            (r#"{"ref":"r","type":"presence.set","state":5}"#, "state"),
        ] {
            assert_eq!(refusal(frame), (Some(r#""r""#.into()), Some(field.into())), "{frame}");
        }
        assert_eq!(refusal(r#"{"ref":{},"type":"ack"}"#), (None, Some("ref".into())));
        for broken in ["", "{", r#"["ack",1]"#, "7", r#"{"type":"ack"} x"#] {
            assert_eq!(refusal(broken), (None, None));
        }
    }

    #[test]
    fn nesting_is_limited_but_brackets_in_text_are_not_nesting() {
        let send =
            |body: String| format!(r#"{{"ref":1,"type":"message.send","to":"b","body":{body}}}"#);
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Incoming::parse(&send(nested(63))).request.is_ok());
        assert!(Incoming::parse(&send(format!(r#""\"{}""#, "[".repeat(99)))).request.is_ok());
        assert_eq!(refusal(&send(nested(64))), (Some("1".into()), None));
        assert_eq!(refusal(&send(nested(30_000))), (Some("1".into()), None));
    }
}
