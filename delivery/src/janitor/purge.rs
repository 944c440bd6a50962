//! Deletes the rows that a conversation's floor hides, and a deleted channel's follows.

use tidings_bus::messages::lane::Act;
use tidings_protocol::{ConversationId, Kind};
use tidings_schema::ids::kind_of;

use super::{Result, ask_in};
use crate::Delivery;

const EVICTED_AT_ONCE: usize = 256;

pub async fn purge(delivery: &Delivery, conversation: ConversationId) -> Result<()> {
    while ask_in(delivery, conversation, Act::Purge).await? {}
    if kind_of(conversation) != Kind::Channel {
        return Ok(());
    }
    let (state, mut from) = (delivery.store.state(conversation).await?, 0);
    while state.head.deleted
        && let followers =
            delivery.store.followers(conversation, &state, from, EVICTED_AT_ONCE).await?
        && let Some((last, _)) = followers.last()
    {
        from = last + 1;
        let users = followers.into_iter().map(|(_, user)| user).collect();
        ask_in(delivery, conversation, Act::Evict(users)).await?;
    }
    Ok(())
}
