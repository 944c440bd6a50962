//! Makes groups of any size through the protocol.

use std::ops::Range;

use anyhow::{Context, Result};
use tidings_protocol::{
    ConversationId, UserId,
    limits::{INBOX_MEMBERS, USERS_PER_REQUEST},
    request::{GroupCreate, MemberAdd, MemberRemove},
};

use crate::{requester::Requester, wire::User};

/// The fewest members that make a group large, so that it stores each event once.
pub const LARGE: u32 = INBOX_MEMBERS as u32 + 1;
/// The group that the others are compared with.
pub const SMALL: u32 = 10;

/// Creates `count` groups, each of the owner and these other users.
pub async fn create_groups(
    owner: &mut Requester,
    count: u32,
    others: Range<u32>,
) -> Result<Vec<ConversationId>> {
    let split = others.end.min(others.start + LARGE);
    let creations = (0..count).map(|_| Ok(GroupCreate::new(names(others.start..split)?)));
    let created = owner.call_all(creations).await?;
    let groups = Vec::from_iter(created.iter().map(|group| group.conversation));
    for group in &groups {
        add_all(owner, *group, split..others.end).await?;
    }
    Ok(groups)
}

pub async fn create_group(owner: &mut Requester, others: Range<u32>) -> Result<ConversationId> {
    create_groups(owner, 1, others).await?.pop().context("no group was made")
}

/// Each request fills a commit by itself, so pipelining them would gain nothing.
pub async fn add_all(
    owner: &mut Requester,
    group: ConversationId,
    users: Range<u32>,
) -> Result<()> {
    for users in batches(users, USERS_PER_REQUEST as u32) {
        owner.call(add(group, users)?).await?;
    }
    Ok(())
}

pub fn add(group: ConversationId, users: Range<u32>) -> Result<MemberAdd> {
    Ok(MemberAdd { conversation: Some(group), ..MemberAdd::new(names(users)?) })
}

pub fn remove(group: ConversationId, users: Range<u32>) -> Result<MemberRemove> {
    Ok(MemberRemove { conversation: Some(group), ..MemberRemove::new(names(users)?) })
}

pub fn names(users: Range<u32>) -> Result<Vec<UserId>> {
    users.map(|user| User(user).id()).collect()
}

/// Cuts a range into consecutive ones of at most `size`.
pub fn batches(all: Range<u32>, size: u32) -> impl Iterator<Item = Range<u32>> {
    let end = all.end;
    all.step_by(size as usize).map(move |start| start..end.min(start + size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_cover_a_range_exactly() {
        assert_eq!(Vec::from_iter(batches(3..10, 3)), [3..6, 6..9, 9..10]);
        assert_eq!(batches(3..3, 3).count(), 0);
    }
}
