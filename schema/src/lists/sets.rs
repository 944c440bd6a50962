//! A snapshot of a user's short lists. Their length is bounded, but their tombstones are not.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, Kind, UserId};

use crate::{Cursor, Event, ids::kind_of};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sets {
    pub cursor: Cursor,
    pub contacts: BTreeSet<UserId>,
    pub blocks: BTreeSet<UserId>,
    /// These two may name too many, so a reader looks up each one's row.
    pub follows: BTreeSet<ConversationId>,
    pub large_groups: BTreeSet<ConversationId>,
}

impl Sets {
    /// Takes in an event of the user's inbox. Events must come in the order of their ids.
    pub fn note(&mut self, event: Event) {
        let set = |users: &mut BTreeSet<UserId>, user, on| {
            if on { users.insert(user) } else { users.remove(&user) }
        };
        match (event.conversation().map(|id| (id, kind_of(id))), event) {
            (_, Event::Contact { user, on }) => set(&mut self.contacts, user, on),
            (_, Event::Block { user, on }) => set(&mut self.blocks, user, on),
            (Some((id, Kind::Channel)), _) => self.follows.insert(id),
            (Some((id, Kind::Group)), _) => self.large_groups.insert(id),
            _ => false,
        };
    }
}
