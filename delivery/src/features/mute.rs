//! Muting a conversation for oneself.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Error, request::ConversationMute};
use tidings_schema::{Event, permission::Operation};

use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mute {
    pub muted: bool,
}

impl StoredRequest for ConversationMute {
    const ACTION: Action = Action::Update;
    type Command = In<Mute>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let target = requester.target(self.conversation, self.to)?;
        Ok(In::new(target, Mute { muted: self.muted.unwrap_or(true) }))
    }
}

impl ConversationRule for Mute {
    type Reads = ();

    fn reads(&self, _: &mut Loader, _: &Conversation, _: &Actor) {}

    fn decide(
        &self,
        (): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (user, muted) = (actor.person()?, self.muted);
        let member = conversation.check(actor, Operation::ChangeOwnState)?;
        if member.is_some_and(|member| member.muted != muted) {
            let head = conversation.head();
            conversation.change_membership_of(actor, |member| {
                // Whether a message has ended the archiving depends on the mute, so it is settled first.
                member.preferences.archived_at = member.is_archived(&head).then_some(head.seq);
                member.muted = muted;
            });
            draft.tell(user, Event::Muted { conversation: conversation.id, muted });
            if muted {
                draft.log_reading(conversation.id, user);
            }
        }
        Ok(Outcome::Done)
    }
}
