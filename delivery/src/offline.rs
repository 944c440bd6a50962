//! Erasing users in data that no node is using, with the same lanes and janitor as a node runs.

use std::{sync::Arc, time::Duration};

use tidings_bus::{Bus, Node, Role};
use tidings_idgen::Clock;
use tidings_protocol::UserId;
use tidings_schema::{Dataset, row::Range, tables};
use tidings_store::Store;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{
    actor::Actor, client::LaneClient, features::erasure::BeginErasure, service::DeliveryService,
};

const USERS_AT_ONCE: usize = 256;
const POLL: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum OfflineError {
    #[error(transparent)]
    Store(#[from] tidings_store::Error),
    #[error(transparent)]
    Refused(#[from] tidings_protocol::Error),
    #[error("a lane could not commit")]
    Lane,
}

/// Returns once these erasures, and all other background jobs, are finished. It sends no webhooks.
///
/// There is no journal. So after an error a commit may be half applied, and the data must not be
/// used; after success, a cluster's journals must be restarted.
pub async fn erase_offline(
    store: &Store,
    dataset: Dataset,
    clock: Clock,
    users: &[UserId],
) -> Result<(), OfflineError> {
    let checkpoints = store.checkpoints(&dataset).await?;
    let keep_ms = checkpoints.iter().filter_map(|lane| lane.retention.keep_ms()).max();
    let lanes = dataset.lanes;
    let bus = Bus::in_process(Node { roles: Role::ALL.into(), ..Node::default() });
    let retention = Duration::from_millis(keep_ms.unwrap_or(u64::MAX));
    let delivery = Arc::new(DeliveryService::standalone(&bus, store, dataset, clock, retention));
    let stop = CancellationToken::new();
    let running = bus.own(Role::Delivery, lanes, stop.clone(), |lease| delivery.serve(lease));
    let erasing = async {
        let _stop = stop.clone().drop_guard();
        erase(&delivery, users).await
    };
    let ((), outcome) = tokio::join!(running, erasing);
    // Wait for the janitors, which end a moment after their lanes, because the caller may be about to close the store.
    while Arc::strong_count(&delivery) > 1 {
        sleep(POLL).await;
    }
    outcome.and_then(|()| check_lanes(&delivery))
}

async fn erase(delivery: &DeliveryService, users: &[UserId]) -> Result<(), OfflineError> {
    let DeliveryService { bus, store, dataset, .. } = delivery;
    for users in users.chunks(USERS_AT_ONCE) {
        let commands =
            users.iter().map(|user| BeginErasure { user: user.clone(), revoke_before: 0 }.into());
        for outcome in
            LaneClient::new(bus, dataset.lanes).commit(&Actor::SYSTEM, commands.collect()).await
        {
            outcome?;
        }
    }
    // Check the lanes twice, because an erasure can add a job to one that the first round has passed.
    for lane in dataset.lanes.all().chain(dataset.lanes.all()) {
        while !store.scan(tables::background_jobs(lane), Range::first(1)).await?.is_empty() {
            check_lanes(delivery)?;
            sleep(POLL).await;
        }
    }
    Ok(())
}

fn check_lanes(delivery: &DeliveryService) -> Result<(), OfflineError> {
    if delivery.metrics.failures.get() == 0 { Ok(()) } else { Err(OfflineError::Lane) }
}
