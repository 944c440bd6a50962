//! Shuts out nodes that are paused or cut off, which no check for running nodes can see.
//!
//! Each function runs under the cluster's lock.

use tidings_bus::{MESSAGE_VERSION, Nats};
use tidings_idgen::Clock;
use tidings_schema::{Dataset, Fence, tables};
use tidings_store::Store;

use crate::cluster::nats_error;

/// Deletes the journals, and begins a generation, in which no earlier node is heard. The caller then
/// opens an epoch, which stops such a node when it wakes.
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
    let fence = Fence { generation, oldest_stamp, message_version: MESSAGE_VERSION };
    Ok(store.write(&[tables::fence().put(&fence)], clock.now_ms()).await?)
}

/// The first node of another release opens an epoch. A node of the last release that wakes then
/// takes over no lane, and exits.
pub async fn dismiss_other_releases(
    nats: &Nats,
    store: &Store,
    dataset: Dataset,
    clock: Clock,
) -> anyhow::Result<Dataset> {
    let fence = store.fence().await?;
    if fence.message_version == MESSAGE_VERSION {
        return Ok(dataset);
    }
    nats.check_that_no_other_release_runs().await.map_err(nats_error)?;
    let dataset = store.dismiss_nodes(dataset, clock.now_ms()).await?;
    let fence = Fence { message_version: MESSAGE_VERSION, ..fence };
    store.write(&[tables::fence().put(&fence)], clock.now_ms()).await?;
    Ok(dataset)
}
