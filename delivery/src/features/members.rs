//! Adding and removing members, and giving them roles. Each command's users are sorted and distinct.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, ErrorCode, JoinRequestState, Kind, Role, UserId,
    request::{MemberAdd, MemberRemove, MemberRole},
    webhook,
};
use tidings_schema::{
    invite::Invites, permission::Operation, record::Invitation, room::JoinRequests, tables,
};
use tidings_store::Headroom;

use super::common::{
    admission::{self, Admission},
    invite_links::InviteLinks,
    join_queue::JoinQueue,
    roster, validate,
};
use crate::{
    actor::Actor,
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Audience, Content, Question, Retry},
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest, removal_headroom},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddMembers {
    pub users: Vec<UserId>,
    pub role: Role,
}

impl StoredRequest for MemberAdd {
    const ACTION: Action = Action::Membership;
    type Command = In<AddMembers>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let command =
            AddMembers { users: at_least_one(self.users)?, role: self.role.unwrap_or_default() };
        Ok(In::new(requester.target(self.conversation, self.to)?, command))
    }
}

impl ConversationRule for AddMembers {
    type Reads = (Admission, Read<JoinRequests>);

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        (
            Admission::read(loader, conversation, actor, &self.users),
            JoinQueue::read(loader, conversation),
        )
    }

    fn decide(
        &self,
        (admission, queue): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        conversation.check(actor, Operation::Manage(role_to_manage(self.role)))?;
        if conversation.kind == Kind::Channel {
            return Err(ErrorCode::Forbidden.because("users follow a channel by themselves"));
        }
        let queue = JoinQueue::get(draft, queue)?;
        let approved =
            admission.check(draft, conversation, (conversation.size(), self.role), "users")?;
        approved.prepare(draft, conversation);
        approved.admit(draft, conversation, self.role, actor);
        queue.settle(draft, conversation, &self.users, JoinRequestState::Accepted);
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        roster::weight(self.users.len())
    }

    fn question(&self) -> Option<Question<'_>> {
        Some(Question {
            r#type: webhook::BEFORE_ADD,
            field: "users",
            content: Content::Details {
                title: None,
                data: None,
                category: None,
                users: &self.users,
            },
            audience: Audience::Posters,
            retry: Retry::Never,
        })
    }

    fn adds_content(&self) -> bool {
        true
    }

    fn most_reach(&self) -> usize {
        self.users.len()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoveMembers {
    pub users: Vec<UserId>,
}

impl StoredRequest for MemberRemove {
    const ACTION: Action = Action::Membership;
    type Command = In<RemoveMembers>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let command = RemoveMembers { users: at_least_one(self.users)? };
        Ok(In::new(requester.target(self.conversation, self.to)?, command))
    }
}

impl ConversationRule for RemoveMembers {
    /// The users, and in a large group their invitations.
    type Reads = (Vec<LoadedUser>, Vec<Read<Invitation>>, Read<JoinRequests>, Read<Invites>);

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        // The last owner may leave, and any of these users may be among the earliest.
        loader.earliest_members(conversation, self.users.len() + 1);
        let may_be_invited = conversation.kind == Kind::Group && loader.may_have_log(conversation);
        let invitations = (self.users.iter().filter(|_| may_be_invited))
            .map(|user| loader.read(tables::invitations(user).at(conversation.id)))
            .collect();
        let (queue, links) =
            (JoinQueue::read(loader, conversation), InviteLinks::read(loader, conversation));
        (loader.members(conversation, &self.users), invitations, queue, links)
    }

    fn decide(
        &self,
        (users, invitations, queue, links): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (queue, links) = (JoinQueue::get(draft, queue)?, InviteLinks::get(draft, links)?);
        let has_asked = actor.user.as_ref().is_some_and(|user| queue.has(user, draft.now_ms));
        let mut invited = Vec::new();
        for (user, invitation) in self.users.iter().zip(invitations) {
            invited.extend(draft.get(invitation)?.map(|invitation| (user, invitation.role)));
        }
        let role_of = |user: &LoadedUser| {
            let offered =
                invited.iter().find(|(other, _)| *other == &**user).map(|(_, role)| *role);
            conversation.members.get(user).map(|member| member.role).or(offered).unwrap_or_default()
        };
        let others = users.iter().filter(|user| actor.user.as_ref() != Some(user));
        match others.map(|user| role_to_manage(role_of(user))).max() {
            Some(needed) => {
                // The general check comes first, so that a refusal does not reveal who is an admin.
                conversation.check(actor, Operation::Manage(Role::Admin))?;
                conversation.check(actor, Operation::Manage(needed))?;
            }
            // Anybody may decline their own invitation, or withdraw their request.
            None if (has_asked || !invited.is_empty())
                && conversation.membership_of(actor).is_none() => {}
            None => drop(conversation.check(actor, Operation::Leave)?),
        }
        for (user, _) in invited {
            draft.write(tables::invitations(user).at(conversation.id).delete());
        }
        let present: Vec<_> =
            users.iter().filter(|user| conversation.members.contains(user)).cloned().collect();
        roster::leave(draft, conversation, &present, actor.user.as_ref());
        let state = if has_asked || actor.user.is_none() {
            JoinRequestState::Withdrawn
        } else {
            JoinRequestState::Declined
        };
        queue.settle(draft, conversation, &self.users, state);
        links.store(draft, conversation);
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        roster::weight(self.users.len())
    }

    fn least_headroom(&self, actor: &Actor) -> Headroom {
        removal_headroom(actor)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetRole {
    pub users: Vec<UserId>,
    pub role: Role,
}

impl StoredRequest for MemberRole {
    const ACTION: Action = Action::Membership;
    type Command = In<SetRole>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let command = SetRole { users: at_least_one(self.users)?, role: self.role };
        Ok(In::new(requester.target(self.conversation, self.to)?, command))
    }
}

impl ConversationRule for SetRole {
    type Reads = (Vec<LoadedUser>, Read<Invites>);

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        (loader.members(conversation, &self.users), InviteLinks::read(loader, conversation))
    }

    fn decide(
        &self,
        (users, links): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        conversation.check(actor, Operation::Manage(Role::Owner))?;
        let links = InviteLinks::get(draft, links)?;
        let members = &conversation.members;
        if let Some(user) = users.iter().find(|user| !members.contains(user)) {
            return Err(ErrorCode::NotFound
                .because(format!("{:?} is not a member", user.name()))
                .at("users"));
        }
        let roles_after = || {
            members.iter().map(|(user, member)| {
                if self.users.binary_search(user).is_ok() { self.role } else { member.role }
            })
        };
        // The system may remove the last owner, because it can always appoint another.
        if actor.user.is_some() && !roles_after().any(|role| role == Role::Owner) {
            return Err(ErrorCode::Conflict
                .because("no owner would be left; make someone else an owner first")
                .at("users"));
        }
        admission::check_admins(roles_after().filter(|role| *role > Role::Member).count())
            .map_err(|refusal| refusal.at("users"))?;
        let changes =
            |user: &&LoadedUser| members.get(user).is_some_and(|member| member.role != self.role);
        let changed: Vec<_> = users.iter().filter(changes).cloned().collect();
        roster::give_role(draft, conversation, &changed, self.role, actor.user.as_ref());
        links.store(draft, conversation);
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        roster::weight(self.users.len())
    }

    fn least_headroom(&self, actor: &Actor) -> Headroom {
        removal_headroom(actor)
    }
}

pub(super) fn at_least_one(users: Vec<UserId>) -> Result<Vec<UserId>, Error> {
    if users.is_empty() {
        return Err(Error::bad_field("users", "name at least one user"));
    }
    validate::distinct_users("users", users)
}

/// The role that it takes to add or remove someone of this role.
pub(super) fn role_to_manage(role: Role) -> Role {
    if role == Role::Member { Role::Admin } else { Role::Owner }
}
