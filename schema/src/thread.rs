//! Threads: what a root knows of its replies, the indexes of replies, and a user's place in one.

use serde::{Deserialize, Serialize};
use tidings_protocol::{self as wire, EventId, UserId, limits::THREAD_USERS};

use crate::{Timestamp, ids::NameHash, record::Membership, tables::HISTORY_BUCKET};

/// The summary in a thread's root.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub count: u64,
    pub last_seq: u64,
    last_id: EventId,
    /// The `own_time` of the reply that `last_id` names.
    last_own_time: Option<u64>,
    /// The first users who replied. Their replies are counted, so that a name goes with the last one.
    users: Vec<(UserId, u64)>,
}

impl Thread {
    pub fn add(&mut self, seq: u64, time: Timestamp, sender: Option<&UserId>) {
        (self.count, self.last_seq, self.last_id) = (self.count + 1, seq, time.id);
        self.last_own_time = time.own_time();
        let has_room = self.users.len() < THREAD_USERS;
        match self.users.iter_mut().find(|(user, _)| Some(user) == sender) {
            Some((_, replies)) => *replies += 1,
            None => self.users.extend(sender.filter(|_| has_room).map(|user| (user.clone(), 1))),
        }
    }

    /// The time of the last reply.
    pub fn timestamp(&self) -> Timestamp {
        Timestamp::new(self.last_id, self.last_own_time)
    }

    pub fn remove(&mut self, sender: Option<&UserId>) {
        self.count = self.count.saturating_sub(1);
        self.users.retain_mut(|(user, replies)| {
            *replies -= u64::from(Some(&*user) == sender);
            *replies > 0
        });
    }

    pub fn names(&self, user: &UserId) -> bool {
        self.users.iter().any(|(other, _)| other == user)
    }

    pub fn forget(&mut self, user: &UserId) {
        self.users.retain(|(other, _)| other != user);
    }

    pub fn to_wire(&self) -> wire::Thread {
        let users = self.users.iter().map(|(user, _)| user.clone()).collect();
        wire::Thread { count: self.count, last_seq: self.last_seq, users }
    }
}

/// A row of a thread's index. It has enough to count unread replies without reading them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    From(NameHash),
    /// The row stays, because the tombstone keeps its place in the thread.
    Deleted,
}

/// Which messages of one bucket of the history are replies, with a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Replies([u64; HISTORY_BUCKET as usize / 64]);

impl Replies {
    pub fn insert(&mut self, seq: u64) {
        self.0[(seq % HISTORY_BUCKET / 64) as usize] |= 1 << (seq % 64);
    }

    pub fn contains(&self, seq: u64) -> bool {
        self.0[(seq % HISTORY_BUCKET / 64) as usize] >> (seq % 64) & 1 == 1
    }
}

/// A user's own state in one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadMark {
    pub read_seq: u64,
    /// `None` until the user follows or unfollows. Only then can others make them follow.
    pub following: Option<bool>,
    /// When the row was made, or `following` last changed. It is the key of the user's timeline.
    pub since: EventId,
}

impl ThreadMark {
    /// Leaving writes nothing for threads, so a mark from an earlier membership counts as none.
    pub fn current(stored: Option<Self>, member: &Membership) -> Self {
        stored.filter(|mark| mark.since > member.joined).unwrap_or_default()
    }

    pub fn is_following(&self) -> bool {
        self.following == Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_in_a_summary_only_while_one_of_its_replies_does() {
        let users: Vec<UserId> =
            (0..=THREAD_USERS).map(|at| at.to_string().parse().unwrap()).collect();
        let mut thread = Thread::default();
        for (seq, user) in (1..).zip(users.iter().chain(&users)) {
            thread.add(seq, EventId(seq).into(), Some(user));
        }
        assert_eq!(thread.to_wire().users, users[..THREAD_USERS]);
        users.iter().for_each(|user| thread.remove(Some(user)));
        assert_eq!(thread.to_wire().users, users[..THREAD_USERS]);
        users.iter().for_each(|user| thread.remove(Some(user)));
        assert_eq!(thread.to_wire(), wire::Thread { count: 0, last_seq: 22, users: Vec::new() });
    }
}
