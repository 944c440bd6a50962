//! One conversation in a user's list: where it sorts, which filters admit it, and what it counts.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId};

use crate::{
    Timestamp,
    record::{Head, Membership},
};

/// The list shows the highest key first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SortKey {
    unix_ms: u64,
    id: EventId,
    pub conversation: ConversationId,
}

impl SortKey {
    pub fn new(active: Timestamp, conversation: ConversationId) -> Self {
        Self { unix_ms: active.unix_ms, id: active.id, conversation }
    }

    pub fn active(self) -> Timestamp {
        Timestamp { unix_ms: self.unix_ms, id: self.id }
    }
}

/// All that a filter asks about a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Class(u8);

impl Class {
    pub fn new(archived: bool, unread: bool, pinned: bool) -> Self {
        Self(u8::from(archived) | u8::from(unread) << 1 | u8::from(pinned) << 2)
    }
}

/// A set of classes, with one bit for each of the eight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter(u8);

impl Filter {
    /// `None` admits either value.
    pub fn new(archived: Option<bool>, unread: Option<bool>, pinned: Option<bool>) -> Self {
        let admits = |class: &u8| {
            let mut wanted = [archived, unread, pinned].into_iter().zip(0..);
            wanted.all(|(wanted, bit)| wanted.is_none_or(|on| on == (class >> bit & 1 == 1)))
        };
        (0..8).filter(admits).map(Class).collect()
    }

    pub fn admits(self, class: Class) -> bool {
        self.overlaps(Self::from_iter([class]))
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl FromIterator<Class> for Filter {
    fn from_iter<I: IntoIterator<Item = Class>>(classes: I) -> Self {
        Self(classes.into_iter().fold(0, |bits, class| bits | 1 << (class.0 & 7)))
    }
}

/// What a page of the index holds of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub key: SortKey,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub item: Item,
    /// Its share of the totals.
    pub counted: Totals,
}

/// What an app's badges show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// Without those of muted conversations.
    pub unread: u64,
    pub mentions: u64,
}

impl Totals {
    pub fn plus(self, other: Self) -> Self {
        Self {
            unread: self.unread.saturating_add(other.unread),
            mentions: self.mentions.saturating_add(other.mentions),
        }
    }

    /// `None` if `other` cannot be a part of these.
    pub fn minus(self, other: Self) -> Option<Self> {
        Some(Self {
            unread: self.unread.checked_sub(other.unread)?,
            mentions: self.mentions.checked_sub(other.mentions)?,
        })
    }
}

/// A conversation as it is now.
pub struct ListRow {
    pub conversation: ConversationId,
    pub membership: Membership,
    pub head: Head,
    pub unread: u64,
    pub unread_mentions: u64,
}

impl ListRow {
    pub fn key(&self) -> SortKey {
        let joined = self.membership.joined;
        let active = if joined > self.head.id { joined.into() } else { self.head.timestamp() };
        SortKey::new(active, self.conversation)
    }

    /// `None` if the list leaves it out.
    pub fn entry(&self) -> Option<Entry> {
        let member = &self.membership;
        let class =
            Class::new(member.is_archived(&self.head), self.unread > 0, member.preferences.pinned);
        let counted = Totals {
            unread: if member.muted { 0 } else { self.unread },
            mentions: self.unread_mentions,
        };
        let entry = Entry { item: Item { key: self.key(), class }, counted };
        (!self.head.deleted && !member.is_cleared(&self.head)).then_some(entry)
    }

    /// An index leaves out large groups, whose messages are not in the inbox.
    pub fn indexed_entry(&self) -> Option<Entry> {
        self.entry().filter(|_| !self.membership.is_logged())
    }
}

/// Which part of a list is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Selection {
    pub filter: Filter,
    pub after: Option<SortKey>,
    pub count: usize,
}

impl Selection {
    pub fn admits(&self, item: Item) -> bool {
        self.filter.admits(item.class) && self.after.is_none_or(|after| item.key < after)
    }
}

/// The selected rows in order, and the total of the whole list.
pub struct Listing {
    selection: Selection,
    pub rows: Vec<ListRow>,
    pub totals: Totals,
}

impl Listing {
    pub fn new(selection: Selection) -> Self {
        Self { selection, rows: Vec::new(), totals: Totals::default() }
    }

    pub fn add(&mut self, rows: Vec<ListRow>) {
        let entries = rows.iter().filter_map(ListRow::entry);
        self.totals = entries.map(|entry| entry.counted).fold(self.totals, Totals::plus);
        self.add_counted(rows);
    }

    /// For rows that are in the total already. Returns how many of them the selection admits.
    pub fn add_counted(&mut self, mut rows: Vec<ListRow>) -> usize {
        rows.retain(|row| row.entry().is_some_and(|entry| self.selection.admits(entry.item)));
        let admitted = rows.len();
        self.rows.append(&mut rows);
        self.rows.sort_by_cached_key(|row| Reverse(row.key()));
        self.rows.truncate(self.selection.count);
        admitted
    }
}
