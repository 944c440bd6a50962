//! Typed reads and writes over a backend.

use std::sync::{
    Arc,
    atomic::{AtomicU8, AtomicU64, Ordering},
};

use bytes::Bytes;
use prometheus_client::{metrics::counter::Counter, registry::Registry};
use serde::de::DeserializeOwned;
use tidings_protocol::{ConversationId, UserId, admin::Problem};
use tidings_schema::{
    Dataset,
    format::{FIRST, Unreadable, decode},
    record::ChannelHead,
    row::{Item, Key, Part, Partition, PartitionKey, Range, Row, Slot},
    tables::{self, Table},
};

use crate::{
    backend::{Backend, Error, Headroom, Result},
    lists::Snapshots,
    pacer::Pacer,
    unreadable::UnreadableReads,
};

#[derive(Clone)]
pub struct Store {
    pub(crate) backend: Arc<dyn Backend>,
    /// The stamp of the last write that was made outside a lane.
    pub(crate) last_stamp: Arc<AtomicU64>,
    /// On a node of a cluster, the data set that it started with.
    pub(crate) dataset: Option<Arc<Dataset>>,
    pub(crate) unreadable: Arc<UnreadableReads>,
    pub(crate) format_gate: Option<Arc<FormatGate>>,
    pub(crate) snapshots: Option<Arc<Snapshots>>,
    pub(crate) long_list_scans: Counter,
    pub(crate) pacer: Arc<Pacer>,
}

pub(crate) struct FormatGate {
    /// The highest version that the data is known to be marked with.
    pub in_use: AtomicU8,
    pub common_format: Box<dyn Fn() -> u8 + Send + Sync>,
}

impl Store {
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self {
            backend: Arc::new(backend),
            last_stamp: Arc::default(),
            dataset: None,
            unreadable: Arc::default(),
            format_gate: None,
            snapshots: None,
            long_list_scans: Counter::default(),
            pacer: Arc::default(),
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        let help = "Reads that failed because stored data is damaged";
        registry.register("unreadable_reads", help, self.unreadable.count.clone());
        let help = "Times that a long list of conversations was read whole, for want of an index";
        registry.register("long_list_scans", help, self.long_list_scans.clone());
    }

    /// Problems to report to an operator, though most requests still work.
    pub fn problems(&self) -> Vec<Problem> {
        [self.backend.problems(), self.unreadable.problems()].concat()
    }

    /// Returns the error for a missing row of this partition that other rows point at.
    pub fn missing(&self, partition: &PartitionKey) -> Error {
        self.unreadable(partition, Unreadable::Damaged)
    }

    /// Counts and logs an unreadable row, and returns its error.
    pub fn unreadable(&self, partition: &PartitionKey, cause: Unreadable) -> Error {
        self.unreadable.record(partition, &cause);
        cause.into()
    }

    pub async fn get<T: DeserializeOwned>(&self, slot: Slot<T>) -> Result<Option<T>> {
        Ok(self.get_many([slot]).await?.pop().flatten())
    }

    /// Returns the values in the order of their slots.
    pub async fn get_many<T: DeserializeOwned>(
        &self,
        slots: impl IntoIterator<Item = Slot<T>>,
    ) -> Result<Vec<Option<T>>> {
        self.get_each(slots).await?.into_iter().collect()
    }

    /// Like [`Self::get_many`], but an unreadable value fails only its own entry.
    pub async fn get_each<T: DeserializeOwned>(
        &self,
        slots: impl IntoIterator<Item = Slot<T>>,
    ) -> Result<Vec<Result<Option<T>>>> {
        let keys: Vec<_> = slots.into_iter().map(|slot| slot.key).collect();
        let values = self.get_bytes(&keys).await?.into_iter().zip(&keys).map(|(value, key)| {
            let decoded = value?.map(|bytes| decode(&bytes)).transpose();
            decoded.map_err(|cause| self.unreadable(&key.partition, cause))
        });
        Ok(values.collect())
    }

    /// Bisects a failed read to find the unreadable rows, so that the others are still returned.
    pub async fn get_bytes(&self, keys: &[Key]) -> Result<Vec<Result<Option<Bytes>>>> {
        let (mut values, mut parts) = (Vec::with_capacity(keys.len()), vec![keys]);
        while let Some(part) = parts.pop().filter(|part| !part.is_empty()) {
            match (self.backend.get(part.to_vec()).await, part) {
                (Err(Error::Unreadable(cause)), [key]) => {
                    values.push(Err(self.unreadable(&key.partition, cause)));
                }
                (Err(Error::Unreadable(_)), _) => {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
                (found, _) => values.extend(found?.into_iter().map(Ok)),
            }
        }
        Ok(values)
    }

    pub async fn scan<I: Item, T: DeserializeOwned>(
        &self,
        partition: Partition<I, T>,
        range: Range,
    ) -> Result<Vec<(I, T)>> {
        let rows = self.scan_bytes(&partition.key, range).await?.into_iter();
        rows.map(|(item, value)| {
            Ok((I::from_part(item).ok_or(Unreadable::Damaged)?, decode(&value)?))
        })
        .collect::<std::result::Result<_, _>>()
        .map_err(|cause| self.unreadable(&partition.key, cause))
    }

    pub async fn scan_bytes(
        &self,
        partition: &PartitionKey,
        range: Range,
    ) -> Result<Vec<(Part, Bytes)>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        match self.backend.scan(partition.clone(), range).await {
            Err(Error::Unreadable(cause)) => Err(self.unreadable(partition, cause)),
            rows => rows,
        }
    }

    /// The items of a partition that is a set.
    pub async fn items<I: Item>(
        &self,
        partition: Partition<I, ()>,
        range: Range,
    ) -> Result<Vec<I>> {
        Ok(self.scan(partition, range).await?.into_iter().map(|(item, ())| item).collect())
    }

    /// Returns all items of a set that never has more than `limit`.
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

    /// Writes rows that no lane owns. The last write wins.
    pub async fn write(&self, rows: &[Row], now_ms: u64) -> Result<()> {
        // The disk reserve may be used for deletions, and for the data set's row, without which the
        // server cannot start.
        let is_urgent =
            |row: &Row| row.value.is_none() || row.key.partition.table == Table::Dataset;
        let needs = if rows.iter().all(is_urgent) { Headroom::Last } else { Headroom::Plenty };
        self.write_within(needs, rows, now_ms).await
    }

    /// Like [`Self::write`], but succeeds as long as the backend has at least this headroom.
    pub async fn write_within(&self, least: Headroom, rows: &[Row], now_ms: u64) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        if self.backend.headroom() < least {
            return Err(Error::Unavailable("the disk is full".into()));
        }
        self.require_format(FIRST, rows, now_ms).await?;
        let stamp = self.stamp(now_ms);
        self.check_not_replaced().await?;
        self.backend.apply(&rows.iter().collect::<Vec<_>>(), stamp).await
    }

    /// Returns a write timestamp. Stamps increase, so the later of two writes in one millisecond
    /// wins.
    pub fn stamp(&self, now_ms: u64) -> u64 {
        self.last_stamp.fetch_max(now_ms * 1000, Ordering::Relaxed);
        self.last_stamp.fetch_add(1, Ordering::Relaxed)
    }

    pub fn pacer(&self) -> &Pacer {
        &self.pacer
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }
}
