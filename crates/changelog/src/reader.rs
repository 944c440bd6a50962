//! One consumer's way through one lane's log.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use serde::Serialize;
use tidings_idgen::Clock;
use tidings_protocol::Name;
use tidings_schema::{
    IdParts,
    changes::{Entry, Interest, LogEnd, Position, Progress},
};
use tidings_store::{Result, Store};
use tokio::{sync::watch, task::yield_now, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    metrics::{LagReporter, Metrics},
    writer::ProgressWriter,
};

const ROWS_PER_READ: usize = 64;
/// Delayed changes fall due one by one. Waiting this long gathers them into batches.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);

/// The changes that a consumer can handle now.
pub struct Batch<'a> {
    /// How many changes before these had expired or were damaged. Each loss is reported once.
    pub missed: u64,
    /// They are offered again until [`Reader::advance`] moves past them.
    pub entries: &'a [Entry],
}

/// Every async method is safe to cancel.
pub struct Reader {
    store: Store,
    clock: Clock,
    metrics: Arc<Metrics>,
    lane: u16,
    consumer: Name,
    delay_ms: u64,
    end: watch::Receiver<LogEnd>,
    position: Position,
    /// Read from the store, and after the position.
    buffer: VecDeque<Entry>,
    /// The last row that `buffer` was read from.
    buffered_row: u64,
    writer: ProgressWriter,
    _lag_reporter: AbortOnDropHandle<()>,
}

impl Reader {
    pub(crate) fn new(
        (store, clock, metrics): (Store, Clock, Arc<Metrics>),
        lane: u16,
        Interest { consumer, delay, .. }: &Interest,
        end: watch::Receiver<LogEnd>,
        (saved, position): (Progress, Position),
    ) -> Self {
        let saved = watch::Sender::new(saved);
        let reporter = LagReporter::new(metrics.clone(), lane, consumer.clone(), *delay);
        let reporting = reporter.run(store.clone(), clock, saved.subscribe(), end.clone());
        let writer = ProgressWriter {
            store: store.clone(),
            clock,
            lane,
            consumer: consumer.clone(),
            saved,
            has_saved: Arc::default(),
        };
        Self {
            store,
            clock,
            metrics,
            lane,
            consumer: consumer.clone(),
            delay_ms: delay.as_millis() as u64,
            end,
            position,
            buffer: VecDeque::new(),
            buffered_row: 0,
            writer,
            _lag_reporter: AbortOnDropHandle::new(tokio::spawn(reporting)),
        }
    }

    /// How many of the consumer's changes come after its position, due or not.
    pub fn unread(&self) -> u64 {
        self.end.borrow().count(&self.consumer).saturating_sub(self.position.count)
    }

    /// The row after which the consumer has been subscribed without a break. A consumer that needs
    /// every change stores this number, and rebuilds when it differs.
    pub fn complete_after(&self) -> Option<u64> {
        let end = self.end.borrow();
        end.subscription(&self.consumer).filter(|one| one.is_on()).map(|one| one.since_row)
    }

    /// Waits until [`read`](Self::read) may have something.
    pub async fn wait(&mut self) {
        loop {
            let (row, count) = {
                let end = self.end.borrow_and_update();
                (end.row, end.count(&self.consumer))
            };
            if count > self.position.count {
                break;
            }
            // None of the rows so far has an unread change, so the next read can start after them.
            self.position.row = self.position.row.max(row);
            if self.end.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
        match self.buffer.front().map_or(0, |next| self.ms_until_due(next, self.clock.now_ms())) {
            0 => yield_now().await,
            ms => sleep(Duration::from_millis(ms).max(SHORTEST_WAIT)).await,
        }
    }

    /// The next changes that are due, if any.
    pub async fn read(&mut self) -> Result<Batch<'_>> {
        let mut lost_through = self.position.count;
        if self.buffer.is_empty() && self.unread() > 0 {
            let (end, lane) = (self.end.borrow().clone(), self.lane);
            let span = (self.position, &end);
            let mut unread =
                self.store.unread_changes(lane, &self.consumer, span, ROWS_PER_READ).await?;
            self.store.add_details(lane, &mut unread.entries).await?;
            self.buffered_row = unread.row;
            (self.buffer, lost_through) = (unread.entries.into(), unread.count);
        }
        let lost_through = self.buffer.front().map_or(lost_through, |next| next.number - 1);
        let (missed, now_ms) =
            (lost_through.saturating_sub(self.position.count), self.clock.now_ms());
        if missed > 0 {
            self.note_missed(missed, now_ms);
        }
        let in_sequence = self.buffer.iter().zip(self.position.count + 1..);
        let due = in_sequence
            .take_while(|(entry, next)| {
                entry.number == *next && self.ms_until_due(entry, now_ms) == 0
            })
            .count();
        Ok(Batch { missed, entries: &self.buffer.make_contiguous()[..due] })
    }

    /// Moves past the next `count` changes, read or not. It is durable after the next save.
    pub fn advance(&mut self, count: u64) {
        self.position.count += count.min(self.unread());
        while self.buffer.pop_front_if(|next| next.number <= self.position.count).is_some() {}
        let row = self.buffer.front().map_or(self.buffered_row, |next| next.row.saturating_sub(1));
        self.position.row = self.position.row.max(row);
    }

    /// Stores the position and the consumer's state in one write, unless neither has changed.
    pub async fn save(&mut self, state: &impl Serialize) -> Result<()> {
        self.writer.save(self.position, state).await
    }

    pub fn position(&self) -> Position {
        self.position
    }

    pub fn writer(&self) -> ProgressWriter {
        self.writer.clone()
    }

    /// Where the log ends now.
    pub fn end(&self) -> LogEnd {
        self.end.borrow().clone()
    }

    /// Moves past all changes up to that end, without reading them.
    pub fn skip_to(&mut self, end: &LogEnd) {
        self.advance(end.count(&self.consumer).saturating_sub(self.position.count));
        self.position.row = self.position.row.max(end.row);
    }

    /// Without a delay a change is due at once, even if its id is ahead of this node's clock.
    fn ms_until_due(&self, entry: &Entry, now_ms: u64) -> u64 {
        match self.delay_ms {
            0 => 0,
            delay_ms => (entry.id.unix_ms() + delay_ms).saturating_sub(now_ms),
        }
    }

    fn note_missed(&mut self, missed: u64, now_ms: u64) {
        self.advance(missed);
        self.position.missed += missed;
        self.position.missed_at = Some(now_ms);
        self.metrics.count_missed(&self.consumer, missed);
        let (lane, consumer) = (self.lane, &*self.consumer);
        tracing::warn!(lane, consumer, "{missed} changes had expired or were damaged, unread");
    }
}
