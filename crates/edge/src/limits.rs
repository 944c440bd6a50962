//! How many sockets an address holds, and how fast it opens them.

use std::{
    collections::{HashMap, hash_map::Entry},
    num::NonZeroUsize,
    sync::Arc,
    time::{Duration, Instant},
};

use lru::LruCache;
use parking_lot::Mutex;
use tidings_protocol::{Error, Quota};

use super::addresses::Source;

/// Beyond this, the address that has been quiet for longest starts again with a full burst.
const REMEMBERED_ADDRESSES: NonZeroUsize = NonZeroUsize::new(65_536).unwrap();
/// A guess, since nobody knows when one of the address's connections will end.
const RETRY_WHEN_FULL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Connections,
    /// With the time until the next one is allowed.
    Handshakes(Duration),
}

impl From<Excess> for Error {
    fn from(excess: Excess) -> Self {
        let (message, wait) = match excess {
            Excess::Connections => ("this address has too many connections", RETRY_WHEN_FULL),
            Excess::Handshakes(wait) => ("this address connects too often", wait),
        };
        Self { message: message.into(), ..Self::rate_limited(wait) }
    }
}

type Taken = Arc<Mutex<HashMap<Source, u32>>>;

/// Holds only addresses that have a socket, so the listener's limit on sockets bounds it.
pub struct Seats {
    per_address: u32,
    taken: Taken,
}

/// Given back when dropped.
pub struct ConnectionPermit {
    source: Source,
    taken: Taken,
}

impl Seats {
    pub fn new(per_address: u32) -> Self {
        Self { per_address, taken: Taken::default() }
    }

    pub fn take(&self, source: Source) -> Option<ConnectionPermit> {
        let mut taken = self.taken.lock();
        let count = taken.entry(source).or_default();
        (*count < self.per_address).then(|| {
            *count += 1;
            ConnectionPermit { source, taken: self.taken.clone() }
        })
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.taken.lock().entry(self.source) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

/// A token bucket for each address, kept as the moment at which it is full again.
pub struct Handshakes {
    quota: Quota,
    full_at: LruCache<Source, Instant>,
}

impl Handshakes {
    pub fn new(quota: Quota) -> Self {
        Self { quota, full_at: LruCache::sparse(REMEMBERED_ADDRESSES) }
    }

    pub fn take(&mut self, source: Source, now: Instant) -> Result<(), Excess> {
        let interval = self.quota.rate.interval();
        let full_at = self.full_at.get_or_insert_mut(source, || now);
        let owed = full_at.saturating_duration_since(now);
        let wait = owed.saturating_sub(interval * (self.quota.burst.get() - 1));
        if !wait.is_zero() {
            return Err(Excess::Handshakes(wait));
        }
        *full_at = now + owed + interval;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn source(number: u32) -> Source {
        Source::of(Ipv4Addr::from_bits(number).into())
    }

    #[test]
    fn a_seat_comes_back_and_an_address_without_one_is_forgotten() {
        let seats = Seats::new(2);
        let mut held = [1, 1, 1, 2].map(|number| seats.take(source(number)));
        assert_eq!(held.each_ref().map(Option::is_some), [true, true, false, true]);
        held[0] = None;
        assert!(seats.take(source(1)).is_some());
        drop(held);
        assert!(seats.taken.lock().is_empty());
    }

    #[test]
    fn handshakes_are_earned_back_up_to_the_burst_and_refusals_cost_nothing() {
        let (mut handshakes, start) = (Handshakes::new(Quota::per_second(10, 2)), Instant::now());
        let wait = |ms| Err(Excess::Handshakes(Duration::from_millis(ms)));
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
            let now = start + Duration::from_millis(ms);
            assert_eq!(handshakes.take(source(1), now), expected, "at {ms} ms");
        }
    }

    #[test]
    fn a_crowd_of_addresses_neither_grows_the_table_nor_frees_one_that_keeps_trying() {
        let (mut handshakes, now) = (Handshakes::new(Quota::per_second(1, 1)), Instant::now());
        for number in 0..70_000 {
            assert_eq!(handshakes.take(source(number), now), Ok(()));
            assert!(handshakes.take(source(0), now).is_err());
        }
        assert_eq!(handshakes.full_at.len(), REMEMBERED_ADDRESSES.get());
    }
}
