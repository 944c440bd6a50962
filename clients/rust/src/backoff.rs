//! How long to wait before trying again. Each `jitter` is a random number from 0 to 1.

use std::time::Duration;

use tidings_protocol::{self as protocol, close};

use crate::Error;

/// A connection that lasted this long resets the back-off. One that flaps does not.
const STABLE_CONNECTION: Duration = Duration::from_secs(10);
/// The longest wait for a quota. No frame says that a quota was lifted, so the client retries, and
/// a refusal costs no quota.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(5);

/// Full jitter: each wait is anywhere from zero to a ceiling that doubles, the first wait too.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    cap: Duration,
    failures: u32,
}

impl Backoff {
    /// For a request that the server cannot serve just now.
    pub const REQUEST: Self = Self::new(Duration::from_millis(200), Duration::from_secs(5));

    pub const fn new(first: Duration, cap: Duration) -> Self {
        Self { first, cap, failures: 0 }
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    fn next(&mut self, jitter: f64) -> Duration {
        let ceiling = self.first.saturating_mul(2u32.saturating_pow(self.failures)).min(self.cap);
        self.failures = self.failures.saturating_add(1);
        ceiling.mul_f64(jitter)
    }

    pub fn after_refusal(&mut self, refusal: &protocol::Error, jitter: f64) -> Duration {
        retry_after(refusal).unwrap_or_else(|| self.next(jitter))
    }

    /// The wait after a connection that was up for `lasted`, which is zero for a failed attempt.
    pub fn after_loss(&mut self, cause: &Error, lasted: Duration, jitter: f64) -> Duration {
        if lasted >= STABLE_CONNECTION {
            self.reset();
        }
        match cause {
            Error::FellBehind => Duration::ZERO,
            Error::Refused(refusal) => retry_after(refusal).unwrap_or_default() + self.next(jitter),
            Error::ClosedByServer { code: close::OVERLOADED | close::FLOODING, .. } => {
                self.failures = self.failures.max(2);
                self.next(jitter)
            }
            _ => self.next(jitter),
        }
    }
}

fn retry_after(refusal: &protocol::Error) -> Option<Duration> {
    refusal.retry_after_ms.map(|ms| Duration::from_millis(ms).min(MAX_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn backoff() -> Backoff {
        Backoff::new(SECOND, 15 * SECOND)
    }

    fn closed(code: u16) -> Error {
        Error::ClosedByServer { code, reason: String::new() }
    }

    #[test]
    fn the_ceiling_doubles_up_to_the_cap_and_stays_there() {
        let mut backoff = backoff();
        let waits: Vec<_> = (0..100).map(|_| backoff.next(1.0).as_secs()).collect();
        assert_eq!(waits[..4], [1, 2, 4, 8]);
        assert_eq!(waits[4..], [15; 96]);
    }

    #[test]
    fn the_first_retry_is_jittered_over_the_whole_range() {
        let first =
            |jitter| backoff().after_loss(&closed(close::DRAINING), STABLE_CONNECTION, jitter);
        assert_eq!([0.0, 0.25, 1.0].map(first), [Duration::ZERO, SECOND / 4, SECOND]);
    }

    #[test]
    fn only_a_steady_connection_starts_afresh() {
        let mut backoff = backoff();
        let waits = [SECOND, SECOND, SECOND, STABLE_CONNECTION]
            .map(|lasted| backoff.after_loss(&Error::TimedOut, lasted, 1.0).as_secs());
        assert_eq!(waits, [1, 2, 4, 1]);
    }

    #[test]
    fn a_server_that_asks_for_room_gets_it() {
        assert_eq!(
            backoff().after_loss(&closed(close::OVERLOADED), STABLE_CONNECTION, 1.0),
            4 * SECOND
        );
        let limited = |wait| Error::Refused(protocol::Error::rate_limited(wait));
        assert_eq!(backoff().after_loss(&limited(3 * SECOND), STABLE_CONNECTION, 1.0), 4 * SECOND);
        let forever = limited(Duration::from_millis(u64::MAX));
        assert_eq!(backoff().after_loss(&forever, STABLE_CONNECTION, 0.0), MAX_RETRY_AFTER);
    }

    #[test]
    fn the_range_of_a_close_code_decides_whether_to_retry() {
        let retried = [1000, 1012, 4001, 4499, 4500, 4777].map(|code| closed(code).is_retryable());
        assert_eq!(retried, [true, true, true, true, false, false]);
    }
}
