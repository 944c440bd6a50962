//! Who may act in a conversation.

use crate::command::Actor;
use tidings_protocol::{Error, ErrorCode, Kind, Role, UserId};
use tidings_schema::record::Membership;

use crate::conversation::Conversation;

/// The same for what does not exist and for what the actor may not know of.
pub fn not_found() -> Error {
    ErrorCode::NotFound.because("no such conversation")
}

pub fn is_blocked(conversation: &Conversation, actor: &UserId) -> bool {
    conversation.peer_of(actor).is_some_and(|peer| conversation.blockers.contains(peer))
}

pub fn check_not_blocked(conversation: &Conversation, actor: &UserId) -> Result<(), Error> {
    if is_blocked(conversation, actor) {
        return Err(ErrorCode::Forbidden.because("this user has blocked you"));
    }
    Ok(())
}

/// For what changes only the actor's own row, which a block does not forbid.
pub fn membership<'a>(
    conversation: &'a Conversation,
    actor: &UserId,
) -> Result<&'a Membership, Error> {
    conversation.members.get(actor).ok_or_else(|| match conversation.kind {
        Kind::Channel => ErrorCode::Forbidden.because("you do not follow this channel"),
        _ => not_found(),
    })
}

/// The actor's membership, if it has at least this role.
pub fn member<'a>(
    conversation: &'a Conversation,
    actor: &UserId,
    role: Role,
) -> Result<&'a Membership, Error> {
    // A block by the next holder of an erased name does not close what was kept from before.
    if conversation.members.get(actor).is_none_or(|member| member.peer.is_some()) {
        check_not_blocked(conversation, actor)?;
    }
    let member = membership(conversation, actor)?;
    if member.role >= role {
        return Ok(member);
    }
    Err(lacks(conversation, role))
}

fn lacks(conversation: &Conversation, role: Role) -> Error {
    ErrorCode::Forbidden.because(match (conversation.kind, role) {
        (Kind::Direct, _) => "this cannot be done in a direct conversation",
        (_, Role::Owner) => "only an owner may do this",
        _ => "only an owner or admin may do this",
    })
}

/// For what changes the conversation for all. The system needs no membership, and gets `None`.
pub fn writer<'a>(
    conversation: &'a Conversation,
    actor: &Actor,
    role: Role,
) -> Result<Option<&'a Membership>, Error> {
    let Some(user) = &actor.user else {
        let exists_here = conversation.kind != Kind::Direct || role == Role::Member;
        return if exists_here { Ok(None) } else { Err(lacks(conversation, role)) };
    };
    let member = member(conversation, user, role)?;
    check_not_frozen(conversation)?;
    Ok(Some(member))
}

pub fn check_not_frozen(conversation: &Conversation) -> Result<(), Error> {
    if conversation.head().frozen {
        return Err(ErrorCode::Forbidden.because("this conversation is frozen"));
    }
    Ok(())
}

/// For changes of members, title and data.
pub fn check_manager(conversation: &Conversation, actor: &Actor, role: Role) -> Result<(), Error> {
    writer(conversation, actor, role)?;
    check_not_managed(conversation, actor)
}

pub fn check_not_managed(conversation: &Conversation, actor: &Actor) -> Result<(), Error> {
    if !actor.is_backend && conversation.info.as_ref().is_some_and(|info| info.managed) {
        return Err(ErrorCode::Forbidden.because("only the app's backend changes a managed group"));
    }
    Ok(())
}
