//! Work that is too long for one commit. It asks lanes for steps as anybody else does, and every
//! step may be repeated, so after a crash or a failover it simply begins again.

mod erase;
mod purge;
mod relations;
mod sweep;

use std::{sync::Arc, time::Duration};

use tidings_bus::messages::lane::{Act, Actor, Command, Outcome, Target};
use tidings_protocol::{ConversationId, ErrorCode, EventId};
use tidings_schema::{record::Chore, row::Range, tables};
use tokio::{sync::watch, task::JoinSet, time::sleep};

use crate::Delivery;

const CHORES_AT_ONCE: usize = 8;
/// Others get their turns at the lane in between.
const COMMANDS_AT_ONCE: usize = 64;
const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Store(#[from] tidings_store::Error),
    #[error(transparent)]
    Lane(#[from] tidings_protocol::Error),
}

type Result<T> = std::result::Result<T, Failure>;

/// `stored` has an id up to which all of the lane's chores are in the store.
pub async fn run(delivery: Arc<Delivery>, lane: u16, mut stored: watch::Receiver<EventId>) {
    let (mut sweeper, mut running, mut after) =
        (JoinSet::new(), JoinSet::new(), EventId::default());
    if let Some(retention) = delivery.history_retention.filter(|_| lane == 0) {
        let delivery = delivery.clone();
        sweeper.spawn(async move { sweep::keep_sweeping(&delivery, retention).await });
    }
    while let Some(chores) = next_chores(&delivery, lane, &mut stored, after).await {
        for (id, chore) in chores {
            if running.len() >= CHORES_AT_ONCE {
                running.join_next().await;
            }
            let delivery = delivery.clone();
            running.spawn(async move {
                persist("finish a deletion", || finish(&delivery, id, &chore)).await
            });
            after = id;
        }
    }
}

/// Waits for at least one.
async fn next_chores(
    delivery: &Delivery,
    lane: u16,
    stored: &mut watch::Receiver<EventId>,
    mut after: EventId,
) -> Option<Vec<(EventId, Chore)>> {
    loop {
        let through = *stored.wait_for(|stored| *stored > after).await.ok()?;
        let range = Range::first(CHORES_AT_ONCE).above(Some(after)).through(through);
        let read = || async { Ok(delivery.store.scan(tables::chores(lane), range.clone()).await?) };
        let chores = persist("read its chores", read).await;
        if !chores.is_empty() {
            return Some(chores);
        }
        after = through;
    }
}

async fn finish(delivery: &Delivery, id: EventId, chore: &Chore) -> Result<()> {
    match chore {
        Chore::Purge(conversation) => purge::purge(delivery, *conversation).await?,
        Chore::PurgeReactions { channel, seq, full_pages } => {
            purge::reactions(delivery, *channel, *seq, *full_pages).await?
        }
        Chore::Erase(user) => erase::erase(delivery, user, id).await?,
    }
    ask(delivery, &Actor::SYSTEM, vec![Command::Finish(id)]).await.map(drop)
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

fn within(conversation: ConversationId, act: Act) -> Command {
    Command::In(Target { conversation, peer: None }, act)
}

/// Whether the last command has more to do. What is not found has been deleted, which is the aim.
async fn ask(delivery: &Delivery, actor: &Actor, commands: Vec<Command>) -> Result<bool> {
    let mut has_more = false;
    for commands in commands.chunks(COMMANDS_AT_ONCE) {
        for outcome in delivery.bus.commit(delivery.dataset.lanes, actor, commands.into()).await {
            has_more = match outcome {
                Err(error) if error.code == ErrorCode::NotFound => false,
                outcome => outcome? == Outcome::More,
            };
        }
    }
    Ok(has_more)
}

async fn ask_in(delivery: &Delivery, conversation: ConversationId, act: Act) -> Result<bool> {
    ask(delivery, &Actor::SYSTEM, vec![within(conversation, act)]).await
}
