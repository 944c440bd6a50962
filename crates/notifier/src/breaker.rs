//! A circuit breaker: after many failures in a row, calls are made one at a time, with backoff.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const FAILURES_OF_AN_OUTAGE: u32 = 8;

/// The pause doubles with each failure. `jitter` is from 0 to 1.
pub fn pause(failures: u32, longest: Duration, jitter: f64) -> Duration {
    FIRST_PAUSE
        .saturating_mul(2u32.saturating_pow(failures))
        .min(longest)
        .mul_f64(1.0 - jitter / 4.0)
}

pub struct Breaker {
    calls: usize,
    most_calls: usize,
    longest_pause: Duration,
    failures_in_a_row: u32,
    /// Set during an outage.
    next_probe: Option<Instant>,
    probes: u32,
}

impl Breaker {
    pub fn new(most_calls: usize, longest_pause: Duration) -> Self {
        Self {
            calls: 0,
            most_calls,
            longest_pause,
            failures_in_a_row: 0,
            next_probe: None,
            probes: 0,
        }
    }

    pub fn is_probing(&self) -> bool {
        self.next_probe.is_some()
    }

    /// When a call that is due at `due` may begin. `None` until another has ended.
    pub fn allows(&self, due: Instant) -> Option<Instant> {
        let most_calls = if self.is_probing() { 1 } else { self.most_calls };
        (self.calls < most_calls).then(|| due.max(self.next_probe.unwrap_or(due)))
    }

    pub fn begin_call(&mut self) {
        self.calls += 1;
    }

    pub fn end_call(&mut self) {
        self.calls -= 1;
    }

    pub fn reset(&mut self) {
        (self.failures_in_a_row, self.next_probe, self.probes) = (0, None, 0);
    }

    /// It has no effect outside an outage.
    pub fn probe_no_sooner(&mut self, time: Instant) {
        self.next_probe = self.next_probe.map(|probe| probe.max(time));
    }

    pub fn count_failure(&mut self, now: Instant, jitter: f64) {
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        // Calls that were already under way when the outage showed do not lengthen the pause.
        if self.failures_in_a_row >= FAILURES_OF_AN_OUTAGE
            && self.next_probe.is_none_or(|probe| probe <= now)
        {
            self.next_probe = Some(now + pause(self.probes, self.longest_pause, jitter));
            self.probes = self.probes.saturating_add(1);
        }
    }
}
