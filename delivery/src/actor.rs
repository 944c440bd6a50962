//! Who asks for a command, and which conversation they name.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, Error, ErrorCode, UserId};
use tidings_schema::{ids, permission::Caller};

/// The name that `--deny` uses for sending the first message of a direct conversation.
pub const DIRECT_START: &str = "direct.start";

pub fn denied(what: &str) -> Error {
    ErrorCode::Forbidden.because(format!("this server keeps `{what}` for the app's backend"))
}

/// The refusal for the system when it asks for something that only a user can do.
pub fn needs_user() -> Error {
    Error::bad_field("actor", "this needs an `actor`")
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    /// `None` for the system, which needs no membership.
    pub user: Option<UserId>,
    /// False for a client.
    pub is_backend: bool,
}

impl Actor {
    pub const SYSTEM: Self = Self { user: None, is_backend: true };

    pub fn client(user: &UserId) -> Self {
        Self { user: Some(user.clone()), is_backend: false }
    }

    pub fn backend(user: Option<UserId>) -> Self {
        Self { user, is_backend: true }
    }

    /// The acting user. It fails for the system.
    pub fn person(&self) -> Result<&UserId, Error> {
        self.user.as_ref().ok_or_else(needs_user)
    }

    pub(crate) fn caller(&self) -> Caller {
        match (&self.user, self.is_backend) {
            (None, _) => Caller::System,
            (Some(_), true) => Caller::Backend,
            (Some(_), false) => Caller::Client,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub conversation: ConversationId,
    /// Set when a direct conversation was named by its other user. It may not exist yet.
    pub peer: Option<UserId>,
}

impl Target {
    /// The system has no direct conversations, so for it `peer` names that user's notes to self.
    pub fn direct(actor: Option<&UserId>, peer: UserId) -> Self {
        Self { conversation: ids::direct(actor.unwrap_or(&peer), &peer), peer: Some(peer) }
    }
}

impl From<ConversationId> for Target {
    fn from(conversation: ConversationId) -> Self {
        Self { conversation, peer: None }
    }
}

/// Resolves a request's `conversation` and `to` fields, of which exactly one must be given.
pub fn target(
    actor: Option<&UserId>,
    conversation: Option<ConversationId>,
    to: Option<UserId>,
) -> Result<Target, Error> {
    match (conversation, to) {
        (Some(conversation), None) => Ok(conversation.into()),
        (None, Some(peer)) => Ok(Target::direct(actor, peer)),
        (None, None) => Err(Error::bad_field(
            "conversation",
            "give `conversation`, or `to` for a direct conversation",
        )),
        (Some(_), Some(_)) => Err(Error::bad_field("to", "give `conversation` or `to`, not both")),
    }
}
