//! Commits a lane's batches, and recovers after a takeover. After any failure the writer is discarded.

use std::sync::Arc;

use tidings_bus::{Journal, JournalError, Lease, messages::lane::Committed};
use tidings_protocol::EventId;
use tidings_schema::{Checkpoint, Commit, Event, IdParts, StateUpdate};
use tokio::{sync::watch, time::Instant};

use crate::{
    cache::Cache, capacity::ListCapacity, draft::Draft, features::Command, load,
    service::DeliveryService, submission::Submission,
};

/// A commit stops taking commands at this many rows.
const BATCH_ROWS: usize = 16_384;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("its lease has ended")]
    Deposed,
    #[error("the data was replaced while this node ran")]
    Replaced,
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Store(#[from] tidings_store::Error),
}

impl Failure {
    /// False for a handover or a NATS election, which end before senders give up.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Store(_) | Self::Journal(JournalError::Broken(_)))
    }
}

pub struct Writer<'a> {
    delivery: &'a DeliveryService,
    lease: &'a Lease,
    /// Tells the janitor an id up to which all background jobs are stored.
    stored_jobs: &'a watch::Sender<EventId>,
    journal: Arc<dyn Journal>,
    /// The journal's last sequence, which after a takeover is beyond the checkpoint's.
    tail: u64,
    checkpoint: Checkpoint,
    cache: Cache,
    capacity: ListCapacity,
}

impl<'a> Writer<'a> {
    /// Fences earlier owners, finishes what they began, and makes an empty commit.
    pub async fn recover(
        delivery: &'a DeliveryService,
        lease: &'a Lease,
        stored_jobs: &'a watch::Sender<EventId>,
    ) -> Result<Self, Failure> {
        let read = || delivery.store.checkpoint(&delivery.dataset, lease.shard);
        let (checkpoint, is_replaced) =
            tokio::try_join!(read(), delivery.store.has_replaced(&delivery.dataset))?;
        // With no network, this process is the data's only user, and may be the restore itself.
        if is_replaced && delivery.bus.network().is_some() {
            return Err(Failure::Replaced);
        }
        let sequence = checkpoint.sequence;
        let recovered = Self::recover_from(delivery, lease, stored_jobs, checkpoint).await;
        // Nothing is lost if the earlier owner has gone on meanwhile, and emptied the journal.
        if matches!(recovered, Err(Failure::Journal(JournalError::Broken(_))))
            && read().await?.sequence > sequence
        {
            return Err(JournalError::Fenced.into());
        }
        recovered
    }

    async fn recover_from(
        delivery: &'a DeliveryService,
        lease: &'a Lease,
        stored_jobs: &'a watch::Sender<EventId>,
        checkpoint: Checkpoint,
    ) -> Result<Self, Failure> {
        let (journal, lanes) = (delivery.bus.journal(lease.shard), delivery.dataset.lanes);
        let mut writer = Self {
            delivery,
            lease,
            stored_jobs,
            journal,
            tail: 0,
            checkpoint,
            cache: Cache::new(lanes),
            capacity: ListCapacity::new(lanes),
        };
        writer.check_lease()?;
        writer.tail = writer.journal.take_over(writer.checkpoint.sequence).await?;
        while let Some((sequence, commit)) =
            writer.journal.next(writer.checkpoint.sequence, writer.tail).await?
        {
            delivery.store.stage(lease.shard, &writer.checkpoint, &commit).await?;
            writer.apply(sequence, commit).await?;
        }
        // Either the journal never got this commit, or it has lost it and some rows are stored.
        if let Some(commit) = delivery.store.staged(lease.shard, &writer.checkpoint).await? {
            writer.append_and_apply(commit).await?;
        }
        writer.commit(&mut []).await?;
        stored_jobs.send_replace(writer.checkpoint.last_id);
        Ok(writer)
    }

    /// Decides the submissions in order, as far as they fit. Retries and refusals also wait for the
    /// commit, because only a successful append proves that this writer's cache was up to date.
    pub async fn commit(&mut self, submissions: &mut [Submission]) -> Result<(), Failure> {
        let DeliveryService { store, clock, retention, interests, metrics, .. } = self.delivery;
        let (lane, cache, capacity) = (self.lease.shard, &mut self.cache, &mut self.capacity);
        let commands = submissions.iter().flat_map(Submission::undecided);
        let newest_command = commands.map(Command::since).max().unwrap_or_default();
        let (batch, loaded) =
            load::load(store, cache, capacity, submissions, lane, clock.now_ms()).await?;

        let (now_ms, mut from) = (clock.now_ms(), self.checkpoint.clone());
        from.retention.update(retention.as_millis() as u64, from.last_id.unix_ms(), now_ms);
        let mut draft = Draft::new(lane, from, loaded, &mut self.capacity, interests, now_ms);
        batch.decide(&mut draft, BATCH_ROWS);
        for (partition, cause) in draft.take_undecodable() {
            store.unreadable(&partition, cause);
        }
        let (commit, conversations) = draft.finish();
        let messages = commit
            .events
            .deliveries
            .iter()
            .filter(|delivery| matches!(delivery.event, Event::Message { .. }));
        let (messages, rows, began) = (messages.count(), commit.rows.len(), Instant::now());
        // The janitor acts as the backend, and sends no messages.
        if messages > 0 || submissions.iter().any(|one| !one.submit.actor.is_backend) {
            store.pacer().note_live_traffic();
        }

        store.require_format_of(newest_command, &commit, now_ms).await?;
        self.append_and_apply(commit).await?;
        self.cache.keep(conversations);
        metrics.commit_seconds.observe(began.elapsed().as_secs_f64());
        metrics.messages.inc_by(messages as u64);
        metrics.rows.inc_by(rows as u64);
        Ok(())
    }

    async fn append_and_apply(&mut self, commit: Commit) -> Result<(), Failure> {
        self.check_lease()?;
        let (appended, staged) = tokio::join!(
            async { self.journal.append(self.tail, &commit).await },
            self.delivery.store.stage(self.lease.shard, &self.checkpoint, &commit)
        );
        self.tail = appended?;
        staged?;
        self.apply(self.tail, commit).await
    }

    async fn apply(&mut self, sequence: u64, commit: Commit) -> Result<(), Failure> {
        let (lane, previous) = (self.lease.shard, self.checkpoint.sequence);
        self.delivery.store.apply(lane, sequence, &commit).await?;
        self.checkpoint = commit.checkpoint(sequence);
        self.delivery.list_triggers.count(&commit, &self.delivery.store);
        if commit.events.updates.contains(&StateUpdate::BackgroundJob) {
            self.stored_jobs.send_replace(commit.events.last_id);
        }
        if !self.delivery.backup_hold.is_active() {
            self.journal.trim(sequence);
        }
        self.delivery
            .bus
            .publish(Committed { lane, previous, sequence, events: commit.events })
            .await;
        Ok(())
    }

    pub async fn announce(&self) {
        let (sequence, events) = (self.checkpoint.sequence, Arc::new(self.checkpoint.to_events()));
        self.delivery
            .bus
            .publish(Committed { lane: self.lease.shard, previous: sequence, sequence, events })
            .await;
    }

    fn check_lease(&self) -> Result<(), Failure> {
        if self.lease.is_held() { Ok(()) } else { Err(Failure::Deposed) }
    }
}
