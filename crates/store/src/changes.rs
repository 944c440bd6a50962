//! Reads of the change log.

use std::ops::RangeInclusive;

use tidings_protocol::EventId;
use tidings_schema::{
    IdParts,
    changes::{ChangeSet, Entry, LogEnd, MessageLocation, Position},
    row::Range,
    tables,
};

use crate::{Result, Store, UnlessUnreadable};

/// Some of a consumer's unread changes.
pub struct UnreadChanges {
    /// In order. A gap in their numbers is changes that have expired or are damaged.
    pub entries: Vec<Entry>,
    /// The last row that the read covered.
    pub row: u64,
    /// The number of the consumer's last change in the covered rows, whether or not it is left.
    pub count: u64,
}

impl Store {
    /// The consumer's next changes, from at most `rows` rows and without their details. The read
    /// covers at least one change after `position`, unless the consumer has reached `end`.
    pub async fn unread_changes(
        &self,
        lane: u16,
        consumer: &str,
        (position, end): (Position, &LogEnd),
        rows: usize,
    ) -> Result<UnreadChanges> {
        let (last, read) = (end.count(consumer), position.count);
        let inherited = end.subscription(consumer).map_or(0, |one| one.inherited);
        if read < inherited {
            let entries = self.inherited_changes(lane, consumer, (read, inherited), rows).await?;
            let count = entries.last().map_or(inherited, |entry| entry.number);
            return Ok(UnreadChanges { entries, row: 0, count });
        }
        let unread_in = |sets: &[ChangeSet], row, count| {
            let entries = sets.iter().flat_map(|set| set.entries_for(consumer));
            UnreadChanges { entries: entries.filter(|one| one.number > read).collect(), row, count }
        };
        let is_ahead = |set: &ChangeSet| set.end.count(consumer) > read;
        let (mut row, mut has_searched) = (position.row, false);
        while read < last && row < end.row {
            let (page, covered) = self.change_page(lane, row + 1..=end.row, rows).await?;
            row = covered.unwrap_or(row);
            if let Some(set) = page.last().filter(|set| is_ahead(set)) {
                return Ok(unread_in(&page, set.end.row, set.end.count(consumer)));
            }
            // A search reads every damaged row that is left, so repeating it would be quadratic.
            if covered.is_some() && std::mem::replace(&mut has_searched, true) {
                continue;
            }
            // The next change may be far away, after expired rows or rows for other consumers.
            let found = match self.search_changes(lane, row + 1..=end.row, is_ahead).await? {
                Some(set) => {
                    let (row, count) = (set.end.row, set.end.count(consumer));
                    unread_in(&[set], row, count)
                }
                None => unread_in(&[], end.row, last),
            };
            // A hole in the middle of the log can make the search overshoot. So a loss is believed
            // only when the very next rows are gone.
            if covered.is_none() || found.entries.first().is_some_and(|one| one.number == read + 1)
            {
                return Ok(found);
            }
        }
        Ok(unread_in(&[], end.row, last))
    }

    /// The first few of these rows, without damaged ones, and the last row that the read covered.
    /// That is `None` if all rows that it looked for are missing.
    async fn change_page(
        &self,
        lane: u16,
        rows: RangeInclusive<u64>,
        limit: usize,
    ) -> Result<(Vec<ChangeSet>, Option<u64>)> {
        let (first, last) = rows.into_inner();
        let range = Range::first(limit).from(first).through(last);
        if let Some(page) =
            self.scan(tables::changes(lane, first), range).await.unless_unreadable()?
        {
            let covered = page.last().map(|(row, _)| *row);
            return Ok((page.into_iter().map(|(_, set)| set).collect(), covered));
        }
        let last = last.min(first + limit as u64 - 1);
        let slots: Vec<_> = (first..=last).map(|row| tables::changes(lane, row).at(row)).collect();
        let readable = self.get_each(slots).await?.into_iter().filter_map(|set| set.ok().flatten());
        Ok((readable.collect(), Some(last)))
    }

    /// Fills in the details of entries that are in the order of the log.
    pub async fn add_details(&self, lane: u16, entries: &mut [Entry]) -> Result<()> {
        let lacks_detail = |entry: &Entry| entry.change.has_detail() && entry.detail.is_none();
        let by_row = entries.chunk_by_mut(|a, b| a.row == b.row);
        let rows: Vec<_> = by_row.filter(|entries| entries.iter().any(lacks_detail)).collect();
        let slots: Vec<_> =
            rows.iter().map(|entries| tables::change_details(lane, entries[0].row)).collect();
        for (entries, details) in rows.into_iter().zip(self.get_each(slots).await?) {
            for (id, detail) in details.unless_unreadable()?.flatten().unwrap_or_default() {
                if let Ok(at) = entries.binary_search_by_key(&id, |entry| entry.id) {
                    entries[at].detail = Some(Box::new(detail));
                }
            }
        }
        Ok(())
    }

    /// Where the message with this id is, for as long as inboxes keep it.
    pub async fn find_message(&self, id: EventId) -> Result<Option<MessageLocation>> {
        let Some(checkpoint) = self.get(tables::checkpoint(id.lane())).await? else {
            return Ok(None);
        };
        // A consumer can make the log outlast the inboxes. An idle lane's last id is recent too.
        let expiry = checkpoint.retention.expiry_ms(id.unix_ms());
        if expiry.is_some_and(|expiry| expiry <= checkpoint.last_id.unix_ms()) {
            return Ok(None);
        }
        let rows = 1..=checkpoint.log_end().row;
        let set = self.search_changes(id.lane(), rows, |set| set.last_id() >= id).await?;
        match set.and_then(|set| set.find_message(id)) {
            None => self.find_indexed_message(id).await,
            found => Ok(found),
        }
    }

    /// A binary search for the first row that passes `test`, which all later rows must pass too.
    /// Rows expire oldest first, so those before a missing row are taken to be missing too.
    async fn search_changes(
        &self,
        lane: u16,
        rows: RangeInclusive<u64>,
        test: impl Fn(&ChangeSet) -> bool,
    ) -> Result<Option<ChangeSet>> {
        let (mut ranges, mut found) = (vec![rows.into_inner()], None);
        while let Some((low, high)) = ranges.pop() {
            if low > high {
                continue;
            }
            let middle = low.midpoint(high);
            let (before, after) = ((low, middle - 1), (middle + 1, high));
            match self.get(tables::changes(lane, middle).at(middle)).await.unless_unreadable()? {
                Some(Some(set)) if test(&set) => (ranges, found) = (vec![before], Some(set)),
                Some(_) => ranges.push(after),
                // A damaged row tells nothing, so both sides are searched, the earlier one first.
                None => ranges.extend([after, before]),
            }
        }
        Ok(found)
    }
}
