//! Who may act in a conversation.

use tidings_protocol::{Error, ErrorCode, Kind, Role, UserId};
use tidings_schema::record::Membership;

use crate::conversation::Conversation;

/// The same for what does not exist and for what the actor may not know of.
pub fn not_found() -> Error {
    ErrorCode::NotFound.because("no such conversation")
}

pub fn check_not_blocked(conversation: &Conversation, actor: &UserId) -> Result<(), Error> {
    match conversation.peer_of(actor) {
        Some(peer) if conversation.blockers.contains(peer) => {
            Err(ErrorCode::Forbidden.because("this user has blocked you"))
        }
        _ => Ok(()),
    }
}

/// The actor's membership, if it has at least this role.
pub fn member<'a>(
    conversation: &'a Conversation,
    actor: &UserId,
    role: Role,
) -> Result<&'a Membership, Error> {
    check_not_blocked(conversation, actor)?;
    let member = conversation.members.get(actor).ok_or_else(|| match conversation.kind {
        Kind::Channel => ErrorCode::Forbidden.because("you do not follow this channel"),
        _ => not_found(),
    })?;
    if member.role >= role {
        return Ok(member);
    }
    Err(ErrorCode::Forbidden.because(match (conversation.kind, role) {
        (Kind::Direct, _) => "this cannot be done in a direct conversation",
        (_, Role::Owner) => "only an owner may do this",
        _ => "only an owner or admin may do this",
    }))
}
