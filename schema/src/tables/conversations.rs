//! Where a conversation's records are stored.

use std::collections::BTreeSet;

use tidings_protocol::{ConversationId, EventId, Name, UserId};

use crate::{
    catalog::Table,
    event::Event,
    ids,
    reactions::ReactionIndex,
    record::{ChannelHead, Deletions, Info, Message, SentKey},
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

/// A group's members, or a channel's owners and admins.
pub fn members(conversation: ConversationId) -> Partition<UserId, ()> {
    Partition::new(Table::Members, conversation, 0)
}

pub fn channel_head(channel: ConversationId) -> Slot<ChannelHead> {
    Partition::new(Table::ChannelHeads, channel, 0).at(())
}

/// The partition of a channel's followers that holds the follow of this number.
pub fn followers(channel: ConversationId, number: u64) -> Partition<u64, UserId> {
    Partition::new(Table::Followers, channel, (number / FOLLOWER_BUCKET) as u32)
}

/// Every channel, by when it was created.
pub fn directory(bucket: u32) -> Partition<EventId, ConversationId> {
    Partition::new(Table::Directory, 0, bucket)
}

/// All of a channel's events, and a group's large ones.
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

/// One user's reactions to a channel's post.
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

pub fn sent_key(digest: [u8; 16]) -> Slot<SentKey> {
    Partition::new(Table::SentKeys, digest, 0).at(())
}
