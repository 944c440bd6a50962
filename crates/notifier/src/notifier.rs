//! The loops of one lane's notifier. Each waits only for its own I/O.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, future::join_all, stream};
use parking_lot::Mutex;
use tidings_bus::Lease;
use tidings_changelog::{ChangeLog, ProgressWriter, Reader};
use tidings_schema::{
    IdParts,
    notification_queue::{FanOut, NotifierState},
    tables,
};
use tidings_store::{Result, UnlessUnreadable};
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{
    audience::{self, Audience},
    backlog::Backlog,
    intake::Intake,
    report::Report,
    service::Now,
    transport::{Planned, Settings, Transport},
};

const SAVE_INTERVAL: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
const PAUSE_WHILE_UNUSED: Duration = Duration::from_millis(200);
/// After a batch the intake rests this many times as long as it took, up to the longest rest. So
/// under load its batches grow, and it takes little from the lanes.
const REST_FACTOR: u32 = 19;
const LONGEST_REST: Duration = Duration::from_millis(400);
const LONGEST_REST_IN_OUTAGE: Duration = Duration::from_secs(5);
/// How often a loop that waits looks whether it may go on.
const TURN_POLL: Duration = Duration::from_millis(10);
const TURNS_AT_ONCE: usize = 8;
const CONCURRENT_READS: usize = 16;
const PAGES_PER_WRITE: usize = 16;

struct Notifier<'a, T> {
    transport: Arc<T>,
    settings: Settings,
    lease: &'a Lease,
    writer: ProgressWriter,
    backlog: Mutex<Backlog>,
    has_jobs: Notify,
    has_fan_outs: Notify,
    wants_pages: Notify,
}

/// Sends the lane's notifications until the lease ends.
pub async fn run(log: &ChangeLog, lease: &Lease, settings: Settings, transport: impl Transport) {
    let (reader, state) = tokio::select! {
        opened = log.open::<NotifierState>(lease.shard, &settings.interest) => opened,
        () = lease.ended() => return,
    };
    let dropped = state.dropped;
    let (has_jobs, has_fan_outs, wants_pages) = Default::default();
    let notifier = Notifier {
        transport: Arc::new(transport),
        writer: reader.writer(),
        backlog: Mutex::new(Backlog::new(state, reader.position(), &settings)),
        settings,
        lease,
        has_jobs,
        has_fan_outs,
        wants_pages,
    };
    let mut report = Report::new(&notifier.settings, lease.shard, dropped);
    let send_and_save = async {
        tokio::select! {
            () = lease.ended() => {}
            () = notifier.keep_calling() => {}
            () = notifier.keep_reading(reader) => {}
            () = notifier.keep_expanding() => {}
            () = notifier.keep_loading() => {}
            () = notifier.keep_saving(&mut report) => {}
        }
        drop(timeout(SAVE_INTERVAL, notifier.save(&mut report)).await);
    };
    // A node that was paused must not save its old position over its successor's.
    lease.unless_lapsed(send_and_save).await;
}

impl<T: Transport> Notifier<'_, T> {
    fn now(&self) -> Now {
        Now { instant: Instant::now(), ms: self.settings.clock.now_ms() }
    }

    async fn until_done<R, F: Future<Output = Result<R>>>(&self, work: impl Fn() -> F) -> R {
        loop {
            match work().await {
                Ok(done) => return done,
                Err(cause) => self.pause_after(cause).await,
            }
        }
    }

    async fn pause_after(&self, cause: tidings_store::Error) {
        tracing::debug!(lane = self.lease.shard, "cannot read for {}: {cause}", self.settings.what);
        sleep(PAUSE_AFTER_FAILURE).await;
    }

    fn add_jobs(&self, jobs: Vec<Planned>) {
        self.backlog.lock().add(jobs, &self.settings, self.now().ms);
        self.has_jobs.notify_one();
    }

    async fn keep_reading(&self, mut reader: Reader) {
        loop {
            reader.wait().await;
            // This comes first, so that only changes from before the answer are skipped.
            let end = reader.end();
            if !self.until_done(|| self.transport.is_in_use()).await {
                reader.skip_to(&end);
                self.backlog.lock().position = reader.position();
                sleep(PAUSE_WHILE_UNUSED).await;
                continue;
            }
            let has_room = |backlog: &mut Backlog| {
                backlog.has_room_for_jobs() && !backlog.has_too_many_fan_outs()
            };
            while !has_room(&mut self.backlog.lock()) {
                sleep(TURN_POLL).await;
            }
            let (began, mut intake) = (self.now(), Intake::default());
            let cutoff_ms = self.settings.too_old_before(began.ms);
            if let Err(cause) = intake.fill(&mut reader, self.settings.collapses, cutoff_ms).await {
                self.pause_after(cause).await;
            }
            self.take(&intake).await;
            self.backlog.lock().position = reader.position();
            self.rest(began.instant, if intake.is_full() { Duration::ZERO } else { LONGEST_REST })
                .await;
        }
    }

    /// Follows work that `began` then. While no service takes anything, there is no hurry to make
    /// jobs, so it may go on beyond `longest`.
    async fn rest(&self, began: Instant, longest: Duration) {
        let (now, share) = (Instant::now(), began.elapsed() * REST_FACTOR);
        if !longest.is_zero() {
            sleep(share.min(longest)).await;
        }
        while now.elapsed() < share.min(LONGEST_REST_IN_OUTAGE) && self.backlog.lock().is_all_down()
        {
            sleep(TURN_POLL).await;
        }
    }

    /// Direct messages are queued before any group is looked at.
    async fn take(&self, intake: &Intake) {
        let store = &self.settings.store;
        self.take_audience(|| audience::of_direct(store, &intake.direct)).await;
        self.take_audience(|| audience::of_small_groups(store, &intake.small_groups)).await;
        self.take_audience(|| {
            let each =
                stream::iter(intake.large.clone()).map(|burst| audience::of_large(store, burst));
            each.buffered(CONCURRENT_READS).try_fold(Audience::default(), async |mut all, one| {
                all.add(one);
                Ok(all)
            })
        })
        .await;
        self.add_jobs(self.until_done(|| self.transport.plan_other(&intake.other)).await);
        self.backlog.lock().count_dropped(intake.dropped, &self.settings);
    }

    async fn take_audience<F: Future<Output = Result<Audience>>>(&self, find: impl Fn() -> F) {
        let plan = || {
            let found = find();
            async {
                let Audience { candidates, fan_outs, lost } = found.await?;
                Ok((self.transport.plan(candidates).await?, fan_outs, lost))
            }
        };
        let (jobs, fan_outs, lost) = self.until_done(plan).await;
        self.add_jobs(jobs);
        let mut backlog = self.backlog.lock();
        backlog.count_dropped(lost, &self.settings);
        for fan_out in fan_outs {
            backlog.rotation.add(fan_out, self.settings.collapses);
            self.has_fan_outs.notify_one();
        }
    }

    async fn keep_expanding(&self) {
        loop {
            let (turns, is_idle) = {
                let backlog = &mut *self.backlog.lock();
                let most = if backlog.has_room_for_jobs() { TURNS_AT_ONCE } else { 0 };
                let is_overfull = backlog.has_too_many_fan_outs();
                let wants_jobs = |name: &str| {
                    is_overfull || backlog.services.get(name).is_none_or(|one| one.wants_bulk())
                };
                let turns = backlog.rotation.begin_turns(most, Instant::now(), wants_jobs);
                (turns, backlog.rotation.is_idle())
            };
            if is_idle {
                self.has_fan_outs.notified().await;
            } else if turns.is_empty() {
                sleep(TURN_POLL).await;
            }
            let began = Instant::now();
            join_all(turns.into_iter().map(|turn| self.expand(turn))).await;
            self.rest(began, Duration::ZERO).await;
        }
    }

    async fn expand(&self, fan_out: FanOut) {
        let settings = &self.settings;
        let page = || async {
            tokio::task::yield_now().await;
            if fan_out.burst.last_id.unix_ms() < settings.too_old_before(self.now().ms) {
                return Ok(None);
            }
            let page = audience::next_page(&settings.store, fan_out).await.unless_unreadable()?;
            let Some((candidates, rest)) = page else { return Ok(None) };
            Ok(Some((self.transport.plan(candidates).await?, rest)))
        };
        let page = self.until_done(page).await;
        let lost = if page.is_none() { fan_out.members_left } else { 0 };
        let (jobs, rest) = page.unwrap_or_default();
        let services =
            Vec::from_iter(BTreeSet::from_iter(jobs.iter().map(|job| job.service.clone())));
        self.add_jobs(jobs);
        let (mut backlog, conversation) = (self.backlog.lock(), fan_out.burst.conversation);
        backlog.count_dropped(lost, settings);
        backlog.rotation.end_turn(
            conversation,
            (rest, services),
            settings.collapses,
            Instant::now(),
        );
    }

    async fn keep_calling(&self) {
        let (mut calls, mut ended) = (JoinSet::new(), None);
        loop {
            let next_call = {
                let (backlog, now) = (&mut *self.backlog.lock(), self.now());
                let others = std::iter::from_fn(|| calls.try_join_next());
                for (name, attempt, outcome) in ended.take().into_iter().chain(others).flatten() {
                    if let Some(service) = backlog.services.get_mut(&name) {
                        service.end_call(attempt, outcome, now, rand::random());
                    }
                }
                let (cutoff_ms, mut dropped) = (self.settings.too_old_before(now.ms), 0);
                for (name, service) in &mut backlog.services {
                    dropped += service.drop_old(cutoff_ms);
                    while let Some((attempt, priority, job)) = service.begin_call(now) {
                        let (name, transport) = (name.clone(), self.transport.clone());
                        calls.spawn(async move {
                            (name, attempt, transport.attempt(&job, priority).await)
                        });
                    }
                }
                backlog.count_dropped(dropped, &self.settings);
                if backlog.spools().any(|spool| spool.wanted_page().is_some()) {
                    self.wants_pages.notify_one();
                }
                backlog.services.values().filter_map(|service| service.next_call(now)).min()
            };
            tokio::select! {
                Some(call) = calls.join_next() => ended = Some(call),
                () = self.has_jobs.notified() => {}
                () = sleep_until(next_call.unwrap_or_else(Instant::now)), if next_call.is_some() => {}
            }
        }
    }

    /// Reads back the pages that the queues need next.
    async fn keep_loading(&self) {
        loop {
            self.wants_pages.notified().await;
            let mut pages = Vec::new();
            for spool in self.backlog.lock().spools() {
                let Some(page) = spool.wanted_page() else { continue };
                match spool.unwritten(page) {
                    Some(jobs) => spool.load(page, jobs),
                    None => pages.push(page),
                }
            }
            let slots =
                || Vec::from_iter(pages.iter().map(|&(id, at)| tables::notification_page(id, at)));
            let stored = self.until_done(|| self.settings.store.get_each(slots())).await;
            let mut backlog = self.backlog.lock();
            for (page, jobs) in pages.into_iter().zip(stored) {
                if let Some(spool) = backlog.spools().find(|spool| spool.queue.id == page.0) {
                    spool.load(page, jobs.ok().flatten().unwrap_or_default());
                }
            }
            self.has_jobs.notify_one();
        }
    }

    async fn keep_saving(&self, report: &mut Report<'_>) {
        loop {
            if let Err(cause) = self.save(report).await {
                let (lane, what) = (self.lease.shard, self.settings.what);
                tracing::debug!(lane, "cannot store which {what} are left: {cause}");
            }
            // Cutting pages can leave a queue without a head, and old jobs must go in an outage too.
            self.has_jobs.notify_one();
            sleep(SAVE_INTERVAL).await;
        }
    }

    async fn save(&self, report: &mut Report<'_>) -> Result<()> {
        let now_ms = self.now().ms;
        let ((pages, state), position) = {
            let mut backlog = self.backlog.lock();
            (backlog.snapshot(&self.settings, now_ms), backlog.position)
        };
        self.has_jobs.notify_one();
        report.update(&state);
        for some in pages.chunks(PAGES_PER_WRITE) {
            self.settings.store.write(some, now_ms).await?;
        }
        self.backlog.lock().spools().for_each(|spool| spool.forget_unwritten());
        self.transport.flush(now_ms).await?;
        self.writer.save(position, &state).await
    }
}
