//! Joining a group: by an invitation, because it is open, or by a request that an admin answers.
//! `common/admission.rs` leaves invitations. `member.remove` takes away an invitation or a request.

use std::slice;

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, ErrorCode, JoinRequestState, JoinRule, Kind, Role, UserId,
    answer::Joined,
    request::{ConversationJoin, JoinRequestAnswer},
    webhook,
};
use tidings_schema::{
    permission::{Operation, not_found},
    record::Invitation,
    room::JoinRequests,
    tables,
};

use super::common::{
    admission, entry::Entry, join_queue::JoinQueue, restricted::Restricted, roster,
};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Audience, Content, Question, Retry},
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    pub user: UserId,
    /// The before-send hook was not asked, so only an invitation lets the user in.
    pub needs_invitation: bool,
}

impl StoredRequest for ConversationJoin {
    const ACTION: Action = Action::Membership;
    type Command = In<Join>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let user = requester.actor.person()?.clone();
        Ok(In::new(self.conversation, Join { user, needs_invitation: false }))
    }
}

impl ConversationRule for Join {
    type Reads = (Read<Invitation>, Read<JoinRequests>, Entry, Restricted);

    fn reads(&self, loader: &mut Loader, group: &Conversation, _: &Actor) -> Self::Reads {
        let invitation = loader.read(tables::invitations(&self.user).at(group.id));
        let restricted = Restricted::read(loader, group, &self.user);
        (
            invitation,
            JoinQueue::read(loader, group),
            Entry::read(loader, group, &self.user),
            restricted,
        )
    }

    fn decide(
        &self,
        (invitation, queue, entry, restricted): Self::Reads,
        draft: &mut Draft,
        group: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let conversation = group.id;
        let answer = |joined| Ok(Outcome::Joined(Joined { conversation, joined }));
        if group.kind == Kind::Channel {
            return Err(
                ErrorCode::Forbidden.because("a channel is followed, with `channel.follow`")
            );
        }
        if group.membership_of(actor).is_some() {
            return answer(true);
        }
        if let Some(invitation) =
            draft.get(invitation)?.filter(|one| admission::is_valid(one, group))
        {
            group.check(actor, Operation::Join)?;
            entry.enter(draft, group, invitation.role, actor)?;
            return answer(true);
        }
        group.check(actor, Operation::Preview)?;
        group.check(actor, Operation::Join)?;
        restricted.check_entry(draft, group, true)?;
        let rule = group.info.as_ref().ok_or_else(not_found)?.room.join;
        match if self.needs_invitation { JoinRule::Invite } else { rule } {
            JoinRule::Invite => Err(ErrorCode::Forbidden.because("this group is by invitation")),
            JoinRule::Request => {
                let queue = JoinQueue::get(draft, queue)?;
                if !queue.has(&self.user, draft.now_ms) {
                    queue.add(draft, group, &self.user)?;
                }
                answer(false)
            }
            JoinRule::Open => {
                entry.enter(draft, group, Role::Member, actor)?;
                roster::mark_walked_in(group, actor);
                answer(true)
            }
        }
    }

    fn question(&self) -> Option<Question<'_>> {
        Some(newcomer_question(&self.user, "conversation", Retry::UnlessUserCanJoin))
    }

    fn restrict_to_retry(&mut self) {
        self.needs_invitation = true;
    }

    fn adds_content(&self) -> bool {
        true
    }

    fn most_reach(&self) -> usize {
        1
    }
}

/// A hook that checks who is added also hears of those who add themselves.
pub(super) fn newcomer_question<'a>(
    user: &'a UserId,
    field: &'static str,
    retry: Retry,
) -> Question<'a> {
    Question {
        r#type: webhook::BEFORE_ADD,
        field,
        content: Content::Details {
            title: None,
            data: None,
            category: None,
            users: slice::from_ref(user),
        },
        audience: Audience::Newcomers,
        retry,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswerRequest {
    pub user: UserId,
    pub accept: bool,
}

impl StoredRequest for JoinRequestAnswer {
    const ACTION: Action = Action::Membership;
    type Command = In<AnswerRequest>;

    fn plan(self, _: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(self.conversation, AnswerRequest { user: self.user, accept: self.accept }))
    }
}

impl ConversationRule for AnswerRequest {
    type Reads = (Read<JoinRequests>, Option<Entry>);

    fn reads(&self, loader: &mut Loader, group: &Conversation, _: &Actor) -> Self::Reads {
        (
            JoinQueue::read(loader, group),
            self.accept.then(|| Entry::read(loader, group, &self.user)),
        )
    }

    fn decide(
        &self,
        (queue, entry): Self::Reads,
        draft: &mut Draft,
        group: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        group.check(actor, Operation::Manage(Role::Admin))?;
        let queue = JoinQueue::get(draft, queue)?;
        if !queue.has(&self.user, draft.now_ms) {
            let why = format!("{:?} has no waiting request to join", self.user);
            return Err(ErrorCode::NotFound.because(why).at("user"));
        }
        match entry {
            Some(entry) => entry.enter(draft, group, Role::Member, actor)?,
            None => {
                queue.settle(draft, group, slice::from_ref(&self.user), JoinRequestState::Declined)
            }
        }
        Ok(Outcome::Done)
    }

    fn adds_content(&self) -> bool {
        self.accept
    }
}
