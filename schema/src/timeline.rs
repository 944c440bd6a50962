//! The order in which lists show messages: by time, and then by id.

use serde::{Deserialize, Serialize};
use tidings_protocol::EventId;

use crate::ids::IdParts;

/// A message's place in time. Within one conversation it rises with `seq`.
///
/// Most messages were sent when their id was made. An imported one has an earlier time of its own,
/// which an id cannot hold, since ids begin in 2026 and never fall.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "InToken", into = "InToken")]
pub struct Timestamp {
    pub unix_ms: u64,
    pub id: EventId,
}

impl Timestamp {
    pub fn new(id: EventId, own_time: Option<u64>) -> Self {
        Self { unix_ms: own_time.unwrap_or_else(|| id.unix_ms()), id }
    }

    pub fn has_own_time(self) -> bool {
        self.unix_ms != self.id.unix_ms()
    }

    pub fn own_time(self) -> Option<u64> {
        self.has_own_time().then_some(self.unix_ms)
    }
}

impl From<EventId> for Timestamp {
    fn from(id: EventId) -> Self {
        Self::new(id, None)
    }
}

/// How a page token spells a timestamp. The time is left out when the id gives it.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum InToken {
    Id(EventId),
    OwnTime(EventId, u64),
}

impl From<Timestamp> for InToken {
    fn from(stamp: Timestamp) -> Self {
        if stamp.has_own_time() {
            Self::OwnTime(stamp.id, stamp.unix_ms)
        } else {
            Self::Id(stamp.id)
        }
    }
}

impl From<InToken> for Timestamp {
    fn from(token: InToken) -> Self {
        match token {
            InToken::Id(id) => id.into(),
            InToken::OwnTime(id, unix_ms) => Self { unix_ms, id },
        }
    }
}
