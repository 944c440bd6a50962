//! A user's groups and direct conversations, from their index or from a scan.

use std::collections::{BTreeSet, VecDeque};

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use tidings_protocol::{ConversationId, UserId};
use tidings_schema::{
    lists::{Index, Item, LONG_LIST, ListRow, Listing, PageRef, Position, Selection, Upkeep},
    record::{Head, Membership},
    row::Range,
    tables,
};

use crate::{Result, Store, UnlessUnreadable};

const ROWS_PER_READ: usize = 2048;
const CONCURRENT_READS: usize = 32;
const MOST_PAGES_PER_READ: usize = 32;

/// What came of reading an index.
pub enum Indexed {
    Listing(Listing),
    /// Its rows have changed since the root was read, or are damaged.
    Outdated,
    /// The inbox cannot bring it up to date.
    Unusable,
}

impl Store {
    /// A damaged root counts as none.
    pub async fn list_index(&self, user: &UserId) -> Result<Option<Index>> {
        Ok(self.get(tables::list_index(user)).await.unless_unreadable()?.flatten())
    }

    /// Counts each conversation's unread messages and mentions.
    pub async fn list_rows(
        &self,
        user: &UserId,
        conversations: Vec<(ConversationId, Membership, Head)>,
    ) -> Result<Vec<ListRow>> {
        let (mut rows, mut uncounted) = (Vec::with_capacity(conversations.len()), Vec::new());
        for (conversation, membership, head) in conversations {
            let is_known =
                membership.is_count_exact(&head) && !membership.may_have_unread_mentions(&head);
            let unread = membership.count_unread(&head);
            let row = ListRow { conversation, membership, head, unread, unread_mentions: 0 };
            if is_known { rows.push(row) } else { uncounted.push(row) }
        }
        let counted = stream::iter(uncounted).map(|row| async move {
            let (unread, unread_mentions) = try_join!(
                self.unread(row.conversation, row.head, &row.membership),
                self.unread_mentions((user, &row.membership), (row.conversation, &row.head)),
            )?;
            Result::Ok(ListRow { unread, unread_mentions, ..row })
        });
        rows.extend(counted.buffered(CONCURRENT_READS).try_collect::<Vec<_>>().await?);
        Ok(rows)
    }

    /// Those of these conversations that the user is in, in any order.
    pub async fn chats(&self, user: &UserId, ids: &[ConversationId]) -> Result<Vec<ListRow>> {
        let slots: Vec<_> = ids.iter().map(|id| tables::chats(user).at(*id)).collect();
        let found = ids.iter().zip(self.get_many(slots).await?);
        self.list_rows(
            user,
            found.filter_map(|(id, member)| Some(own_head(*id, member?))).collect(),
        )
        .await
    }

    pub async fn list_positions(
        &self,
        user: &UserId,
        ids: &[ConversationId],
    ) -> Result<Vec<Option<Position>>> {
        let slots: Vec<_> = ids.iter().map(|id| tables::list_position(user, *id)).collect();
        self.get_many(slots).await
    }

    /// One page of a scan, without those in `except`, and the id after which the next page starts.
    pub async fn chats_after(
        &self,
        user: &UserId,
        after: Option<ConversationId>,
        except: &BTreeSet<ConversationId>,
    ) -> Result<(Vec<ListRow>, Option<ConversationId>)> {
        let page = self.scan(tables::chats(user), Range::first(ROWS_PER_READ).above(after)).await?;
        let next = page.get(ROWS_PER_READ - 1).map(|(id, _)| *id);
        let wanted = page.into_iter().filter(|(id, _)| !except.contains(id));
        Ok((
            self.list_rows(user, wanted.map(|(id, member)| own_head(id, member)).collect()).await?,
            next,
        ))
    }

    /// Lists the user's chats without those in `except`, by reading them all.
    pub async fn scan_chats(
        &self,
        user: &UserId,
        except: &BTreeSet<ConversationId>,
        selection: Selection,
    ) -> Result<Listing> {
        let (mut listing, mut after, mut scanned) = (Listing::new(selection), None, 0);
        loop {
            let rows;
            (rows, after) = self.chats_after(user, after, except).await?;
            if scanned <= LONG_LIST && scanned + rows.len() > LONG_LIST {
                self.long_list_scans.inc();
                self.ask_for_upkeep(user, Upkeep::IndexIfLong);
            }
            scanned += rows.len();
            listing.add(rows);
            if after.is_none() {
                return Ok(listing);
            }
        }
    }

    /// Like [`Self::scan_chats`]. `except` must be the user's large groups, read after the root.
    /// One that the root still has is then in the tail, and so is not counted twice.
    pub async fn indexed_chats(
        &self,
        user: &UserId,
        index: &Index,
        except: &BTreeSet<ConversationId>,
        selection: Selection,
    ) -> Result<Indexed> {
        let mut pages: VecDeque<_> = index.pages(selection).collect();
        // The second page is read too, because the first may be nearly empty.
        let mut at_once = if selection.count == 0 { 0 } else { 2 };
        let (tail, first_items) = try_join!(
            self.whole_tail(user, &index.cursor),
            self.next_items(user, &mut pages, at_once)
        )?;
        let Some(tail) = tail else { return Ok(Indexed::Unusable) };
        let (changed, mut listing) = (tail.chats(), Listing::new(selection));
        let ids: Vec<_> = changed.iter().copied().collect();
        let (positions, mut rows) =
            try_join!(self.list_positions(user, &ids), self.chats(user, &ids))?;
        listing.totals = index.totals;
        for position in positions {
            let Ok(entry) = index.entry(position.as_ref()) else { return Ok(Indexed::Outdated) };
            let counted = entry.map(|entry| entry.counted).unwrap_or_default();
            let Some(rest) = listing.totals.minus(counted) else {
                return Ok(Indexed::Outdated);
            };
            listing.totals = rest;
        }
        rows.retain(|row| !except.contains(&row.conversation));
        listing.add(rows);

        let (mut next_items, mut missing) = (first_items, selection.count);
        let mut candidates = Vec::new();
        loop {
            let Some(items) = next_items else { return Ok(Indexed::Outdated) };
            let admitted = items.into_iter().filter(|item| selection.admits(*item));
            let ids = admitted.map(|item| item.key.conversation);
            candidates.extend(ids.filter(|id| !changed.contains(id) && !except.contains(id)));
            while missing > 0 && candidates.len() >= if pages.is_empty() { 1 } else { missing } {
                let ids: Vec<_> = candidates.drain(..missing.min(candidates.len())).collect();
                missing -= listing.add_counted(self.chats(user, &ids).await?);
            }
            if missing == 0 || pages.is_empty() {
                return Ok(Indexed::Listing(listing));
            }
            // A filter may admit only one item of each page.
            at_once = (at_once * 2).min(MOST_PAGES_PER_READ);
            next_items = self.next_items(user, &mut pages, at_once).await?;
        }
    }

    /// Takes `count` of the pages and reads their items. `None` if one of them is outdated.
    async fn next_items(
        &self,
        user: &UserId,
        pages: &mut VecDeque<&PageRef>,
        count: usize,
    ) -> Result<Option<Vec<Item>>> {
        let next: Vec<_> = pages.drain(..count.min(pages.len())).collect();
        let slots: Vec<_> = next.iter().map(|it| tables::list_page(user, it.number)).collect();
        let mut all = Vec::new();
        for (page, stored) in next.into_iter().zip(self.get_many(slots).await?) {
            let Ok(items) = page.items(stored) else { return Ok(None) };
            all.extend(items);
        }
        Ok(Some(all))
    }
}

/// A large group gets here only if it became one during the read, so its copy of the head is recent.
fn own_head(id: ConversationId, member: Membership) -> (ConversationId, Membership, Head) {
    let head = member.head;
    (id, member, head)
}
