//! Watches last as long as a connection, so the client sets them up again on each one.

use std::{collections::BTreeSet, time::Instant};

use tidings_protocol::{
    self as protocol, ConversationId, PresenceState, UserId,
    request::{
        Call, ConversationUnwatch, ConversationWatch, PresenceSet, PresenceUnwatch, PresenceWatch,
        ProfileGet, Request,
    },
};

use crate::{backoff::Backoff, error::is_retryable, profiles::WatchedProfile};

/// A change to the connection's state that the next connection must repeat.
pub enum ConnectionChange {
    WatchUsers(Vec<UserId>),
    UnwatchUsers(Vec<UserId>),
    WatchConversation(Target),
    UnwatchConversation(Target),
    WatchProfiles(Vec<WatchedProfile>),
    Presence(PresenceState),
}

impl ConnectionChange {
    const TYPES: [&str; 6] = [
        ProfileGet::TYPE,
        PresenceWatch::TYPE,
        PresenceUnwatch::TYPE,
        ConversationWatch::TYPE,
        ConversationUnwatch::TYPE,
        PresenceSet::TYPE,
    ];

    pub fn of_request(r#type: &str, frame: &str) -> Option<Self> {
        if !Self::TYPES.contains(&r#type) {
            return None;
        }
        match Request::parse(r#type, frame).ok()? {
            Request::PresenceWatch(watch) => Some(Self::WatchUsers(watch.users)),
            Request::PresenceUnwatch(unwatch) => Some(Self::UnwatchUsers(unwatch.users)),
            Request::ConversationWatch(ConversationWatch { conversation, to }) => {
                Some(Self::WatchConversation(Target { conversation, to }))
            }
            Request::ConversationUnwatch(ConversationUnwatch { conversation, to }) => {
                Some(Self::UnwatchConversation(Target { conversation, to }))
            }
            Request::ProfileGet(ProfileGet { users, conversation, watch: Some(true) }) => {
                Some(Self::WatchProfiles(
                    users.into_iter().map(|user| WatchedProfile { conversation, user }).collect(),
                ))
            }
            Request::PresenceSet(set) => Some(Self::Presence(set.state)),
            _ => None,
        }
    }
}

/// A conversation, as a request named it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub conversation: Option<ConversationId>,
    to: Option<UserId>,
}

pub trait Watchable: Clone + Ord {
    /// Takes as many as one request can watch, and returns them with its frame.
    fn take(missing: &mut BTreeSet<Self>, reference: u64) -> Option<(Vec<Self>, String)>;
}

impl Watchable for UserId {
    fn take(missing: &mut BTreeSet<Self>, reference: u64) -> Option<(Vec<Self>, String)> {
        /// As many as fit a frame with every byte escaped.
        const USERS_PER_REQUEST: usize = 55;
        let users = std::iter::from_fn(|| missing.pop_first()).take(USERS_PER_REQUEST);
        let watch = PresenceWatch::new(users.collect());
        let frame = watch.frame(Some(reference));
        Some((watch.users, frame))
    }
}

impl Watchable for Target {
    fn take(missing: &mut BTreeSet<Self>, reference: u64) -> Option<(Vec<Self>, String)> {
        let target = missing.pop_first()?;
        let Target { conversation, to } = target.clone();
        Some((vec![target], ConversationWatch { conversation, to }.frame(Some(reference))))
    }
}

pub struct Watches<T> {
    wanted: BTreeSet<T>,
    /// The wanted ones that this connection has not been asked for.
    missing: BTreeSet<T>,
    in_flight: Option<(u64, Vec<T>)>,
    paused_until: Option<Instant>,
    backoff: Backoff,
}

impl<T: Watchable> Watches<T> {
    pub fn new(wanted: impl IntoIterator<Item = T>) -> Self {
        let wanted = BTreeSet::from_iter(wanted);
        let missing = wanted.clone();
        Self { wanted, missing, in_flight: None, paused_until: None, backoff: Backoff::REQUEST }
    }

    pub fn disconnected(&mut self) {
        *self = Self::new(std::mem::take(&mut self.wanted));
    }

    pub fn add(&mut self, watched: Vec<T>) {
        self.wanted.extend(watched);
    }

    pub fn remove(&mut self, watched: &[T]) {
        for one in watched {
            self.wanted.remove(one);
            self.missing.remove(one);
        }
    }

    /// The next frame that restores some watches.
    pub fn next(&mut self, now: Instant, reference: impl FnOnce() -> u64) -> Option<String> {
        if self.missing.is_empty() || self.in_flight.is_some() || self.wake_at(now).is_some() {
            return None;
        }
        let reference = reference();
        let (asked, frame) = T::take(&mut self.missing, reference)?;
        self.in_flight = Some((reference, asked));
        Some(frame)
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.paused_until.filter(|until| *until > now)
    }

    /// If `reference` is the restoring request in flight, returns what it asked for.
    pub fn answered(&mut self, reference: u64) -> Option<Vec<T>> {
        self.in_flight.take_if(|(request, _)| *request == reference).map(|(_, watched)| watched)
    }

    /// Schedules a retry if the refusal is temporary, and returns whether it did.
    pub fn retry(
        &mut self,
        watched: Vec<T>,
        refusal: &protocol::Error,
        now: Instant,
        jitter: f64,
    ) -> bool {
        if !is_retryable(refusal) {
            self.remove(&watched);
            return false;
        }
        self.missing.extend(watched);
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
        let name = |number| format!("{:\u{1}>64}/{number:\u{1}>128}", "").parse().unwrap();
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
