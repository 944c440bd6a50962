//! The limit on how fast one address opens sockets.

use std::{num::NonZeroUsize, time::Duration};

use governor::{
    RateLimiter,
    clock::{Clock, MonotonicClock},
    middleware::NoOpMiddleware,
    nanos::Nanos,
    state::StateStore,
};
use lru::LruCache;
use parking_lot::Mutex;
use tidings_protocol::Quota;

use crate::addresses::AddressKey;

/// Beyond this many addresses, the one that has been quiet for longest gets a full burst again.
const MAX_ADDRESSES: NonZeroUsize = NonZeroUsize::new(65_536).unwrap();
/// governor multiplies the interval by the burst, and the product must fit 64 bits of nanoseconds.
const LONGEST_REFILL: Duration = Duration::from_secs(10 * 365 * 86_400);

pub struct HandshakeLimiter<C: Clock = MonotonicClock>(
    RateLimiter<AddressKey, RecentAddresses, C, NoOpMiddleware<C::Instant>>,
);

impl<C: Clock> HandshakeLimiter<C> {
    pub fn new(quota: Quota, clock: C) -> Self {
        let interval = quota.rate.interval().min(LONGEST_REFILL / quota.burst.get());
        let rate = governor::Quota::with_period(interval)
            .unwrap_or(governor::Quota::per_second(quota.burst));
        let addresses = RecentAddresses(Mutex::new(LruCache::sparse(MAX_ADDRESSES)));
        Self(RateLimiter::new(rate.allow_burst(quota.burst), addresses, clock))
    }

    /// Counts one handshake, or returns how long the address must wait for the next.
    pub fn check(&self, address: AddressKey) -> Result<(), Duration> {
        self.0.check_key(&address).map_err(|refusal| refusal.wait_time_from(self.0.clock().now()))
    }
}

/// governor's state for each address. Its own keyed stores have no size limit, so a peer with many
/// addresses could fill the memory.
struct RecentAddresses(Mutex<LruCache<AddressKey, Nanos>>);

impl StateStore for RecentAddresses {
    type Key = AddressKey;

    fn measure_and_replace<T, F, E>(&self, address: &AddressKey, decide: F) -> Result<T, E>
    where
        F: Fn(Option<Nanos>) -> Result<(T, Nanos), E>,
    {
        let mut addresses = self.0.lock();
        // `get` marks the address as recent, so one that is being refused is not evicted.
        let (outcome, state) = decide(addresses.get(address).copied())?;
        addresses.put(*address, state);
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use governor::clock::FakeRelativeClock;

    use super::*;

    fn address(number: u32) -> AddressKey {
        AddressKey::of(Ipv4Addr::from_bits(number).into())
    }

    #[test]
    fn handshakes_are_earned_back_up_to_the_burst_and_refusals_cost_nothing() {
        let (clock, mut now_ms) = (FakeRelativeClock::default(), 0);
        let limiter = HandshakeLimiter::new(Quota::per_second(10, 2), clock.clone());
        let wait = |ms| Err(Duration::from_millis(ms));
        for (ms, expected) in [
            (0, Ok(())),
            (0, Ok(())),
            (0, wait(100)),
            (70, wait(30)),
            (100, Ok(())),
            (100, wait(100)),
            (9000, Ok(())),
            (9000, Ok(())),
            (9000, wait(100)),
        ] {
            clock.advance(Duration::from_millis(ms - now_ms));
            now_ms = ms;
            assert_eq!(limiter.check(address(1)), expected, "at {ms} ms");
        }
    }

    #[test]
    fn many_addresses_neither_grow_the_table_nor_evict_one_that_keeps_trying() {
        let limiter = HandshakeLimiter::new(Quota::per_second(1, 1), FakeRelativeClock::default());
        for number in 0..70_000 {
            assert_eq!(limiter.check(address(number)), Ok(()));
            assert!(limiter.check(address(0)).is_err());
        }
        assert_eq!(limiter.0.into_state_store().0.lock().len(), MAX_ADDRESSES.get());
    }

    #[test]
    fn extreme_quotas_do_not_overflow() {
        let slowest = Quota { rate: "1/h".parse().unwrap(), burst: u32::MAX.try_into().unwrap() };
        for quota in [slowest, Quota::per_second(u32::MAX, u32::MAX)] {
            let limiter = HandshakeLimiter::new(quota, FakeRelativeClock::default());
            assert!((0..64).all(|_| limiter.check(address(1)).is_ok()));
        }
    }
}
