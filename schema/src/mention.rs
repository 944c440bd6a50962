//! A row of the indexes by which mentions are counted and listed.

use serde::{Deserialize, Serialize};
use tidings_idgen::Snowflake;
use tidings_protocol::{EventId, UserId};

use crate::{
    ids::NameHash,
    record::{Membership, Message},
};

const WITHIN_SECOND_BITS: u32 = 23;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mention {
    /// The message's id.
    pub id: EventId,
    pub thread_seq: Option<u64>,
    sender: NameHash,
    own_time: Option<u64>,
}

impl Mention {
    pub fn of(message: &Message) -> Self {
        let sender = NameHash::of(message.from.user());
        Self { id: message.id, thread_seq: message.thread_seq, sender, own_time: message.own_time }
    }

    /// Its key in a timeline, which is usually its id. An import makes ids in no order of time, so
    /// a message with a time of its own is keyed by that second, below the ids of any live server.
    pub fn place(&self) -> EventId {
        let Some(own_time) = self.own_time else { return self.id };
        // It rises with the id, and so keeps apart the messages of one second.
        let count = (self.id.0 >> 22 << 12) | u64::from(Snowflake(self.id.0).sequence());
        EventId((own_time / 1000) << WITHIN_SECOND_BITS | (count % (1 << WITHIN_SECOND_BITS)))
    }

    /// Leaving writes nothing for mentions, so those from before a membership are left out here.
    pub fn concerns(&self, user: &UserId, member: &Membership) -> bool {
        self.id > member.joined && self.sender != NameHash::of(Some(user))
    }
}
