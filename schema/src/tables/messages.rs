//! Where the rows of threads, mentions, pins and streams are stored.

use tidings_protocol::{ConversationId, EventId, UserId};

use crate::{
    catalog::Table,
    ids,
    mention::Mention,
    record::{Pins, Pointer},
    row::{Partition, Slot},
    stream::{OpenStreams, Stream},
    thread::{Replies, Reply, ThreadMark},
};

/// The partitions of one user's mentions, and of their thread marks. The catalog sweeps as many.
const USER_SHARDS: u8 = 16;
/// The rows that list one lane's open streams.
pub const STREAM_SHARDS: u64 = 256;
/// How many bytes of a conversation's id are in a [`place`]. The `seq` has the others.
const PREFIX_BYTES: usize = 10;

fn message_digest(conversation: ConversationId, seq: u64) -> [u8; 16] {
    ids::digest(&[conversation.0.as_bytes(), &seq.to_be_bytes()])
}

/// Which messages are replies, by `seq` divided by [`HISTORY_BUCKET`](super::HISTORY_BUCKET).
pub fn replies(conversation: ConversationId) -> Partition<u64, Replies> {
    Partition::new(Table::Replies, conversation, 0)
}

/// The replies to one root, by `seq`.
pub fn thread(conversation: ConversationId, root: u64) -> Partition<u64, Reply> {
    Partition::new(Table::Threads, message_digest(conversation, root), 0)
}

/// A message's key among a user's rows. A conversation's messages sort together, by `seq`.
pub fn place(conversation: ConversationId, seq: u64) -> [u8; 16] {
    let mut place = u128::from(seq.min(super::LAST_SEQ + 1)).to_be_bytes();
    place[..PREFIX_BYTES].copy_from_slice(&conversation.0.as_bytes()[..PREFIX_BYTES]);
    place
}

pub fn seq_of(mut place: [u8; 16]) -> u64 {
    place[..PREFIX_BYTES].fill(0);
    u128::from_be_bytes(place) as u64
}

fn shard(conversation: ConversationId) -> u32 {
    (conversation.0.as_bytes()[0] % USER_SHARDS).into()
}

/// The partition with the user's marks in this conversation, by the [`place`] of each root.
pub fn thread_marks(
    user: &UserId,
    conversation: ConversationId,
) -> Partition<[u8; 16], ThreadMark> {
    Partition::new(Table::ThreadMarks, user.clone(), shard(conversation))
}

pub fn thread_mark(user: &UserId, conversation: ConversationId, root: u64) -> Slot<ThreadMark> {
    thread_marks(user, conversation).at(place(conversation, root))
}

/// The partition with this conversation's mentions of the user, by [`place`].
pub fn mentions(user: &UserId, conversation: ConversationId) -> Partition<[u8; 16], Mention> {
    Partition::new(Table::Mentions, user.clone(), shard(conversation))
}

pub fn mention(user: &UserId, conversation: ConversationId, seq: u64) -> Slot<Mention> {
    mentions(user, conversation).at(place(conversation, seq))
}

pub fn mentions_of_all(conversation: ConversationId) -> Partition<u64, Mention> {
    Partition::new(Table::MentionsOfAll, conversation, 0)
}

/// A user's list across all conversations, in the order of time.
#[derive(Clone, Copy)]
pub enum Timeline {
    /// By [`Mention::place`]. A mention of everybody in a conversation that has a log is not here.
    Mentions,
    /// The followed threads, by [`ThreadMark::since`].
    Threads,
    /// By the report's id.
    Reports,
}

impl Timeline {
    pub const ALL: [Self; 3] = [Self::Mentions, Self::Threads, Self::Reports];
    /// The buckets of each era. Stored keys depend on it, so it has room for more timelines.
    pub const BUCKETS: u32 = 16;

    /// An era spans about 200 days, so that reading a whole timeline takes few queries.
    pub fn era(id: EventId) -> u32 {
        (id.0 >> (22 + 34)) as u32
    }

    pub fn partition(self, user: &UserId, era: u32) -> Partition<EventId, Pointer> {
        Partition::new(Table::Timelines, user.clone(), era * Self::BUCKETS + self as u32)
    }

    pub fn entry(self, user: &UserId, id: EventId) -> Slot<Pointer> {
        self.partition(user, Self::era(id)).at(id)
    }
}

pub fn pins(conversation: ConversationId) -> Slot<Pins> {
    Partition::new(Table::Pins, conversation, 0).at(())
}

pub fn stream(conversation: ConversationId, seq: u64) -> Slot<Stream> {
    Partition::new(Table::Streams, message_digest(conversation, seq), 0).at(())
}

/// A few rows that are overwritten, so that reading them meets few tombstones.
pub fn open_streams(lane: u16) -> Partition<u64, OpenStreams> {
    Partition::new(Table::OpenStreams, u64::from(lane), 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{OwnRows, RowKind};

    #[test]
    fn an_erasure_sweeps_every_shard() {
        for kind in [RowKind::Mention, RowKind::ThreadMark] {
            assert_eq!(kind.lifecycle().own, OwnRows::Swept(USER_SHARDS.into()));
        }
    }
}
