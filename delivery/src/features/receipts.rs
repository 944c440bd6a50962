//! Delivery and read receipts.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Error, ErrorCode, answer::Marked, request::ReceiptMark};
use tidings_schema::{permission::Operation, record::Settings, tables};

use super::{
    common::{receipt::Receipt, unread},
    threads::MarkRead,
};
use crate::{
    actor::{Actor, needs_user},
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

/// Raises the actor's marks. A mark never falls, so zero leaves it as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub delivered_seq: u64,
    pub read_seq: u64,
    /// The root of a thread, and the mark in it.
    pub thread: Option<(u64, u64)>,
}

impl StoredRequest for ReceiptMark {
    const ACTION: Action = Action::Receipt;
    type Command = In<Mark>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        if self.delivered_seq.is_none() && self.read_seq.is_none() {
            return Err(Error::bad_field("read_seq", "give `delivered_seq`, `read_seq` or both"));
        }
        if self.thread_seq.is_some() && self.read_seq.is_none() {
            return Err(Error::bad_field(
                "read_seq",
                "a thread has only a read mark, so give `read_seq`",
            ));
        }
        let mark = Mark {
            delivered_seq: self.delivered_seq.unwrap_or(0),
            read_seq: self.read_seq.filter(|_| self.thread_seq.is_none()).unwrap_or(0),
            thread: self.thread_seq.zip(self.read_seq),
        };
        Ok(In::new(requester.target(self.conversation, self.to)?, mark))
    }
}

impl ConversationRule for Mark {
    /// `None` for the system, which has no marks.
    type Reads = Option<(Read<Settings>, Option<MarkRead>)>;

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        let user = actor.user.as_ref()?;
        let thread = self.thread.map(|(root, _)| MarkRead::new(loader, conversation, user, root));
        Some((loader.read(tables::settings(user)), thread))
    }

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        conversation.check(actor, Operation::ChangeOwnState)?;
        let ((settings, thread), last) = (reads.ok_or_else(needs_user)?, conversation.head().seq);
        let (root, in_thread) = self.thread.unzip();
        for (field, seq) in [
            ("delivered_seq", self.delivered_seq),
            ("read_seq", in_thread.unwrap_or(self.read_seq)),
        ] {
            if seq > last {
                return Err(Error::bad_field(field, format!("the last message is {last}")));
            }
        }
        if root.is_some_and(|root| root == 0 || root > last) {
            return Err(ErrorCode::NotFound.because("no such message").at("thread_seq"));
        }
        let thread = thread.map(|read| read.get(draft, conversation)).transpose()?.flatten();
        let mut marks = self.mark_conversation(settings, draft, conversation, actor)?;
        if let Some((mut thread, seq)) = thread.zip(in_thread) {
            if seq > thread.new.read_seq {
                draft.log_reading(conversation.id, actor.person()?);
            }
            thread.read_through(seq);
            let mark = thread.new;
            thread.store(draft, conversation);
            // Anybody could mark threads that they do not follow without end.
            if mark.is_following() {
                draft.meter.waive();
            }
            marks.read_seq = mark.read_seq;
        }
        Ok(Outcome::Marked(marks))
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}

impl Mark {
    fn mark_conversation(
        &self,
        settings: Read<Settings>,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Result<Marked, Error> {
        let (user, member) =
            (actor.person()?, conversation.membership_of(actor).ok_or_else(needs_user)?);
        let (old, shown) = (member.marks(), member.marks_for_others());
        let mut marked = member.clone();
        marked.delivered_seq = old.delivered_seq.max(self.delivered_seq);
        marked.read_through(self.read_seq);
        let new = marked.marks();
        if marked == *member {
            return Ok(new);
        }
        let has_private_marks = member.has_private_marks();
        let has_read_more =
            new.read_seq > old.read_seq || marked.own_read_seq() > member.own_read_seq();
        let settings = draft.get(settings)?;
        let is_blocked = conversation.is_blocked(user);

        marked.shown_marks = is_blocked.then_some(shown);
        conversation.change_membership_of(actor, |member| *member = marked);
        if new != old {
            Receipt { shown, new, settings }.send(draft, conversation, user);
        }
        if has_read_more {
            draft.log_reading(conversation.id, user);
        }
        if has_private_marks {
            unread::tell(draft, conversation, actor);
        }
        // Clients mark whatever arrives, so a charge would let senders use up a recipient's quota.
        // These marks move only for a message that somebody else has paid for.
        if new != old {
            draft.meter.waive();
        }
        Ok(new)
    }
}
