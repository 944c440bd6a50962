//! Fences off nodes that are paused or partitioned. They renew no lease, so they look stopped.
//!
//! Each function runs under the cluster's lock.

use tidings_bus::Nats;
use tidings_idgen::Clock;
use tidings_schema::{Fence, tables};
use tidings_store::Store;

use crate::exit::nats_error;

/// Deletes the journals and starts a new generation, whose NATS subjects earlier nodes do not use.
/// The caller then opens a new epoch, which makes such a node exit when it wakes.
pub async fn renew_journals(nats: &Nats, store: &Store, clock: Clock) -> anyhow::Result<()> {
    renew(nats, store, clock, store.fence().await?.oldest_stamp).await
}

/// Renews the journals, and makes nodes ignore every row that is not written through `store`, or by
/// a new node, from here on.
pub async fn before_restore(nats: &Nats, store: &Store, clock: Clock) -> anyhow::Result<()> {
    renew(nats, store, clock, store.stamp(clock.now_ms())).await
}

async fn renew(nats: &Nats, store: &Store, clock: Clock, oldest_stamp: u64) -> anyhow::Result<()> {
    nats.reset_journals().await.map_err(nats_error)?;
    let generation = rand::random_range(1..=u32::MAX);
    let fence = Fence { generation, oldest_stamp };
    Ok(store.write(&[tables::fence().put(&fence)], clock.now_ms()).await?)
}
