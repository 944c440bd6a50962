//! The tables. A backend stores rows and holds no rules; [`Store`] gives the rows their types.

mod backend;
mod conversations;
mod embedded;
mod fence;
mod lanes;
mod notices;
mod restore;
mod scylla;
mod staging;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

pub use backend::{Backend, Error, Result};
pub use conversations::Involvement;
pub use embedded::{Embedded, OpenError, Replacement};
pub use restore::Restore;
use serde::de::DeserializeOwned;
use tidings_protocol::{ConversationId, UserId};
use tidings_schema::{
    Dataset,
    format::{Unreadable, decode},
    record::ChannelHead,
    row::{Item, Partition, Range, Row, Slot},
    tables,
};

pub use self::scylla::{Scylla, ScyllaError, ScyllaOptions, ScyllaSetup};

#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    /// Of the last write that no lane owns.
    last_stamp: Arc<AtomicU64>,
    /// On a node of a cluster, the data set that it started with.
    serves: Option<Arc<Dataset>>,
}

impl Store {
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self { backend: Arc::new(backend), last_stamp: Arc::default(), serves: None }
    }

    pub async fn get<T: DeserializeOwned>(&self, slot: Slot<T>) -> Result<Option<T>> {
        Ok(self.get_many([slot]).await?.pop().flatten())
    }

    /// The values in the order of their slots.
    pub async fn get_many<T: DeserializeOwned>(
        &self,
        slots: impl IntoIterator<Item = Slot<T>>,
    ) -> Result<Vec<Option<T>>> {
        let keys: Vec<_> = slots.into_iter().map(|slot| slot.key).collect();
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let values = self.backend.get(keys).await?;
        values.into_iter().map(|value| Ok(value.map(|bytes| decode(&bytes)).transpose()?)).collect()
    }

    pub async fn scan<I: Item, T: DeserializeOwned>(
        &self,
        partition: Partition<I, T>,
        range: Range,
    ) -> Result<Vec<(I, T)>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let rows = self.backend.scan(partition.key, range).await?;
        rows.into_iter()
            .map(|(item, value)| {
                Ok((I::from_part(item).ok_or(Unreadable::Damaged)?, decode(&value)?))
            })
            .collect()
    }

    /// The items of a partition that is a set.
    pub async fn items<I: Item>(
        &self,
        partition: Partition<I, ()>,
        range: Range,
    ) -> Result<Vec<I>> {
        Ok(self.scan(partition, range).await?.into_iter().map(|(item, ())| item).collect())
    }

    /// All items of a set that has a limit.
    pub async fn whole_set<I: Item>(
        &self,
        partition: Partition<I, ()>,
        limit: usize,
    ) -> Result<Vec<I>> {
        self.items(partition, Range::whole(limit)).await
    }

    /// A channel's followers with their numbers, oldest first, from number `from` on.
    pub async fn followers(
        &self,
        channel: ConversationId,
        head: &ChannelHead,
        mut from: u64,
        limit: usize,
    ) -> Result<Vec<(u64, UserId)>> {
        let mut followers = Vec::new();
        while from < head.follows_ever && followers.len() < limit {
            followers.extend(
                self.scan(
                    tables::followers(channel, from),
                    Range::first(limit - followers.len()).from(from),
                )
                .await?,
            );
            from = (from + 1).next_multiple_of(tables::FOLLOWER_BUCKET);
        }
        Ok(followers)
    }

    /// Writes rows that no lane owns, of which the last write wins.
    pub async fn write(&self, rows: &[Row], now_ms: u64) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let stamp = self.stamp(now_ms);
        self.check_not_replaced().await?;
        self.backend.apply(&rows.iter().collect::<Vec<_>>(), stamp).await
    }

    /// Rising, so that the later of two writes in one millisecond wins.
    pub fn stamp(&self, now_ms: u64) -> u64 {
        self.last_stamp.fetch_max(now_ms * 1000, Ordering::Relaxed);
        self.last_stamp.fetch_add(1, Ordering::Relaxed)
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }
}
