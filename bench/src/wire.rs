//! Frames, read without copying and written without serde: the load must cost less than the server.

use std::fmt::{self, Write};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::value::RawValue;
use tidings_protocol::{EventId, UserId};

use crate::{
    checker::{Delivery, Place},
    payload::{self, BODY_END, BODY_START},
};

/// A user and their one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct User(pub u32);

impl User {
    const PREFIX: &str = "user-";

    pub fn id(self) -> Result<UserId> {
        self.to_string().parse().map_err(anyhow::Error::msg)
    }

    fn parse(name: &str) -> Option<Self> {
        name.strip_prefix(Self::PREFIX)?.parse().ok().map(Self)
    }
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::PREFIX)?;
        self.0.fmt(f)
    }
}

/// The fields of every frame that a workload reads, in one struct so that one pass finds them.
#[derive(Deserialize)]
pub struct Frame<'a> {
    pub r#type: &'a str,
    pub r#ref: Option<u64>,
    id: Option<EventId>,
    seq: Option<u64>,
    /// With its quotes, ready for [`ack`].
    pub cursor: Option<&'a RawValue>,
    #[serde(default)]
    pub events: Vec<Event<'a>>,
}

impl<'a> Frame<'a> {
    /// No workload expects `error` or `reset`, so they fail here.
    pub fn parse(text: &'a str) -> Result<Self> {
        let frame: Self = serde_json::from_str(text).context("received an unreadable frame")?;
        if matches!(frame.r#type, "error" | "reset") {
            bail!("received {text}");
        }
        Ok(frame)
    }

    /// The number and place of the message that an `ok` accepts.
    pub fn acceptance(&self) -> Option<(u64, Place)> {
        Some((self.r#ref?, Place { id: self.id?, seq: self.seq? }))
    }
}

#[derive(Deserialize)]
pub struct Event<'a> {
    r#type: &'a str,
    id: Option<EventId>,
    seq: Option<u64>,
    from: Option<&'a str>,
    to: Option<&'a str>,
    key: Option<&'a str>,
    body: Option<&'a RawValue>,
}

impl<'a> Event<'a> {
    /// `None` for anything but a whole direct message between users of the benchmark.
    pub fn delivery(&self) -> Option<Delivery<'a>> {
        (self.r#type == "message").then_some(Delivery {
            number: payload::number_of(self.key?)?,
            from: User::parse(self.from?)?,
            to: User::parse(self.to?)?,
            place: Place { id: self.id?, seq: self.seq? },
            body: self.body?.get(),
        })
    }
}

pub fn send(number: u64, to: User, text: &str) -> String {
    let key = payload::key(number);
    let mut frame = String::with_capacity(text.len() + 128);
    // Writing to a string cannot fail.
    let _ = write!(
        frame,
        r#"{{"type":"message.send","ref":{number},"to":"{to}","key":"{key:016x}","body":"#
    );
    frame.extend([BODY_START, text, BODY_END, "}"]);
    frame
}

pub fn ack(cursor: &RawValue) -> String {
    [r#"{"type":"ack","cursor":"#, cursor.get(), "}"].concat()
}

#[cfg(test)]
mod tests {
    use tidings_protocol::{
        Error,
        event::{self, Message},
        frame,
        request::{Incoming, Request},
    };

    use super::*;
    use crate::payload::Bodies;

    #[test]
    fn a_message_survives_the_round_trip_through_the_protocol_types() {
        let bodies = Bodies::new(100);
        let incoming = Incoming::parse(&send(7, User(2), bodies.text(7)));
        let Ok(Request::MessageSend(request)) = incoming.request else { panic!("refused") };
        assert_eq!(request.body.text().len(), 100);

        let event = frame::encode(&event::Event::Message(Message {
            id: EventId(9),
            conversation: "0".repeat(32).parse().unwrap(),
            seq: 3,
            from: "user-1".parse().ok(),
            system: false,
            to: request.to,
            key: request.key,
            body: Some(request.body),
            reply_to_seq: None,
            at: 0,
            rev: 0,
            edited_at: None,
            deleted: false,
            reactions: Vec::new(),
        }));
        let text = frame::events([event.as_str()].into_iter(), "c");
        let events = Frame::parse(&text).unwrap();
        let Delivery { number, from, to, place, body } = events.events[0].delivery().unwrap();
        assert_eq!((number, from, to), (7, User(1), User(2)));
        assert!(bodies.matches(7, body));

        let ok = frame::ok(&incoming.reference.unwrap(), r#"{"id":"9","seq":3}"#);
        assert_eq!(Frame::parse(&ok).unwrap().acceptance(), Some((7, place)));
        let acknowledged = Incoming::parse(&ack(events.cursor.unwrap())).request;
        assert!(matches!(acknowledged, Ok(Request::Ack(ack)) if ack.cursor == "c"));
    }

    #[test]
    fn errors_and_resets_are_faults() {
        let error = frame::encode(&frame::Frame::error(None, Error::bad_field("to", "no")));
        for text in [error.as_str(), r#"{"type":"reset","cursor":"c","reason":"expired"}"#] {
            assert!(Frame::parse(text).is_err_and(|fault| fault.to_string().contains(text)));
        }
    }
}
