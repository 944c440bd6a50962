//! What a lane knows of a conversation.

use std::sync::Arc;

use tidings_protocol::{ConversationId, UserId};
use tidings_schema::{
    record::{Head, Info, Membership},
    row::Row,
    tables,
};

pub struct Conversation {
    pub id: ConversationId,
    pub info: Info,
    /// Kept in the members' rows, which their conversation lists read anyway.
    pub head: Head,
    members: Arc<[UserId]>,
    stored_head: Head,
}

impl Conversation {
    pub fn direct(id: ConversationId, pair: [UserId; 2], head: Head) -> Self {
        let members = if pair[0] == pair[1] { pair[..1].into() } else { pair[..].into() };
        Self { id, info: Info { pair: Some(pair) }, head, members, stored_head: head }
    }

    /// A direct conversation is stored with its first message.
    pub fn has_begun(&self) -> bool {
        self.head.seq > 0
    }

    pub fn members(&self) -> &Arc<[UserId]> {
        &self.members
    }

    pub fn peer_of(&self, user: &UserId) -> Option<&UserId> {
        let [a, b] = self.info.pair.as_ref()?;
        [(a, b), (b, a)].into_iter().find_map(|(one, other)| (one == user).then_some(other))
    }

    /// Adds the rows for what has changed, once however many events changed it.
    pub fn save(&mut self, rows: &mut Vec<Row>) {
        if self.head == self.stored_head {
            return;
        }
        if self.stored_head.seq == 0 {
            rows.push(tables::info(self.id).put(&self.info));
        }
        for user in self.members.iter() {
            let membership = Membership { peer: self.peer_of(user).cloned(), head: self.head };
            rows.push(tables::membership(user, self.id).put(&membership));
        }
        self.stored_head = self.head;
    }
}
