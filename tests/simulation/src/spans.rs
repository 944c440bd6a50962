//! Works out which events of a conversation each user is due, from the spans in which they belonged.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::coverage::Situation;

/// Above this many members, the server stores a group's events once instead of in each inbox.
pub const LARGE: usize = 64;
/// Above this many members, only the user concerned hears of a join or sees who reacted.
pub const CROWDED: usize = 1000;

/// Every event of one conversation that any device got.
#[derive(Default)]
pub struct Log {
    /// The two users of a direct conversation, who belong to it without joining.
    pub pair: BTreeSet<String>,
    pub is_group: bool,
    /// Whether members may read only what was sent since they joined.
    pub hides_history: bool,
    pub may_be_crowded: bool,
    events: BTreeMap<u64, Entry>,
}

struct Entry {
    event: Value,
    /// Whether it reached a user whom it does not name.
    has_witness: bool,
}

/// The change, if the event is a `membership` that names the user.
pub fn change_of<'a>(user: &str, event: &'a Value) -> Option<&'a str> {
    let is_named = event["users"].as_array()?.iter().any(|named| named == user);
    event["change"].as_str().filter(|_| is_named)
}

fn is_revision(event: &Value) -> bool {
    event["type"] != "message" && event["rev"].is_u64()
}

impl Log {
    pub fn add(&mut self, user: &str, id: u64, event: &Value) {
        let new = || Entry { event: event.clone(), has_witness: false };
        self.events.entry(id).or_insert_with(new).has_witness |= change_of(user, event).is_none();
    }

    /// Checks that a device of `user` got the events that are due to it, and no others.
    pub fn check(&self, user: &str, got: &BTreeSet<u64>) -> Result<()> {
        // While the user is a member, this is the `seq` up to which messages are hidden.
        let mut hidden = self.pair.contains(user).then_some(0);
        for (id, Entry { event, has_witness }) in &self.events {
            let (change, has_it) = (change_of(user, event), got.contains(id));
            if change == Some("added") {
                hidden = event["last_seq"].as_u64().map(|seq| seq * u64::from(self.hides_history));
            }
            let is_due = match event["type"].as_str() {
                _ if hidden.is_none() => false,
                Some("receipt") => has_it || event["user"] == user,
                Some("membership") if change.is_none() => {
                    self.is_group && (*has_witness || !self.may_be_crowded)
                }
                _ if is_revision(event) => event["seq"].as_u64() > hidden,
                _ => true,
            };
            ensure!(has_it || !is_due || self.is_replaced(*id, got), "missed {event}");
            ensure!(is_due || !has_it, "should not have got {event}");
            if change == Some("removed") {
                hidden = None;
            }
        }
        Ok(())
    }

    /// Whether the event is an edit, and the device got a later edit of the same message. A replay
    /// leaves the first one out.
    pub fn is_replaced(&self, id: u64, got: &BTreeSet<u64>) -> bool {
        let edited = |Entry { event, .. }: &Entry| {
            event["seq"].as_u64().filter(|_| event["type"] == "message.edited")
        };
        let Some(seq) = self.events.get(&id).and_then(edited) else { return false };
        let mut later = self.events.range(id + 1..);
        later.any(|(id, entry)| edited(entry) == Some(seq) && got.contains(id))
    }

    /// The id of the join that took the group above [`LARGE`], if its members were told of it.
    pub fn crossing(&self) -> Option<u64> {
        let mut size = 0;
        let is_crossing = |(_, Entry { event, .. }): &(&u64, &Entry)| {
            let named = event["users"].as_array().map_or(0, Vec::len);
            match event["change"].as_str() {
                Some("added") => size += named,
                Some("removed") => size = size.saturating_sub(named),
                _ => {}
            }
            size > LARGE
        };
        self.events.iter().find(is_crossing).map(|(id, _)| *id)
    }

    /// What happened to `guest` at and after the crossing.
    pub fn situations(&self, guest: &str) -> BTreeSet<Situation> {
        let Some(crossing) = self.crossing() else { return BTreeSet::new() };
        let (mut found, mut joined) = (BTreeSet::new(), None::<(u64, Option<u64>)>);
        for (&id, Entry { event, has_witness }) in &self.events {
            let situation = match (change_of(guest, event), joined) {
                (Some("added"), _) => {
                    joined = Some((id, event["last_seq"].as_u64()));
                    match has_witness {
                        false => Situation::JoinInACrowd,
                        true if id == crossing => Situation::JoinThatCrosses,
                        true if found.contains(&Situation::JoinInACrowd) => {
                            Situation::JoinAfterACrowd
                        }
                        true => Situation::JoinAfterCrossing,
                    }
                }
                (Some("removed"), Some((since, _))) => {
                    joined = None;
                    if since < crossing { Situation::SpanOverCrossing } else { Situation::Leave }
                }
                (_, Some((_, last_seq))) if is_revision(event) && self.hides_history => {
                    let is_hidden = event["seq"].as_u64() <= last_seq;
                    if is_hidden { Situation::HiddenRevision } else { Situation::ShownRevision }
                }
                _ => continue,
            };
            found.extend((id >= crossing).then_some(situation));
        }
        found
    }
}
