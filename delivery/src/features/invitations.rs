//! Accepting an invitation to a large group. `common/admission.rs` leaves invitations, and
//! `member.remove` takes them away.

use std::slice;

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Error, ErrorCode, Kind, request::ConversationJoin};
use tidings_schema::{
    permission::{Operation, not_found},
    record::Invitation,
    tables,
};

use super::common::{admission, roster};
use crate::{
    actor::{Actor, needs_user},
    capacity::{CountedList, List},
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join;

impl StoredRequest for ConversationJoin {
    const ACTION: Action = Action::Membership;
    type Command = In<Join>;

    fn plan(self, _: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(self.conversation, Join))
    }
}

impl ConversationRule for Join {
    /// `None` for the system, which cannot join.
    type Reads = Option<(Read<Invitation>, CountedList)>;

    fn reads(&self, loader: &mut Loader, group: &Conversation, actor: &Actor) -> Self::Reads {
        let user = actor.user.as_ref()?;
        let invitation = loader.read(tables::invitations(user).at(group.id));
        Some((invitation, loader.count(user, List::ChosenGroups)))
    }

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (user, (invitation, list)) = (actor.person()?, reads.ok_or_else(needs_user)?);
        if conversation.kind == Kind::Channel {
            return Err(
                ErrorCode::Forbidden.because("a channel is followed, with `channel.follow`")
            );
        }
        if conversation.membership_of(actor).is_some() {
            return Ok(Outcome::Done);
        }
        let invitation =
            draft.get(invitation)?.filter(|one| admission::is_valid(one, conversation));
        let Invitation { role, .. } = invitation.ok_or_else(not_found)?;
        conversation.check(actor, Operation::AcceptInvitation)?;
        admission::check_size(conversation, conversation.size(), 1, role)?;
        draft.capacity.check_room(&list)?;
        draft.write(tables::invitations(user).at(conversation.id).delete());
        roster::join(
            draft,
            conversation,
            slice::from_ref(user),
            role,
            Some(user),
            roster::Choice::Own,
        );
        Ok(Outcome::Done)
    }

    fn adds_content(&self) -> bool {
        true
    }
}
