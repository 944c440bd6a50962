//! The webhook jobs that a sender holds in memory, and when each is tried next. It does no I/O.
//!
//! First attempts and retries have separate room, calls and breakers, so that webhooks which the
//! endpoint refuses never hold up others.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use tidings_notifier::breaker::{Breaker, pause};
use tidings_schema::webhook_job::{JOBS_PER_OVERFLOW_ROW, Overflow, WebhookJob};
use tokio::time::Instant;

use crate::{call::Outcome, context::LONGEST_PROBE_PAUSE};

/// How many untried jobs the window holds, and how many failed ones. The rest wait in the store.
const JOBS: usize = 1024;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// With this many failures the pause is at its longest, so no more are counted.
const MOST_FAILURES: usize = 10;

/// Names a job while it is in the window.
type JobKey = u64;

/// A call that is under way.
#[derive(Clone, Copy)]
pub struct Attempt {
    key: JobKey,
    is_retry: bool,
}

pub struct Window {
    /// Each job, with how often it has failed.
    jobs: BTreeMap<JobKey, (WebhookJob, usize)>,
    last_key: u64,
    untried: VecDeque<JobKey>,
    /// Failed jobs by their number of failures. Those with fewer go first, as likelier to succeed.
    retries: [BTreeSet<(Instant, JobKey)>; MOST_FAILURES],
    first_calls: Breaker,
    retry_calls: Breaker,
    /// When the next pass over the overflow begins, and the last row of the current one.
    overflow_pass: (Instant, u64),
}

impl Window {
    pub fn new(most_calls: usize, now: Instant) -> Self {
        let (jobs, last_key, untried, retries) = Default::default();
        let [first_calls, retry_calls] = [most_calls, most_calls.div_ceil(2)]
            .map(|calls| Breaker::new(calls, LONGEST_PROBE_PAUSE));
        let overflow_pass = (now + LONGEST_PAUSE, 0);
        Self { jobs, last_key, untried, retries, first_calls, retry_calls, overflow_pass }
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    fn waiting_retries(&self) -> usize {
        self.retries.iter().map(BTreeSet::len).sum()
    }

    /// How many untried jobs may be added. It is zero until half have gone, so that the window is
    /// filled in batches, and while failed jobs pile up because the store does not take them.
    pub fn room(&self) -> usize {
        let is_full = self.untried.len() > JOBS / 2 || self.waiting_retries() > 2 * JOBS;
        if is_full { 0 } else { JOBS - self.untried.len() }
    }

    /// Whether to read back the overflow's oldest row now.
    ///
    /// Jobs that always fail can fill the window. So at the longest pause a pass begins, which reads
    /// each row once the one before it has been tried, and pushes out the jobs that fail most.
    pub fn wants_overflow_row(&mut self, overflow: Overflow, now: Instant) -> bool {
        if overflow.jobs() == 0 {
            self.overflow_pass.0 = now + LONGEST_PAUSE;
            return false;
        }
        if now >= self.overflow_pass.0 {
            self.overflow_pass = (now + LONGEST_PAUSE, overflow.last);
            return true;
        }
        let is_row_tried = self.retries[1].first().is_none_or(|(due, _)| *due > now);
        self.waiting_retries() <= JOBS / 2
            || (overflow.taken < self.overflow_pass.1 && is_row_tried)
    }

    /// The jobs that have not failed, and those that have.
    pub fn jobs(&self) -> [Vec<WebhookJob>; 2] {
        [false, true].map(|has_failed| {
            let jobs = self.jobs.values().filter(|(_, count)| (*count > 0) == has_failed);
            jobs.map(|(job, _)| job.clone()).collect()
        })
    }

    pub fn add(&mut self, job: WebhookJob) {
        let key = self.insert(job, 0);
        self.untried.push_back(key);
    }

    /// Adds a failed job from the store. It is retried after those that have failed only once.
    pub fn add_failed(&mut self, job: WebhookJob, now: Instant) {
        let key = self.insert(job, 2);
        self.retries[1].insert((now, key));
    }

    fn insert(&mut self, job: WebhookJob, failures: usize) -> JobKey {
        self.last_key += 1;
        self.jobs.insert(self.last_key, (job, failures));
        self.last_key
    }

    /// If too many jobs have failed, one overflow row of those that have failed most often.
    pub fn surplus(&self) -> Option<Vec<WebhookJob>> {
        let worst = self.retries.iter().flatten().rev().take(JOBS_PER_OVERFLOW_ROW);
        let jobs = worst.filter_map(|(_, key)| Some(self.jobs.get(key)?.0.clone()));
        (self.waiting_retries() > JOBS).then(|| jobs.collect())
    }

    /// Removes the [`surplus`](Self::surplus), once it is stored.
    pub fn forget_surplus(&mut self) {
        let worst = || self.retries.iter_mut().rev().find_map(BTreeSet::pop_last);
        for (_, key) in std::iter::from_fn(worst).take(JOBS_PER_OVERFLOW_ROW) {
            self.jobs.remove(&key);
        }
    }

    /// Drops the jobs that `is_lost` picks, and returns how many. It is asked about failed jobs
    /// first, and within each group about the oldest first.
    pub fn give_up(&mut self, mut is_lost: impl FnMut(&WebhookJob) -> bool) -> u64 {
        let before = self.len();
        self.jobs.retain(|_, (job, failures)| *failures == 0 || !is_lost(job));
        self.jobs.retain(|_, (job, failures)| *failures > 0 || !is_lost(job));
        self.untried.retain(|key| self.jobs.contains_key(key));
        for retries in &mut self.retries {
            retries.retain(|(_, key)| self.jobs.contains_key(key));
        }
        (before - self.len()) as u64
    }

    fn next_first_call(&self, now: Instant) -> Option<Instant> {
        self.first_calls.allows(now).filter(|_| !self.untried.is_empty())
    }

    fn next_retry(&self) -> Option<Instant> {
        let (due, _) = self.retries.iter().filter_map(BTreeSet::first).min()?;
        self.retry_calls.allows(*due)
    }

    /// When the next call may begin. `None` if no job waits, or if a call must end first.
    pub fn next_call(&self, now: Instant) -> Option<Instant> {
        self.next_first_call(now).into_iter().chain(self.next_retry()).min()
    }

    pub fn begin_call(&mut self, now: Instant) -> Option<(Attempt, WebhookJob)> {
        let is_retry = self.next_first_call(now).is_none_or(|due| due > now);
        let key = if is_retry {
            self.next_retry().filter(|due| *due <= now)?;
            let mut classes = self.retries.iter_mut();
            classes.find(|class| class.first().is_some_and(|(due, _)| *due <= now))?.pop_first()?.1
        } else if self.first_calls.is_probing() {
            // Probe with the newest job, since the endpoint may be failing only on some older ones.
            self.untried.pop_back()?
        } else {
            self.untried.pop_front()?
        };
        let job = self.jobs.get(&key)?.0.clone();
        self.breaker(is_retry).begin_call();
        Some((Attempt { key, is_retry }, job))
    }

    fn breaker(&mut self, is_retry: bool) -> &mut Breaker {
        if is_retry { &mut self.retry_calls } else { &mut self.first_calls }
    }

    /// `jitter` is from 0 to 1.
    pub fn end_call(&mut self, attempt: Attempt, outcome: &Outcome, now: Instant, jitter: f64) {
        let Attempt { key, is_retry } = attempt;
        self.breaker(is_retry).end_call();
        match outcome {
            Outcome::Skipped => {}
            Outcome::Sent => {
                self.first_calls.reset();
                self.retry_calls.reset();
            }
            // The endpoint is up, and may well take the next.
            Outcome::Refused(_) if !is_retry => self.first_calls.reset(),
            Outcome::Refused(_) | Outcome::Down(_) => {
                self.breaker(is_retry).count_failure(now, jitter)
            }
        }
        if let Outcome::Sent | Outcome::Skipped = outcome {
            self.jobs.remove(&key);
        } else if let Some((_, failures)) = self.jobs.get_mut(&key) {
            let due = now + pause(*failures as u32, LONGEST_PAUSE, jitter);
            *failures = MOST_FAILURES.min(*failures + 1);
            self.retries[*failures - 1].insert((due, key));
        }
    }
}
