//! Notices, from a node's commits and without reading, whose lists may need upkeep.
//!
//! Users share a fixed number of counters. Whoever fills a counter is named, so a user is named
//! about once for each period of their own rows, and naming the wrong one costs little.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use tidings_protocol::{UserId, event::MemberChange};
use tidings_schema::{
    Commit, Event, Recipients,
    lists::Upkeep,
    row::{Part, Row},
    tables::{self, Table},
};
use tidings_store::Store;
use xxhash_rust::xxh3::xxh3_64;

const SLOTS: usize = 4096;

/// What is counted, by its place in a slot.
#[derive(Clone, Copy)]
enum Counted {
    InboxRow,
    Join,
    ChatRemoval,
    SetRemoval,
}

impl Counted {
    fn period_and_upkeep(self) -> (u16, Upkeep) {
        match self {
            Self::InboxRow => (256, Upkeep::Fold),
            Self::Join => (1024, Upkeep::IndexIfLong),
            Self::ChatRemoval => (256, Upkeep::Index),
            Self::SetRemoval => (256, Upkeep::SnapshotSets),
        }
    }

    fn of(row: &Row, user: &UserId) -> Option<Self> {
        let partition = &row.key.partition;
        match (partition.table, &row.value) {
            (Table::Inbox, Some(_)) => Some(Self::InboxRow),
            (_, Some(_)) => None,
            _ if *partition == tables::chats(user).key => Some(Self::ChatRemoval),
            (Table::Contacts | Table::Blocks, _) => Some(Self::SetRemoval),
            _ => [tables::follows(user).key, tables::large_groups(user).key]
                .contains(partition)
                .then_some(Self::SetRemoval),
        }
    }
}

pub struct ListTriggers(Box<[[AtomicU16; 4]]>);

impl Default for ListTriggers {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| Default::default()).collect())
    }
}

impl ListTriggers {
    pub(crate) fn count(&self, commit: &Commit, store: &Store) {
        let bump = |user: &UserId, counted: Counted| {
            let count = &self.0[xxh3_64(user.as_bytes()) as usize % SLOTS][counted as usize];
            let (period, upkeep) = counted.period_and_upkeep();
            if count.fetch_add(1, Relaxed) >= period - 1 {
                // The period varies, or users who take turns in one slot would not share its end.
                count.store((xxh3_64(&commit.stamp.to_le_bytes()) % 8) as u16, Relaxed);
                store.ask_for_upkeep(user, upkeep);
            }
        };
        for row in &commit.rows {
            if let Part::Text(user) = &row.key.partition.owner
                && let Some(counted) = Counted::of(row, user)
            {
                bump(user, counted);
            }
        }
        for delivery in &commit.events.deliveries {
            let joined = match (&delivery.event, &delivery.recipients) {
                (Event::Message { seq: 1, .. }, Recipients::Users(users)) => &users[..],
                (Event::Membership { change: MemberChange::Added, users, .. }, _) => users,
                _ => continue,
            };
            joined.iter().for_each(|user| bump(user, Counted::Join));
        }
    }
}
