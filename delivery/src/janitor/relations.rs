//! An erased user's contacts and blocks, and their place among others' contacts.
//!
//! A contact is shown presence that strangers are not, so the next holder of the name must not
//! inherit that place. Others' blocks stay, as a ban does, or a new account would escape them.

use futures_util::{StreamExt, TryStreamExt, stream};

use tidings_protocol::{
    UserId,
    limits::{BLOCKS_PER_USER, CONTACTS_PER_USER},
};
use tidings_schema::{
    row::Range,
    tables::{self, CONTACT_OF_SHARDS},
};

use super::{Result, ask};
use crate::{
    actor::{Actor, Target},
    features::{
        Command,
        relations::{SetBlock, SetContact},
    },
    rule::In,
    service::DeliveryService,
};

const HOLDERS_PER_READ: usize = 1024;
const HOLDERS_AT_ONCE: usize = 16;

pub async fn end_all(delivery: &DeliveryService, user: &UserId) -> Result<()> {
    let store = &delivery.store;
    let contacts = store.whole_set(tables::contacts(user), CONTACTS_PER_USER).await?;
    let blocks = store.whole_set(tables::blocks(user), BLOCKS_PER_USER).await?;
    let contacts = contacts.iter().map(|peer| remove_contact(user, peer));
    let blocks = blocks.iter().map(|peer| {
        In::new(Target::direct(Some(user), peer.clone()), SetBlock { on: false }).into()
    });
    ask(delivery, &Actor::backend(Some(user.clone())), contacts.chain(blocks).collect()).await?;

    for shard in 0..CONTACT_OF_SHARDS {
        let mut after = None;
        loop {
            let page = Range::first(HOLDERS_PER_READ).above(after);
            let holders = store.scan(tables::contact_of(user, shard), page).await?;
            after = holders.get(HOLDERS_PER_READ - 1).map(|(direct, _)| *direct);
            let removals = stream::iter(holders).map(|(_, holder)| async move {
                let remove = remove_contact(&holder, user);
                ask(delivery, &Actor::backend(Some(holder)), vec![remove]).await.map(drop)
            });
            removals.buffer_unordered(HOLDERS_AT_ONCE).try_collect::<()>().await?;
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
