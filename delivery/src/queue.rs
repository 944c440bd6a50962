//! A lane's waiting work. Users take turns, and each user's work stays in order.

use std::collections::VecDeque;

use indexmap::{IndexMap, map::Entry};
use tidings_protocol::UserId;

pub trait Queued {
    /// `None` for the system, which takes turns like one user.
    fn user(&self) -> &Option<UserId>;
    fn bytes(&self) -> usize;
}

pub struct FairQueue<T> {
    /// Every user who has waiting work is here once.
    turns: VecDeque<Option<UserId>>,
    /// Dropping work wakes its senders, in an order that must not depend on a hash.
    waiting: IndexMap<Option<UserId>, VecDeque<T>, foldhash::fast::RandomState>,
    bytes: usize,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self { turns: VecDeque::new(), waiting: IndexMap::default(), bytes: 0 }
    }
}

impl<T: Queued> FairQueue<T> {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    pub fn push(&mut self, work: T) {
        self.queue_of(&work, VecDeque::push_back).push_back(work);
    }

    /// The user's waiting work, oldest first. Its size must not be changed.
    pub fn waiting_of(&mut self, user: &Option<UserId>) -> Option<&mut VecDeque<T>> {
        self.waiting.get_mut(user)
    }

    /// Takes turns until about `bytes` are taken.
    pub fn take(&mut self, bytes: usize) -> Vec<T> {
        let (mut taken, before) = (Vec::new(), self.bytes);
        while before - self.bytes < bytes
            && let Some(user) = self.turns.pop_front()
            && let Entry::Occupied(mut queue) = self.waiting.entry(user)
            && let Some(work) = queue.get_mut().pop_front()
        {
            self.bytes -= work.bytes();
            taken.push(work);
            if queue.get().is_empty() {
                queue.swap_remove();
            } else {
                self.turns.push_back(queue.key().clone());
            }
        }
        taken
    }

    /// Returns work that was taken but did not fit. The first filled the commit, so its user goes last.
    pub fn put_back(&mut self, unfinished: Vec<T>) {
        let filler = unfinished.first().map(|work| work.user().clone());
        for work in unfinished.into_iter().rev() {
            self.queue_of(&work, VecDeque::push_front).push_front(work);
        }
        if let Some(filler) = filler {
            self.turns.retain(|user| *user != filler);
            self.turns.push_back(filler);
        }
    }

    fn queue_of(
        &mut self,
        work: &T,
        give_turn: fn(&mut VecDeque<Option<UserId>>, Option<UserId>),
    ) -> &mut VecDeque<T> {
        self.bytes += work.bytes();
        self.waiting.entry(work.user().clone()).or_insert_with(|| {
            give_turn(&mut self.turns, work.user().clone());
            VecDeque::new()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Queued for (Option<UserId>, u8) {
        fn user(&self) -> &Option<UserId> {
            &self.0
        }

        fn bytes(&self) -> usize {
            1
        }
    }

    fn queue(work: &[(&str, u8)]) -> FairQueue<(Option<UserId>, u8)> {
        let mut queue = FairQueue::default();
        work.iter().for_each(|(user, number)| queue.push((user.parse().ok(), *number)));
        queue
    }

    fn numbers(work: Vec<(Option<UserId>, u8)>) -> Vec<u8> {
        work.into_iter().map(|(_, number)| number).collect()
    }

    #[test]
    fn a_busy_user_does_not_hold_up_a_later_one() {
        let mut queue = queue(&[("a", 1), ("a", 2), ("a", 3), ("b", 4)]);
        assert_eq!(numbers(queue.take(2)), [1, 4]);
        assert_eq!(numbers(queue.take(9)), [2, 3]);
        assert!(queue.is_empty() && queue.bytes() == 0);
    }

    #[test]
    fn whoever_filled_a_commit_goes_last_but_keeps_their_order() {
        let mut queue = queue(&[("a", 1), ("a", 2), ("a", 3), ("b", 4), ("c", 5)]);
        let taken = queue.take(4);
        queue.put_back(taken);
        assert_eq!(numbers(queue.take(9)), [4, 5, 1, 2, 3]);
    }
}
