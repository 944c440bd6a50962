//! The webhooks of one lane's events: it reads changes, makes the calls, and stores what is left.

use std::{sync::Arc, time::Duration};

use tidings_bus::Lease;
use tidings_changelog::{Batch, ChangeLog, Reader};
use tidings_schema::{
    IdParts, tables,
    webhook_job::{JOBS_PER_OVERFLOW_ROW, SenderState},
};
use tidings_store::{Result, UnlessUnreadable};
use tokio::{
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval, sleep, sleep_until, timeout},
};

use crate::{
    call::{self, Outcome},
    context::Context,
    jobs,
    window::{Attempt, Window},
};

const PAUSE_AFTER_FAILED_READ: Duration = Duration::from_millis(100);
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

pub struct Sender {
    context: Arc<Context>,
    lane: u16,
    /// The age of its change at which a job is given up.
    lifetime_ms: u64,
    reader: Reader,
    /// Its `untried` and `failed` are empty, since those jobs are in the window.
    state: SenderState,
    /// What the operator's log has been told: whether calls fail, and how many jobs were dropped.
    logged: (bool, u64),
    /// False while `state.failure` is an earlier owner's, which may no longer be true.
    has_failed: bool,
    window: Window,
    calls: JoinSet<(Attempt, Outcome)>,
    /// This sender's part of the backlog gauge.
    backlog: i64,
}

impl Sender {
    pub async fn run(log: &ChangeLog, context: Arc<Context>, lease: &Lease) {
        let interest = context.settings.events_interest();
        let (reader, mut state) = tokio::select! {
            opened = log.open::<SenderState>(lease.shard, &interest) => opened,
            () = lease.ended() => return,
        };

        let mut window = Window::new(context.calls_per_lane(), Instant::now());
        state.untried.drain(..).for_each(|job| window.add(job));
        state.failed.drain(..).for_each(|job| window.add_failed(job, Instant::now()));
        let mut sender = Self {
            context,
            lane: lease.shard,
            lifetime_ms: interest.keep.as_millis() as u64,
            reader,
            logged: (false, state.dropped),
            has_failed: false,
            state,
            window,
            calls: JoinSet::new(),
            backlog: 0,
        };
        let send_and_save = async {
            tokio::select! {
                () = sender.keep_sending(lease) => {}
                () = lease.ended() => {}
            }
            drop(timeout(SAVE_INTERVAL, sender.save()).await);
        };
        // A node that was paused must not save its old position over its successor's.
        lease.unless_lapsed(send_and_save).await;
        sender.context.metrics.backlog.dec_by(sender.backlog);
    }

    /// Never returns.
    async fn keep_sending(&mut self, lease: &Lease) {
        let (lane, mut save) = (self.lane, interval(SAVE_INTERVAL));
        save.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            while let Some(Ok((attempt, outcome))) = self.calls.try_join_next() {
                self.end_call(attempt, outcome);
            }
            if let Err(cause) = self.write_overflow(lease).await.and(self.read_overflow().await) {
                tracing::debug!(lane, "cannot store or read failed webhooks: {cause}");
            }
            let read = self.read_changes().await;
            if let Err(cause) = &read {
                tracing::debug!(lane, "cannot read the change log: {cause}");
            }
            self.begin_calls();
            let (next_call, has_room) =
                (self.window.next_call(Instant::now()), self.window.room() > 0);
            tokio::select! {
                biased;
                _ = save.tick() => {
                    self.enforce_bounds();
                    self.save().await;
                }
                Some(Ok((attempt, outcome))) = self.calls.join_next() => self.end_call(attempt, outcome),
                () = self.reader.wait(), if has_room && read.is_ok() => {}
                () = sleep(PAUSE_AFTER_FAILED_READ), if read.is_err() => {}
                () = sleep_until(next_call.unwrap_or_else(Instant::now)), if next_call.is_some() => {}
            }
        }
    }

    /// Jobs for changes from before this time are given up.
    fn too_old_before(&self) -> u64 {
        self.context.clock.now_ms().saturating_sub(self.lifetime_ms)
    }

    /// Turns the changes that are due into jobs, as far as the window has room.
    async fn read_changes(&mut self) -> Result<()> {
        let (room, cutoff) = (self.window.room(), self.too_old_before());
        if room == 0 {
            return Ok(());
        }
        let Batch { missed, entries } = self.reader.read().await?;
        let too_old = entries.iter().take_while(|entry| entry.id.unix_ms() < cutoff).count() as u64;
        if missed + too_old > 0 {
            self.reader.advance(too_old);
            self.count_dropped(missed + too_old);
            return Ok(());
        }
        let entries = &entries[..entries.len().min(room)];
        let (covered, jobs) =
            (entries.len(), Vec::from_iter(entries.iter().filter_map(jobs::of_entry)));
        self.reader.advance(covered as u64);
        self.count_dropped((covered - jobs.len()) as u64);
        jobs.into_iter().for_each(|job| self.window.add(job));
        Ok(())
    }

    /// Moves failed jobs to the store, so that they leave room in the window for new ones.
    async fn write_overflow(&mut self, lease: &Lease) -> Result<()> {
        let Context { store, clock, .. } = &*self.context;
        loop {
            // The time is read under the lease, so a write that lands late loses to the next owner's.
            let now_ms = clock.now_ms();
            let surplus = lease.is_held().then(|| self.window.surplus()).flatten();
            let Some(jobs) = surplus else { return Ok(()) };
            let newest = jobs.iter().map(|job| job.id.unix_ms()).max().unwrap_or(now_ms);
            let slot = tables::webhook_overflow(self.lane, self.state.overflow.last + 1);
            let row = slot.put(&jobs).expiring(Some(newest + self.lifetime_ms));
            store.write(&[row], now_ms).await?;
            self.window.forget_surplus();
            self.state.overflow.last += 1;
        }
    }

    async fn read_overflow(&mut self) -> Result<()> {
        while self.window.wants_overflow_row(self.state.overflow, Instant::now()) {
            let slot = tables::webhook_overflow(self.lane, self.state.overflow.taken + 1);
            let stored = self.context.store.get(slot).await.unless_unreadable()?;
            let (mut jobs, cutoff) = (stored.flatten().unwrap_or_default(), self.too_old_before());
            jobs.retain(|job| job.id.unix_ms() >= cutoff);
            self.state.overflow.taken += 1;
            self.count_dropped(JOBS_PER_OVERFLOW_ROW.saturating_sub(jobs.len()) as u64);
            jobs.into_iter().for_each(|job| self.window.add_failed(job, Instant::now()));
        }
        Ok(())
    }

    fn count_dropped(&mut self, count: u64) {
        self.state.dropped += count;
        self.context.metrics.dropped.inc_by(count);
    }

    fn waiting(&self) -> u64 {
        self.reader.unread() + self.window.len() as u64 + self.state.overflow.jobs()
    }

    /// Drops the jobs that are too old. If there are too many, failed jobs go first, then the oldest.
    fn enforce_bounds(&mut self) {
        let Context { settings, dataset, .. } = &*self.context;
        let (cutoff, share) =
            (self.too_old_before(), settings.backlog.div_ceil(dataset.lanes.count().into()));
        let mut excess = self.waiting().saturating_sub(share);
        while excess > 0 && self.state.overflow.jobs() > 0 {
            self.state.overflow.taken += 1;
            self.count_dropped(JOBS_PER_OVERFLOW_ROW as u64);
            excess = excess.saturating_sub(JOBS_PER_OVERFLOW_ROW as u64);
        }
        let given_up = self.window.give_up(|job| {
            let is_lost = excess > 0 || job.id.unix_ms() < cutoff;
            excess = excess.saturating_sub(1);
            is_lost
        });
        self.reader.advance(excess);
        self.count_dropped(given_up + excess);

        let backlog = self.waiting() as i64;
        let growth = backlog - std::mem::replace(&mut self.backlog, backlog);
        self.context.metrics.backlog.inc_by(growth);
    }

    fn begin_calls(&mut self) {
        while let Some((attempt, job)) = self.window.begin_call(Instant::now()) {
            let context = self.context.clone();
            self.calls.spawn(async move { (attempt, call::attempt(&context, &job).await) });
        }
    }

    fn end_call(&mut self, attempt: Attempt, outcome: Outcome) {
        self.window.end_call(attempt, &outcome, Instant::now(), rand::random());
        self.context.metrics.count(&outcome);
        match outcome {
            Outcome::Skipped => {}
            Outcome::Sent => self.state.failure = None,
            Outcome::Refused(cause) | Outcome::Down(cause) => {
                (self.state.failure, self.has_failed) = (Some(cause), true);
            }
        }
    }

    /// Failures and drops are logged here, so at most once a second.
    async fn save(&mut self) {
        self.state.failure.take_if(|_| self.window.len() == 0);
        let (lane, [untried, failed]) = (self.lane, self.window.jobs());
        let state = SenderState { untried, failed, ..self.state.clone() };
        if let Err(cause) = self.reader.save(&state).await {
            return tracing::debug!(lane, "cannot store how far the webhooks are sent: {cause}");
        }
        let failure = state.failure.filter(|_| self.has_failed);
        let (was_failing, dropped) =
            std::mem::replace(&mut self.logged, (failure.is_some(), state.dropped));
        match (was_failing, failure) {
            (false, Some(cause)) => {
                tracing::warn!(lane, "webhooks fail, and will be tried again: {cause}")
            }
            (true, None) => tracing::info!(lane, "no webhook is failing any more"),
            _ => {}
        }
        if state.dropped > dropped {
            let count = state.dropped - dropped;
            tracing::warn!(lane, "gave up {count} webhooks that were too old or too many");
        }
    }
}
