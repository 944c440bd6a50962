//! Keeps the snapshots of the lists of a lane's users close to their inboxes. None of this is
//! needed for a right answer, so a request that fails or finds no room is dropped.

mod index;
mod queue;

use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};
use tidings_bus::messages::lane::ListUpkeep;
use tidings_protocol::UserId;
use tidings_schema::{Cursor, lists::Upkeep, tables};
use tidings_store::{Tail, UnlessUnreadable};
use tokio::time::{Instant, sleep, sleep_until};

use self::queue::{Queue, Wanted};
use super::Result;
use crate::{
    actor::Actor,
    client::LaneClient,
    features::{
        Command,
        lists::{Owner, StoreSets},
    },
    service::DeliveryService,
};

const USERS_AT_ONCE: usize = 4;
/// The events of one fold.
const FOLDED_AT_ONCE: usize = 8192;
/// A reader starts again if two folds change the same conversation during its read.
const REST_AFTER_FOLD: Duration = Duration::from_millis(250);

/// Where a snapshot stands after a turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Idle,
    /// It is worth another look soon, since a burst may have ended with a tail left over.
    Active,
    Behind,
}

pub async fn keep_up(delivery: &DeliveryService, lane: u16) {
    let mut requests = delivery.bus.subscribe::<ListUpkeep>();
    let (mut queue, mut running) = (Queue::default(), FuturesUnordered::new());
    loop {
        while running.len() < USERS_AT_ONCE
            && let Some((user, wanted)) = queue.start(Instant::now())
        {
            running.push(turn(delivery, user, wanted));
        }
        let due = queue.next_look().filter(|_| running.len() < USERS_AT_ONCE);
        tokio::select! {
            biased;
            Some((user, progress)) = running.next() => {
                queue.finish(&user);
                match progress {
                    Progress::Idle => {}
                    Progress::Active => queue.look_again(user, Instant::now()),
                    Progress::Behind => queue.push(user, Upkeep::Fold),
                }
            }
            request = requests.recv() => {
                let Some(request) = request else { return };
                if delivery.dataset.lanes.of_user(&request.user) == lane {
                    queue.push(request.user.clone(), request.upkeep);
                }
            }
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
        }
    }
}

async fn turn(delivery: &DeliveryService, user: UserId, wanted: Wanted) -> (UserId, Progress) {
    let progress = update(delivery, &user, &wanted).await;
    if !matches!(progress, Ok(Progress::Idle | Progress::Behind)) {
        sleep(REST_AFTER_FOLD).await;
    }
    let progress = progress.unwrap_or_else(|cause| {
        tracing::debug!("cannot update the snapshots of a user's lists: {cause}");
        Progress::Idle
    });
    (user, progress)
}

async fn update(delivery: &DeliveryService, user: &UserId, wanted: &Wanted) -> Result<Progress> {
    let store = &delivery.store;
    // Most requests are for users who have no snapshot and need none.
    if wanted.iter().all(|upkeep| *upkeep == Upkeep::Fold) {
        let roots = [tables::list_index(user).key, tables::list_sets(user).key];
        if store.get_bytes(&roots).await?.iter().all(|root| matches!(root, Ok(None))) {
            return Ok(Progress::Idle);
        }
    }
    let access = store.get(tables::access(user)).await?.unwrap_or_default();
    let Some(committed) = store.committed().await?.filter(|_| !access.erasing) else {
        return Ok(Progress::Idle);
    };
    let owner = Owner { user: user.clone(), erased_at: access.erased_at };
    let (sets, index) = tokio::join!(
        update_sets(delivery, &owner, &committed, wanted.contains(&Upkeep::SnapshotSets)),
        index::update(delivery, &owner, &committed, wanted),
    );
    Ok(sets?.max(index?))
}

async fn update_sets(
    delivery: &DeliveryService,
    owner: &Owner,
    committed: &Cursor,
    is_wanted: bool,
) -> Result<Progress> {
    let (store, user) = (&delivery.store, &owner.user);
    let stored = store.get(tables::list_sets(user)).await.unless_unreadable()?.flatten();
    let tail = match &stored {
        Some(sets) => store.tail(user, &sets.cursor, FOLDED_AT_ONCE).await.unless_unreadable()?,
        None => None,
    };
    let (folded, cursor, progress) = match stored.zip(tail.flatten()) {
        Some((_, tail)) if !tail.is_worth_folding => return Ok(Progress::Idle),
        Some((mut sets, tail)) => {
            let (cursor, progress) = (tail.end(committed), progress_after(&tail));
            if cursor == sets.cursor {
                return Ok(Progress::Active);
            }
            tail.events.into_iter().for_each(|event| sets.note(event));
            (Some(sets), cursor, progress)
        }
        None if is_wanted => (None, committed.clone(), Progress::Active),
        None => return Ok(Progress::Idle),
    };
    let sets = store.snapshot_sets(user, folded, cursor).await?;
    submit(delivery, StoreSets { owner: owner.clone(), sets }).await?;
    delivery.metrics.list_snapshots.inc();
    Ok(progress)
}

fn progress_after(tail: &Tail) -> Progress {
    if tail.is_whole() { Progress::Active } else { Progress::Behind }
}

/// This is not paced like other background work, because it must keep up with live traffic.
async fn submit(delivery: &DeliveryService, command: impl Into<Command>) -> Result<()> {
    let lanes = LaneClient::new(&delivery.bus, delivery.dataset.lanes);
    Ok(lanes.commit_one(&Actor::SYSTEM, command).await.map(drop)?)
}
