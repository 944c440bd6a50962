//! Adding and removing members, and giving them roles. Each command's users are sorted and distinct.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, ErrorCode, Kind, Role, UserId,
    limits::GROUP_MEMBERS,
    request::{MemberAdd, MemberRemove, MemberRole},
    webhook,
};
use tidings_schema::{permission::Operation, tables};
use tidings_store::Headroom;

use super::common::{roster, validate};
use crate::{
    actor::Actor,
    capacity::{CountedList, List},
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
    type Reads = Vec<Invitee>;

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        Invitee::read_all(loader, conversation, actor, &self.users)
    }

    fn decide(
        &self,
        mut invitees: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        conversation.check(actor, Operation::Manage(role_to_manage(self.role)))?;
        if conversation.kind == Kind::Channel {
            return Err(ErrorCode::Forbidden.because("users follow a channel by themselves"));
        }
        invitees.retain(|invitee| !conversation.members.contains(&invitee.user));
        check_invitees(draft, &invitees, conversation.members.len(), "users")?;
        draft.capacity.take(invitees.iter().map(|invitee| &invitee.list))?;
        let users: Vec<_> = invitees.iter().map(|invitee| invitee.user.name()).collect();
        roster::join(draft, conversation, &users, self.role, actor.user.as_ref());
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        roster::weight(self.users.len())
    }

    fn question(&self) -> Option<Question<'_>> {
        Some(Question {
            r#type: webhook::BEFORE_ADD,
            field: "users",
            content: Content::Details { title: None, data: None, users: &self.users },
            audience: Audience::Posters,
            retry: Retry::Never,
        })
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
    type Reads = Vec<LoadedUser>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        loader.members(conversation, &self.users)
    }

    fn decide(
        &self,
        users: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let role_of =
            |user| conversation.members.get(user).map_or(Role::Member, |member| member.role);
        let others = users.iter().filter(|user| actor.user.as_ref() != Some(user));
        match others.map(|user| role_to_manage(role_of(user))).max() {
            Some(needed) => {
                // The general check comes first, so that a refusal does not reveal who is an admin.
                conversation.check(actor, Operation::Manage(Role::Admin))?;
                conversation.check(actor, Operation::Manage(needed))?
            }
            None => conversation.check(actor, Operation::Leave)?,
        };
        let present: Vec<_> =
            users.iter().filter(|user| conversation.members.contains(user)).cloned().collect();
        roster::leave(draft, conversation, &present, actor.user.as_ref());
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
    type Reads = Vec<LoadedUser>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        loader.members(conversation, &self.users)
    }

    fn decide(
        &self,
        users: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        conversation.check(actor, Operation::Manage(Role::Owner))?;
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
        if roles_after().filter(|role| conversation.has_member_row(*role)).count() > GROUP_MEMBERS {
            return Err(ErrorCode::LimitReached
                .because(format!("a channel may have at most {GROUP_MEMBERS} owners and admins"))
                .at("users"));
        }
        let changes =
            |user: &&LoadedUser| members.get(user).is_some_and(|member| member.role != self.role);
        let changed: Vec<_> = users.iter().filter(changes).cloned().collect();
        roster::give_role(draft, conversation, &changed, self.role, actor.user.as_ref());
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        roster::weight(self.users.len())
    }

    fn least_headroom(&self, actor: &Actor) -> Headroom {
        removal_headroom(actor)
    }
}

/// What it takes to put one user into a group.
pub(crate) struct Invitee {
    user: LoadedUser,
    pub(super) list: CountedList,
    /// The invitee's block of the actor. Nobody can block the system.
    block: Option<Read<()>>,
}

impl Invitee {
    pub(super) fn read_all(
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
        users: &[UserId],
    ) -> Vec<Self> {
        let read = |user| Self {
            user: loader.member(conversation, user),
            list: loader.count(user, List::Conversations),
            block: actor.user.clone().map(|actor| loader.read(tables::blocks(user).at(actor))),
        };
        users.iter().map(read).collect()
    }
}

/// Checks that the invitees fit into a group of `present` members, and that none blocks the actor.
pub(super) fn check_invitees(
    draft: &Draft,
    invitees: &[Invitee],
    present: usize,
    field: &str,
) -> Result<(), Error> {
    if present + invitees.len() > GROUP_MEMBERS {
        return Err(ErrorCode::LimitReached
            .because(format!("a group may have at most {GROUP_MEMBERS} members"))
            .at(field));
    }
    for Invitee { user, block, .. } in invitees {
        if let Some(block) = block
            && draft.get(*block)?.is_some()
        {
            return Err(ErrorCode::Forbidden
                .because(format!("{:?} has blocked you", user.name()))
                .at(field));
        }
    }
    Ok(())
}

fn at_least_one(users: Vec<UserId>) -> Result<Vec<UserId>, Error> {
    if users.is_empty() {
        return Err(Error::bad_field("users", "name at least one user"));
    }
    validate::distinct_users("users", users)
}

/// The role that it takes to add or remove someone of this role.
fn role_to_manage(role: Role) -> Role {
    if role == Role::Member { Role::Admin } else { Role::Owner }
}
