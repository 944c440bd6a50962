//! Gives a database the commits that it lost in a failover, from the lanes' journals.
//!
//! Any node may do this at any time: a commit in a journal is final, and applying it again changes
//! nothing.

use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream};
use tidings_bus::{Bus, JournalError};
use tidings_idgen::Clock;
use tidings_schema::{Dataset, Fence};
use tidings_store::{Database, Store};

const CONCURRENT_LANES: usize = 8;

#[derive(Clone)]
pub struct Journals {
    pub bus: Bus,
    pub dataset: Arc<Dataset>,
    pub fence: Fence,
}

impl Journals {
    /// Checks the server that `store` is on, and then in the background each one that follows it.
    pub async fn guard(self, database: Box<dyn Database>, store: &Store, clock: Clock) {
        // A failover may have come just before this start. A lane that cannot be mended says so itself.
        if store.backend().is_atomic() {
            drop(self.clone().catch_up(store.clone()).await);
        }
        tokio::spawn(async move {
            let catch_up = move |store| self.clone().catch_up(store).boxed();
            database.follow_failovers(clock, &catch_up).await;
        });
    }

    async fn catch_up(self, store: Store) -> Result<(), String> {
        let store = store.fenced(self.dataset.clone(), &self.fence);
        // These journals are not that data's. The node must be able to see as much, and exit.
        if store.has_replaced(&self.dataset).await.map_err(|cause| cause.to_string())? {
            return Ok(());
        }
        // One lane's loss must not stop the others, since a reset then deletes all journals.
        let replays = stream::iter(self.dataset.lanes.all()).map(|lane| self.replay(&store, lane));
        let outcomes: Vec<_> = replays.buffered(CONCURRENT_LANES).collect().await;
        outcomes.into_iter().collect()
    }

    async fn replay(&self, store: &Store, lane: u16) -> Result<(), String> {
        let journal = self.bus.journal(lane);
        let stored = async || match store.checkpoint(&self.dataset, lane).await {
            Ok(checkpoint) => Ok(checkpoint.sequence),
            Err(cause) => Err(cause.to_string()),
        };
        let last = journal.last().await.map_err(|cause| cause.to_string())?;
        let (mut after, mut replayed) = (stored().await?, 0);
        loop {
            match journal.next(after, last).await {
                Ok(Some((sequence, commit))) => {
                    store
                        .apply(lane, sequence, &commit)
                        .await
                        .map_err(|cause| cause.to_string())?;
                    (after, replayed) = (sequence, replayed + 1);
                }
                Ok(None) => break,
                // The lane's owner may have gone on meanwhile, and emptied the journal.
                Err(JournalError::Broken(_)) => match stored().await? {
                    sequence if sequence > after => after = sequence,
                    _ => return Err(lost(lane)),
                },
                Err(cause) => return Err(cause.to_string()),
            }
        }
        // One commit may only have been on its way.
        if replayed > 1 {
            tracing::warn!(
                lane,
                replayed,
                "the database lacked commits, and got them from the journal"
            );
        }
        Ok(())
    }
}

fn lost(lane: u16) -> String {
    format!(
        "the database has lost commits of lane {lane}, and the journal no longer has them. Go back to a server \
         that has them, or accept the loss: stop all nodes and run `tidings migrate --reset-journal`"
    )
}
