//! Checks what one connection gets that has no cursor: streamed text, and signals.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    checker::Checker,
    world::{Moment, World, number, text},
};

/// A conversation's name, and a `seq`.
type MessageKey = (String, usize);

#[derive(Default)]
pub struct Live {
    /// How many bytes of each streamed message it has been sent.
    bytes: HashMap<MessageKey, usize>,
    /// For each message whose event it got, the moment of `hello` if that was in the catch-up.
    arrivals: HashMap<MessageKey, Option<Moment>>,
    /// How many of its user's signals are behind it.
    pub signals: usize,
}

impl Live {
    pub fn awaits_text(&self, world: &World, user: &str) -> bool {
        world.chats_of(user).any(|chat| {
            let mut due = chat.messages.iter().filter(|one| world.is_text_due(chat, one, user));
            due.any(|one| {
                self.bytes.get(&(chat.name.clone(), one.seq)) != Some(&one.streamed_text().len())
            })
        })
    }

    /// `event` has passed the checker, and is of `moment`.
    pub fn event(
        &mut self,
        checker: &Checker,
        user: &str,
        (moment, event): (Moment, &Value),
        catching_up_since: Option<Moment>,
    ) {
        if event["type"] == "message" {
            let key = key_of(checker, event);
            if event["streaming"] == true {
                let earlier = self.bytes.insert(key.clone(), text(&event["body"]["text"]).len());
                assert_eq!(earlier, None, "{user} got text before {event}");
            }
            self.arrivals.insert(key, catching_up_since);
        } else if event["ends_stream"] == true && event["deleted"] != true {
            let key = key_of(checker, event);
            let chat = &checker.world.chats[&key.0];
            let message = &chat.messages[key.1 - 1];
            let has_stayed =
                chat.next_departure(user, message.sent()).is_none_or(|left| left > moment);
            match self.arrivals.get(&key) {
                Some(None) if has_stayed => assert_eq!(
                    self.bytes.get(&key),
                    Some(&message.streamed_text().len()),
                    "the bytes that {user} had before {event}"
                ),
                // A node of a cluster may not have heard of the end at `hello`.
                Some(Some(hello)) if has_stayed && checker.concurrent.is_empty() => {
                    assert!(moment > *hello, "{user} was offline throughout, and got {event}")
                }
                _ => {}
            }
        }
    }

    pub fn delta(&mut self, checker: &mut Checker, user: &str, delta: &Value) {
        let key = key_of(checker, delta);
        let (offset, piece) = (number(&delta["offset"]), text(&delta["text"]));
        let end = offset + piece.len();
        let readable = checker.world.people[user].readable_text.get(&key);
        assert!(!piece.is_empty() && Some(&end) <= readable, "{user} should not get {delta}");
        let chat = &checker.world.chats[&key.0];
        let streamed = chat.messages[key.1 - 1].streamed_text();
        assert_eq!(streamed.get(offset..end), Some(piece), "{user} got {delta}");
        let (is_large, had) = (chat.crossed.is_some(), self.bytes.insert(key, end));
        assert_eq!(had.unwrap_or(0), offset, "{user} has a gap or a repeat at {delta}");
        checker.cover(if had.is_some() { "frame message.delta" } else { "delta with all so far" });
        if is_large {
            checker.cover("large: frame message.delta");
        }
    }

    /// Signals may be lost, but none comes twice or overtakes another.
    pub fn signal(&mut self, checker: &mut Checker, user: &str, frame: &Value) {
        let due = &checker.world.people[user].signals[self.signals..];
        let place = due.iter().position(|signal| signal["data"] == frame["data"]);
        let place = place.unwrap_or_else(|| panic!("{user} should not get {frame}"));
        self.signals += place + 1;
        checker.assert_matches(&due[place].clone(), frame);
        checker.cover("frame signal");
    }
}

fn key_of(checker: &Checker, frame: &Value) -> MessageKey {
    (checker.name_of(text(&frame["conversation"])), number(&frame["seq"]))
}
