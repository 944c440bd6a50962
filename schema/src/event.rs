//! An event as it is stored in an inbox, and what a client is shown of it.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, UserId, event as wire};

use crate::{
    IdParts,
    record::{Message, Settings},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// Points into the history, so that a body is stored once.
    Message {
        conversation: ConversationId,
        seq: u64,
    },
    Contact {
        user: UserId,
        on: bool,
    },
    Settings(Settings),
}

impl Event {
    /// The message without which this event cannot be shown.
    pub fn points_at(&self) -> Option<(ConversationId, u64)> {
        match self {
            Self::Message { conversation, seq } => Some((*conversation, *seq)),
            _ => None,
        }
    }

    /// `None` if the event points at a message and none is given.
    pub fn to_wire(&self, id: EventId, message: Option<&Message>) -> Option<wire::Event> {
        let at = id.unix_ms();
        Some(match self.clone() {
            Self::Message { conversation, seq } => {
                wire::Event::Message(message?.to_wire(conversation, seq))
            }
            Self::Contact { user, on } => wire::Event::Contact(wire::Relation { id, user, on, at }),
            Self::Settings(settings) => wire::Event::Settings(wire::SettingsChanged {
                id,
                settings: settings.to_wire(),
                at,
            }),
        })
    }
}
