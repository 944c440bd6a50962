//! Leaves out of a replay the events that would only repeat a body.
//!
//! A replay gives each message as it is now. So an edit adds nothing if a later one follows, and
//! neither does the end of a stream whose message was replayed whole.

use std::collections::{BTreeMap, BTreeSet};

use tidings_protocol::EventId;
use tidings_schema::{Cursor, Event, IdParts, stream::Streaming};

use super::{resolve::Resolved, sources::Entry};
use crate::hub::{MessageKey, open_bytes};

/// Takes out each edit that a later one among `entries` supersedes. This saves reading its message.
pub fn drop_earlier_edits(entries: &mut Vec<Entry>) {
    let edit = |(id, event): &Entry| {
        event.points_at().filter(|_| matches!(event, Event::Edited { .. })).zip(Some(*id))
    };
    let last: BTreeMap<_, _> = entries.iter().filter_map(edit).collect();
    entries.retain(|entry| edit(entry).is_none_or(|(message, id)| last[&message] == id));
}

/// What the connection must note of a streamed message: the length of its text, or that it is closed.
pub type StreamState = (MessageKey, Option<usize>);

/// The streamed messages that were replayed whole, and whose ends are still to come.
#[derive(Default)]
pub struct Repeats(BTreeSet<MessageKey>);

impl Repeats {
    /// Whether the event is a repeat. Call it in the order of the replay, which goes up to `goal`.
    pub fn is_repeat(
        &mut self,
        (id, event): &(EventId, Event),
        resolved: &Resolved,
        goal: &Cursor,
        streams: &mut Vec<StreamState>,
    ) -> bool {
        let Some((key, message)) = event.points_at().zip(resolved.message.as_ref()) else {
            return false;
        };
        match event {
            Event::Edited { .. } => message.edited_at > Some(id.unix_ms()),
            Event::Closed { .. } => {
                streams.push((key, None));
                self.0.remove(&key)
            }
            _ if message.streaming == Streaming::Never => false,
            _ if message.is_open() => {
                streams.push((key, open_bytes(message)));
                false
            }
            _ => {
                self.0.insert(key);
                // If it was closed only after the goal, its last deltas wait in the outbox.
                streams
                    .extend((!goal.has_seen(message.revised)).then_some((key, Some(usize::MAX))));
                false
            }
        }
    }
}
