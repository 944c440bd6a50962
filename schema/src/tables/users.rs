//! Where a user's records are stored.

use tidings_protocol::{ConversationId, EventId, Json, Kind, Name, UserId};

use crate::{
    access::Access,
    catalog::Table,
    history_change::ChangeLocation,
    ids,
    inbox::InboxRow,
    record::{Departure, Invitation, LargeGroup, Membership, SavedCursor, Settings},
    row::{Partition, Slot},
};

/// How many of a user's saved cursors are read. Those beyond the limit of devices are deleted,
/// oldest first, at the next `hello`.
pub const STORED_DEVICES: usize = 4 * tidings_protocol::limits::DEVICES_PER_USER;
/// Partitions of the users who have one user as a contact.
pub const CONTACT_OF_SHARDS: u32 = 16;

/// A user's groups and direct conversations.
pub fn chats(user: &UserId) -> Partition<ConversationId, Membership> {
    Partition::new(Table::Memberships, user.clone(), 0)
}

/// A user's channels. They are apart from the chats, because every connection reads them.
pub fn follows(user: &UserId) -> Partition<ConversationId, Membership> {
    Partition::new(Table::Memberships, user.clone(), 1)
}

/// The groups and channels that a user has left after writing in them, for exports and erasure. Each
/// has the last `seq` at the time.
pub fn written_in(user: &UserId) -> Partition<ConversationId, u64> {
    Partition::new(Table::Memberships, user.clone(), 2)
}

/// A user's large groups, which every connection reads. Their memberships are among the chats.
pub fn large_groups(user: &UserId) -> Partition<ConversationId, LargeGroup> {
    Partition::new(Table::Memberships, user.clone(), 3)
}

pub fn private_data(user: &UserId) -> Partition<ConversationId, Json> {
    Partition::new(Table::Memberships, user.clone(), 4)
}

pub fn invitations(user: &UserId) -> Partition<ConversationId, Invitation> {
    Partition::new(Table::Invitations, user.clone(), 0)
}

/// Present if `actor` has lately added `user` to a group.
pub fn reached(actor: &UserId, user: &UserId) -> Slot<()> {
    Partition::new(Table::Reached, ids::digest(&[actor.as_bytes(), user.as_bytes()]), 0).at(())
}

pub fn named_in(user: &UserId, bucket: u32) -> Partition<EventId, ChangeLocation> {
    Partition::new(Table::NamedIn, user.clone(), bucket)
}

pub fn membership(user: &UserId, conversation: ConversationId) -> Slot<Membership> {
    if ids::kind_of(conversation) == Kind::Channel { follows(user) } else { chats(user) }
        .at(conversation)
}

/// The groups that a user has left, by the id of the event that ended each membership.
pub fn departures(user: &UserId) -> Partition<EventId, Departure> {
    Partition::new(Table::Departures, user.clone(), 0)
}

/// The logs that a user no longer reads, by the id of the event that ended each span. Every
/// catch-up reads them.
pub fn ended_spans(user: &UserId) -> Partition<EventId, Departure> {
    Partition::new(Table::Departures, user.clone(), 1)
}

pub fn blocks(user: &UserId) -> Partition<UserId, ()> {
    Partition::new(Table::Blocks, user.clone(), 0)
}

pub fn inbox(user: &UserId, bucket: u32) -> Partition<EventId, InboxRow> {
    Partition::new(Table::Inbox, user.clone(), bucket)
}

pub fn contacts(user: &UserId) -> Partition<UserId, ()> {
    Partition::new(Table::Contacts, user.clone(), 0)
}

/// Some of the users who have this one as a contact, by their direct conversation. Erasure reads it.
pub fn contact_of(user: &UserId, shard: u32) -> Partition<ConversationId, UserId> {
    // The first 16 buckets are reserved for the user's own lists.
    Partition::new(Table::Memberships, user.clone(), 16 + shard)
}

/// The row of [`contact_of`] that mirrors this row of [`contacts`].
pub fn contact_mirror(owner: &UserId, contact: &UserId) -> Slot<UserId> {
    let direct = ids::direct(owner, contact);
    contact_of(contact, u32::from(direct.0.as_bytes()[0]) % CONTACT_OF_SHARDS).at(direct)
}

pub fn settings(user: &UserId) -> Slot<Settings> {
    Partition::new(Table::Settings, user.clone(), 0).at(())
}

pub fn cursors(user: &UserId) -> Partition<[u8; 16], SavedCursor> {
    Partition::new(Table::Cursors, user.clone(), 0)
}

/// Connections that name no device share one saved cursor.
pub fn cursor(user: &UserId, device: Option<&Name>) -> Slot<SavedCursor> {
    cursors(user).at(ids::digest(&[device.map_or(&[], |name| name.as_bytes())]))
}

/// The key is a digest of the name, because the row outlives an erasure.
pub fn access(user: &UserId) -> Slot<Access> {
    Partition::new(Table::Access, ids::digest(&[user.as_bytes()]), 0).at(())
}

pub fn last_seen(user: &UserId) -> Slot<u64> {
    Partition::new(Table::LastSeen, user.clone(), 0).at(())
}
