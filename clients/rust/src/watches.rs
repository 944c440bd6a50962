//! Watches last as long as a connection, so the client sets them up again on each one.

use std::{collections::BTreeSet, time::Instant};

use tidings_protocol::{
    self as protocol, PresenceState, UserId,
    request::{Call, PresenceSet, PresenceUnwatch, PresenceWatch, Request},
};

use crate::{backoff::Backoff, error::is_retryable};

/// As many as fit a frame with every byte escaped.
const USERS_PER_REQUEST: usize = 80;

/// A change to the connection's presence state that the next connection must repeat.
pub enum PresenceChange {
    Watch(Vec<UserId>),
    Unwatch(Vec<UserId>),
    State(PresenceState),
}

impl PresenceChange {
    pub fn of_request(r#type: &str, frame: &str) -> Option<Self> {
        if ![PresenceWatch::TYPE, PresenceUnwatch::TYPE, PresenceSet::TYPE].contains(&r#type) {
            return None;
        }
        match Request::parse(r#type, frame).ok()? {
            Request::PresenceWatch(watch) => Some(Self::Watch(watch.users)),
            Request::PresenceUnwatch(unwatch) => Some(Self::Unwatch(unwatch.users)),
            Request::PresenceSet(set) => Some(Self::State(set.state)),
            _ => None,
        }
    }
}

pub struct Watches {
    wanted: BTreeSet<UserId>,
    /// The wanted ones that this connection has not been asked for.
    missing: BTreeSet<UserId>,
    in_flight: Option<(u64, Vec<UserId>)>,
    paused_until: Option<Instant>,
    backoff: Backoff,
}

impl Watches {
    pub fn new(wanted: impl IntoIterator<Item = UserId>) -> Self {
        let wanted = BTreeSet::from_iter(wanted);
        let missing = wanted.clone();
        Self { wanted, missing, in_flight: None, paused_until: None, backoff: Backoff::REQUEST }
    }

    pub fn disconnected(&mut self) {
        *self = Self::new(std::mem::take(&mut self.wanted));
    }

    pub fn add(&mut self, users: Vec<UserId>) {
        self.wanted.extend(users);
    }

    pub fn remove(&mut self, users: &[UserId]) {
        for user in users {
            self.wanted.remove(user);
            self.missing.remove(user);
        }
    }

    /// The next frame that restores some watches.
    pub fn next(&mut self, now: Instant, reference: impl FnOnce() -> u64) -> Option<String> {
        if self.missing.is_empty() || self.in_flight.is_some() || self.wake_at(now).is_some() {
            return None;
        }
        let users = std::iter::from_fn(|| self.missing.pop_first()).take(USERS_PER_REQUEST);
        let (reference, watch) = (reference(), PresenceWatch::new(users.collect()));
        let frame = watch.frame(Some(reference));
        self.in_flight = Some((reference, watch.users));
        Some(frame)
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.paused_until.filter(|until| *until > now)
    }

    /// If `reference` is the restoring request in flight, returns the users that it asked for.
    pub fn answered(&mut self, reference: u64) -> Option<Vec<UserId>> {
        self.in_flight.take_if(|(request, _)| *request == reference).map(|(_, users)| users)
    }

    /// Schedules a retry if the refusal is temporary, and returns whether it did.
    pub fn retry(
        &mut self,
        users: Vec<UserId>,
        refusal: &protocol::Error,
        now: Instant,
        jitter: f64,
    ) -> bool {
        if !is_retryable(refusal) {
            self.remove(&users);
            return false;
        }
        self.missing.extend(users);
        self.paused_until = Some(now + self.backoff.after_refusal(refusal, jitter));
        true
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tidings_protocol::limits::{FRAME_BYTES, WATCHES_PER_CONNECTION};

    use super::*;

    #[test]
    fn the_longest_names_are_all_restored_in_frames_that_fit_despite_a_rate_limit() {
        let name = |number| format!("{number:\u{1}>128}").parse().unwrap();
        let users: BTreeSet<UserId> = (0..WATCHES_PER_CONNECTION).map(name).collect();
        let (mut watches, now) = (Watches::new(users.clone()), Instant::now());

        let wait = Duration::from_secs(1);
        watches.next(now, || 7).unwrap();
        let first = watches.answered(7).unwrap();
        assert!(watches.retry(first, &protocol::Error::rate_limited(wait), now, 0.0));
        assert_eq!(watches.next(now, || 7), None);

        let mut restored = BTreeSet::new();
        while let Some(frame) = watches.next(now + wait, || u64::MAX) {
            assert!(frame.len() <= FRAME_BYTES);
            restored.extend(watches.answered(u64::MAX).unwrap());
        }
        assert_eq!(restored, users);
    }
}
