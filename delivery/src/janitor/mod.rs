//! Work that is too long for one commit. It asks lanes for steps as anybody else does, and every
//! step may be repeated, so after a crash or a failover it simply begins again.

mod erase;
mod purge;
mod relations;
mod sweep;

use std::{sync::Arc, time::Duration};

use tidings_protocol::{ErrorCode, EventId};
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

use crate::{
    actor::Actor,
    client::LaneClient,
    features::{Command, jobs::FinishJob},
    outcome::Outcome,
    service::DeliveryService,
};

const CHORES_AT_ONCE: usize = 8;
/// Others get their turns at the lane in between.
const COMMANDS_AT_ONCE: usize = 64;
const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(30);
/// Damage lasts until an operator repairs it.
const REST_AFTER_DAMAGE: Duration = Duration::from_secs(600);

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

/// Lets a job do all the steps that it can, and fail at its end if one met damage.
#[derive(Default)]
struct Skipped(Option<Failure>);

impl Skipped {
    fn on_damage<T>(&mut self, step: Result<T>) -> Result<Option<T>> {
        match step {
            Err(cause) if cause.is_damage() => {
                self.0 = Some(cause);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    fn none(self) -> Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}

/// `stored` has an id up to which all of the lane's chores are in the store.
pub async fn run(delivery: Arc<DeliveryService>, lane: u16, mut stored: watch::Receiver<EventId>) {
    let (mut sweeper, mut running, mut after) =
        (JoinSet::new(), JoinSet::new(), EventId::default());
    if let Some(retention) = delivery.history_retention.filter(|_| lane == 0) {
        let delivery = delivery.clone();
        sweeper.spawn(async move { sweep::keep_sweeping(&delivery, retention).await });
    }
    let places = Arc::new(Semaphore::new(CHORES_AT_ONCE));
    while let Some(chores) = next_chores(&delivery, lane, &mut stored, after).await {
        for id in chores {
            let Ok(place) = places.clone().acquire_owned().await else { return };
            while running.try_join_next().is_some() {}
            running.spawn(see_through(delivery.clone(), id, place));
            after = id;
        }
    }
}

async fn see_through(delivery: Arc<DeliveryService>, id: EventId, place: OwnedSemaphorePermit) {
    let attempt = || async {
        let mut skipped = Skipped::default();
        skipped.on_damage(finish(&delivery, id).await)?;
        Ok(skipped.none())
    };
    let mut place = Some(place);
    while let Err(cause) = persist("finish a deletion", attempt).await {
        tracing::error!(chore = %id, "a deletion or an erasure cannot finish: {cause}");
        // The chores behind it must not wait for the repair.
        place.take();
        sleep(REST_AFTER_DAMAGE).await;
    }
}

/// Waits for at least one.
async fn next_chores(
    delivery: &DeliveryService,
    lane: u16,
    stored: &mut watch::Receiver<EventId>,
    mut after: EventId,
) -> Option<Vec<EventId>> {
    loop {
        let through = *stored.wait_for(|stored| *stored > after).await.ok()?;
        let range = Range::first(CHORES_AT_ONCE).above(Some(after)).through(through);
        let partition = tables::background_jobs(lane).key;
        let read = || async { Ok(delivery.store.scan_bytes(&partition, range.clone()).await?) };
        let rows = persist("read its chores", read).await;
        let chores: Vec<_> = rows.into_iter().filter_map(|(id, _)| Item::from_part(id)).collect();
        if !chores.is_empty() {
            return Some(chores);
        }
        after = through;
    }
}

async fn finish(delivery: &DeliveryService, id: EventId) -> Result<()> {
    match delivery.store.get(tables::background_jobs(id.lane()).at(id)).await? {
        Some(BackgroundJob::Purge(conversation)) => purge::purge(delivery, conversation).await?,
        Some(BackgroundJob::PurgeReactions { channel, seq, full_pages }) => {
            purge::reactions(delivery, channel, seq, full_pages).await?
        }
        Some(BackgroundJob::Erase(user)) => erase::erase(delivery, &user, id).await?,
        None => return Ok(()),
    }
    ask_one(delivery, FinishJob { id }).await.map(drop)
}

async fn persist<T, F: Future<Output = Result<T>>>(what: &str, attempt: impl Fn() -> F) -> T {
    let mut rest = FIRST_REST;
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(cause) if rest == LONGEST_REST => tracing::warn!("a lane cannot {what}: {cause}"),
            Err(cause) => tracing::debug!("a lane cannot {what}: {cause}"),
        }
        sleep(rest).await;
        rest = (rest * 2).min(LONGEST_REST);
    }
}

/// Whether the last command has more to do. What is not found has been deleted, which is the aim.
async fn ask(delivery: &DeliveryService, actor: &Actor, commands: Vec<Command>) -> Result<bool> {
    let (mut has_more, mut skipped) = (false, Skipped::default());
    for commands in commands.chunks(COMMANDS_AT_ONCE) {
        for outcome in LaneClient::new(&delivery.bus, delivery.dataset.lanes)
            .commit(actor, commands.into())
            .await
        {
            has_more = match outcome {
                Err(error) if error.code == ErrorCode::NotFound => false,
                outcome => skipped.on_damage(outcome.map_err(Into::into))? == Some(Outcome::More),
            };
        }
    }
    skipped.none().map(|()| has_more)
}

async fn ask_one(delivery: &DeliveryService, command: impl Into<Command>) -> Result<bool> {
    ask(delivery, &Actor::SYSTEM, vec![command.into()]).await
}
