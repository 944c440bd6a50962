//! The index of a user's conversations: a root, sorted pages, and each conversation's position.
//!
//! Every row is read by its key, so no read meets a run of tombstones. A cluster writes the root
//! last, and pages are copied on write, so a reader sees one whole version or learns that it is
//! [`Outdated`].

#[cfg(test)]
mod tests;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, VecDeque},
    iter::{Peekable, from_fn},
    mem::take,
};

use serde::{Deserialize, Serialize};
use tidings_protocol::ConversationId;

use super::{Entry, Filter, Item, Selection, SortKey, Totals};
use crate::Cursor;

/// A place in a page must fit a byte.
const PAGE_ITEMS: usize = 256;
/// A page with fewer is merged into the next, so that the root stays small.
const FEWEST_ITEMS: usize = PAGE_ITEMS / 4;
/// The root notes this many removals from a page before the page is written again.
const NOTED_REMOVALS: usize = 32;
/// How long a replaced page is left for readers of an earlier version.
const REUSE_AFTER_MS: u64 = 2000;
/// One commit takes this many changes, and inserts into this many pages. With fewer, a cluster's
/// folds fall behind a user who gains a thousand conversations a second.
const STEP_CHANGES: usize = 2048;
const STEP_PAGES: usize = 16;

/// A row does not belong to this version of the index. If the root has not moved, it is damaged.
#[derive(Debug, PartialEq, Eq)]
pub struct Outdated;

/// The root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// It comes first, so that a lane can compare it without decoding the rest.
    pub version: u64,
    /// The version at which this index was begun. Rows from before are those of an earlier one.
    begun: u64,
    pub cursor: Cursor,
    pub is_complete: bool,
    pub totals: Totals,
    /// Newest first.
    pages: Vec<PageRef>,
    /// The numbers of replaced pages, each with the time of that. Reusing them leaves no tombstones.
    free: VecDeque<(u64, u64)>,
    numbers_used: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PageRef {
    pub number: u64,
    version: u64,
    /// No item of this page is lower, and every item of the next is.
    lowest: SortKey,
    classes: Filter,
    /// How many items it has, without the removed ones.
    len: usize,
    /// The places of the items that have left since it was written.
    removed: BTreeSet<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    version: u64,
    /// Newest first.
    items: Vec<Item>,
}

/// What the index holds of one conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    version: u64,
    pub entry: Option<Entry>,
    /// What it held before, and since which version, for readers whose root is a little older.
    previous: (u64, Option<Entry>),
}

/// A conversation whose entry differs from the indexed one.
#[derive(Clone, Debug)]
pub struct Change {
    conversation: ConversationId,
    old: (u64, Option<Entry>),
    new: Option<Entry>,
}

impl Change {
    /// Steps take changes in this order, so that each touches few pages.
    pub fn order(&self) -> Option<SortKey> {
        self.new.map(|entry| entry.item.key)
    }

    /// The item to remove and the item to insert. A new count alone changes no page.
    fn moves(&self) -> (Option<Item>, Option<Item>) {
        let (old, new) = (self.old.1.map(|old| old.item), self.new.map(|new| new.item));
        if old == new { (None, None) } else { (old, new) }
    }
}

impl PageRef {
    /// The items of the row that is stored under this number, newest first.
    pub fn items(&self, page: Option<Page>) -> Result<impl Iterator<Item = Item>, Outdated> {
        Ok(self.places(page)?.map(|(_, item)| item))
    }

    fn places(&self, page: Option<Page>) -> Result<impl Iterator<Item = (u8, Item)>, Outdated> {
        let page = page.filter(|page| page.version == self.version).ok_or(Outdated)?;
        Ok((0..=u8::MAX).zip(page.items).filter(|(place, _)| !self.removed.contains(place)))
    }
}

/// The pages and the positions of one step.
type Written = (Vec<(u64, Page)>, Vec<(ConversationId, Position)>);

/// What one step does to one page.
#[derive(Default)]
struct Edit {
    removed: BTreeSet<SortKey>,
    inserted: Vec<Item>,
}

impl Index {
    /// `version` must be above that of every row that an earlier index of the user has left.
    pub fn begin(version: u64, cursor: Cursor) -> Self {
        let (is_complete, totals, pages, free, numbers_used) = Default::default();
        Self { version, begun: version, cursor, is_complete, totals, pages, free, numbers_used }
    }

    /// The entry that this version holds for the conversation whose row this is.
    pub fn entry(&self, position: Option<&Position>) -> Result<Option<Entry>, Outdated> {
        Ok(self.held(position)?.1)
    }

    fn held(&self, position: Option<&Position>) -> Result<(u64, Option<Entry>), Outdated> {
        let Some(position) = position.filter(|position| position.version >= self.begun) else {
            return Ok((self.begun, None));
        };
        let mut known = [(position.version, position.entry), position.previous].into_iter();
        known.find(|(since, _)| *since <= self.version).ok_or(Outdated)
    }

    /// `None` if the index has this entry already.
    pub fn change(
        &self,
        conversation: ConversationId,
        position: Option<&Position>,
        new: Option<Entry>,
    ) -> Result<Option<Change>, Outdated> {
        let old = self.held(position)?;
        Ok((old.1 != new).then_some(Change { conversation, old, new }))
    }

    /// For a conversation that is known not to be in the index.
    pub fn addition(&self, entry: Entry) -> Change {
        let conversation = entry.item.key.conversation;
        Change { conversation, old: (self.begun, None), new: Some(entry) }
    }

    /// The pages that may hold selected items, in the order of the list.
    pub fn pages(&self, selection: Selection) -> impl Iterator<Item = &PageRef> {
        let first = selection.after.map_or(0, |after| self.page_of(after));
        self.pages.iter().skip(first).filter(move |page| page.classes.overlaps(selection.filter))
    }

    fn page_of(&self, key: SortKey) -> usize {
        let at = self.pages.partition_point(|page| page.lowest > key);
        at.min(self.pages.len().saturating_sub(1))
    }

    /// Takes as many changes as fit one commit.
    pub fn next_step(&self, changes: &mut Peekable<impl Iterator<Item = Change>>) -> Vec<Change> {
        let mut pages = BTreeSet::new();
        let mut fits = |change: &Change| {
            pages.extend(change.moves().1.map(|item| self.page_of(item.key)));
            pages.len() <= STEP_PAGES
        };
        from_fn(|| changes.next_if(&mut fits)).take(STEP_CHANGES).collect()
    }

    fn edits(&self, changes: &[Change]) -> BTreeMap<usize, Edit> {
        let mut edits = BTreeMap::<usize, Edit>::new();
        for (old, new) in changes.iter().map(Change::moves) {
            if let Some(old) = old {
                edits.entry(self.page_of(old.key)).or_default().removed.insert(old.key);
            }
            if let Some(new) = new {
                edits.entry(self.page_of(new.key)).or_default().inserted.push(new);
            }
        }
        edits
    }

    /// The numbers of the pages that [`Self::apply`] needs for these changes.
    pub fn pages_to_read(&self, changes: &[Change]) -> BTreeSet<u64> {
        let with_neighbour = |(at, edit): (usize, Edit)| {
            let may_merge = |page: &PageRef| page.len < FEWEST_ITEMS + edit.removed.len();
            let count = 1 + usize::from(at > 0 && self.pages.get(at).is_some_and(may_merge));
            self.pages.iter().skip(at).take(count).map(|page| page.number)
        };
        self.edits(changes).into_iter().flat_map(with_neighbour).collect()
    }

    /// Becomes the next version, and returns the pages and positions to store with it. After an
    /// error it must be discarded.
    pub fn apply(
        &mut self,
        changes: &[Change],
        mut stored: BTreeMap<u64, Page>,
        now_ms: u64,
    ) -> Result<Written, Outdated> {
        let mut edits = self.edits(changes);
        self.version += 1;
        let (old_pages, mut written, mut carried) = (take(&mut self.pages), Vec::new(), Vec::new());
        let (count, mut replaced) = (old_pages.len(), Vec::new());
        for (at, mut page) in old_pages.into_iter().enumerate() {
            let edit = edits.remove(&at);
            if edit.is_none() && (carried.is_empty() || !stored.contains_key(&page.number)) {
                self.write(take(&mut carried), &mut written, now_ms);
                self.pages.push(page);
                continue;
            }
            let Edit { removed, inserted } = edit.unwrap_or_default();
            let (gone, kept): (Vec<_>, Vec<_>) = (page.places(stored.remove(&page.number))?)
                .partition(|(_, item)| removed.contains(&item.key));
            if gone.len() != removed.len() {
                return Err(Outdated);
            }
            page.removed.extend(gone.into_iter().map(|(place, _)| place));
            let kept = kept.into_iter().map(|(_, item)| item);
            if inserted.is_empty()
                && carried.is_empty()
                && page.removed.len() <= NOTED_REMOVALS
                && kept.len() >= FEWEST_ITEMS
            {
                (page.len, page.classes) = (kept.len(), kept.map(|item| item.class).collect());
                self.pages.push(page);
                continue;
            }
            replaced.push((page.number, now_ms));
            carried.extend(kept.chain(inserted));
            // The newest page may be small, since it is the one that grows.
            if at == 0 || at + 1 == count || carried.len() >= FEWEST_ITEMS {
                self.write(take(&mut carried), &mut written, now_ms);
            }
        }
        // What is left was meant for an index that has no page.
        for Edit { removed, inserted } in edits.into_values() {
            if !removed.is_empty() {
                return Err(Outdated);
            }
            self.write(inserted, &mut written, now_ms);
        }
        self.free.extend(replaced);

        let counted = |entry: Option<Entry>| entry.map(|entry| entry.counted).unwrap_or_default();
        let mut positions = Vec::with_capacity(changes.len());
        for &Change { conversation, old, new } in changes {
            let total = self.totals.plus(counted(new)).minus(counted(old.1));
            self.totals = total.ok_or(Outdated)?;
            let position = Position { version: self.version, entry: new, previous: old };
            positions.push((conversation, position));
        }
        Ok((written, positions))
    }

    /// Appends these items to the root as new pages.
    fn write(&mut self, mut items: Vec<Item>, written: &mut Vec<(u64, Page)>, now_ms: u64) {
        if items.is_empty() {
            return;
        }
        items.sort_unstable_by_key(|item| Reverse(item.key));
        // The list grows at its newest end, so there full pages are left behind.
        let even = items.len().div_ceil(items.len().div_ceil(PAGE_ITEMS));
        let size = if self.pages.is_empty() { PAGE_ITEMS } else { even };
        for items in items.rchunks(size).rev() {
            let (number, version) = (self.free_number(now_ms), self.version);
            self.pages.extend(items.last().map(|last| PageRef {
                number,
                version,
                lowest: last.key,
                classes: items.iter().map(|item| item.class).collect(),
                len: items.len(),
                removed: BTreeSet::new(),
            }));
            written.push((number, Page { version, items: items.to_vec() }));
        }
    }

    fn free_number(&mut self, now_ms: u64) -> u64 {
        if let Some(&(number, since_ms)) = self.free.front()
            && now_ms.abs_diff(since_ms) >= REUSE_AFTER_MS
        {
            self.free.pop_front();
            return number;
        }
        self.numbers_used += 1;
        self.numbers_used - 1
    }
}
