//! Reads of the first release's webhook queues and message index, for as long as their rows last.

use tidings_protocol::EventId;
use tidings_schema::{
    before_change_log::{MessageIndex, QUEUE_BUCKET, Queue},
    changes::{Entry, MessageLocation, Progress},
    row::{Range, Row},
};

use crate::{Result, Store, UnlessUnreadable};

impl Store {
    /// The next of a consumer's inherited changes after number `after` and up to `last`. Expired
    /// and damaged ones are left out, so the answer is empty only if all are gone.
    pub(crate) async fn inherited_changes(
        &self,
        lane: u16,
        consumer: &str,
        (after, last): (u64, u64),
        mut limit: usize,
    ) -> Result<Vec<Entry>> {
        let Some(queue) = Queue::of(lane, consumer) else { return Ok(Vec::new()) };
        let (mut from, mut rows) = (after + 1, Vec::new());
        while from <= last && rows.is_empty() {
            let range = Range::first(limit).from(from).through(last);
            match self.scan(queue.items(from), range).await.unless_unreadable()? {
                Some(read) => (rows, from) = (read, (from + 1).next_multiple_of(QUEUE_BUCKET)),
                None if limit > 1 => limit = 1,
                // The steps grow, since a whole partition may be unreadable.
                None => from += 1 + (from - after) / 16,
            }
        }
        let numbered = rows
            .into_iter()
            .flat_map(|(end, items)| ((end + 1).saturating_sub(items.len() as u64)..).zip(items));
        let unread = numbered.filter(|(number, _)| *number > after);
        Ok(unread.filter_map(|(number, item)| item.into_entry(number)).collect())
    }

    /// How far the consumer's queue was sent, and the write that deletes that record.
    pub(crate) async fn inherited_progress(
        &self,
        lane: u16,
        consumer: &str,
    ) -> Result<Option<(Progress, Row)>> {
        let Some(queue) = Queue::of(lane, consumer) else { return Ok(None) };
        let stored = self.get(queue.progress()).await.unless_unreadable()?.flatten();
        Ok(stored.map(|progress| (progress.into_progress(queue), queue.progress().delete())))
    }

    pub(crate) async fn find_indexed_message(
        &self,
        id: EventId,
    ) -> Result<Option<MessageLocation>> {
        let rows = self.scan(MessageIndex::partition(id), Range::last(1).through(id)).await?;
        Ok(rows.first().and_then(|(first, index)| index.find(*first, id)))
    }
}
