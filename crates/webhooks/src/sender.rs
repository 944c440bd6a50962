//! Sends one of a lane's queues.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tidings_bus::Lease;
use tidings_schema::{
    IdParts,
    notice::{Notice, PARKED_PER_ROW, Progress, Queue},
    tables,
};
use tidings_store::{Result, UnlessUnreadable};
use tokio::{
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval, sleep, sleep_until, timeout},
};

use crate::{
    Webhooks,
    call::{self, Fate},
    owed,
    window::{Attempt, LONGEST_PAUSE, Window},
};

/// First attempts under way in each of the two queues, over all lanes. Retries get half as many more.
const CALLS: usize = 64;
const FEWEST_CALLS_PER_LANE: usize = 4;
/// How often checks are looked at, so that they are done in batches.
const TICK: Duration = Duration::from_millis(100);
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// Longer than a gateway keeps an acknowledgement before it stores it.
const ACKS_STORED: Duration = Duration::from_secs(1);

pub struct Sender {
    webhooks: Arc<Webhooks>,
    lane: u16,
    queue: Queue,
    /// Its `unsent` and `failed` are in the window.
    progress: Progress,
    saved: Progress,
    /// Read from the store, and not taken yet.
    ahead: VecDeque<(u64, Notice)>,
    window: Window,
    calls: JoinSet<(Attempt, Fate)>,
    /// When parked notices get a turn even if the window has no room for them.
    unpark_at: Instant,
    /// This sender's part of the gauge.
    backlog: i64,
}

impl Sender {
    pub async fn run(webhooks: Arc<Webhooks>, lease: &Lease, queue: Queue) {
        let load = async {
            loop {
                match webhooks
                    .store
                    .get(tables::progress(lease.shard, queue))
                    .await
                    .unless_unreadable()
                {
                    // If it is damaged, the queue is sent again from its start, with the same ids.
                    Ok(progress) => break progress.flatten().unwrap_or_default(),
                    Err(_) => sleep(SAVE_INTERVAL).await,
                }
            }
        };
        let saved = tokio::select! {
            saved = load => saved,
            () = lease.ended() => return,
        };
        let mut sender = Self::new(webhooks, lease.shard, queue, saved);
        tokio::select! {
            () = sender.keep_sending(lease) => {}
            () = lease.ended() => {}
        }
        drop(timeout(SAVE_INTERVAL, sender.save()).await);
        sender.webhooks.metrics.backlog.dec_by(sender.backlog);
    }

    fn new(webhooks: Arc<Webhooks>, lane: u16, queue: Queue, saved: Progress) -> Self {
        let lanes = usize::from(webhooks.dataset.lanes.count());
        let (mut window, mut progress) =
            (Window::new((CALLS / lanes).max(FEWEST_CALLS_PER_LANE)), saved.clone());
        progress.unsent.drain(..).for_each(|notice| window.add(notice));
        progress.failed.drain(..).for_each(|notice| window.add_failed(notice, Instant::now()));
        let ((ahead, calls, backlog), unpark_at) =
            (Default::default(), Instant::now() + LONGEST_PAUSE);
        Self { webhooks, lane, queue, progress, saved, ahead, window, calls, unpark_at, backlog }
    }

    /// Never returns.
    async fn keep_sending(&mut self, lease: &Lease) {
        let mut tails = self.webhooks.tails[usize::from(self.lane)].subscribe();
        let [mut tick, mut save] = [TICK, SAVE_INTERVAL].map(interval);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        save.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            while let Some(Ok((attempt, fate))) = self.calls.try_join_next() {
                self.end_call(attempt, fate);
            }
            if let Err(cause) = self.park(lease).await.and(self.unpark().await) {
                tracing::debug!(lane = self.lane, "cannot store or read failed webhooks: {cause}");
            }
            let has_taken = self.take().await.unwrap_or_else(|cause| {
                tracing::debug!(lane = self.lane, "cannot read the webhooks: {cause}");
                false
            });
            self.begin_calls();
            let (next_call, has_room) =
                (self.window.next_call(Instant::now()), self.window.room() > 0);
            let has_more = has_room && self.progress.taken < self.tail();
            tokio::select! {
                biased;
                _ = save.tick() => {
                    self.keep_bounds();
                    self.save().await;
                }
                Some(Ok((attempt, fate))) = self.calls.join_next() => self.end_call(attempt, fate),
                () = tokio::task::yield_now(), if has_more && has_taken => {}
                _ = tick.tick(), if has_more => {}
                _ = tails.changed(), if has_room && !has_more => {}
                () = sleep_until(next_call.unwrap_or_else(Instant::now)), if next_call.is_some() => {}
            }
        }
    }

    fn tail(&self) -> u64 {
        self.webhooks.tails[usize::from(self.lane)].borrow()[self.queue as usize]
    }

    /// How long after its cause a notice is due.
    fn delay(&self) -> Duration {
        match self.queue {
            Queue::Events => Duration::ZERO,
            Queue::Checks => self.webhooks.settings.undelivered_after + ACKS_STORED,
        }
    }

    /// Notices from before this time are that much past their due time.
    fn overdue_before(&self, by: Duration) -> u64 {
        self.webhooks.clock.now_ms().saturating_sub((self.delay() + by).as_millis() as u64)
    }

    /// Moves the notices that are due into the window. Returns whether more may be.
    async fn take(&mut self) -> Result<bool> {
        let (room, tail) = (self.window.room(), self.tail());
        if room == 0 || self.progress.taken >= tail {
            return Ok(false);
        }
        if self.ahead.is_empty() {
            self.ahead = self
                .webhooks
                .store
                .notices(self.lane, self.queue, self.progress.taken, tail)
                .await?
                .into();
        }
        let too_old = self.overdue_before(self.webhooks.settings.retention);
        let mut lost_through = self.ahead.front().map_or(tail, |(first, _)| first - 1);
        while let Some((number, _)) =
            self.ahead.pop_front_if(|(_, notice)| notice.id.unix_ms() < too_old)
        {
            lost_through = number;
        }
        self.drop_through(lost_through);

        let due_before = if self.queue == Queue::Checks {
            self.overdue_before(Duration::ZERO)
        } else {
            u64::MAX
        };
        let due = (self.ahead.iter().take(room).zip(self.progress.taken + 1..)).take_while(
            |((number, notice), next)| number == next && notice.id.unix_ms() < due_before,
        );
        let due: Vec<_> = due.map(|((_, notice), _)| notice.clone()).collect();
        let (count, notices) = match self.queue {
            Queue::Events => (due.len(), due),
            Queue::Checks => owed::sift(&self.webhooks, &due).await?,
        };
        self.ahead.drain(..count);
        self.progress.taken += count as u64;
        notices.into_iter().for_each(|notice| self.window.add(notice));
        Ok(self.ahead.front().is_none_or(|(_, next)| next.id.unix_ms() < due_before))
    }

    /// Moves failed notices to the store, so that they leave the window room for fresh ones.
    async fn park(&mut self, lease: &Lease) -> Result<()> {
        let Webhooks { store, clock, settings, .. } = &*self.webhooks;
        loop {
            // Taken under the lease, so that a write which lands late loses to the next owner's.
            let now_ms = clock.now_ms();
            let surplus = lease.is_held().then(|| self.window.surplus()).flatten();
            let Some(notices) = surplus else { return Ok(()) };
            let newest = notices.iter().map(|notice| notice.id.unix_ms()).max().unwrap_or(now_ms);
            let expiry = newest + (self.delay() + settings.retention).as_millis() as u64;
            let slot = tables::parked(self.lane, self.queue, self.progress.parked.tail + 1);
            store.write(&[slot.put(&notices).expiring(Some(expiry))], now_ms).await?;
            self.window.forget_surplus();
            self.progress.parked.tail += 1;
        }
    }

    /// Takes back the oldest parked row. In a full window, it takes the place of those that have
    /// failed most.
    async fn unpark(&mut self) -> Result<()> {
        while self.progress.parked.notices() > 0
            && (self.window.has_room_for_parked() || Instant::now() >= self.unpark_at)
        {
            let slot = tables::parked(self.lane, self.queue, self.progress.parked.taken + 1);
            let parked = self.webhooks.store.get(slot).await.unless_unreadable()?;
            let mut notices = parked.flatten().unwrap_or_default();
            let too_old = self.overdue_before(self.webhooks.settings.retention);
            notices.retain(|notice| notice.id.unix_ms() >= too_old);
            self.progress.parked.taken += 1;
            self.count_dropped(PARKED_PER_ROW.saturating_sub(notices.len()) as u64);
            for notice in notices {
                self.window.add_failed(notice, Instant::now());
                self.unpark_at = Instant::now() + LONGEST_PAUSE;
            }
        }
        Ok(())
    }

    fn drop_through(&mut self, number: u64) {
        while self.ahead.pop_front_if(|(first, _)| *first <= number).is_some() {}
        let count = number.saturating_sub(self.progress.taken);
        self.progress.taken += count;
        self.count_dropped(count);
    }

    fn count_dropped(&mut self, count: u64) {
        self.progress.dropped += count;
        self.webhooks.metrics.dropped.inc_by(count);
    }

    /// Checks wait by design, so only their age is bounded.
    fn waiting(&self) -> u64 {
        let untaken = if self.queue == Queue::Events {
            self.tail().saturating_sub(self.progress.taken)
        } else {
            0
        };
        untaken + self.window.len() as u64 + self.progress.parked.notices()
    }

    /// Those that have failed go first, and then the oldest.
    fn keep_bounds(&mut self) {
        let Webhooks { settings, dataset, .. } = &*self.webhooks;
        let (too_old, share) = (
            self.overdue_before(settings.retention),
            settings.backlog.div_ceil(dataset.lanes.count().into()),
        );
        let mut excess =
            if self.queue == Queue::Events { self.waiting().saturating_sub(share) } else { 0 };
        while excess > 0 && self.progress.parked.notices() > 0 {
            self.progress.parked.taken += 1;
            self.count_dropped(PARKED_PER_ROW as u64);
            excess = excess.saturating_sub(PARKED_PER_ROW as u64);
        }
        let given_up = self.window.give_up(|notice| {
            let is_lost = excess > 0 || notice.id.unix_ms() < too_old;
            excess = excess.saturating_sub(1);
            is_lost
        });
        self.count_dropped(given_up);
        self.drop_through(self.progress.taken + excess);

        let backlog = self.waiting() as i64;
        self.webhooks
            .metrics
            .backlog
            .inc_by(backlog - std::mem::replace(&mut self.backlog, backlog));
    }

    fn begin_calls(&mut self) {
        while let Some((attempt, notice)) = self.window.begin_call(Instant::now()) {
            let webhooks = self.webhooks.clone();
            self.calls.spawn(async move { (attempt, call::attempt(&webhooks, &notice).await) });
        }
    }

    fn end_call(&mut self, attempt: Attempt, fate: Fate) {
        self.window.end_call(attempt, &fate, Instant::now(), rand::random());
        match fate {
            Fate::Skipped => {}
            Fate::Sent => {
                self.webhooks.metrics.sent.inc();
                self.progress.failure = None;
            }
            Fate::Refused(cause) | Fate::Down(cause) => {
                self.webhooks.metrics.failures.inc();
                self.progress.failure = Some(cause);
            }
        }
    }

    /// The log hears of changes here, so at most once a second.
    async fn save(&mut self) {
        self.progress.failure.take_if(|_| self.window.len() == 0);
        let [unsent, failed] = self.window.notices();
        let progress = Progress { unsent, failed, ..self.progress.clone() };
        if progress == self.saved {
            return;
        }
        let (lane, Webhooks { store, clock, .. }) = (self.lane, &*self.webhooks);
        if let Err(cause) =
            store.write(&[tables::progress(lane, self.queue).put(&progress)], clock.now_ms()).await
        {
            return tracing::debug!(lane, "cannot store how far the webhooks are sent: {cause}");
        }
        if let (None, Some(cause)) = (&self.saved.failure, &progress.failure) {
            tracing::warn!(lane, "webhooks fail, and will be tried again: {cause}");
        }
        if progress.dropped > self.saved.dropped {
            tracing::warn!(
                lane,
                "gave up {} webhooks that were too old or too many",
                progress.dropped - self.saved.dropped
            );
        }
        self.saved = progress;
    }
}
