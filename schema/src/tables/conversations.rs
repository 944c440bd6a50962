//! Where a conversation's records are stored.

use std::collections::BTreeSet;

use tidings_idgen::Snowflake;
use tidings_protocol::{ConversationId, EventId, Name, Tenant, UserId};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    catalog::Table,
    event::Event,
    history_change::{ChangeLocation, HistoryChange},
    ids,
    reactions::ReactionIndex,
    record::{ChannelHead, Deletions, Info, Message, Roster, SentKey},
    row::{Partition, Slot},
};

/// Messages in one partition of a conversation's history.
pub const HISTORY_BUCKET: u64 = 1024;
/// The highest `seq` that has a place in the history.
pub const LAST_SEQ: u64 = HISTORY_BUCKET * i32::MAX as u64;
/// Follows in one partition of a channel's followers.
pub const FOLLOWER_BUCKET: u64 = 8192;

pub fn info(conversation: ConversationId) -> Slot<Info> {
    Partition::new(Table::Conversations, conversation, 0).at(())
}

pub fn roster(conversation: ConversationId) -> Slot<Roster> {
    Partition::new(Table::Rosters, conversation, 0).at(())
}

/// Where the first release kept what is now in [`roster`].
pub fn old_members(conversation: ConversationId) -> Partition<UserId, ()> {
    Partition::new(Table::Members, conversation, 0)
}

pub fn channel_head(channel: ConversationId) -> Slot<ChannelHead> {
    Partition::new(Table::ChannelHeads, channel, 0).at(())
}

/// The partition of a channel's followers, or a large group's members, that holds this number.
pub fn followers(channel: ConversationId, number: u64) -> Partition<u64, UserId> {
    Partition::new(Table::Followers, channel, (number / FOLLOWER_BUCKET) as u32)
}

/// A tenant's channels, by when they were created. Two tenants may share a partition.
pub fn directory(tenant: Option<&Tenant>, bucket: u32) -> Partition<EventId, ConversationId> {
    let shard = tenant.map_or(0, |tenant| xxh3_64(tenant.as_bytes()) >> 1);
    Partition::new(Table::Directory, shard, bucket)
}

/// The events of a channel or a large group, and a small group's large events.
pub fn log(conversation: ConversationId, bucket: u32) -> Partition<EventId, Event> {
    Partition::new(Table::Log, conversation, bucket)
}

/// Earlier revisions of a message, kept for members who have left. Each is stored under the id of
/// the event that replaced it.
pub fn revisions(conversation: ConversationId, seq: u64) -> Partition<EventId, Message> {
    Partition::new(
        Table::Revisions,
        ids::digest(&[conversation.0.as_bytes(), &seq.to_be_bytes()]),
        0,
    )
}

/// Which messages are deleted, by `seq` divided by [`HISTORY_BUCKET`].
pub fn deletions(conversation: ConversationId) -> Partition<u64, Deletions> {
    Partition::new(Table::Deletions, conversation, 0)
}

/// One user's reactions to a message of a channel or a crowded group.
pub fn reactions(channel: ConversationId, seq: u64, user: &UserId) -> Slot<BTreeSet<Name>> {
    reactions_at(ids::reactions(channel, seq, user))
}

pub fn reactions_at(digest: [u8; 16]) -> Slot<BTreeSet<Name>> {
    Partition::new(Table::Reactions, digest, 0).at(())
}

pub fn reaction_index(channel: ConversationId, seq: u64, page: u64) -> Slot<ReactionIndex> {
    // The empty name, which no user has, keeps these keys apart from those of users' rows.
    let parts: [&[u8]; 4] = [channel.0.as_bytes(), &seq.to_be_bytes(), &[], &page.to_be_bytes()];
    Partition::new(Table::Reactions, ids::digest(&parts), 0).at(())
}

/// The partition of a conversation's history that holds `seq`.
pub fn history(conversation: ConversationId, seq: u64) -> Partition<u64, Message> {
    Partition::new(Table::Messages, conversation, (seq / HISTORY_BUCKET) as u32)
}

pub fn message(conversation: ConversationId, seq: u64) -> Slot<Message> {
    history(conversation, seq).at(seq)
}

/// The partition that holds the changes after the message `last_seq`, by [`change_place`].
pub fn history_changes(
    conversation: ConversationId,
    last_seq: u64,
) -> Partition<u64, HistoryChange> {
    Partition::new(Table::HistoryChanges, conversation, (last_seq / HISTORY_BUCKET) as u32)
}

/// Orders a partition's changes by `last_seq` and then by id. To fit 63 bits, it leaves out the
/// id's lane.
pub fn change_place(last_seq: u64, id: EventId) -> u64 {
    let (ms, sequence) = (id.0 >> 22 & ((1 << 41) - 1), Snowflake(id.0).sequence());
    (last_seq % HISTORY_BUCKET) << 53 | ms << 12 | u64::from(sequence)
}

pub fn history_change(
    ChangeLocation { conversation, last_seq, id }: ChangeLocation,
) -> Slot<HistoryChange> {
    history_changes(conversation, last_seq).at(change_place(last_seq, id))
}

pub fn sent_key(digest: [u8; 16]) -> Slot<SentKey> {
    Partition::new(Table::SentKeys, digest, 0).at(())
}
