//! Adds new entries to a list and removes them again, as fast as the protocol allows.

use std::ops::Range;

use anyhow::Result;
use futures_util::future::try_join_all;
use serde::Serialize;
use tidings_protocol::{
    ConversationId,
    answer::Done,
    request::{Call, ContactAdd, ContactRemove, MemberAdd, MemberRemove},
};

use crate::{
    members::{self, LARGE, SMALL, batches},
    requester::Requester,
    server::Server,
    wire::User,
};

/// By name, these users sort among those who stay.
const FIRST_REMOVED: u32 = 1_000_000;
/// With those who stay, they are too few to make the group large.
const SMALL_GROUP_BATCH: u32 = LARGE - 1 - SMALL / 2;
const LARGE_GROUP_BATCH: u32 = 900;
/// A connection passes only 64 commands at a time to the lanes.
const CONNECTIONS: usize = 4;
/// The batches of all connections together fit in a contact list.
const USER_BATCH: u32 = 256;

fn removed(count: u32) -> Range<u32> {
    FIRST_REMOVED..FIRST_REMOVED + count
}

/// Either request, so that the two can alternate in one pipeline.
#[derive(Serialize)]
#[serde(untagged)]
enum Change {
    Add(MemberAdd),
    Remove(MemberRemove),
}

impl Call for Change {
    const TYPE: &str = "member.add or member.remove";
    type Answer = Done;

    fn frame(&self, reference: Option<u64>) -> String {
        match self {
            Self::Add(add) => add.frame(reference),
            Self::Remove(remove) => remove.frame(reference),
        }
    }
}

pub async fn small_group(
    server: &Server,
    owner: User,
    group: ConversationId,
    count: u32,
) -> Result<()> {
    let changes = batches(removed(count), SMALL_GROUP_BATCH).flat_map(|users| {
        let add = members::add(group, users.clone()).map(Change::Add);
        [add, members::remove(group, users).map(Change::Remove)]
    });
    Requester::connect(server, owner).await?.call_all(changes).await.map(drop)
}

pub async fn large_group(
    server: &Server,
    owner: User,
    group: ConversationId,
    count: u32,
) -> Result<()> {
    let mut owner = Requester::connect(server, owner).await?;
    for users in batches(removed(count), LARGE_GROUP_BATCH) {
        owner.call(members::add(group, users.clone())?).await?;
        owner.call(members::remove(group, users)?).await?;
    }
    Ok(())
}

/// The user creates groups and leaves them, like tickets that are closed.
pub async fn conversations(server: &Server, user: User, count: u32) -> Result<()> {
    in_parallel(server, user, count, async |requester, batch| {
        let groups = members::create_groups(requester, batch.len() as u32, 0..0).await?;
        let leave = |group| members::remove(group, user.0..user.0 + 1);
        requester.call_all(groups.into_iter().map(leave)).await.map(drop)
    })
    .await
}

pub async fn contacts(server: &Server, user: User, count: u32) -> Result<()> {
    in_parallel(server, user, count, async |requester, batch| {
        let names = members::names(batch)?;
        requester.call_all(names.iter().cloned().map(ContactAdd::new).map(Ok)).await?;
        requester.call_all(names.into_iter().map(ContactRemove::new).map(Ok)).await.map(drop)
    })
    .await
}

/// Deals the batches out to several connections of one user.
async fn in_parallel(
    server: &Server,
    user: User,
    count: u32,
    work: impl AsyncFn(&mut Requester, Range<u32>) -> Result<()>,
) -> Result<()> {
    let connection = async |index| {
        let mut requester = Requester::connect(server, user).await?;
        for batch in batches(removed(count), USER_BATCH).skip(index).step_by(CONNECTIONS) {
            work(&mut requester, batch).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..CONNECTIONS).map(connection)).await.map(drop)
}
