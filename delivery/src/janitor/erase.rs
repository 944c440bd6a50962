//! Erases a user. A row that points to more of their data is deleted only after that data, so an
//! interrupted erasure finds the rest when it starts again.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};

use tidings_protocol::{ConversationId, EventId, Kind, UserId};
use tidings_schema::{
    IdParts,
    ids::kind_of,
    record::{Author, Message},
    tables,
};
use tidings_store::{UnlessUnreadable, UserConversation};

use super::{
    DeferredDamage, Result,
    erase_rows::{empty, erase_from_revisions},
    history_changes, places,
    purge::purge,
    relations, submit, submit_all, timelines, uploads,
};
use crate::{
    actor::Actor,
    features::{
        erasure::{EraseFromDirect, EraseFromMessage, FinishErasure, ForgetWrittenIn},
        lists::ForgetSnapshots,
        members::RemoveMembers,
        push::{UnregisterDevices, Which},
    },
    rule::In,
    service::DeliveryService,
};

/// Longer than a gateway takes to close the user's connections and give up on their last commands.
const IN_FLIGHT_MS: u64 = 10_000;
const CONCURRENT_READS: usize = 8;
const CONVERSATIONS_PER_READ: usize = 256;
const CONVERSATIONS_AT_ONCE: usize = 16;

const READ_PAST_DAMAGE: u64 = 256;

/// `began` is the id of the job.
pub async fn erase(delivery: &DeliveryService, user: &UserId, began: EventId) -> Result<()> {
    let DeliveryService { store, dataset, .. } = delivery;
    // The erasure may have finished just before a crash, and the name may be in use again.
    if !store.get(tables::access(user)).await?.is_some_and(|access| access.erasing) {
        return Ok(());
    }
    let mut damage = DeferredDamage::default();
    let wait = until_quiet(delivery, began);
    if !wait.is_zero() {
        let quiet = tokio::time::sleep(wait);
        damage.defer(leave_all(delivery, user).await)?;
        quiet.await;
    }
    damage.defer(leave_all(delivery, user).await)?;
    damage.defer(relations::remove_all(delivery, user).await)?;
    damage.defer(places::remove_all(delivery, user).await)?;
    damage.defer(uploads::remove_all(delivery, user).await)?;

    let devices = UnregisterDevices { user: user.clone(), which: Which::All };
    damage.defer(submit(delivery, devices).await)?;
    submit(delivery, ForgetSnapshots { user: user.clone() }).await?;

    // No lane reads or overwrites these rows, so they are deleted directly, past the journal.
    let last = store.checkpoints(dataset).await?.into_iter().map(|lane| lane.last_id).max();
    let first_bucket = tables::time_bucket(dataset.created).saturating_sub(1);
    let time_buckets = first_bucket..tables::time_bucket(last.unwrap_or(began)) + 1;
    damage.defer(history_changes::erase(delivery, user, time_buckets.clone()).await)?;
    damage.defer(timelines::erase(delivery, user, last.unwrap_or(began)).await)?;
    for partition in tables::swept_partitions(user, time_buckets) {
        damage.defer(empty(delivery, partition).await)?;
    }
    damage.into_result()?;
    delivery.backup_hold.ended().await;
    submit(delivery, FinishErasure { user: user.clone() }).await?;
    tracing::info!(job = %began, "a user is erased");
    Ok(())
}

/// The time until no command from before the job `began` can still arrive.
pub fn until_quiet(delivery: &DeliveryService, began: EventId) -> Duration {
    let quiet_ms = (began.unix_ms() + IN_FLIGHT_MS).saturating_sub(delivery.clock.now_ms());
    Duration::from_millis(quiet_ms.min(IN_FLIGHT_MS))
}

/// Takes the user out of every conversation.
async fn leave_all(delivery: &DeliveryService, user: &UserId) -> Result<()> {
    let (store, mut damage, mut from) = (&delivery.store, DeferredDamage::default(), None);
    loop {
        let conversations;
        let read = store.conversations_of(user, from, CONVERSATIONS_PER_READ);
        (conversations, from) = store.pacer().step(read).await?;
        let mut leaving = stream::iter(conversations)
            .map(|(conversation, participation)| leave(delivery, user, conversation, participation))
            .buffer_unordered(CONVERSATIONS_AT_ONCE);
        while let Some(left) = leaving.next().await {
            damage.defer(left)?;
        }
        if from.is_none() {
            return damage.into_result();
        }
    }
}

async fn leave(
    delivery: &DeliveryService,
    user: &UserId,
    conversation: ConversationId,
    participation: UserConversation,
) -> Result<()> {
    let (store, pacer) = (&delivery.store, delivery.store.pacer());
    match (participation.membership, kind_of(conversation)) {
        (None, _) => {}
        (Some(_), Kind::Direct) => {
            let only_theirs_through = only_theirs_through(delivery, user, conversation).await?;
            let erase = EraseFromDirect { user: user.clone(), only_theirs_through };
            submit(delivery, In::new(conversation, erase)).await?;
            // If that deleted the conversation, its rows must be gone before the erasure ends.
            purge(delivery, conversation).await?;
        }
        (Some(_), _) => {
            let remove = RemoveMembers { users: vec![user.clone()] };
            submit(delivery, In::new(conversation, remove)).await?;
        }
    }
    // Read this only now, because the user may have written until the moment of leaving.
    let Some(last) = store.get(tables::written_in(user).at(conversation)).await? else {
        return Ok(());
    };
    let mut first = store.state(conversation).await?.head.floor + 1;
    let lane = delivery.dataset.lanes.of_conversation(conversation);
    let retention = store.checkpoint(&delivery.dataset, lane).await?.retention;
    let mut damage = DeferredDamage::default();
    while first <= last {
        let messages;
        let read = readable_from(delivery, conversation, first, &mut damage);
        (messages, first) = pacer.step(read).await?;
        let reactions = pacer.step(store.reactions_by(user, conversation, &messages)).await?;
        let (mut commands, mut revised, mut others_revised) = (Vec::new(), Vec::new(), Vec::new());
        for ((seq, message), reactions) in messages.iter().zip(reactions) {
            let is_own = message.from.user() == Some(user);
            // A later message is addressed to a new user of the same name.
            let is_to_them = message.to.as_ref() == Some(user) && *seq <= last;
            if is_own || is_to_them || !reactions.is_empty() {
                let erase = EraseFromMessage { user: user.clone(), seq: *seq };
                commands.push(In::new(conversation, erase).into());
            }
            if kind_of(conversation) != Kind::Group {
                continue;
            }
            let revisions_expire = retention.expiry_ms(message.revised.unix_ms());
            let may_have_revisions =
                message.rev > 0 && revisions_expire.is_none_or(|at| at > delivery.clock.now_ms());
            // An interrupted attempt may have erased the sender but left the revisions.
            if is_own || message.from == Author::Erased {
                revised.push(tables::revisions(conversation, *seq).key);
            } else if may_have_revisions || !reactions.is_empty() || message.names(user) {
                // Removing a reaction or a reply can itself keep a revision that has it.
                others_revised.push(*seq);
            }
        }
        damage.defer(submit_all(delivery, &Actor::SYSTEM, commands).await)?;
        let emptied = stream::iter(revised).map(|partition| empty(delivery, partition));
        damage.defer(emptied.buffer_unordered(CONCURRENT_READS).try_collect::<()>().await)?;
        damage.defer(erase_from_revisions(delivery, user, conversation, others_revised).await)?;
    }
    damage.into_result()?;
    delivery.backup_hold.ended().await;
    submit(delivery, ForgetWrittenIn { user: user.clone(), conversation }).await.map(drop)
}

/// Returns a page of messages from `first` on, without the damaged ones, and the next page's `seq`.
async fn readable_from(
    delivery: &DeliveryService,
    conversation: ConversationId,
    first: u64,
    damage: &mut DeferredDamage,
) -> Result<(Vec<(u64, Message)>, u64)> {
    let page = delivery.store.history_from(conversation, first).await;
    if let Some(page) = damage.defer(page.map_err(Into::into))? {
        return Ok(page);
    }
    let seqs = first..first + READ_PAST_DAMAGE;
    let slots: Vec<_> = seqs.clone().map(|seq| tables::message(conversation, seq)).collect();
    let each = seqs.clone().zip(delivery.store.get_each(slots).await?);
    Ok((each.filter_map(|(seq, message)| Some((seq, message.ok()??))).collect(), seqs.end))
}

/// Returns the last `seq` if the conversation has no message left from anybody else.
async fn only_theirs_through(
    delivery: &DeliveryService,
    user: &UserId,
    conversation: ConversationId,
) -> Result<Option<u64>> {
    let head = delivery.store.state(conversation).await?.head;
    let mut first = head.floor + 1;
    while first <= head.seq {
        let page =
            delivery.store.pacer().step(delivery.store.history_from(conversation, first)).await;
        let Some((messages, next)) = page.unless_unreadable()? else { return Ok(None) };
        first = next;
        if messages.iter().any(|(_, one)| !one.is_deleted() && one.from.user() != Some(user)) {
            return Ok(None);
        }
    }
    Ok(Some(head.seq))
}
