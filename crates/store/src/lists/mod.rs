//! Reads of a user's lists. They use the user's snapshots if those can be trusted, and otherwise
//! scan. `tidings_schema::lists` has the design.

mod chats;
mod sets;
mod tail;

use std::sync::Arc;

pub use chats::Indexed;
use parking_lot::Mutex;
pub use sets::UserSets;
pub use tail::Tail;
use tidings_idgen::Clock;
use tidings_protocol::UserId;
use tidings_schema::{Dataset, lists::Upkeep};
use tokio::sync::mpsc;

use crate::Store;

pub(crate) struct Snapshots {
    dataset: Arc<Dataset>,
    clock: Clock,
    upkeep: mpsc::Sender<(UserId, Upkeep)>,
    horizon: Mutex<Option<Arc<tail::Horizon>>>,
}

impl Store {
    /// Without this, lists are always scanned. Requests for upkeep go to the channel if it has room.
    pub fn with_list_snapshots(
        self,
        dataset: Arc<Dataset>,
        clock: Clock,
        upkeep: mpsc::Sender<(UserId, Upkeep)>,
    ) -> Self {
        let snapshots = Snapshots { dataset, clock, upkeep, horizon: Mutex::default() };
        Self { snapshots: Some(Arc::new(snapshots)), ..self }
    }

    /// Never waits.
    pub fn ask_for_upkeep(&self, user: &UserId, upkeep: Upkeep) {
        if let Some(snapshots) = &self.snapshots {
            drop(snapshots.upkeep.try_send((user.clone(), upkeep)));
        }
    }
}
