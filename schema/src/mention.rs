//! A row of the indexes by which mentions are counted and listed.

use serde::{Deserialize, Serialize};
use tidings_protocol::{EventId, UserId};

use crate::{
    ids::NameHash,
    record::{Membership, Message},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mention {
    /// The message's id.
    pub id: EventId,
    pub thread_seq: Option<u64>,
    sender: NameHash,
}

impl Mention {
    pub fn of(message: &Message) -> Self {
        let sender = NameHash::of(message.from.user());
        Self { id: message.id, thread_seq: message.thread_seq, sender }
    }

    /// Leaving writes nothing for mentions, so those from before a membership are left out here.
    pub fn concerns(&self, user: &UserId, member: &Membership) -> bool {
        self.id > member.joined && self.sender != NameHash::of(Some(user))
    }
}
