//! Deletes the rows that a conversation's floor hides, a deleted channel's follows, and a deleted
//! post's reactions.

use tidings_protocol::{ConversationId, Kind};
use tidings_schema::ids::kind_of;

use super::{Result, submit, submit_all};
use crate::{
    actor::Actor,
    features::{
        deletion::{EvictFollowers, Purge},
        reactions::PurgeReactions,
    },
    rule::In,
    service::DeliveryService,
};

const EVICTED_AT_ONCE: usize = 256;
const EVICTED_WHILE_BUSY: usize = 32;

pub async fn purge(delivery: &DeliveryService, conversation: ConversationId) -> Result<()> {
    while submit(delivery, In::new(conversation, Purge)).await? {}
    if kind_of(conversation) != Kind::Channel {
        return Ok(());
    }
    let (state, mut from) = (delivery.store.state(conversation).await?, 0);
    while state.head.deleted
        && let count =
            if delivery.store.pacer().is_busy() { EVICTED_WHILE_BUSY } else { EVICTED_AT_ONCE }
        && let followers = delivery.store.followers(conversation, &state, from, count).await?
        && let Some((last, _)) = followers.last()
    {
        from = last + 1;
        let users: Vec<_> = followers.into_iter().map(|(_, user)| user).collect();
        submit(delivery, In::new(conversation, EvictFollowers { users })).await?;
    }
    Ok(())
}

pub async fn reactions(
    delivery: &DeliveryService,
    channel: ConversationId,
    seq: u64,
    full_pages: u64,
) -> Result<()> {
    let pages = (1..=full_pages).map(|page| In::new(channel, PurgeReactions { seq, page }).into());
    submit_all(delivery, &Actor::SYSTEM, pages.collect()).await.map(drop)
}
