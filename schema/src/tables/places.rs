//! Where profiles, listings, invite links, join requests and dismissed suggestions are stored.

use tidings_protocol::{ConversationId, EventId, UserId};

use crate::{
    catalog::Table,
    ids,
    invite::{InviteCode, Invites},
    listing::Listing,
    record::Profile,
    room::JoinRequests,
    row::{Partition, Slot},
};

pub fn profile(user: &UserId) -> Slot<Profile> {
    Partition::new(Table::Profiles, user.clone(), 0).at(())
}

pub fn listing(conversation: ConversationId) -> Slot<Listing> {
    Partition::new(Table::Listings, conversation, 0).at(())
}

pub fn invites(conversation: ConversationId) -> Slot<Invites> {
    Partition::new(Table::Invites, conversation, 0).at(())
}

/// Where a code leads. Only that conversation's [`invites`] say whether it still works.
pub fn invite_code(code: InviteCode) -> Slot<ConversationId> {
    Partition::new(Table::InviteCodes, ids::digest(&[code.text().as_bytes()]), 0).at(())
}

pub fn join_requests(group: ConversationId) -> Slot<JoinRequests> {
    Partition::new(Table::JoinRequests, group, 0).at(())
}

/// The groups that a user has asked to join, each with the request's id.
pub fn own_join_requests(user: &UserId) -> Partition<ConversationId, EventId> {
    Partition::new(Table::Memberships, user.clone(), 5)
}

/// What is no longer suggested to a user. A person's key is the id of their direct conversation.
pub fn dismissals(user: &UserId) -> Partition<ConversationId, Option<UserId>> {
    Partition::new(Table::Memberships, user.clone(), 6)
}

/// The users who have dismissed this one, under the same keys. Erasure reads it.
pub fn dismissed_by(user: &UserId) -> Partition<ConversationId, UserId> {
    Partition::new(Table::Memberships, user.clone(), 7)
}
