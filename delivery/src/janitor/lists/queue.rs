//! The users whose lists wait for upkeep. It is bounded, and has each user once.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use indexmap::IndexMap;
use tidings_protocol::UserId;
use tidings_schema::lists::Upkeep;
use tokio::time::Instant;

const MOST_USERS: usize = 1024;
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(2);

pub type Wanted = BTreeSet<Upkeep>;

#[derive(Default)]
pub struct Queue {
    waiting: IndexMap<UserId, Wanted, foldhash::fast::RandomState>,
    running: BTreeSet<UserId>,
    /// Earliest first.
    looks: VecDeque<(Instant, UserId)>,
}

impl Queue {
    pub fn push(&mut self, user: UserId, upkeep: Upkeep) {
        // A plain fold is usually for a user who has nothing to fold, so it leaves room for the rest.
        let room = if upkeep == Upkeep::Fold { MOST_USERS / 2 } else { MOST_USERS };
        if self.waiting.len() < room || self.waiting.contains_key(&user) {
            self.waiting.entry(user).or_default().insert(upkeep);
        }
    }

    pub fn look_again(&mut self, user: UserId, now: Instant) {
        self.looks.retain(|(_, other)| *other != user);
        if self.looks.len() < MOST_USERS {
            self.looks.push_back((now + LOOK_AGAIN_AFTER, user));
        }
    }

    pub fn next_look(&self) -> Option<Instant> {
        self.looks.front().map(|(due, _)| *due)
    }

    /// Takes the user who has waited longest, among those whose last turn is finished.
    pub fn start(&mut self, now: Instant) -> Option<(UserId, Wanted)> {
        while self.next_look().is_some_and(|due| due <= now)
            && let Some((_, user)) = self.looks.pop_front()
        {
            self.push(user, Upkeep::Fold);
        }
        let at = self.waiting.keys().position(|user| !self.running.contains(user))?;
        let (user, wanted) = self.waiting.shift_remove_index(at)?;
        self.running.insert(user.clone());
        Some((user, wanted))
    }

    pub fn finish(&mut self, user: &UserId) {
        self.running.remove(user);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(number: usize) -> UserId {
        number.to_string().parse().unwrap()
    }

    #[test]
    fn a_user_has_one_turn_at_a_time_for_all_their_requests() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        queue.push(user(1), Upkeep::Fold);
        queue.push(user(1), Upkeep::Index);
        assert_eq!(queue.start(now), Some((user(1), [Upkeep::Fold, Upkeep::Index].into())));
        queue.look_again(user(1), now);
        assert_eq!(queue.start(now + LOOK_AGAIN_AFTER), None);
        queue.finish(&user(1));
        assert_eq!(queue.start(now), Some((user(1), [Upkeep::Fold].into())));
    }

    #[test]
    fn folds_cannot_crowd_out_other_requests() {
        let mut queue = Queue::default();
        for (upkeep, expected) in [(Upkeep::Fold, MOST_USERS / 2), (Upkeep::Index, MOST_USERS)] {
            (0..2 * MOST_USERS).for_each(|number| queue.push(user(number), upkeep));
            assert_eq!(queue.waiting.len(), expected);
        }
    }
}
