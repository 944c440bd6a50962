//! Gives a database the commits that it lost in a failover, from the lanes' journals.
//!
//! Any node may do this at any time: a commit in a journal is final, and applying it again changes
//! nothing.

use std::{fmt::Display, sync::Arc};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use tidings_bus::{Bus, JournalError};
use tidings_idgen::Clock;
use tidings_schema::{DatabaseTimeline, Dataset, Fence};
use tidings_store::{Cluster, Database, Rejection, Store};

use crate::exit::database_error;

const CONCURRENT_LANES: usize = 8;

pub struct Journals {
    pub bus: Bus,
    pub dataset: Arc<Dataset>,
    pub fence: Fence,
}

impl Journals {
    /// Checks the database's server, and then in the background each one that follows it.
    pub async fn guard(self, database: Box<dyn Database>, clock: Clock) -> anyhow::Result<()> {
        if let Err(cause) = database.verify_server(&self, clock).await {
            self.bus.leave().await;
            return Err(database_error(cause));
        }
        tokio::spawn(async move { database.follow_failovers(&self, clock).await });
        Ok(())
    }

    async fn replay(&self, store: &Store, lane: u16) -> Result<(), Rejection> {
        let journal = self.bus.journal(lane);
        let stored = async || {
            let checkpoint = store.checkpoint(&self.dataset, lane).await;
            checkpoint.map(|checkpoint| checkpoint.sequence).map_err(unavailable)
        };
        let last = match journal.last().await {
            // The loss is NATS's then, and the lane says so.
            Err(JournalError::Broken(_)) => return Ok(()),
            last => last.map_err(unavailable)?,
        };
        let (mut after, mut replayed) = (stored().await?, 0);
        loop {
            match journal.next(after, last).await {
                Ok(Some((sequence, commit))) => {
                    store.apply(lane, sequence, &commit).await.map_err(unavailable)?;
                    (after, replayed) = (sequence, replayed + 1);
                }
                Ok(None) => break,
                // The lane's owner may have gone on meanwhile, and emptied the journal.
                Err(JournalError::Broken(_)) => match stored().await? {
                    sequence if sequence > after => after = sequence,
                    _ => return Err(lost(lane)),
                },
                Err(cause) => return Err(unavailable(cause)),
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

#[async_trait]
impl Cluster for Journals {
    async fn catch_up(&self, store: Store) -> Result<(), Rejection> {
        let store = store.fenced(self.dataset.clone(), &self.fence);
        // These journals are not that data's. The node must be able to see as much, and exit.
        if store.has_replaced(&self.dataset).await.map_err(unavailable)? {
            return Ok(());
        }
        // One lane's loss must not stop the others, since a reset then deletes all journals.
        let replays = stream::iter(self.dataset.lanes.all()).map(|lane| self.replay(&store, lane));
        let outcomes: Vec<_> = replays.buffered(CONCURRENT_LANES).collect().await;
        outcomes.into_iter().collect()
    }

    fn timelines(&self) -> Vec<DatabaseTimeline> {
        let own = self.bus.node_info().id;
        let others = self.bus.roster().nodes.into_iter().filter(|node| node.id != own);
        others.filter_map(|node| node.database_timeline).collect()
    }

    fn own_timeline(&self) -> Option<DatabaseTimeline> {
        self.bus.node_info().database_timeline
    }

    fn announce_timeline(&self, timeline: Option<DatabaseTimeline>) {
        self.bus.announce_database_timeline(timeline);
    }
}

fn unavailable(cause: impl Display) -> Rejection {
    Rejection::Unavailable(cause.to_string())
}

fn lost(lane: u16) -> Rejection {
    Rejection::Unfit(format!(
        "it has lost commits of lane {lane}, and the journal no longer has them. Go back to a server \
         that has them. If there is none, accept the loss: stop all nodes and run `tidings migrate --reset-journal`"
    ))
}
