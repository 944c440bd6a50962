//! Turns the first release's row for each member into one roster for each conversation.
//!
//! A conversation whose rows cannot all be read gets no roster and keeps them, so that both steps can
//! run again after a repair. By then some of those rows may be stale, so a row counts only while its
//! user has the membership.

use std::collections::BTreeSet;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tidings_protocol::{ConversationId, UserId};
use tidings_schema::{
    Dataset,
    record::Roster,
    row::{Item, Range, Row},
    tables::{self, Table},
};
use tidings_store::{Result, Store, UnlessUnreadable};

use crate::step::{Batch, Mode, Step};

const MEMBERS_PER_BATCH: usize = 1000;
const CONCURRENT_READS: usize = 16;

pub struct WriteRosters;

#[async_trait]
impl Step for WriteRosters {
    fn name(&self) -> &'static str {
        "rosters"
    }

    fn mode(&self) -> Mode {
        Mode::Offline
    }

    async fn batch(&self, store: &Store, _: &Dataset, position: Option<Bytes>) -> Result<Batch> {
        let page = store.backend().scan_table(Table::Members, position, MEMBERS_PER_BATCH).await?;
        let ids: BTreeSet<_> = page.rows.iter().filter_map(member).map(|(id, _)| id).collect();
        let rosters: Vec<_> = stream::iter(ids)
            .map(|id| async move { missing_roster(store, id).await.unless_unreadable() })
            .buffered(CONCURRENT_READS)
            .try_collect()
            .await?;
        Ok(Batch {
            read: page.rows.len() as u64,
            damaged: page.damaged + rosters.iter().filter(|read| read.is_none()).count() as u64,
            rows: rosters.into_iter().flatten().flatten().collect(),
            next: page.next,
        })
    }
}

async fn missing_roster(store: &Store, id: ConversationId) -> Result<Option<Row>> {
    if store.get(tables::roster(id)).await?.is_some() {
        return Ok(None);
    }
    let listed = store.items(tables::old_members(id), Range::first(usize::MAX)).await?;
    let users = still_members(store, id, listed).await?;
    Ok((!users.is_empty()).then(|| tables::roster(id).put(&Roster { users, ..Roster::default() })))
}

pub struct DeleteOldMembers;

#[async_trait]
impl Step for DeleteOldMembers {
    fn name(&self) -> &'static str {
        "old_members"
    }

    fn mode(&self) -> Mode {
        Mode::Offline
    }

    async fn batch(&self, store: &Store, _: &Dataset, position: Option<Bytes>) -> Result<Batch> {
        let page = store.backend().scan_table(Table::Members, position, MEMBERS_PER_BATCH).await?;
        let members: Vec<_> = page.rows.iter().filter_map(member).collect();
        let lists: Vec<_> = members.chunk_by(|a, b| a.0 == b.0).collect();
        let slots: Vec<_> = lists.iter().map(|list| tables::roster(list[0].0)).collect();
        let mut rows = Vec::new();
        for (list, roster) in lists.into_iter().zip(store.get_each(slots).await?) {
            let (id, users) = (list[0].0, list.iter().map(|(_, user)| user.clone()));
            let kept = match roster {
                Ok(Some(_)) => Vec::new(),
                _ => still_members(store, id, users.clone().collect()).await?,
            };
            let needless = users.filter(|user| !kept.contains(user));
            rows.extend(needless.map(|user| tables::old_members(id).at(user).delete()));
        }
        Ok(Batch { read: page.rows.len() as u64, rows, damaged: page.damaged, next: page.next })
    }
}

fn member(row: &Row) -> Option<(ConversationId, UserId)> {
    Item::from_part(row.key.partition.owner.clone()).zip(Item::from_part(row.key.item.clone()))
}

/// A user whose membership is damaged counts as a member.
async fn still_members(
    store: &Store,
    id: ConversationId,
    users: Vec<UserId>,
) -> Result<Vec<UserId>> {
    let keys: Vec<_> = users.iter().map(|user| tables::membership(user, id).key).collect();
    let found = users.into_iter().zip(store.get_bytes(&keys).await?);
    Ok(found.filter(|(_, row)| !matches!(row, Ok(None))).map(|(user, _)| user).collect())
}

#[cfg(test)]
mod tests {
    use tidings_idgen::Clock;
    use tidings_protocol::Kind;
    use tidings_schema::{Lanes, ids, record::Membership};
    use tidings_store::Embedded;

    use super::*;

    async fn run(step: &dyn Step, store: &Store) -> u64 {
        let (dataset, mut position, mut damaged) = (Dataset::new(Lanes::ONE, 1, 0), None, 0);
        loop {
            let batch = step.batch(store, &dataset, position).await.unwrap();
            store.write(&batch.rows, Clock::default().now_ms()).await.unwrap();
            (position, damaged) = (batch.next, damaged + batch.damaged);
            if position.is_none() {
                return damaged;
            }
        }
    }

    #[tokio::test]
    async fn a_damaged_list_keeps_its_rows_and_a_second_run_changes_no_other_roster() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(Embedded::open(folder.path(), Clock::default()).unwrap());
        let write =
            async |rows: &[Row]| store.write(rows, Clock::default().now_ms()).await.unwrap();
        // Batches end inside these lists.
        let users: Vec<UserId> = (100..800).map(|name| name.to_string().parse().unwrap()).collect();
        let groups @ [whole, changed, spoilt] = [1, 2, 3].map(|n| ids::named(Kind::Group, &[&[n]]));
        let old = |id, user: &UserId| tables::old_members(id).at(user.clone()).put(&());
        for id in groups {
            let member = |user| tables::membership(user, id).put(&Membership::default());
            write(&Vec::from_iter(users.iter().flat_map(|user| [old(id, user), member(user)])))
                .await;
        }
        write(&[Row { value: Some(vec![0xFF].into()), ..old(spoilt, &users[0]) }]).await;
        assert!(run(&WriteRosters, &store).await > 0);
        run(&DeleteOldMembers, &store).await;
        assert_eq!(store.members(whole).await.unwrap(), users);
        assert_eq!(store.members(spoilt).await.unwrap(), []);

        let later = Roster { users: users[..1].into(), ..Roster::default() };
        let left = tables::membership(&users[1], spoilt).delete();
        write(&[old(spoilt, &users[0]), left, tables::roster(changed).put(&later)]).await;
        assert_eq!(run(&WriteRosters, &store).await + run(&DeleteOldMembers, &store).await, 0);
        assert_eq!(store.members(spoilt).await.unwrap(), [&users[..1], &users[2..]].concat());
        assert_eq!(store.roster(changed).await.unwrap(), later);
        assert_eq!(store.backend().scan_table(Table::Members, None, 1).await.unwrap().rows, []);
    }
}
