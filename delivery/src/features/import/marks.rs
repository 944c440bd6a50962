//! Raising members' read marks to where they were.

use serde::{Deserialize, Serialize};
use tidings_protocol::{UserId, admin::import::ITEM_WEIGHT};

use crate::{
    actor::Actor,
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    features::threads::MarkRead,
    loader::Loader,
    outcome::Outcome,
    rule::{ConversationRule, Decision},
};

/// The mark of somebody who is no member is ignored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportMarks(pub Vec<ImportedMark>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportedMark {
    pub user: UserId,
    pub read_seq: u64,
    /// The user follows this thread, unless they have chosen not to.
    pub thread_seq: Option<u64>,
}

impl ConversationRule for ImportMarks {
    type Reads = Vec<(LoadedUser, Option<MarkRead>)>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        let read = |ImportedMark { user, thread_seq, .. }: &ImportedMark| {
            let thread = thread_seq.map(|root| MarkRead::new(loader, conversation, user, root));
            (loader.member(conversation, user), thread)
        };
        self.0.iter().map(read).collect()
    }

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        draft.quietly(conversation, |draft, conversation| {
            for (mark, (user, thread)) in self.0.iter().zip(reads) {
                let seq = mark.read_seq.min(conversation.head().seq);
                let is_behind =
                    conversation.members.get(&user).is_some_and(|one| one.read_seq < seq);
                match thread {
                    Some(thread) => {
                        let Some(mut own) = thread.get(draft, conversation)? else { continue };
                        own.new.following.get_or_insert(true);
                        own.read_through(seq);
                        own.store(draft, conversation);
                    }
                    None if is_behind => {
                        conversation.members.change(&user, |member| member.read_through(seq));
                        draft.note_changed_lists([user.name()]);
                    }
                    None => {}
                }
            }
            Ok(Outcome::Done)
        })
    }

    fn weight(&self) -> usize {
        self.0.len() * ITEM_WEIGHT
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}
