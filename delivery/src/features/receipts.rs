//! Delivery and read receipts.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, Kind, answer::Marked, limits::RECEIPT_MEMBERS, request::ReceiptMark,
};
use tidings_schema::{Event, permission::Operation, record::Settings, tables};

use super::common::unread;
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
}

impl StoredRequest for ReceiptMark {
    const ACTION: Action = Action::Receipt;
    type Command = In<Mark>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        if self.delivered_seq.is_none() && self.read_seq.is_none() {
            return Err(Error::bad_field("read_seq", "give `delivered_seq`, `read_seq` or both"));
        }
        let mark = Mark {
            delivered_seq: self.delivered_seq.unwrap_or(0),
            read_seq: self.read_seq.unwrap_or(0),
        };
        Ok(In::new(requester.target(self.conversation, self.to)?, mark))
    }
}

impl ConversationRule for Mark {
    /// `None` for the system, which has no marks.
    type Reads = Option<Read<Settings>>;

    fn reads(&self, loader: &mut Loader, _: &Conversation, actor: &Actor) -> Self::Reads {
        Some(loader.read(tables::settings(actor.user.as_ref()?)))
    }

    fn decide(
        &self,
        settings: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let member = conversation.check(actor, Operation::ChangeOwnState)?;
        let (user, (member, settings)) =
            (actor.person()?, member.zip(settings).ok_or_else(needs_user)?);
        let last = conversation.head().seq;
        for (field, seq) in [("delivered_seq", self.delivered_seq), ("read_seq", self.read_seq)] {
            if seq > last {
                return Err(Error::bad_field(field, format!("the last message is {last}")));
            }
        }
        let (old, shown) = (member.marks(), member.marks_for_others());
        let mut marked = member.clone();
        marked.delivered_seq = old.delivered_seq.max(self.delivered_seq);
        marked.read_through(self.read_seq);
        let new @ Marked { delivered_seq, read_seq } = marked.marks();
        if marked == *member {
            return Ok(Outcome::Marked(new));
        }
        let has_private_marks = member.has_private_marks();
        let hides_reading = draft.get(settings)?.unwrap_or_default().hides_reading;
        let is_blocked = conversation.is_blocked(user);

        marked.shown_marks = is_blocked.then_some(shown);
        conversation.change_membership_of(actor, |member| *member = marked);
        if new != old {
            let event = Event::Receipt {
                conversation: conversation.id,
                user: user.clone(),
                delivered_seq,
                read_seq,
                hides_reading,
            };
            let is_small =
                conversation.kind != Kind::Channel && conversation.size() <= RECEIPT_MEMBERS;
            // If only a hidden read mark has moved, even an empty event would reveal when the user read.
            if is_small && !is_blocked && (!hides_reading || delivered_seq > shown.delivered_seq) {
                let id = draft.next_id();
                draft.deliver(id, conversation.audience(id, None), event, None);
            } else {
                draft.tell(user, event);
            }
        }
        if has_private_marks {
            unread::tell(draft, conversation, actor);
        }
        // Clients mark whatever arrives, so a charge would let senders use up a recipient's quota.
        // These marks move only for a message that somebody else has paid for.
        if new != old {
            draft.meter.waive();
        }
        Ok(Outcome::Marked(new))
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}
