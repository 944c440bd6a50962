//! Removes an erased user's contacts and blocks, and their entries in other users' contacts.
//!
//! A contact can see presence that strangers cannot, so a new user of the name must not inherit
//! those entries. Other users' blocks stay, so that a new account does not escape them.

use futures_util::{StreamExt, TryStreamExt, stream};

use tidings_protocol::UserId;
use tidings_schema::{
    row::Range,
    tables::{self, CONTACT_OF_SHARDS},
};

use super::{Result, submit_all};
use crate::{
    actor::{Actor, Target},
    features::{
        Command,
        relations::{SetBlock, SetContact},
    },
    rule::In,
    service::DeliveryService,
};

const OWNERS_PER_READ: usize = 1024;
const OWNERS_AT_ONCE: usize = 16;

pub async fn remove_all(delivery: &DeliveryService, user: &UserId) -> Result<()> {
    let store = &delivery.store;
    let sets = store.sets(user).await?;
    let (contacts, blocks) = (sets.contacts().await?, sets.blocks().await?);
    let contacts = contacts.iter().map(|peer| remove_contact(user, peer));
    let blocks = blocks.iter().map(|peer| {
        In::new(Target::direct(Some(user), peer.clone()), SetBlock { on: false }).into()
    });
    submit_all(delivery, &Actor::backend(Some(user.clone())), contacts.chain(blocks).collect())
        .await?;

    for shard in 0..CONTACT_OF_SHARDS {
        let mut after = None;
        loop {
            let page = Range::first(OWNERS_PER_READ).above(after);
            let owners = store.scan(tables::contact_of(user, shard), page).await?;
            after = owners.get(OWNERS_PER_READ - 1).map(|(direct, _)| *direct);
            let removals = stream::iter(owners).map(|(_, owner)| async move {
                let remove = remove_contact(&owner, user);
                submit_all(delivery, &Actor::backend(Some(owner)), vec![remove]).await.map(drop)
            });
            removals.buffer_unordered(OWNERS_AT_ONCE).try_collect::<()>().await?;
            if after.is_none() {
                break;
            }
        }
    }
    Ok(())
}

fn remove_contact(owner: &UserId, contact: &UserId) -> Command {
    In::new(Target::direct(Some(owner), contact.clone()), SetContact { on: false }).into()
}
