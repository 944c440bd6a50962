//! Hiding a conversation's history so far from one user.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Error, request::ConversationClear};
use tidings_schema::{Event, Recipients, SpanChange, permission::Operation, tables};

use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clear;

impl StoredRequest for ConversationClear {
    const ACTION: Action = Action::Update;
    type Command = In<Clear>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(requester.target(self.conversation, self.to)?, Clear))
    }
}

impl ConversationRule for Clear {
    type Reads = ();

    fn reads(&self, _: &mut Loader, _: &Conversation, _: &Actor) {}

    fn decide(
        &self,
        (): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (user, head, chat) = (actor.person()?, conversation.head(), conversation.id);
        let member = conversation.check(actor, Operation::ChangeOwnState)?;
        if member.is_none_or(|member| member.is_cleared(&head)) {
            return Ok(Outcome::Done);
        }
        let (id, has_log) = (draft.next_id(), conversation.has_log());
        conversation.change_membership_of(actor, |member| {
            if has_log {
                draft.append(id, tables::ended_spans(user).at(id), &member.ended_span(chat));
            }
            member.clear(id, head.seq);
            if member.is_logged() {
                draft.put(tables::large_groups(user).at(chat), &member.as_large_group());
            }
        });
        let span = has_log.then_some(SpanChange::Restart { hidden_seq: head.seq });
        let event = Event::Cleared { conversation: chat, last_seq: head.seq };
        draft.deliver_span(id, Recipients::Users([user.clone()].into()), event, span);
        draft.log_reading(chat, user);
        Ok(Outcome::Done)
    }
}
