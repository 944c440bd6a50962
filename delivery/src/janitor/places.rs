//! Removes an erased user's requests to join, their dismissals, and others' dismissals of them.

use serde::de::DeserializeOwned;
use tidings_protocol::{ConversationId, UserId};
use tidings_schema::{
    row::{Partition, Range},
    tables,
};

use super::{Result, submit_all};
use crate::{
    actor::Actor,
    features::{Command, dismissals::Dismiss, members::RemoveMembers},
    rule::In,
    service::DeliveryService,
};

const ROWS_PER_READ: usize = 1024;

pub async fn remove_all(delivery: &DeliveryService, user: &UserId) -> Result<()> {
    let withdraw = |group, _| In::new(group, RemoveMembers { users: vec![user.clone()] }).into();
    for_each(delivery, || tables::own_join_requests(user), withdraw).await?;
    let undo =
        |owner, conversation, person| Dismiss { owner, conversation, person, on: false }.into();
    for_each(delivery, || tables::dismissals(user), |id, person| undo(user.clone(), id, person))
        .await?;
    for_each(
        delivery,
        || tables::dismissed_by(user),
        |id, owner| undo(owner, id, Some(user.clone())),
    )
    .await
}

async fn for_each<T: DeserializeOwned>(
    delivery: &DeliveryService,
    partition: impl Fn() -> Partition<ConversationId, T>,
    command: impl Fn(ConversationId, T) -> Command,
) -> Result<()> {
    let mut after = None;
    loop {
        let rows =
            delivery.store.scan(partition(), Range::first(ROWS_PER_READ).above(after)).await?;
        after = rows.get(ROWS_PER_READ - 1).map(|(id, _)| *id);
        let commands = rows.into_iter().map(|(id, value)| command(id, value)).collect();
        submit_all(delivery, &Actor::SYSTEM, commands).await?;
        if after.is_none() {
            return Ok(());
        }
    }
}
