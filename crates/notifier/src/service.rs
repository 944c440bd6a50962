//! The jobs of one service, and when each is attempted. It does no I/O.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use tidings_protocol::UserId;
use tidings_schema::notification_queue::{Job, Priority, Queue, ServiceState};
use tokio::time::Instant;

use crate::{
    breaker::{Breaker, pause},
    open_jobs::OpenJobs,
    spool::Spool,
    transport::Outcome,
};

const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(300);
/// A service that asks for a longer pause gets this one.
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(3600);
/// With fewer bulk jobs ready than this, the fan-outs make more.
const BULK_JOBS_READY: u64 = 512;
/// One dead token is normal. This many rejections in a row point to the operator's settings.
const REJECTIONS_OF_A_FAILURE: u32 = 8;
const REJECTIONS_REPORTED_MS: u64 = 15 * 60_000;
const SUCCESS_COUNTS_FOR: Duration = Duration::from_secs(30);

/// Jobs wait by the wall clock, since they outlive the process. Breakers do not.
#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub ms: u64,
}

pub struct Service {
    pub spools: Vec<Spool>,
    begun: BTreeMap<u64, (Priority, Job)>,
    last_attempt: u64,
    /// By priority.
    breakers: [Breaker; 4],
    collapses: bool,
    open_jobs: OpenJobs,
    /// The users whose devices have failed since the last success, until that is an outage.
    failed_users: BTreeSet<UserId>,
    rejections_in_a_row: u32,
    last_success: Option<Instant>,
    failure: Option<String>,
    /// The failure is reported until then, even if no job is left.
    failure_until_ms: u64,
}

impl Service {
    pub fn new(state: ServiceState, calls: usize, probe_pause: Duration, collapses: bool) -> Self {
        let calls = [calls, calls, calls, calls.div_ceil(2)];
        let mut service = Self {
            spools: state.queues.into_iter().map(Spool::new).collect(),
            begun: BTreeMap::new(),
            last_attempt: 0,
            breakers: calls.map(|calls| Breaker::new(calls, probe_pause)),
            collapses,
            open_jobs: OpenJobs::new(),
            failed_users: BTreeSet::new(),
            rejections_in_a_row: 0,
            last_success: None,
            failure: state.failure,
            failure_until_ms: 0,
        };
        for (priority, job) in state.begun {
            service.spool(priority, 0).queue.tail.push_back(job);
        }
        service
    }

    /// Every queue's pages must have been cut.
    pub fn state(&mut self, name: &str, now_ms: u64) -> ServiceState {
        self.spools.retain(|spool| spool.queue.jobs() > 0);
        let is_idle = self.spools.is_empty() && self.begun.is_empty();
        self.failure.take_if(|_| is_idle && now_ms >= self.failure_until_ms);
        ServiceState {
            name: name.into(),
            queues: self.spools.iter().map(|spool| spool.queue.clone()).collect(),
            begun: self.begun.values().cloned().collect(),
            failure: self.failure.clone(),
        }
    }

    pub fn is_down(&self) -> bool {
        self.breakers[..Priority::Retry as usize].iter().any(Breaker::is_probing)
    }

    /// Whether a fan-out should make more jobs for it. If jobs collapse, an outage stops no fan-out,
    /// because its other members may be on other services.
    pub fn wants_bulk(&self) -> bool {
        let is_ready = |queue: &&Queue| (queue.priority, queue.delay_ms) == (Priority::Bulk, 0);
        let ready = self.spools.iter().map(|spool| &spool.queue).find(is_ready);
        ready.is_none_or(|queue| queue.jobs() < BULK_JOBS_READY)
            || (self.collapses && self.is_down())
    }

    fn spool(&mut self, priority: Priority, delay_ms: u64) -> &mut Spool {
        let key = |spool: &Spool| (spool.queue.priority, spool.queue.delay_ms);
        let at = self.spools.iter().position(|spool| key(spool) == (priority, delay_ms));
        let at = at.unwrap_or_else(|| {
            let (id, tail) = (rand::random(), VecDeque::new());
            self.spools.push(Spool::new(Queue {
                id,
                priority,
                delay_ms,
                taken: 0,
                pages: 0,
                tail,
            }));
            self.spools.len() - 1
        });
        &mut self.spools[at]
    }

    /// In an outage, one job for each device and conversation keeps the backlog small.
    pub fn add(&mut self, job: Job, priority: Priority, delay: Duration, now_ms: u64) {
        let job = if self.is_down() { self.collapse(job) } else { Some(job) };
        let Some(mut job) = job else { return };
        let delay_ms = delay.as_millis() as u64;
        job.due_ms = now_ms + delay_ms;
        self.spool(priority, delay_ms).queue.tail.push_back(job);
    }

    /// Returns the job to queue, or `None` if one that waits now stands for it.
    fn collapse(&mut self, job: Job) -> Option<Job> {
        if !self.collapses {
            return Some(job);
        }
        self.open_jobs.add(job)
    }

    /// Pauses are rounded up to a power of two, so that there are few queues.
    fn add_again(&mut self, job: Job, priority: Priority, pause: Duration, now_ms: u64) {
        let pause_ms = pause.min(LONGEST_ASKED_PAUSE).as_millis() as u64;
        let spool = self.spool(priority, pause_ms.max(1000).next_power_of_two());
        spool.queue.tail.push_back(Job { due_ms: now_ms + pause_ms, ..job });
    }

    /// Returns how many jobs it has given up.
    pub fn drop_old(&mut self, cutoff_ms: u64) -> u64 {
        let dropped = self.spools.iter_mut().map(|spool| spool.drop_old(cutoff_ms)).sum();
        if dropped > 0 {
            self.open_jobs = OpenJobs::new();
        }
        dropped
    }

    /// For each queue whose first job can begin without another ending: when, and the queue's index.
    fn next_calls(&self, now: Now) -> impl Iterator<Item = (Instant, &Job, usize)> {
        self.spools.iter().enumerate().filter_map(move |(at, spool)| {
            let job = spool.front()?;
            let due = now.instant + Duration::from_millis(spool.ms_until_due(job, now.ms));
            Some((self.breakers[spool.queue.priority as usize].allows(due)?, job, at))
        })
    }

    pub fn next_call(&self, now: Now) -> Option<Instant> {
        self.next_calls(now).map(|(due, ..)| due).min()
    }

    /// Returns a job that is due, with its priority and the number of the attempt.
    pub fn begin_call(&mut self, now: Now) -> Option<(u64, Priority, Job)> {
        let due = self.next_calls(now).filter(|(due, ..)| *due <= now.instant);
        // Retries that have failed less often are likelier to succeed.
        let (.., at) = due.min_by_key(|(_, job, at)| {
            (self.spools[*at].queue.priority, job.failures, job.due_ms)
        })?;
        let spool = &mut self.spools[at];
        let (priority, breaker) =
            (spool.queue.priority, &mut self.breakers[spool.queue.priority as usize]);
        // A probe takes the newest job, since the service may be failing only on some older ones.
        let newest =
            spool.queue.tail.pop_back_if(|job| breaker.is_probing() && job.due_ms <= now.ms);
        let job = self.open_jobs.close(newest.or_else(|| spool.pop_front())?);
        breaker.begin_call();
        self.last_attempt += 1;
        self.begun.insert(self.last_attempt, (priority, job.clone()));
        Some((self.last_attempt, priority, job))
    }

    fn count_success(&mut self, now: Now) {
        self.breakers.iter_mut().for_each(Breaker::reset);
        (self.failure, self.rejections_in_a_row) = (None, 0);
        self.failed_users.clear();
        self.last_success = Some(now.instant);
    }

    /// `jitter` is from 0 to 1.
    pub fn end_call(&mut self, attempt: u64, outcome: Outcome, now: Now, jitter: f64) {
        let Some((priority, job)) = self.begun.remove(&attempt) else { return };
        let breaker = &mut self.breakers[priority as usize];
        breaker.end_call();
        let (reason, asked) = match outcome {
            Outcome::Skipped => return,
            // Otherwise the jobs behind a call that hangs would pile up, and each be tried in vain.
            Outcome::Later(pause) => {
                if let Some(job) = self.collapse(job) {
                    self.add_again(job, priority, pause, now.ms);
                }
                return;
            }
            Outcome::Sent => return self.count_success(now),
            Outcome::SentInPart(pause) => {
                self.count_success(now);
                return self.add_again(job, priority, pause, now.ms);
            }
            Outcome::Rejected(reason) => {
                self.breakers.iter_mut().for_each(Breaker::reset);
                self.failed_users.clear();
                self.rejections_in_a_row = self.rejections_in_a_row.saturating_add(1);
                self.failure =
                    (self.rejections_in_a_row >= REJECTIONS_OF_A_FAILURE).then_some(reason);
                self.failure_until_ms = now.ms + REJECTIONS_REPORTED_MS;
                return;
            }
            // The service is up, and may well take the next.
            Outcome::Refused(reason) if priority != Priority::Retry => {
                breaker.reset();
                (reason, Duration::ZERO)
            }
            Outcome::Refused(reason) => {
                breaker.count_failure(now.instant, jitter);
                (reason, Duration::ZERO)
            }
            Outcome::Down { reason, retry_after } => {
                let asked = retry_after.unwrap_or_default().min(LONGEST_ASKED_PAUSE);
                // One user's devices, however many, must not pause everybody's notifications.
                if job.device.is_none()
                    || breaker.is_probing()
                    || self.failed_users.insert(job.user.clone())
                {
                    breaker.count_failure(now.instant, jitter);
                    breaker.probe_no_sooner(now.instant + asked);
                }
                if breaker.is_probing() {
                    self.failed_users.clear();
                }
                (reason, asked)
            }
        };
        // While other devices are reached, the fault is this one's and not the service's.
        let has_just_worked =
            self.last_success.is_some_and(|at| now.instant < at + SUCCESS_COUNTS_FOR);
        if job.device.is_none() || self.is_down() || !has_just_worked {
            (self.failure, self.failure_until_ms) = (Some(reason), 0);
        }
        let pause = pause(job.failures.into(), LONGEST_RETRY_PAUSE, jitter).max(asked);
        let job = Job { failures: job.failures.saturating_add(1), ..job };
        self.add_again(job, Priority::Retry, pause, now.ms);
    }
}
