//! Limits on how long a user's lists may grow, without counting a list at every addition.

use std::collections::BTreeMap;

use lru::LruCache;
use tidings_protocol::{Error, ErrorCode, Kind, UserId, limits};
use tidings_schema::{Lanes, record::Membership};

const CACHED_LISTS: usize = 8192;
/// How long a count is trusted while other lanes may be adding to the same list.
const TRUST_MS: u64 = 10_000;
const TRUST_FULL_MS: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum List {
    /// The large groups that others have put the user in.
    AddedGroups,
    /// The large groups that the user has created or joined.
    ChosenGroups,
    Follows,
    Contacts,
    Blocks,
    Dismissals,
}

impl List {
    /// The list in which a membership takes a place. Only those that every connection reads do.
    pub fn of(kind: Kind, member: &Membership) -> Option<Self> {
        match kind {
            Kind::Channel => Some(Self::Follows),
            _ if !member.is_logged() => None,
            _ if member.is_chosen => Some(Self::ChosenGroups),
            _ => Some(Self::AddedGroups),
        }
    }

    pub fn limit(self) -> usize {
        match self {
            Self::AddedGroups | Self::ChosenGroups => limits::LARGE_GROUPS_PER_USER,
            Self::Follows => limits::FOLLOWS_PER_USER,
            Self::Blocks => limits::BLOCKS_PER_USER,
            Self::Contacts => limits::CONTACTS_PER_USER,
            Self::Dismissals => limits::DISMISSALS_PER_USER,
        }
    }

    fn full(self, user: &UserId) -> Error {
        let what = match self {
            Self::AddedGroups => "large groups that others chose",
            Self::ChosenGroups => "large groups of their own choice",
            Self::Follows => "follows",
            Self::Blocks => "blocks",
            Self::Contacts => "contacts",
            Self::Dismissals => "dismissed suggestions",
        };
        ErrorCode::LimitReached
            .because(format!("{user:?} has {} {what}, which is the limit", self.limit()))
    }
}

/// Proof that a user's list was counted for this batch, which [`ListCapacity::has_room`] requires.
pub struct CountedList((UserId, List));

impl CountedList {
    pub fn user(&self) -> &UserId {
        &self.0.0
    }

    pub fn list(&self) -> List {
        self.0.1
    }
}

/// How many places a batch may take in each list.
#[derive(Default)]
pub struct WantedCounts(BTreeMap<(UserId, List), usize>);

impl WantedCounts {
    pub fn add(&mut self, user: &UserId, list: List) -> CountedList {
        *self.0.entry((user.clone(), list)).or_default() += 1;
        CountedList((user.clone(), list))
    }

    pub fn into_lists(self) -> impl Iterator<Item = (UserId, List, usize)> {
        self.0.into_iter().map(|((user, list), wanted)| (user, list, wanted))
    }
}

struct Allowance {
    left: usize,
    counted_ms: u64,
    /// How many consecutive counts found the list full.
    times_full: u8,
}

/// A lane may use its share of a list's free places before it counts again. With one lane that is
/// exact; with several, additions at the same moment can overshoot a little.
pub struct ListCapacity {
    lanes: usize,
    allowances: LruCache<(UserId, List), Allowance>,
}

impl ListCapacity {
    pub fn new(lanes: Lanes) -> Self {
        Self { lanes: lanes.count().into(), allowances: LruCache::unbounded() }
    }

    /// Call this only between batches, so that a batch keeps every count that it asked for.
    pub fn forget_oldest(&mut self) {
        while self.allowances.len() > CACHED_LISTS {
            self.allowances.pop_lru();
        }
    }

    pub fn must_count(&mut self, user: &UserId, list: List, wanted: usize, now_ms: u64) -> bool {
        self.allowances.get(&(user.clone(), list)).is_none_or(|allowance| {
            let age_ms = now_ms.abs_diff(allowance.counted_ms);
            // Cache "list full", so that retries do not rescan the list.
            let is_surely_full = allowance.times_full >= 3 && age_ms <= TRUST_FULL_MS;
            self.lanes > 1 && !is_surely_full && (allowance.left < wanted || age_ms > TRUST_MS)
        })
    }

    pub fn counted(&mut self, user: UserId, list: List, count: usize, wanted: usize, now_ms: u64) {
        let free = list.limit().saturating_sub(count);
        let (key, left) = ((user, list), (free / self.lanes).max(wanted.min(free)));
        let earlier = self.allowances.peek(&key).map_or(0, |allowance| allowance.times_full);
        let times_full = if free == 0 { earlier.saturating_add(1) } else { 0 };
        self.allowances.put(key, Allowance { left, counted_ms: now_ms, times_full });
    }

    pub fn has_room(&self, list: &CountedList) -> bool {
        self.allowances.peek(&list.0).is_some_and(|allowance| allowance.left > 0)
    }

    pub fn check_room(&self, list: &CountedList) -> Result<(), Error> {
        if self.has_room(list) { Ok(()) } else { Err(list.list().full(list.user())) }
    }

    /// Takes a place, even in a full list.
    pub fn occupy(&mut self, user: &UserId, list: List) {
        if let Some(allowance) = self.allowances.peek_mut(&(user.clone(), list)) {
            allowance.left = allowance.left.saturating_sub(1);
        }
    }

    pub fn release(&mut self, user: &UserId, list: List) {
        if let Some(allowance) = self.allowances.peek_mut(&(user.clone(), list)) {
            allowance.left += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_whole_though_every_lane_has_filled_it_at_once() {
        let (lanes, user): (_, UserId) = (Lanes::new(16).unwrap(), "bob".parse().unwrap());
        let (list, limit) = (List::Contacts, List::Contacts.limit());
        let fill = |_| {
            let mut capacity = ListCapacity::new(lanes);
            capacity.counted(user.clone(), list, 0, limit, 0);
            let mut added = 0;
            while capacity.has_room(&CountedList((user.clone(), list))) {
                capacity.occupy(&user, list);
                added += 1;
            }
            added
        };
        let added: usize = lanes.all().map(fill).sum();
        assert!(limit < added && added <= tidings_schema::row::Range::whole(limit).limit);
    }

    #[test]
    fn a_full_list_is_seldom_counted_however_often_it_is_asked() {
        for (lanes, expected_counts) in [(1, 1), (16, 7)] {
            let (mut capacity, user): (_, UserId) =
                (ListCapacity::new(Lanes::new(lanes).unwrap()), "bob".parse().unwrap());
            let mut counts = 0;
            for now_ms in (0..5000).step_by(10) {
                if capacity.must_count(&user, List::Contacts, 1, now_ms) {
                    capacity.counted(
                        user.clone(),
                        List::Contacts,
                        limits::CONTACTS_PER_USER,
                        1,
                        now_ms,
                    );
                    counts += 1;
                }
                assert_eq!(
                    capacity
                        .check_room(&CountedList((user.clone(), List::Contacts)))
                        .unwrap_err()
                        .code,
                    ErrorCode::LimitReached
                );
            }
            assert_eq!(counts, expected_counts);
        }
    }
}
