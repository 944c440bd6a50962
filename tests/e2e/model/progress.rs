//! How far a device has come in its user's events, of which a catch-up may leave some out.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::world::{Moment, World, number};

#[derive(Default)]
pub struct Progress {
    /// How many events of each stream are behind it.
    had: HashMap<String, usize>,
    /// The streamed messages that were already closed when they were replayed.
    replayed_whole: HashSet<(String, usize)>,
    /// No event after this moment has been in a catch-up.
    pub replayed_until: Moment,
}

impl Progress {
    pub fn awaits_events(&self, world: &World, user: &str) -> bool {
        world.people[user].inbox.iter().any(|(stream, events)| {
            let due = &events[self.had.get(stream).copied().unwrap_or(0)..];
            due.iter().any(|(moment, event)| !self.is_needless_end(stream, *moment, event))
        })
    }

    fn is_needless_end(&self, stream: &str, moment: Moment, event: &Value) -> bool {
        event["ends_stream"] == true
            && moment <= self.replayed_until
            && self.replayed_whole.contains(&(stream.to_owned(), number(&event["seq"])))
    }

    /// Moves on to the event that `actual` must be. Also returns the cases of those left out.
    pub fn advance(
        &mut self,
        world: &World,
        (user, stream): (&str, &str),
        actual: &Value,
    ) -> (Moment, Value, Vec<&'static str>) {
        let (chat, mut left_out) = (world.chats.get(stream), Vec::new());
        loop {
            let had = self.had.entry(stream.to_owned()).or_default();
            let due =
                world.people[user].inbox.get(stream).map_or(&[][..], |events| &events[*had..]);
            let [(moment, next), later @ ..] = due else {
                panic!("{user} should not get {actual}")
            };
            *had += 1;
            let is_it = ["type", "seq", "rev"].iter().all(|field| next[field] == actual[field]);
            let is_superseded = *moment <= self.replayed_until
                && chat.is_some_and(|chat| chat.is_superseded(next, *moment, user, later));
            if !is_it && is_superseded {
                left_out.push("replay without an earlier edit");
            } else if !is_it && self.is_needless_end(stream, *moment, next) {
                left_out.push("replay without a stream's end");
            } else {
                let has_body = next["type"] == "message" && actual["deleted"] != true;
                if has_body && actual["streaming"] != true {
                    self.replayed_whole.insert((stream.to_owned(), number(&next["seq"])));
                }
                return (*moment, next.clone(), left_out);
            }
        }
    }
}
