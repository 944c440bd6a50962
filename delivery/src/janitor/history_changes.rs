//! Removes who joined, left or renamed from histories: for an erased user, or with the messages.

use std::ops;

use tidings_protocol::{ConversationId, EventId, UserId};
use tidings_schema::{
    ids,
    row::Range,
    tables::{self, HISTORY_BUCKET},
};

use super::{Result, submit_all};
use crate::{
    actor::Actor,
    features::history_changes::{EraseFromChange, PurgeChange},
    service::DeliveryService,
};

/// A change can name a thousand users.
const CHANGES_AT_ONCE: usize = 16;

pub async fn erase(
    delivery: &DeliveryService,
    user: &UserId,
    time_buckets: ops::Range<u32>,
) -> Result<()> {
    for bucket in time_buckets {
        let mut after = None;
        loop {
            let page = Range::first(CHANGES_AT_ONCE).above(after);
            let named = delivery.store.scan(tables::named_in(user, bucket), page).await?;
            after = named.get(CHANGES_AT_ONCE - 1).map(|(id, _)| *id);
            let erase = |(_, location)| EraseFromChange { user: user.clone(), location }.into();
            submit_all(delivery, &Actor::SYSTEM, named.into_iter().map(erase).collect()).await?;
            if after.is_none() {
                break;
            }
        }
    }
    Ok(())
}

/// Deletes the changes that come before the conversation's floor. Call it before the messages are
/// purged, because it starts where their purge stands.
pub async fn purge(delivery: &DeliveryService, conversation: ConversationId) -> Result<()> {
    let DeliveryService { store, dataset, .. } = delivery;
    // Read first, so that it lies before any group that is created again under this id.
    let now = store.checkpoint(dataset, dataset.lanes.of_conversation(conversation)).await?.last_id;
    let head = store.state(conversation).await?.head;
    // The changes that follow the floor's own message go only with a deleted conversation.
    let gone_through =
        store.get(tables::info(conversation)).await?.map_or(now, |info| info.recreated);
    let mut first = head.purged;
    while first <= head.floor {
        let last = head.floor.min((first + 1).next_multiple_of(HISTORY_BUCKET) - 1);
        let end = tables::change_place(
            last,
            if last == head.floor { gone_through } else { EventId(u64::MAX) },
        );
        purge_places(delivery, conversation, first, end).await?;
        first = last + 1;
    }
    Ok(())
}

/// Deletes the changes from before `unix_ms` that follow the message `floor`. They may be old
/// although no later message is, as in a group that has gone quiet.
pub async fn expire(
    delivery: &DeliveryService,
    conversation: ConversationId,
    floor: u64,
    unix_ms: u64,
) -> Result<()> {
    let end = tables::change_place(floor, ids::first_id_at(unix_ms));
    purge_places(delivery, conversation, floor, end).await
}

/// Deletes the changes from the message `first` on, up to the place `end` of the same partition.
async fn purge_places(
    delivery: &DeliveryService,
    conversation: ConversationId,
    first: u64,
    end: u64,
) -> Result<()> {
    let store = &delivery.store;
    let mut from = Some(tables::change_place(first, EventId::default()));
    while let Some(start) = from {
        let page = Range::first(CHANGES_AT_ONCE).from(start).through(end);
        let read = store.scan(tables::history_changes(conversation, first), page);
        let changes = store.pacer().step(read).await?;
        from = changes.get(CHANGES_AT_ONCE - 1).map(|(place, _)| place + 1);
        let purges =
            changes.iter().map(|(_, change)| PurgeChange(change.location(conversation)).into());
        submit_all(delivery, &Actor::SYSTEM, purges.collect()).await?;
    }
    Ok(())
}
