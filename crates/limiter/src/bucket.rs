//! Token buckets. They take the time as an argument, so tests need no clock.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use foldhash::{HashMap, HashMapExt};
use governor::{
    RateLimiter,
    clock::Clock,
    middleware::NoOpMiddleware,
    state::{InMemoryState, NotKeyed},
};
use tidings_bus::messages::limiter::{FloodGuard, Grant};
use tidings_protocol::{Action, Quota, UserId};

/// How often full buckets are dropped from memory.
pub const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// governor multiplies the interval by the burst, and the product must fit 64 bits of nanoseconds.
const LONGEST_REFILL: Duration = Duration::from_secs(10 * 365 * 86_400);
/// A connection's limit on unmetered frames, such as pings and invalid requests. It is generous,
/// since a well-behaved client sends few.
const FLOOD_QUOTA: Quota = Quota::per_second(200, 2000);

/// A clock for governor that shows the time, in nanoseconds, that the caller last passed in.
struct ManualClock(AtomicU64);

impl Clock for ManualClock {
    type Instant = Duration;

    fn now(&self) -> Duration {
        Duration::from_nanos(self.0.load(Ordering::Relaxed))
    }
}

/// A governor limiter has one fixed quota, so each bucket is a limiter of its own.
struct Bucket(RateLimiter<NotKeyed, InMemoryState, ManualClock, NoOpMiddleware<Duration>>);

impl Bucket {
    fn new(quota: Quota) -> Self {
        let interval = quota.rate.interval().min(LONGEST_REFILL / quota.burst.get());
        let period = governor::Quota::with_period(interval)
            .unwrap_or(governor::Quota::per_second(quota.burst));
        Self(RateLimiter::direct_with_clock(
            period.allow_burst(quota.burst),
            ManualClock(AtomicU64::new(0)),
        ))
    }

    fn take(&self, wanted: u32, now: Duration) -> Grant {
        self.0.clock().0.store(now.as_nanos() as u64, Ordering::Relaxed);
        for count in 0..wanted {
            if let Err(refusal) = self.0.check() {
                return Grant {
                    count,
                    retry_after: refusal.wait_time_from(now),
                    ..Grant::default()
                };
            }
        }
        Grant { count: wanted, ..Grant::default() }
    }
}

struct Entry {
    quota: Quota,
    bucket: Bucket,
    /// From this time on the bucket is full, so the entry can be dropped.
    full_at: Duration,
}

pub struct Buckets {
    began: Instant,
    entries: HashMap<(UserId, Action), Entry>,
}

impl Buckets {
    pub fn new(now: Instant) -> Self {
        Self { began: now, entries: HashMap::new() }
    }

    /// A changed quota starts with a full bucket.
    pub fn take(
        &mut self,
        user: &UserId,
        action: Action,
        count: u32,
        quota: Quota,
        now: Instant,
    ) -> Grant {
        let now = now.saturating_duration_since(self.began);
        let fresh = || Entry { quota, bucket: Bucket::new(quota), full_at: now };
        let entry = self.entries.entry((user.clone(), action)).or_insert_with(fresh);
        if entry.quota != quota {
            *entry = fresh();
        }
        let grant = entry.bucket.take(count, now);
        entry.full_at = entry.full_at.max(now) + quota.rate.interval() * grant.count;
        grant
    }

    /// How many tokens the bucket holds. It takes none.
    pub fn left(&self, user: &UserId, action: Action, quota: Quota, now: Instant) -> u32 {
        let entry = self.entries.get(&(user.clone(), action)).filter(|entry| entry.quota == quota);
        let now = now.saturating_duration_since(self.began);
        let until_full = entry.map_or(Duration::ZERO, |entry| entry.full_at.saturating_sub(now));
        let missing = until_full.as_nanos().div_ceil(quota.rate.interval().as_nanos());
        quota.burst.get().saturating_sub(missing.try_into().unwrap_or(u32::MAX))
    }

    /// Drops the buckets that are full, since a new bucket is the same.
    pub fn sweep(&mut self, now: Instant) {
        let now = now.saturating_duration_since(self.began);
        self.entries.retain(|_, entry| entry.full_at > now);
        self.entries.shrink_to(self.entries.len() * 2);
    }
}

pub struct FloodBucket {
    began: Instant,
    bucket: Bucket,
}

impl FloodBucket {
    pub fn new(now: Instant) -> Self {
        Self { began: now, bucket: Bucket::new(FLOOD_QUOTA) }
    }
}

impl FloodGuard for FloodBucket {
    fn allows(&mut self, now: Instant) -> bool {
        self.bucket.take(1, now.saturating_duration_since(self.began)).count == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUOTA: Quota = Quota::per_second(10, 5);

    fn user(name: &str) -> UserId {
        name.parse().unwrap()
    }

    #[test]
    fn retry_after_is_exact_and_users_do_not_share() {
        let start = Instant::now();
        let (mut buckets, at) = (Buckets::new(start), |ms| start + Duration::from_millis(ms));
        assert_eq!(
            buckets.take(&user("a"), Action::Send, 8, QUOTA, at(30)),
            Grant { count: 5, retry_after: Duration::from_millis(100), ..Grant::default() }
        );
        assert_eq!(buckets.take(&user("a"), Action::Send, 1, QUOTA, at(129)).count, 0);
        assert_eq!(buckets.take(&user("a"), Action::Send, 2, QUOTA, at(130)).count, 1);
        assert_eq!(buckets.take(&user("b"), Action::Send, 5, QUOTA, at(130)).count, 5);
        assert_eq!(
            buckets.take(&user("a"), Action::Send, 9, Quota::per_second(10, 7), at(130)).count,
            7
        );
    }

    #[test]
    fn what_is_left_is_what_can_be_taken() {
        let start = Instant::now();
        let mut buckets = Buckets::new(start);
        for (ms, expected) in [(0, 5), (0, 0), (99, 0), (100, 1), (399, 2), (400, 1), (5000, 5)] {
            let now = start + Duration::from_millis(ms);
            let left = buckets.left(&user("a"), Action::Send, QUOTA, now);
            assert_eq!(
                (left, buckets.take(&user("a"), Action::Send, 9, QUOTA, now).count),
                (expected, expected),
                "{ms}"
            );
        }
    }

    #[test]
    fn a_sweep_forgets_only_full_buckets() {
        let start = Instant::now();
        let (mut buckets, later) = (Buckets::new(start), start + Duration::from_millis(250));
        buckets.take(&user("a"), Action::Send, 5, QUOTA, start);
        buckets.take(&user("b"), Action::Send, 2, QUOTA, start);
        buckets.sweep(later);
        assert_eq!(
            (buckets.entries.len(), buckets.take(&user("a"), Action::Send, 5, QUOTA, later).count),
            (1, 2)
        );
    }

    #[test]
    fn extreme_quotas_do_not_overflow() {
        let (now, slowest) = (
            Instant::now(),
            Quota { rate: "1/h".parse().unwrap(), burst: u32::MAX.try_into().unwrap() },
        );
        for quota in [slowest, Quota::per_second(u32::MAX, u32::MAX)] {
            assert_eq!(Buckets::new(now).take(&user("a"), Action::Send, 64, quota, now).count, 64);
        }
    }

    #[test]
    fn a_slow_quota_with_a_large_burst_keeps_its_rate() {
        let quota = Quota { rate: "1/h".parse().unwrap(), burst: 80_000.try_into().unwrap() };
        let grant = Bucket::new(quota).take(80_001, Duration::ZERO);
        assert_eq!(
            grant,
            Grant { count: 80_000, retry_after: Duration::from_secs(3600), ..Grant::default() }
        );
    }

    #[test]
    fn a_flood_is_stopped_after_its_burst() {
        let now = Instant::now();
        let mut flood = FloodBucket::new(now);
        assert_eq!((0..3000).take_while(|_| flood.allows(now)).count(), 2000);
    }
}
