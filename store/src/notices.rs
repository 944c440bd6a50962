//! Reads of the webhooks' queues.

use tidings_protocol::admin::Webhooks;
use tidings_schema::{
    Dataset,
    notice::{Notice, Queue},
    row::Range,
    tables::{self, NOTICE_BUCKET},
};

use crate::{Result, Store};

const COMMITS_PER_READ: usize = 128;

impl Store {
    /// Some of the notices after number `after` and up to `tail`, with their numbers. Those that
    /// have expired are left out, and there are none only if all have.
    pub async fn notices(
        &self,
        lane: u16,
        queue: Queue,
        after: u64,
        tail: u64,
    ) -> Result<Vec<(u64, Notice)>> {
        let (mut from, mut rows) = (after + 1, Vec::new());
        while from <= tail && rows.is_empty() {
            let range = Range::first(COMMITS_PER_READ).from(from).through(tail);
            rows = self.scan(tables::notices(lane, queue, from), range).await?;
            from = (from + 1).next_multiple_of(NOTICE_BUCKET);
        }
        let numbered = rows.into_iter().flat_map(|(last, notices)| {
            ((last + 1).saturating_sub(notices.len() as u64)..).zip(notices)
        });
        Ok(numbered.filter(|(number, _)| *number > after).collect())
    }

    /// Over all lanes, as their senders last stored it.
    pub async fn webhooks(&self, dataset: &Dataset) -> Result<Webhooks> {
        let (checkpoints, mut all) = (self.checkpoints(dataset).await?, Webhooks::default());
        for queue in Queue::ALL {
            let stored = self
                .get_many(dataset.lanes.all().map(|lane| tables::progress(lane, queue)))
                .await?;
            for (checkpoint, progress) in checkpoints.iter().zip(stored) {
                let progress = progress.unwrap_or_default();
                let waiting =
                    if queue == Queue::Events { &mut all.backlog } else { &mut all.unchecked };
                *waiting += checkpoint.notices[queue as usize].saturating_sub(progress.taken);
                all.backlog += (progress.unsent.len() + progress.failed.len()) as u64;
                all.backlog += progress.parked.notices();
                all.dropped += progress.dropped;
                all.failure = all.failure.or(progress.failure);
            }
        }
        Ok(all)
    }
}
