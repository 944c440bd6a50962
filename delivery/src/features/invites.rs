//! Invite links. Their conversation's lane counts the uses, so a limit holds across nodes.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, ErrorCode, JoinRule, Role, UserId, answer::Joined, limits::INVITES,
    request::InviteCreate,
};
use tidings_schema::{
    invite::{Invite, InviteCode, Invites, no_such_invite},
    permission::Operation,
};
use tidings_store::Headroom;

use super::{
    common::{entry::Entry, invite_links::InviteLinks, roster},
    joining::newcomer_question,
};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Question, Retry},
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

/// Ten years, which is within the longest expiry that a cluster's database takes.
const LONGEST_LIFE_MS: u64 = 3650 * 86_400_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateInvite {
    pub code: InviteCode,
    pub expires_at: Option<u64>,
    pub max_uses: Option<u64>,
}

impl StoredRequest for InviteCreate {
    const ACTION: Action = Action::Membership;
    type Command = In<CreateInvite>;

    fn plan(self, _: &Requester) -> Result<Self::Command, Error> {
        let Self { conversation, expires_at, max_uses } = self;
        if max_uses == Some(0) {
            return Err(Error::bad_field("max_uses", "`max_uses` must be at least 1"));
        }
        let code = InviteCode::from_random(rand::random());
        Ok(In::new(conversation, CreateInvite { code, expires_at, max_uses }))
    }
}

impl ConversationRule for CreateInvite {
    type Reads = Read<Invites>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        InviteLinks::read(loader, conversation)
    }

    fn decide(
        &self,
        links: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (Self { code, expires_at, max_uses }, now_ms) = (self.clone(), draft.now_ms);
        conversation.check(actor, Operation::Manage(Role::Admin))?;
        if conversation.info.as_ref().is_some_and(|info| info.managed) {
            return Err(ErrorCode::Forbidden.because("a managed group has no invite links"));
        }
        if expires_at.is_some_and(|at| at <= now_ms || at > now_ms + LONGEST_LIFE_MS) {
            return Err(Error::bad_field(
                "expires_at",
                "`expires_at` must be a time within the next ten years, in Unix milliseconds",
            ));
        }
        let mut links = InviteLinks::get(draft, links)?;
        if links.all.iter().filter(|invite| invite.works(now_ms)).count() >= INVITES {
            return Err(ErrorCode::LimitReached
                .because(format!("a conversation may have at most {INVITES} invite links")));
        }
        let invite = Invite {
            id: draft.next_id(),
            code,
            by: actor.user.clone(),
            expires_at,
            max_uses,
            uses: 0,
        };
        links.all.push(invite.clone());
        links.store(draft, conversation);
        Ok(Outcome::Invite(conversation.id, Box::new(invite)))
    }

    fn adds_content(&self) -> bool {
        true
    }
}

/// The gateway finds the conversation by the code, as it does for [`AcceptInvite`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RevokeInvite {
    pub code: InviteCode,
}

impl ConversationRule for RevokeInvite {
    type Reads = Read<Invites>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        InviteLinks::read(loader, conversation)
    }

    fn decide(
        &self,
        links: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        conversation.check(actor, Operation::Oversee)?;
        let mut links = InviteLinks::get(draft, links)?;
        links.all.retain(|invite| invite.code != self.code);
        links.store(draft, conversation);
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AcceptInvite {
    pub user: UserId,
    pub code: InviteCode,
}

impl ConversationRule for AcceptInvite {
    type Reads = (Read<Invites>, Entry);

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        (InviteLinks::read(loader, conversation), Entry::read(loader, conversation, &self.user))
    }

    fn decide(
        &self,
        (links, entry): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        if conversation.membership_of(actor).is_none() {
            let mut links = InviteLinks::get(draft, links)?;
            let is_this =
                |invite: &&mut Invite| invite.code == self.code && invite.works(draft.now_ms);
            let invite = links.all.iter_mut().find(is_this).ok_or_else(no_such_invite)?;
            conversation.check(actor, Operation::Join)?;
            entry.enter(draft, conversation, Role::Member, actor)?;
            invite.uses += 1;
            links.store(draft, conversation);
            if conversation.info.as_ref().is_some_and(|info| info.room.join == JoinRule::Open) {
                roster::mark_walked_in(conversation, actor);
            }
        }
        Ok(Outcome::Joined(Joined { conversation: conversation.id, joined: true }))
    }

    fn question(&self) -> Option<Question<'_>> {
        Some(newcomer_question(&self.user, "code", Retry::Never))
    }

    fn adds_content(&self) -> bool {
        true
    }
}
