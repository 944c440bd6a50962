//! Delivers each lane's commits to a service once and in order, though the network loses messages.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tidings_schema::{Checkpoint, CommitEvents};
use tokio::sync::mpsc;

use crate::{Bus, messages::lane::Committed};

/// A longer gap is cheaper to read from the tables than from the journal.
const REFILL_COMMITS: usize = 256;
/// Kept short, because the other lanes' commits wait during a refill.
const REFILL_TIME: Duration = Duration::from_secs(1);

pub struct CommitNotification {
    pub lane: u16,
    pub events: Arc<CommitEvents>,
    /// True if commits before this one were missed. Their effects must then be read from the store.
    pub after_gap: bool,
}

pub struct Follower {
    bus: Bus,
    received: mpsc::Receiver<Arc<Committed>>,
    /// By lane.
    sequences: Vec<u64>,
    ready: VecDeque<CommitNotification>,
}

impl Bus {
    /// Follows the commits after the given checkpoints, which are by lane.
    pub fn follow(&self, checkpoints: &[Checkpoint]) -> Follower {
        let sequences = checkpoints.iter().map(|checkpoint| checkpoint.sequence).collect();
        Follower {
            bus: self.clone(),
            received: self.subscribe(),
            sequences,
            ready: VecDeque::new(),
        }
    }
}

impl Follower {
    /// Not safe to cancel.
    pub async fn next(&mut self) -> Option<CommitNotification> {
        while self.ready.is_empty() {
            let committed = self.received.recv().await?;
            let lane = committed.lane;
            let Some(&known) = self.sequences.get(usize::from(lane)) else { continue };
            if committed.sequence <= known {
                continue;
            }
            let mut reached = known;
            if reached < committed.previous {
                drop(
                    tokio::time::timeout(
                        REFILL_TIME,
                        self.refill(lane, &mut reached, committed.previous),
                    )
                    .await,
                );
            }
            if reached < committed.sequence {
                self.ready.push_back(CommitNotification {
                    lane,
                    events: committed.events.clone(),
                    after_gap: reached != committed.previous,
                });
            }
            self.sequences[usize::from(lane)] = committed.sequence;
        }
        self.ready.pop_front()
    }

    async fn refill(&mut self, lane: u16, reached: &mut u64, until: u64) {
        let journal = self.bus.journal(lane);
        while *reached < until
            && self.ready.len() < REFILL_COMMITS
            && let Ok(Some((sequence, commit))) = journal.next(*reached, until).await
        {
            self.ready.push_back(CommitNotification {
                lane,
                events: commit.events,
                after_gap: false,
            });
            *reached = sequence;
        }
    }
}
