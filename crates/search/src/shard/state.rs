//! What a shard stores with each write, to go on from after a restart.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId};
use tidings_schema::{
    Checkpoint, Cursor, DataId, Dataset,
    changes::{LogEnd, Position},
};

use crate::{index::VERSION, text::content::Fields};

pub const CONSUMER: &str = "search";

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    version: u32,
    fields: Fields,
    data: DataId,
    /// It tells whether the data has been restored since.
    origin: Cursor,
    /// The row since which the log has had every change for the index.
    subscribed_since: u64,
    pub position: Position,
    /// `None` once all history is in.
    pub build: Option<BuildState>,
    /// The newest message that a build has read. Up to it, the log may bring one a second time.
    pub built_through: EventId,
    /// When the last complete scrub began, in Unix milliseconds.
    pub scrubbed_at: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct BuildState {
    /// The lane's last event when the build began. The log brings all later ones.
    pub began: EventId,
    /// The conversation that was finished last, in the store's order.
    pub after: Option<ConversationId>,
    /// A conversation that is half done, and its next `seq`.
    pub within: Option<(ConversationId, u64)>,
    pub done: u64,
}

impl State {
    /// The state of an empty shard. `None` until the lane logs its changes for the index.
    pub fn new(dataset: &Dataset, fields: &Fields, lane: &Checkpoint, now_ms: u64) -> Option<Self> {
        let end = lane.log_end();
        Some(Self {
            version: VERSION,
            fields: fields.clone(),
            data: dataset.id(),
            origin: dataset.origin(),
            subscribed_since: subscribed_since(&end)?,
            position: Position { count: end.count(CONSUMER), row: end.row, ..Position::default() },
            build: Some(BuildState { began: lane.last_id, ..BuildState::default() }),
            built_through: EventId::default(),
            scrubbed_at: now_ms,
        })
    }

    /// Returns the stored state if the log leads from it to `now`, and otherwise why not.
    pub fn resume(stored: &str, now: &Self, dataset: &Dataset) -> Result<Self, &'static str> {
        let stored = serde_json::from_str::<Self>(stored).ok();
        let stored = stored.filter(|it| it.version == VERSION).ok_or("another release wrote it")?;
        if stored.data != now.data
            || dataset.honour_saved(stored.origin.clone()).is_none()
            || stored.position.count > now.position.count
        {
            Err("the data has been restored or replaced")
        } else if stored.fields != now.fields {
            Err("--search-fields has changed")
        } else if stored.subscribed_since != now.subscribed_since {
            Err("search was off for a time")
        } else {
            Ok(Self { origin: now.origin.clone(), ..stored })
        }
    }

    /// Whether the lane has logged rows without search since this shard began.
    pub fn has_gap_before(&self, end: &LogEnd) -> bool {
        end.row > self.subscribed_since && subscribed_since(end) != Some(self.subscribed_since)
    }
}

fn subscribed_since(end: &LogEnd) -> Option<u64> {
    end.subscription(CONSUMER).filter(|one| one.is_on()).map(|one| one.since_row)
}
