//! Steps of an erasure that go through all the rows of a partition.

use futures_util::{StreamExt, TryStreamExt, stream};

use tidings_protocol::{ConversationId, UserId};
use tidings_schema::{
    row::{Key, Part, PartType, PartitionKey, Range},
    tables,
};

use super::{Result, submit_all};
use crate::{
    actor::Actor, features::erasure::EraseFromRevision, rule::In, service::DeliveryService,
};

const CONCURRENT_READS: usize = 8;
const ROWS_AT_ONCE: usize = 256;

/// Removes the user's name and reactions from the kept revisions of these messages.
pub(super) async fn erase_from_revisions(
    delivery: &DeliveryService,
    user: &UserId,
    conversation: ConversationId,
    seqs: Vec<u64>,
) -> Result<()> {
    let naming_the_user = |seq| async move {
        let (mut commands, mut after) = (Vec::new(), None);
        loop {
            let page = Range::first(ROWS_AT_ONCE).above(after);
            let read = delivery.store.scan(tables::revisions(conversation, seq), page);
            let kept = delivery.store.pacer().step(read).await?;
            after = kept.get(ROWS_AT_ONCE - 1).map(|(id, _)| *id);
            for (id, _) in kept.iter().filter(|(_, old)| old.names(user)) {
                let erase = EraseFromRevision { user: user.clone(), seq, id: *id };
                commands.push(In::new(conversation, erase).into());
            }
            if after.is_none() {
                return tidings_store::Result::Ok(commands);
            }
        }
    };
    let found = stream::iter(seqs).map(naming_the_user).buffered(CONCURRENT_READS);
    submit_all(delivery, &Actor::SYSTEM, found.try_concat().await?).await.map(drop)
}

/// Deletes every row of a partition.
pub(super) async fn empty(delivery: &DeliveryService, partition: PartitionKey) -> Result<()> {
    let DeliveryService { store, clock, .. } = delivery;
    let delete = |item| Key { partition: partition.clone(), item }.delete();
    if partition.table.shape().item.r#type == PartType::None {
        store.write(&[delete(Part::None)], clock.now_ms()).await?;
        return Ok(());
    }
    let mut after = None;
    loop {
        let page = Range::first(ROWS_AT_ONCE).above(after);
        let delete_page = async {
            let rows = store.backend().scan(partition.clone(), page).await?;
            let last = rows.get(ROWS_AT_ONCE - 1).map(|(item, _)| item.clone());
            let deletes: Vec<_> = rows.into_iter().map(|(item, _)| delete(item)).collect();
            store.write(&deletes, clock.now_ms()).await.map(|()| last)
        };
        after = store.pacer().step(delete_page).await?;
        if after.is_none() {
            return Ok(());
        }
    }
}
