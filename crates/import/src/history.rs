//! All that was read, ready to be sent.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Name, Role, UserId,
    admin::import::{Conversation, Mark, User},
};

use crate::{archive::Archive, problems::Place, sorter::Sorter, summary::Summary};

pub struct History {
    pub(crate) users: BTreeMap<UserId, (Place, User)>,
    pub(crate) chats: Vec<Chat>,
    pub(crate) items: Sorter<Queued>,
    pub(crate) archives: Vec<Archive>,
    /// So far it has only what was found.
    pub summary: Summary,
}

/// What is held in memory of one conversation.
#[derive(Default)]
pub struct Chat {
    /// `None` if it has no valid record.
    pub conversation: Option<Conversation>,
    /// Of its record, or else of the first that names it.
    pub place: Place,
    pub members: BTreeMap<UserId, (Place, Role)>,
    /// The members who are in too many other groups.
    pub without_room: BTreeSet<UserId>,
    /// The first message of each sender.
    pub firsts: BTreeMap<UserId, (Position, Name)>,
    /// The id that a direct conversation has in the input.
    pub direct_id: Option<String>,
    pub is_slack: bool,
    /// Those who have not read everything.
    pub marks: BTreeMap<UserId, ReadUpTo>,
    pub last: Option<ReadUpTo>,
}

impl Chat {
    pub fn is_direct(&self) -> bool {
        matches!(self.conversation, Some(Conversation::Direct(_)))
    }

    /// The members who must be added. A direct conversation brings its own.
    pub fn joining(&self) -> impl Iterator<Item = (&UserId, &(Place, Role))> {
        self.members
            .iter()
            .filter(|(user, _)| !self.is_direct() && !self.without_room.contains(*user))
    }

    pub fn raise_mark(&mut self, user: UserId, read: ReadUpTo) {
        let known = self.marks.entry(user).or_insert(read.clone());
        *known = read.max(known.clone());
    }
}

/// A message's place in its conversation. Those of one time keep the order of the input, except
/// that a reply never comes before its root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub micros: u64,
    pub is_reply: bool,
    pub place: Place,
}

impl Position {
    /// After all messages of this time.
    pub fn end_of(micros: u64) -> Self {
        Self { micros, is_reply: true, place: Place::LAST }
    }
}

/// The last message that somebody has read, or a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReadUpTo(pub Position, pub Option<Name>);

impl ReadUpTo {
    pub fn mark(&self, user: &UserId, thread: Option<&Name>) -> Mark {
        let (message, at) = (self.1.clone(), self.0.micros / 1000);
        Mark { user: user.clone(), message, at, thread: thread.cloned() }
    }
}

/// What waits on disk for its turn.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Queued {
    pub chat: usize,
    pub item: Item,
    /// The chat that it was read into, which may have been merged into another since.
    pub source: usize,
}

/// Each has its JSON. A conversation's marks sort after its messages.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Item {
    Message(Position, String, Vec<StoredFile>),
    ThreadMark(String),
}

/// An attached file that was found.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StoredFile {
    pub archive: usize,
    pub path: String,
    pub name: String,
    pub content_type: Option<String>,
    pub size: u64,
}
