//! Reads of the webhooks' queues.

use tidings_protocol::admin::Webhooks;
use tidings_schema::{
    Dataset,
    notice::{Notice, Queue},
    row::Range,
    tables::{self, NOTICE_BUCKET},
};

use crate::{Result, Store, UnlessUnreadable};

const COMMITS_PER_READ: usize = 128;

impl Store {
    /// Some of the notices after number `after` and up to `tail`, with their numbers. Those that
    /// have expired or are damaged are left out, and there are none only if all are.
    pub async fn notices(
        &self,
        lane: u16,
        queue: Queue,
        after: u64,
        tail: u64,
    ) -> Result<Vec<(u64, Notice)>> {
        let (mut from, mut rows, mut limit) = (after + 1, Vec::new(), COMMITS_PER_READ);
        while from <= tail && rows.is_empty() {
            let range = Range::first(limit).from(from).through(tail);
            match self.scan(tables::notices(lane, queue, from), range).await.unless_unreadable()? {
                Some(read) => (rows, from) = (read, (from + 1).next_multiple_of(NOTICE_BUCKET)),
                None if limit > 1 => limit = 1,
                // The steps grow, since a whole partition may be unreadable.
                None => from += 1 + (from - after) / 16,
            }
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
                .get_each(dataset.lanes.all().map(|lane| tables::progress(lane, queue)))
                .await?;
            for (checkpoint, progress) in checkpoints.iter().zip(stored) {
                let progress = progress.ok().flatten().unwrap_or_default();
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
