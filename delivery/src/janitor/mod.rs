//! The janitor runs background jobs: work that is too long for one commit. It submits commands to
//! lanes like any other caller. Every step can be repeated, so after a crash a job starts again.
//!
//! Each submission and each long read is a step of the [pacer](tidings_store::Pacer).

mod erase;
mod erase_rows;
mod history_changes;
mod lists;
mod places;
mod purge;
mod relations;
mod streams;
mod sweep;
mod tenant;
mod timelines;
mod uploads;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tidings_protocol::{ErrorCode, EventId, Tenant};
use tidings_schema::{
    IdParts,
    record::BackgroundJob,
    row::{Item, Range},
    tables,
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    task::JoinSet,
    time::sleep,
};

pub use self::sweep::history_retention_ms;
use crate::{
    actor::Actor,
    client::LaneClient,
    features::{Command, jobs::FinishJob},
    outcome::Outcome,
    service::DeliveryService,
};

const JOBS_AT_ONCE: usize = 8;
const COMMANDS_AT_ONCE: usize = 64;
/// A user's command waits for the commit that it joins, so beside live traffic a submission is small.
const COMMANDS_WHILE_BUSY: usize = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// Damage lasts until an operator repairs it.
const BACKOFF_AFTER_DAMAGE: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Store(#[from] tidings_store::Error),
    #[error(transparent)]
    Lane(#[from] tidings_protocol::Error),
}

impl Failure {
    fn is_damage(&self) -> bool {
        match self {
            Self::Store(cause) => matches!(cause, tidings_store::Error::Unreadable(_)),
            Self::Lane(cause) => *cause == tidings_protocol::Error::unreadable(),
        }
    }
}

type Result<T> = std::result::Result<T, Failure>;

/// Holds back an error about damaged rows, so that a job does all the steps that it can before it fails.
#[derive(Default)]
struct DeferredDamage(Option<Failure>);

impl DeferredDamage {
    fn defer<T>(&mut self, step: Result<T>) -> Result<Option<T>> {
        match step {
            Err(cause) if cause.is_damage() => {
                self.0 = Some(cause);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    fn into_result(self) -> Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}

/// `stored` has an id up to which all of the lane's jobs are in the store.
pub async fn run(delivery: Arc<DeliveryService>, lane: u16, mut stored: watch::Receiver<EventId>) {
    let (mut sweeper, mut running, mut after) =
        (JoinSet::new(), JoinSet::new(), EventId::default());
    if let Some(retention) = delivery.history_retention.filter(|_| lane == sweep::LANE) {
        let delivery = delivery.clone();
        sweeper.spawn(async move { sweep::keep_sweeping(&delivery, retention).await });
    }
    sweeper.spawn({
        let delivery = delivery.clone();
        async move { lists::keep_up(&delivery, lane).await }
    });
    sweeper.spawn({
        let delivery = delivery.clone();
        async move { streams::keep_watching(&delivery, lane).await }
    });
    let permits = Arc::new(Semaphore::new(JOBS_AT_ONCE));
    while let Some(jobs) = next_jobs(&delivery, lane, &mut stored, after).await {
        for id in jobs {
            let Ok(permit) = permits.clone().acquire_owned().await else { return };
            while running.try_join_next().is_some() {}
            running.spawn(run_to_completion(delivery.clone(), id, permit));
            after = id;
        }
    }
}

async fn run_to_completion(
    delivery: Arc<DeliveryService>,
    id: EventId,
    permit: OwnedSemaphorePermit,
) {
    let permit = Mutex::new(Some(permit));
    let attempt = || async {
        let mut damage = DeferredDamage::default();
        damage.defer(finish(&delivery, id, &permit).await)?;
        Ok(damage.into_result())
    };

    while let Err(cause) = retry_forever("finish a deletion", attempt).await {
        tracing::error!(job = %id, "a deletion or an erasure cannot finish: {cause}");
        // Give up the permit, so that later jobs do not wait for the repair.
        permit.lock().take();
        sleep(BACKOFF_AFTER_DAMAGE).await;
    }
}

/// Waits until at least one job is stored after `after`.
async fn next_jobs(
    delivery: &DeliveryService,
    lane: u16,
    stored: &mut watch::Receiver<EventId>,
    mut after: EventId,
) -> Option<Vec<EventId>> {
    loop {
        let through = *stored.wait_for(|stored| *stored > after).await.ok()?;
        let range = Range::first(JOBS_AT_ONCE).above(Some(after)).through(through);
        let partition = tables::background_jobs(lane).key;
        let read = || async { Ok(delivery.store.scan_bytes(&partition, range.clone()).await?) };
        let rows = retry_forever("read its background jobs", read).await;
        let jobs: Vec<_> = rows.into_iter().filter_map(|(id, _)| Item::from_part(id)).collect();
        if !jobs.is_empty() {
            return Some(jobs);
        }
        after = through;
    }
}

async fn finish(
    delivery: &DeliveryService,
    id: EventId,
    permit: &Mutex<Option<OwnedSemaphorePermit>>,
) -> Result<()> {
    match delivery.store.get(tables::background_jobs(id.lane()).at(id)).await? {
        Some(BackgroundJob::Purge(conversation)) => purge::purge(delivery, conversation).await?,
        Some(BackgroundJob::PurgeReactions { channel, seq, full_pages }) => {
            purge::reactions(delivery, channel, seq, full_pages).await?
        }
        Some(BackgroundJob::Erase(name)) => {
            match Tenant::of_account(&name).filter(|_| delivery.dataset.has_tenants()) {
                Some(tenant) => {
                    // It waits for its users' jobs, which need the permits.
                    permit.lock().take();
                    tenant::erase(delivery, &tenant, id).await?
                }
                None => erase::erase(delivery, &name, id).await?,
            }
        }
        None => return Ok(()),
    }
    submit(delivery, FinishJob { id }).await.map(drop)
}

async fn retry_forever<T, F: Future<Output = Result<T>>>(what: &str, attempt: impl Fn() -> F) -> T {
    let mut backoff = FIRST_BACKOFF;
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(cause) if backoff == LONGEST_BACKOFF => {
                tracing::warn!("a lane cannot {what}: {cause}")
            }
            Err(cause) => tracing::debug!("a lane cannot {what}: {cause}"),
        }
        sleep(backoff).await;
        backoff = (backoff * 2).min(LONGEST_BACKOFF);
    }
}

/// Returns whether the last command has more to do. `not_found` counts as success, because it means
/// that the thing is already deleted.
async fn submit_all(
    delivery: &DeliveryService,
    actor: &Actor,
    commands: Vec<Command>,
) -> Result<bool> {
    let (mut has_more, mut damage) = (false, DeferredDamage::default());
    let lanes = LaneClient::new(&delivery.bus, delivery.dataset.lanes);
    let (pacer, mut commands) = (delivery.store.pacer(), commands.into_iter());
    while commands.len() > 0 {
        let count = if pacer.is_busy() { COMMANDS_WHILE_BUSY } else { COMMANDS_AT_ONCE };
        let commands = commands.by_ref().take(count).collect();
        for outcome in pacer.step(lanes.commit(actor, commands)).await {
            has_more = match outcome {
                Err(error) if error.code == ErrorCode::NotFound => false,
                outcome => damage.defer(outcome.map_err(Into::into))? == Some(Outcome::More),
            };
        }
    }
    damage.into_result().map(|()| has_more)
}

async fn submit(delivery: &DeliveryService, command: impl Into<Command>) -> Result<bool> {
    submit_all(delivery, &Actor::SYSTEM, vec![command.into()]).await
}
