//! How much of each open message a connection has been sent, so that it gets each byte once.

use std::collections::BTreeMap;

use tidings_schema::Event;

use crate::hub::{Hub, LiveEvent, LiveKind, MessageKey};

/// A connection that leaves a conversation hears nothing of its streams' ends. With more entries
/// than this, those are looked for.
const FEW: usize = 64;

#[derive(Default)]
pub struct SentText {
    bytes: BTreeMap<MessageKey, usize>,
    /// How many entries the last clean-up left.
    kept: usize,
}

impl SentText {
    /// Notes a replayed message. With no length, it is no longer open.
    pub fn replayed(&mut self, message: MessageKey, bytes: Option<usize>) {
        match bytes {
            Some(bytes) => _ = self.bytes.insert(message, bytes),
            None => _ = self.bytes.remove(&message),
        }
    }

    /// Notes an event that is being written.
    pub fn note(&mut self, event: &LiveEvent) {
        match &event.kind {
            LiveKind::Opened(event, bytes) => {
                self.bytes.extend(event.points_at().zip(Some(*bytes)))
            }
            LiveKind::HasBody(Event::Closed { conversation, seq, .. }) => {
                self.replayed((*conversation, *seq), None)
            }
            LiveKind::MessageDeleted(message, _) => self.replayed(*message, None),
            _ => {}
        }
    }

    /// For an event that is new text, the frame with the part that the connection lacks.
    pub fn delta(&mut self, event: &LiveEvent) -> Option<String> {
        let LiveKind::Grown(growth) = &event.kind else { return None };
        let sent = self.bytes.entry(growth.message).or_default();
        let offset = Some(*sent).filter(|sent| *sent < growth.end)?;
        *sent = growth.end;
        if offset == growth.offset { Some(event.json.clone()) } else { growth.frame_from(offset) }
    }

    pub fn forget_closed(&mut self, hub: &Hub) {
        if self.bytes.len() > FEW + 2 * self.kept {
            hub.retain_open(&mut self.bytes);
            self.kept = self.bytes.len();
        }
    }
}
