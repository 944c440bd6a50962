//! Keeps one user's devices from using up a service's calls, and honours a device's `Retry-After`.

use std::{collections::HashMap, num::NonZeroUsize, time::Duration};

use lru::LruCache;
use parking_lot::Mutex;
use tidings_protocol::UserId;
use tidings_schema::push::DeviceId;
use tokio::time::Instant;

const ATTEMPTS_PER_USER: usize = 128;
const PAUSE_AT_THAT_LIMIT: Duration = Duration::from_millis(500);
const PAUSED_DEVICES: NonZeroUsize = NonZeroUsize::new(100_000).expect("it is not zero");

pub struct Restraint {
    attempts: Mutex<HashMap<UserId, usize>>,
    paused_until: Mutex<LruCache<DeviceId, Instant>>,
}

/// Counts as one of its user's attempts until it is dropped.
pub struct Permit<'a>(&'a Restraint, &'a UserId);

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut attempts = self.0.attempts.lock();
        match attempts.get_mut(self.1) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(attempts.remove(self.1)),
        }
    }
}

impl Restraint {
    pub fn new() -> Self {
        Self {
            attempts: Mutex::default(),
            paused_until: Mutex::new(LruCache::sparse(PAUSED_DEVICES)),
        }
    }

    /// Otherwise it says how long to wait.
    pub fn admit<'a>(
        &'a self,
        user: &'a UserId,
        device: DeviceId,
        now: Instant,
    ) -> Result<Permit<'a>, Duration> {
        if let Some(end) = self.paused_until.lock().peek(&device).filter(|end| now < **end) {
            return Err(*end - now);
        }
        let mut attempts = self.attempts.lock();
        let count = attempts.entry(user.clone()).or_default();
        if *count >= ATTEMPTS_PER_USER {
            return Err(PAUSE_AT_THAT_LIMIT);
        }
        *count += 1;
        Ok(Permit(self, user))
    }

    pub fn pause(&self, device: DeviceId, until: Instant) {
        self.paused_until.lock().put(device, until);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_or_a_pause_holds_up_only_its_own_user_or_device() {
        let (restraint, now) = (Restraint::new(), Instant::now());
        let [ann, bob] = ["ann", "bob"].map(|user| user.parse().unwrap());
        let wait = |user, device, at| restraint.admit(user, [device; 16], at).err();
        let permits =
            Vec::from_iter((0..ATTEMPTS_PER_USER).map(|_| restraint.admit(&ann, [0; 16], now)));
        assert_eq!([wait(&ann, 1, now), wait(&bob, 2, now)], [Some(PAUSE_AT_THAT_LIMIT), None]);
        drop(permits);
        let pause = Duration::from_secs(20);
        restraint.pause([0; 16], now + pause);
        assert_eq!(
            [wait(&ann, 0, now), wait(&ann, 1, now), wait(&ann, 0, now + pause)],
            [Some(pause), None, None]
        );
        assert!(restraint.attempts.lock().is_empty());
    }
}
