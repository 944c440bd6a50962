//! A member's mark in a thread: whether they follow it, and how far they have read.

use tidings_protocol::{Error, UserId};
use tidings_schema::{
    Event,
    record::{Message, Pointer},
    tables::{self, Timeline},
    thread::ThreadMark,
};

use crate::{
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
    records::Read,
};

use super::last_reply;

/// What it takes to change one user's mark in one thread.
pub(crate) struct MarkRead {
    pub(super) user: LoadedUser,
    root: u64,
    row: Read<ThreadMark>,
}

impl MarkRead {
    pub(in crate::features) fn new(
        loader: &mut Loader,
        conversation: &Conversation,
        user: &UserId,
        root: u64,
    ) -> Self {
        let row = loader.read(tables::thread_mark(user, conversation.id, root));
        Self { user: loader.member(conversation, user), root, row }
    }

    /// `None` if the user is no member.
    pub(in crate::features) fn get(
        &self,
        draft: &Draft,
        conversation: &Conversation,
    ) -> Result<Option<OwnMark>, Error> {
        let Some(member) = conversation.members.get(&self.user) else { return Ok(None) };
        let stored = draft.get(self.row)?;
        let old = ThreadMark::current(stored, member);

        Ok(Some(OwnMark { user: self.user.name(), root: self.root, stored, old, new: old }))
    }
}

/// A member's mark while a rule changes it.
pub(in crate::features) struct OwnMark {
    pub(super) user: UserId,
    root: u64,

    /// It may be from an earlier membership.
    stored: Option<ThreadMark>,
    old: ThreadMark,
    pub new: ThreadMark,
}

impl OwnMark {
    /// A new follower starts with the replies so far read.
    pub(super) fn set_following(&mut self, on: bool, root: &Message) {
        if on && !self.new.is_following() {
            self.read_through(last_reply(root));
        }
        self.new.following = Some(on);
    }

    pub(in crate::features) fn read_through(&mut self, seq: u64) {
        self.new.read_seq = self.new.read_seq.max(seq);
    }

    pub(in crate::features) fn store(self, draft: &mut Draft, conversation: &Conversation) {
        let Self { user, root, stored, old, mut new, .. } = self;
        if new == old {
            return;
        }
        let conversation = conversation.id;
        if stored != Some(old) || new.following != old.following {
            new.since = draft.next_id();
            if let Some(earlier) = stored.filter(ThreadMark::is_following) {
                draft.write(Timeline::Threads.entry(&user, earlier.since).delete());
            }
            if new.is_following() {
                draft.put(
                    Timeline::Threads.entry(&user, new.since),
                    &Pointer { conversation, seq: root },
                );
            }
        }
        draft.put(tables::thread_mark(&user, conversation, root), &new);
        let (following, read_seq) = (new.is_following(), new.read_seq);
        if (following, read_seq) != (old.is_following(), old.read_seq) {
            draft.tell(
                &user,
                Event::ThreadMarked { conversation, thread_seq: root, following, read_seq },
            );
        }
    }
}
