//! The rows by which an import knows what an earlier one has brought.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, Name, UserId};

use crate::{
    catalog::Table,
    ids::digest,
    record::Head,
    row::{Partition, Slot},
};

/// Stands for the id that a message had where it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImportKey([u8; 16]);

/// Where an imported message is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    pub seq: u64,
    pub thread_seq: Option<u64>,
}

impl ImportKey {
    /// Deleting a conversation frees its keys, even before their rows are purged.
    pub fn new(conversation: ConversationId, head: &Head, id: &Name) -> Self {
        let life = head.deleted_seq.to_be_bytes();
        Self(digest(&[b"import", conversation.0.as_bytes(), &life, id.as_bytes()]))
    }

    pub fn slot(self) -> Slot<Imported> {
        by_digest(self.0)
    }
}

/// The event at which an import created the conversation, or put this user in it. The row outlives
/// the membership, so that the next import does not bring back somebody who has left.
pub fn stamp(conversation: ConversationId, member: Option<&UserId>) -> Slot<EventId> {
    let member = member.map_or(&[][..], |user| user.as_bytes());
    by_digest(digest(&[b"import", conversation.0.as_bytes(), &[], member]))
}

/// The table of senders' keys is compacted for rows that expire, and these do not.
fn by_digest<T>(digest: [u8; 16]) -> Slot<T> {
    Partition::new(Table::Reactions, digest, 0).at(())
}
