//! What the consumers of the change log have stored, and how far behind they are.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use tidings_protocol::{
    Name,
    admin::{Consumer, Webhooks},
};
use tidings_schema::{
    Dataset, IdParts,
    changes::{LogEnd, Position, Progress, Subscription},
    format::{FIRST, decode},
    notification_queue::NotifierState,
    tables,
    webhook_job::{Reminder, SenderState, events_consumer},
};

use crate::{Result, Store, UnlessUnreadable};

/// How long `health` goes on saying that a consumer has missed changes.
const MISS_REPORTED_MS: u64 = 15 * 60_000;

/// How far a consumer is behind in one lane.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lag {
    pub changes: u64,
    /// The age of the oldest unread change that has not expired.
    pub age_ms: u64,
    /// Whether its next change has expired or is damaged.
    pub fell_off: bool,
}

impl Store {
    /// `None` if the consumer has stored nothing, or if that is damaged.
    pub async fn progress(&self, lane: u16, consumer: &Name) -> Result<Option<Progress>> {
        match self.get(tables::consumer(lane, consumer)).await.unless_unreadable()?.flatten() {
            None => Ok(self.inherited_progress(lane, consumer).await?.map(|(old, _)| old)),
            stored => Ok(stored),
        }
    }

    /// Stores a consumer's progress. The first save of a lease also deletes the first release's
    /// record, which can name users.
    pub async fn save_progress(
        &self,
        (lane, consumer): (u16, &Name),
        progress: &Progress,
        is_first: bool,
        now_ms: u64,
    ) -> Result<()> {
        // The state is a record of its own, whose version the row does not show.
        self.require_format(progress.state.first().copied().unwrap_or(FIRST), &[], now_ms).await?;
        self.write(&[tables::consumer(lane, consumer).put(progress)], now_ms).await?;
        if is_first && let Some((_, deletion)) = self.inherited_progress(lane, consumer).await? {
            self.write(&[deletion], now_ms).await?;
        }
        Ok(())
    }

    pub async fn lag(
        &self,
        lane: u16,
        consumer: &str,
        (position, end): (Position, &LogEnd),
        now_ms: u64,
    ) -> Result<Lag> {
        let changes = end.count(consumer).saturating_sub(position.count);
        if changes == 0 {
            return Ok(Lag::default());
        }
        let unread = self.unread_changes(lane, consumer, (position, end), 1).await?;
        let oldest = unread.entries.first();
        Ok(Lag {
            changes,
            age_ms: oldest.map_or(0, |entry| now_ms.saturating_sub(entry.id.unix_ms())),
            fell_off: oldest.is_none_or(|entry| entry.number > position.count + 1),
        })
    }

    /// The consumers that are switched on, over all lanes, by their stored positions.
    pub async fn consumers(&self, dataset: &Dataset, now_ms: u64) -> Result<Vec<Consumer>> {
        let ends = self.log_ends(dataset).await?;
        let mut reads = Vec::new();
        for (end, lane) in ends.iter().zip(0..) {
            for subscription in end.subscriptions.iter().filter(|one| one.is_on()) {
                reads.push(self.consumer_in_lane(lane, subscription, end, now_ms));
            }
        }
        let mut by_name = BTreeMap::<String, Consumer>::new();
        for one in try_join_all(reads).await? {
            let all = by_name.entry(one.name.clone()).or_default();
            *all = Consumer {
                lag: all.lag + one.lag,
                lag_ms: all.lag_ms.max(one.lag_ms),
                delay_ms: all.delay_ms.max(one.delay_ms),
                missed: all.missed + one.missed,
                fell_off: all.fell_off || one.fell_off,
                name: one.name,
            };
        }
        Ok(by_name.into_values().collect())
    }

    async fn consumer_in_lane(
        &self,
        lane: u16,
        Subscription { consumer, delay_ms, .. }: &Subscription,
        end: &LogEnd,
        now_ms: u64,
    ) -> Result<Consumer> {
        let position = self.progress(lane, consumer).await?.unwrap_or_default().position;
        let lag = self.lag(lane, consumer, (position, end), now_ms).await?;
        let has_just_missed = position.missed_at.is_some_and(|at| now_ms < at + MISS_REPORTED_MS);
        Ok(Consumer {
            name: str::to_owned(consumer),
            lag: lag.changes,
            lag_ms: lag.age_ms,
            delay_ms: *delay_ms,
            missed: position.missed,
            fell_off: lag.fell_off || has_just_missed,
        })
    }

    /// The webhooks' backlog over all lanes, as their consumers last stored it.
    pub async fn webhooks(&self, dataset: &Dataset) -> Result<Webhooks> {
        let (ends, mut all) = (self.log_ends(dataset).await?, Webhooks::default());
        for name in [events_consumer()].into_iter().chain(Reminder::ALL.map(Reminder::consumer)) {
            let reads: Vec<_> =
                dataset.lanes.all().map(|lane| self.progress(lane, &name)).collect();
            for (end, progress) in ends.iter().zip(try_join_all(reads).await?) {
                let Progress { position, state } = progress.unwrap_or_default();
                let unread = end.count(&name).saturating_sub(position.count);
                let (backlog, dropped, failure) = if name == events_consumer() {
                    let state: SenderState = decode(&state).unwrap_or_default();
                    let jobs = (state.untried.len() + state.failed.len()) as u64;
                    (unread + jobs + state.overflow.jobs(), state.dropped, state.failure)
                } else {
                    all.unchecked += unread;
                    let state: NotifierState = decode(&state).unwrap_or_default();
                    let failure = state.services.iter().find_map(|one| one.failure.clone());
                    (state.backlog(), state.dropped, failure)
                };
                all.backlog += backlog;
                all.dropped += dropped;
                // Nothing would ever clear the last failure of a consumer that is switched off.
                let is_on = end.subscription(&name).is_some_and(Subscription::is_on);
                all.failure = all.failure.or(failure.filter(|_| is_on));
            }
        }
        Ok(all)
    }

    async fn log_ends(&self, dataset: &Dataset) -> Result<Vec<LogEnd>> {
        Ok(self.checkpoints(dataset).await?.iter().map(|one| one.log_end()).collect())
    }
}
