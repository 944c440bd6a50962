//! Turns the first release's row for each member into one roster for each conversation.

use async_trait::async_trait;
use bytes::Bytes;
use tidings_protocol::{Kind, limits::CROWD_MEMBERS};
use tidings_schema::{
    Dataset,
    ids::kind_of,
    record::Roster,
    row::{Item, Part},
    tables::{self, Table},
};
use tidings_store::{Result, Store, UnlessUnreadable};

use crate::step::{Batch, Mode, Step};

const CONVERSATIONS_PER_BATCH: usize = 256;
const MEMBERS_PER_BATCH: usize = 1000;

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
        let after = position.and_then(|id| Item::from_part(Part::Id(id[..].try_into().ok()?)));
        let ids = store.conversations(after, CONVERSATIONS_PER_BATCH).await?;
        let next =
            ids.get(CONVERSATIONS_PER_BATCH - 1).map(|id| Bytes::copy_from_slice(id.0.as_bytes()));
        let mut batch = Batch { read: ids.len() as u64, next, ..Batch::default() };
        for id in ids.into_iter().filter(|id| kind_of(*id) != Kind::Direct) {
            if store.get(tables::roster(id)).await.unless_unreadable()?.flatten().is_some() {
                continue;
            }
            match store
                .whole_set(tables::old_members(id), CROWD_MEMBERS)
                .await
                .unless_unreadable()?
            {
                None => batch.damaged += 1,
                Some(users) if users.is_empty() => {}
                Some(users) => {
                    batch.rows.push(tables::roster(id).put(&Roster { users, ..Roster::default() }))
                }
            }
        }
        Ok(batch)
    }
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
        Ok(Batch {
            read: page.rows.len() as u64,
            rows: page.rows.into_iter().map(|row| row.key.delete()).collect(),
            damaged: page.damaged,
            next: page.next,
        })
    }
}
