//! Builds the index of a user's conversations, and folds the inbox into it.

use std::collections::{BTreeMap, BTreeSet};

use tidings_schema::{
    Cursor,
    lists::{Change, Index, LONG_LIST, ListRow, Upkeep},
    row::Range,
    tables,
};
use tidings_store::{Tail, UnlessUnreadable};
use tokio::time::{Instant, sleep};

use super::{FOLDED_AT_ONCE, Progress, Wanted, progress_after, submit};
use crate::{
    features::lists::{Owner, StoreIndex},
    janitor::Result,
    service::DeliveryService,
};

/// `committed` must be from before any of the user's rows were read.
pub async fn update(
    delivery: &DeliveryService,
    owner: &Owner,
    committed: &Cursor,
    wanted: &Wanted,
) -> Result<Progress> {
    let (store, user) = (&delivery.store, &owner.user);
    let mut is_damaged = wanted.contains(&Upkeep::Rebuild);
    if let Some(index) = store.list_index(user).await?.filter(|it| it.is_complete && !is_damaged) {
        match store.tail(user, &index.cursor, FOLDED_AT_ONCE).await.unless_unreadable()? {
            Some(Some(tail)) if !tail.is_worth_folding => return Ok(Progress::Idle),
            Some(Some(tail)) if tail.end(committed) == index.cursor => return Ok(Progress::Active),
            Some(Some(tail)) => {
                let mut writer = Writer { delivery, owner, index };
                if writer.fold(&tail, committed).await? {
                    return Ok(progress_after(&tail));
                }
                is_damaged = true;
            }
            Some(None) => {}
            None => is_damaged = true,
        }
    }
    let is_long = async || {
        let first = store.scan_bytes(&tables::chats(user).key, Range::first(LONG_LIST + 1)).await;
        first.map(|rows| rows.len() > LONG_LIST)
    };
    if is_damaged
        || wanted.contains(&Upkeep::Index)
        || (wanted.contains(&Upkeep::IndexIfLong) && is_long().await?)
    {
        build(delivery, owner, committed).await?;
        return Ok(Progress::Active);
    }
    Ok(Progress::Idle)
}

async fn build(delivery: &DeliveryService, owner: &Owner, committed: &Cursor) -> Result<()> {
    let (store, user) = (&delivery.store, &owner.user);
    let (mut entries, mut after) = (Vec::new(), None);
    loop {
        let rows;
        (rows, after) = store.chats_after(user, after, &BTreeSet::new()).await?;
        entries.extend(rows.iter().filter_map(ListRow::indexed_entry));
        if after.is_none() {
            break;
        }
    }
    entries.sort_unstable_by_key(|entry| entry.item.key);

    let lane = store.checkpoint(&delivery.dataset, delivery.dataset.lanes.of_user(user)).await?;
    let index = Index::begin(lane.last_id.0 + 1, committed.clone());
    // The root goes first and alone, so that readers leave the old index before its rows change.
    let (base, pages, positions) = Default::default();
    let begin = StoreIndex { owner: owner.clone(), base, index: index.clone(), pages, positions };
    submit(delivery, begin).await?;

    let additions = entries.into_iter().map({
        let empty = index.clone();
        move |entry| empty.addition(entry)
    });
    Writer { delivery, owner, index }.apply(additions, committed.clone()).await.map(drop)
}

struct Writer<'a> {
    delivery: &'a DeliveryService,
    owner: &'a Owner,
    index: Index,
}

impl Writer<'_> {
    /// Returns false if the index is damaged.
    async fn fold(&mut self, tail: &Tail, committed: &Cursor) -> Result<bool> {
        let (store, user) = (&self.delivery.store, &self.owner.user);
        let ids: Vec<_> = tail.chats().into_iter().collect();
        let (rows, positions) =
            tokio::join!(store.chats(user, &ids), store.list_positions(user, &ids));
        let entries: BTreeMap<_, _> =
            rows?.iter().filter_map(|row| Some((row.conversation, row.indexed_entry()?))).collect();
        let Some(positions) = positions.unless_unreadable()? else { return Ok(false) };
        let mut changes = Vec::new();
        for (id, position) in ids.into_iter().zip(positions) {
            let change = self.index.change(id, position.as_ref(), entries.get(&id).copied());
            let Ok(change) = change else { return Ok(false) };
            changes.extend(change);
        }
        changes.sort_by_key(Change::order);
        self.apply(changes.into_iter(), tail.end(committed)).await
    }

    /// Commits the changes in steps, of which the last moves the cursor. Returns false if the index
    /// is damaged.
    async fn apply(
        &mut self,
        changes: impl Iterator<Item = Change>,
        cursor: Cursor,
    ) -> Result<bool> {
        let Self { delivery, owner, index } = self;
        let mut changes = changes.peekable();
        loop {
            let step = index.next_step(&mut changes);
            let numbers = index.pages_to_read(&step);
            let slots: Vec<_> =
                numbers.iter().map(|number| tables::list_page(&owner.user, *number)).collect();
            let Some(stored) = delivery.store.get_many(slots).await.unless_unreadable()? else {
                return Ok(false);
            };
            let stored = numbers.into_iter().zip(stored).filter_map(|(at, page)| Some((at, page?)));
            let (base, now_ms) = (Some(index.version), delivery.clock.now_ms());
            let Ok((pages, positions)) = index.apply(&step, stored.collect(), now_ms) else {
                return Ok(false);
            };
            let is_last = changes.peek().is_none();
            if is_last {
                (index.cursor, index.is_complete) = (cursor.clone(), true);
            }
            let (owner, index, began) = ((*owner).clone(), index.clone(), Instant::now());
            submit(delivery, StoreIndex { owner, base, index, pages, positions }).await?;
            if is_last {
                delivery.metrics.list_snapshots.inc();
                return Ok(true);
            }
            // At most half of the lane's time goes to an index.
            sleep(began.elapsed()).await;
        }
    }
}
