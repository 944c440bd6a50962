//! Limits on how long a user's lists may grow, without counting a list at every addition.

use lru::LruCache;
use tidings_protocol::{Error, ErrorCode, Kind, UserId, limits};
use tidings_schema::{Lanes, row::PartitionKey, tables};

const REMEMBERED: usize = 8192;
/// How long a count is trusted while other lanes may be adding to the same list.
const TRUST_MS: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum List {
    Conversations,
    Follows,
    Contacts,
    Blocks,
}

impl List {
    /// The list that a conversation of this kind takes a place in.
    pub fn of(kind: Kind) -> Self {
        if kind == Kind::Channel { Self::Follows } else { Self::Conversations }
    }

    pub fn limit(self) -> usize {
        match self {
            Self::Conversations => limits::CONVERSATIONS_PER_USER,
            Self::Follows => limits::FOLLOWS_PER_USER,
            Self::Blocks => limits::BLOCKS_PER_USER,
            Self::Contacts => limits::CONTACTS_PER_USER,
        }
    }

    pub fn partition(self, user: &UserId) -> PartitionKey {
        match self {
            Self::Conversations => tables::chats(user).key,
            Self::Follows => tables::follows(user).key,
            Self::Blocks => tables::blocks(user).key,
            Self::Contacts => tables::contacts(user).key,
        }
    }

    fn full(self, user: &UserId) -> Error {
        let what = match self {
            Self::Conversations => "conversations",
            Self::Follows => "follows",
            Self::Blocks => "blocks",
            Self::Contacts => "contacts",
        };
        ErrorCode::LimitReached
            .because(format!("{user:?} has {} {what}, which is the limit", self.limit()))
    }
}

struct Allowance {
    left: usize,
    counted_ms: u64,
}

/// A lane may use its share of a list's free places before it counts again. With one lane that is
/// exact; with several, additions at the same moment can overshoot a little.
pub struct Rooms {
    lanes: usize,
    allowances: LruCache<(UserId, List), Allowance>,
}

impl Rooms {
    pub fn new(lanes: Lanes) -> Self {
        Self { lanes: lanes.count().into(), allowances: LruCache::unbounded() }
    }

    /// Called between batches, so that a batch keeps all that it has counted.
    pub fn forget_oldest(&mut self) {
        while self.allowances.len() > REMEMBERED {
            self.allowances.pop_lru();
        }
    }

    pub fn must_count(&mut self, user: &UserId, list: List, wanted: usize, now_ms: u64) -> bool {
        self.allowances.get(&(user.clone(), list)).is_none_or(|allowance| {
            allowance.left < wanted
                || (self.lanes > 1 && now_ms.abs_diff(allowance.counted_ms) > TRUST_MS)
        })
    }

    pub fn counted(&mut self, user: UserId, list: List, count: usize, wanted: usize, now_ms: u64) {
        let free = list.limit().saturating_sub(count);
        self.allowances.put(
            (user, list),
            Allowance { left: (free / self.lanes).max(wanted.min(free)), counted_ms: now_ms },
        );
    }

    /// Takes a place in each user's list, or in none.
    pub fn take(&mut self, users: &[UserId], list: List) -> Result<(), Error> {
        let is_full = |user: &&UserId| {
            self.allowances.peek(&((*user).clone(), list)).is_none_or(|room| room.left == 0)
        };
        if let Some(user) = users.iter().find(is_full) {
            return Err(list.full(user));
        }
        for user in users {
            if let Some(allowance) = self.allowances.peek_mut(&(user.clone(), list)) {
                allowance.left -= 1;
            }
        }
        Ok(())
    }

    pub fn release(&mut self, user: &UserId, list: List) {
        if let Some(allowance) = self.allowances.peek_mut(&(user.clone(), list)) {
            allowance.left += 1;
        }
    }
}
