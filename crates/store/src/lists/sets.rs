//! A user's contacts, blocks, follows and large groups.

use std::{collections::BTreeSet, ops::RangeBounds};

use futures_util::try_join;
use serde::de::DeserializeOwned;
use tidings_protocol::{
    ConversationId, UserId,
    limits::{BLOCKS_PER_USER, CONTACTS_PER_USER, FOLLOWS_PER_USER, LARGE_GROUPS_PER_USER},
};
use tidings_schema::{
    Cursor,
    lists::Sets,
    record::{LargeGroup, Membership},
    row::{Part, Partition, Range},
    tables,
};
use tokio::sync::OnceCell;

use crate::{Result, Store, UnlessUnreadable};

/// Each list is at least as new as the first call that asks for any of them.
pub struct UserSets<'a> {
    store: &'a Store,
    user: &'a UserId,
    stored: Option<Sets>,
    /// The snapshot with its tail, or `None` if the lists must be scanned.
    current: OnceCell<Option<Sets>>,
}

impl Store {
    pub async fn sets<'a>(&'a self, user: &'a UserId) -> Result<UserSets<'a>> {
        let stored = self.get(tables::list_sets(user)).await.unless_unreadable()?.flatten();
        Ok(UserSets { store: self, user, stored, current: OnceCell::new() })
    }

    /// Makes the next snapshot: from one that has taken in its tail, or else from a scan.
    pub async fn snapshot_sets(
        &self,
        user: &UserId,
        folded: Option<Sets>,
        cursor: Cursor,
    ) -> Result<Sets> {
        let sets = UserSets { store: self, user, stored: None, current: OnceCell::from(folded) };
        let (contacts, blocks, follows, large_groups) =
            try_join!(sets.contacts(), sets.blocks(), sets.follows(), sets.large_groups())?;
        let follows = follows.into_iter().map(|(id, _)| id).collect();
        let large_groups = large_groups.into_iter().map(|(id, _)| id).collect();
        Ok(Sets { cursor, contacts, blocks, follows, large_groups })
    }
}

impl UserSets<'_> {
    /// Makes later calls see what has changed since the first.
    pub fn renewed(self) -> Self {
        Self { current: OnceCell::new(), ..self }
    }

    pub async fn contacts(&self) -> Result<BTreeSet<UserId>> {
        self.users(tables::contacts, |sets| &sets.contacts, Range::whole(CONTACTS_PER_USER)).await
    }

    pub async fn blocks(&self) -> Result<BTreeSet<UserId>> {
        self.users(tables::blocks, |sets| &sets.blocks, Range::whole(BLOCKS_PER_USER)).await
    }

    pub async fn contacts_after(&self, after: Option<UserId>, limit: usize) -> Result<Vec<UserId>> {
        let range = Range::first(limit).above(after);
        self.users(tables::contacts, |sets| &sets.contacts, range).await
    }

    pub async fn blocks_after(&self, after: Option<UserId>, limit: usize) -> Result<Vec<UserId>> {
        self.users(tables::blocks, |sets| &sets.blocks, Range::first(limit).above(after)).await
    }

    pub async fn follows(&self) -> Result<Vec<(ConversationId, Membership)>> {
        self.rows(tables::follows, |sets| &sets.follows, FOLLOWS_PER_USER).await
    }

    pub async fn large_groups(&self) -> Result<Vec<(ConversationId, LargeGroup)>> {
        self.rows(tables::large_groups, |sets| &sets.large_groups, 2 * LARGE_GROUPS_PER_USER).await
    }

    async fn users<C: FromIterator<UserId>>(
        &self,
        partition: fn(&UserId) -> Partition<UserId, ()>,
        set: fn(&Sets) -> &BTreeSet<UserId>,
        range: Range,
    ) -> Result<C> {
        let Some(sets) = self.current().await? else {
            return Ok(self.store.items(partition(self.user), range).await?.into_iter().collect());
        };
        let bounds = (range.low, range.high);
        let is_within = |user: &&UserId| bounds.contains(&Part::from((*user).clone()));
        Ok(set(sets).iter().filter(is_within).take(range.limit).cloned().collect())
    }

    async fn rows<T: DeserializeOwned>(
        &self,
        partition: fn(&UserId) -> Partition<ConversationId, T>,
        set: fn(&Sets) -> &BTreeSet<ConversationId>,
        limit: usize,
    ) -> Result<Vec<(ConversationId, T)>> {
        let Some(ids) = self.current().await?.map(set) else {
            return self.store.scan(partition(self.user), Range::whole(limit)).await;
        };
        let slots: Vec<_> = ids.iter().map(|id| partition(self.user).at(*id)).collect();
        let rows = ids.iter().zip(self.store.get_many(slots).await?);
        Ok(rows.filter_map(|(id, row)| Some((*id, row?))).collect())
    }

    async fn current(&self) -> Result<Option<&Sets>> {
        let read = || async {
            let Some(mut sets) = self.stored.clone() else { return Result::Ok(None) };
            let tail = self.store.whole_tail(self.user, &sets.cursor).await.unless_unreadable()?;
            let Some(tail) = tail.flatten() else { return Ok(None) };
            tail.events.into_iter().for_each(|event| sets.note(event));
            Ok(Some(sets))
        };
        Ok(self.current.get_or_try_init(read).await?.as_ref())
    }
}
