//! Deletes the rows that a conversation's floor hides, the members of a deleted channel or large
//! group, and a deleted post's reactions.

use tidings_protocol::{ConversationId, Kind, RestrictionKind};
use tidings_schema::{ids::kind_of, row::Range, tables};

use super::{Result, history_changes, submit, submit_all};
use crate::{
    actor::Actor,
    features::{
        deletion::{EvictFollowers, Purge},
        reactions::PurgeReactions,
        restrictions::PurgeRestrictions,
    },
    rule::In,
    service::DeliveryService,
};

const EVICTED_AT_ONCE: usize = 256;
const EVICTED_WHILE_BUSY: usize = 32;

pub async fn purge(delivery: &DeliveryService, conversation: ConversationId) -> Result<()> {
    let kind = kind_of(conversation);
    // The members go first, because a group cannot be created again until they have.
    match kind {
        Kind::Direct => {}
        Kind::Group => evict_members(delivery, conversation).await?,
        Kind::Channel => evict_followers(delivery, conversation).await?,
    }
    if kind != Kind::Direct {
        history_changes::purge(delivery, conversation).await?;
        restrictions(delivery, conversation).await?;
    }
    while submit(delivery, In::new(conversation, Purge)).await? {}
    Ok(())
}

/// Deletes the bans and timeouts of a conversation, if it was ever deleted.
async fn restrictions(delivery: &DeliveryService, conversation: ConversationId) -> Result<()> {
    let info = delivery.store.get(tables::info(conversation)).await?;
    if info.as_ref().is_some_and(|info| info.recreated == Default::default()) {
        return Ok(());
    }
    for kind in [RestrictionKind::Timeout, RestrictionKind::Ban] {
        let mut after = None;
        loop {
            let page = Range::first(EVICTED_AT_ONCE).above(after);
            let mut rows =
                delivery.store.scan(tables::restrictions(conversation, kind), page).await?;
            after = rows.get(EVICTED_AT_ONCE - 1).map(|(user, _)| user.clone());
            rows.retain(|(_, one)| info.as_ref().is_none_or(|info| !one.belongs_to(info)));
            if !rows.is_empty() {
                let users = rows.into_iter().map(|(user, _)| user).collect();
                submit(delivery, In::new(conversation, PurgeRestrictions { kind, users })).await?;
            }
            if after.is_none() {
                break;
            }
        }
    }
    Ok(())
}

fn evicted_at_once(delivery: &DeliveryService) -> usize {
    if delivery.store.pacer().is_busy() { EVICTED_WHILE_BUSY } else { EVICTED_AT_ONCE }
}

async fn evict_members(delivery: &DeliveryService, group: ConversationId) -> Result<()> {
    let store = &delivery.store;
    if store.get(tables::info(group)).await?.is_none() {
        let mut all = store.roster(group).await?.numbers.into_iter().peekable();
        while all.peek().is_some() {
            let numbers: Vec<_> = all.by_ref().take(evicted_at_once(delivery)).collect();
            let users = store.numbered_members(group, &numbers).await?;
            submit(delivery, In::new(group, EvictFollowers { users })).await?;
        }
    }
    Ok(())
}

async fn evict_followers(delivery: &DeliveryService, conversation: ConversationId) -> Result<()> {
    let (state, mut from) = (delivery.store.state(conversation).await?, 0);
    while state.head.deleted
        && let count = evicted_at_once(delivery)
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
