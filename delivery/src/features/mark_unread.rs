//! Making messages unread again, for one user.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, ErrorCode, limits::MARK_UNREAD_MESSAGES, request::ConversationMarkUnread,
};
use tidings_schema::{
    permission::Operation,
    record::{Head, Membership},
};

use super::common::unread;
use crate::{
    actor::{Actor, needs_user},
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MarkUnread {
    pub seq: u64,
    /// The user's own messages from `seq` on. The gateway looks for them, so that the lane's other
    /// commands do not wait for that read.
    pub own: Vec<u64>,
}

impl StoredRequest for ConversationMarkUnread {
    const ACTION: Action = Action::Update;
    type Command = In<MarkUnread>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let command = MarkUnread { seq: self.seq, own: Vec::new() };
        Ok(In::new(requester.target(self.conversation, self.to)?, command))
    }
}

impl MarkUnread {
    /// Checks that the member may go back this far.
    pub fn check(&self, member: &Membership, head: Head) -> Result<(), Error> {
        if self.seq <= member.hidden_seq.max(head.floor) || self.seq > head.seq {
            return Err(ErrorCode::NotFound.because("no such message").at("seq"));
        }
        if member.own_read_seq().saturating_sub(self.seq) >= MARK_UNREAD_MESSAGES {
            let why =
                format!("at most {MARK_UNREAD_MESSAGES} messages can be marked unread at once");
            return Err(ErrorCode::LimitReached.because(why).at("seq"));
        }
        Ok(())
    }
}

impl ConversationRule for MarkUnread {
    type Reads = ();

    fn reads(&self, _: &mut Loader, _: &Conversation, _: &Actor) {}

    fn decide(
        &self,
        (): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let member =
            conversation.check(actor, Operation::ChangeOwnState)?.ok_or_else(needs_user)?;
        self.check(member, conversation.head())?;
        let mut marked = member.clone();
        marked.mark_unread(self.seq, &self.own);
        if marked != *member {
            conversation.change_membership_of(actor, |member| *member = marked);
            unread::tell(draft, conversation, actor);
        }
        Ok(Outcome::Done)
    }
}
