//! Who may change whose membership.

use std::slice;

use crate::command::{Actor, Outcome};
use tidings_protocol::{Error, ErrorCode, Kind, Role, UserId, limits::GROUP_MEMBERS};
use tidings_schema::tables;

use super::{Decision, access, roster};
use crate::{conversation::Conversation, draft::Draft, room::List};

/// Whether `actor`, or with `None` the system, may bring `users` into a group that has `present` members.
pub fn check_welcome(
    draft: &Draft,
    actor: Option<&UserId>,
    users: &[UserId],
    present: usize,
    field: &str,
) -> Result<(), Error> {
    if present + users.len() > GROUP_MEMBERS {
        return Err(ErrorCode::LimitReached
            .because(format!("a group may have at most {GROUP_MEMBERS} members"))
            .at(field));
    }
    let Some(actor) = actor else { return Ok(()) };
    for user in users {
        if draft.get(tables::blocks(user).at(actor.clone()))?.is_some() {
            return Err(ErrorCode::Forbidden
                .because(format!("{user:?} has blocked you"))
                .at(field));
        }
    }
    Ok(())
}

pub fn add(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &Actor,
    users: &[UserId],
    role: Role,
) -> Decision {
    access::check_manager(conversation, actor, to_manage(role))?;
    if conversation.kind == Kind::Channel {
        return Err(ErrorCode::Forbidden.because("users follow a channel by themselves"));
    }
    let new: Vec<_> =
        users.iter().filter(|user| conversation.members.get(user).is_none()).cloned().collect();
    check_welcome(draft, actor.user.as_ref(), &new, conversation.members.len(), "users")?;
    draft.rooms.take(&new, List::Conversations)?;
    roster::join(draft, conversation, &new, role, actor.user.as_ref());
    Ok(Outcome::Done)
}

pub fn remove(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &Actor,
    users: &[UserId],
) -> Decision {
    let role_of = |user| conversation.members.get(user).map_or(Role::Member, |member| member.role);
    let others = users.iter().filter(|user| Some(*user) != actor.user.as_ref());
    match others.map(|user| to_manage(role_of(user))).max() {
        Some(needed) => {
            // First, or the refusal would tell a follower who is an admin.
            access::check_manager(conversation, actor, Role::Admin)?;
            access::check_manager(conversation, actor, needed)?;
        }
        None => {
            // Nobody leaves a direct conversation, and nobody in one is an admin.
            let needed = if conversation.kind == Kind::Direct { Role::Admin } else { Role::Member };
            access::member(conversation, actor.person()?, needed)?;
            access::check_not_managed(conversation, actor)?;
        }
    }
    let present: Vec<_> =
        users.iter().filter(|user| conversation.members.get(user).is_some()).cloned().collect();
    roster::leave(draft, conversation, &present, actor.user.as_ref());
    Ok(Outcome::Done)
}

pub fn set_role(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &Actor,
    users: &[UserId],
    role: Role,
) -> Decision {
    access::check_manager(conversation, actor, Role::Owner)?;
    if let Some(user) = users.iter().find(|user| conversation.members.get(user).is_none()) {
        return Err(ErrorCode::NotFound.because(format!("{user:?} is not a member")).at("users"));
    }
    let after = || {
        conversation.members.iter().map(|(user, member)| {
            if users.binary_search(user).is_ok() { role } else { member.role }
        })
    };
    // The system can always appoint another.
    if actor.user.is_some() && !after().any(|role| role == Role::Owner) {
        return Err(ErrorCode::Conflict
            .because("no owner would be left; make someone else an owner first")
            .at("users"));
    }
    if after().filter(|role| conversation.lists(*role)).count() > GROUP_MEMBERS {
        return Err(ErrorCode::LimitReached
            .because(format!("a channel may have at most {GROUP_MEMBERS} owners and admins"))
            .at("users"));
    }
    let changed: Vec<_> = users
        .iter()
        .filter(|user| conversation.members.get(user).is_some_and(|member| member.role != role))
        .cloned()
        .collect();
    roster::give_role(draft, conversation, &changed, role, actor.user.as_ref());
    Ok(Outcome::Done)
}

pub fn follow(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &UserId,
    on: bool,
) -> Decision {
    if conversation.kind != Kind::Channel {
        access::member(conversation, actor, Role::Member)?;
        return Err(ErrorCode::Forbidden.because("only a channel can be followed"));
    }
    let users = slice::from_ref(actor);
    match (conversation.members.get(actor).is_some(), on) {
        (false, true) => {
            draft.rooms.take(users, List::Follows)?;
            roster::join(draft, conversation, users, Role::Member, Some(actor));
        }
        (true, false) => roster::leave(draft, conversation, users, Some(actor)),
        _ => {}
    }
    Ok(Outcome::Done)
}

/// The role that it takes to add or remove someone of this role.
fn to_manage(role: Role) -> Role {
    if role == Role::Member { Role::Admin } else { Role::Owner }
}
