//! What a lane can be asked to do, and what it answers.

mod client;
mod plan;

use std::sync::Arc;

pub use client::LaneClient;
pub use plan::{Plan, answer, plan, target};
use serde::{Deserialize, Serialize};
use tidings_bus::Request;
use tidings_protocol::{
    ConversationId, Error, ErrorCode, EventId, History, Json, Name, PresenceState, Role, UserId,
    Visibility,
    answer::{Marked, Sent},
};
use tidings_schema::{
    IdParts, Lanes,
    access::Access,
    quotas::{QuotaChange, QuotaScope},
    record::Settings,
};

/// What `--deny` calls the first message of a direct conversation.
pub const DIRECT_START: &str = "direct.start";

pub fn denied(what: &str) -> Error {
    ErrorCode::Forbidden.because(format!("this server keeps `{what}` for the app's backend"))
}

/// Who asks for a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    /// `None` for the system, which needs no membership.
    pub user: Option<UserId>,
    /// As opposed to a client.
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

    /// For what only a user can do.
    pub fn person(&self) -> Result<&UserId, Error> {
        self.user.as_ref().ok_or_else(|| Error::bad_field("actor", "this needs an `actor`"))
    }
}

/// One actor's commands for one lane, decided in order. Submitting them again is safe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submit {
    /// Random, and the same in every attempt.
    pub id: [u8; 16],
    pub actor: Actor,
    pub commands: Arc<[Command]>,
}

impl Request for Submit {
    const SERVICE: &'static str = "lane";
    /// One entry per command, or why the lane cannot work for now.
    type Reply = Result<Vec<Result<Outcome, Refusal>>, String>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    In(Target, ConversationCommand),
    About(UserId, UserCommand),
    ChangeQuota(QuotaScope, QuotaChange),
    /// Forgets a chore that is done.
    Finish(EventId),
    /// Forgets that a user who has left once wrote in this conversation, which may be gone.
    Unlist(ConversationId, UserId),
}

/// Something kept by the lane that a user hashes to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum UserCommand {
    Settings {
        presence: Option<Visibility>,
        read_receipts: Option<bool>,
    },
    Kick,
    /// Until this time. Zero ends a ban.
    Ban(u64),
    /// The tokens issued before this time.
    Revoke(u64),
    /// Begins an erasure, and revokes likewise.
    Erase(u64),
    /// Ends it.
    Forget,
    /// For the webhooks.
    Presence {
        state: PresenceState,
        at: u64,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub conversation: ConversationId,
    /// Given when a direct conversation was named by its other user; it may not exist yet.
    pub peer: Option<UserId>,
}

/// Something done in a conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ConversationCommand {
    Send(Send),
    Revise {
        seq: u64,
        revision: Revision,
    },
    Mark {
        delivered_seq: u64,
        read_seq: u64,
    },
    Mute(bool),
    /// An empty title and `null` data remove them.
    Update {
        title: Option<String>,
        data: Option<Json>,
    },
    Create(Create),
    /// The users are sorted and distinct, here and in the next two.
    Add {
        users: Vec<UserId>,
        role: Role,
    },
    Remove {
        users: Vec<UserId>,
    },
    SetRole {
        users: Vec<UserId>,
        role: Role,
    },
    Follow(bool),
    Contact(bool),
    Block(bool),

    // Only the system asks for the rest.
    Freeze(bool),
    Dissolve,
    /// Takes followers off a channel that is deleted.
    Evict(Vec<UserId>),
    /// Raises the floor to this `seq`.
    Trim(u64),
    /// Deletes some of the rows below the floor.
    Purge,
    /// Deletes the rows that one page of a deleted post's index of reactions lists.
    PurgeReactions {
        seq: u64,
        page: u64,
    },
    /// Takes a user who is being erased out of a direct conversation.
    Withdraw {
        user: UserId,
        /// Up to this `seq` it holds nothing of anybody else's. If it ends there, it is deleted.
        only_theirs_through: Option<u64>,
    },
    /// Takes a user out of one message, as its sender or recipient or from its reactions.
    Erase {
        user: UserId,
        seq: u64,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Revision {
    Edit(Json),
    Delete,
    React { reaction: Name, on: bool },
}

/// The conversation's id tells whether it is a group or a channel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Create {
    /// Sorted and distinct, without the creator.
    pub members: Vec<UserId>,
    pub title: Option<String>,
    pub data: Option<Json>,
    pub history: History,
    pub external_id: Option<Name>,
    pub managed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Send {
    pub body: Json,
    /// As the sender gave it.
    pub key: Option<Name>,
    /// Of conversation, sender and key. Random for a send without a key, so that the gateway can retry it.
    pub digest: [u8; 16],
    pub after: Option<[u8; 16]>,
    pub reply_to_seq: Option<u64>,
    /// Of what the sender wrote, so that a retry matches whatever a hook made of it.
    pub fingerprint: [u8; 8],
    /// Whether it may be the first message of a direct conversation.
    pub may_begin: bool,
    /// For an import: when the message was first sent, in Unix milliseconds.
    pub own_time: Option<u64>,
}

impl Command {
    pub fn lane(&self, lanes: Lanes) -> u16 {
        match self {
            Self::In(target, _) => lanes.of_conversation(target.conversation),
            Self::Unlist(conversation, _) => lanes.of_conversation(*conversation),
            Self::About(user, _) | Self::ChangeQuota(QuotaScope::User(user), _) => {
                lanes.of_user(user)
            }
            Self::ChangeQuota(..) => 0,
            Self::Finish(id) => id.lane(),
        }
    }

    /// The work that it brings, in the bytes of a body that would cost as much.
    pub fn weight(&self) -> usize {
        let Self::In(_, act) = self else { return 128 };
        128 + match act {
            ConversationCommand::Send(Send { body, .. })
            | ConversationCommand::Revise { revision: Revision::Edit(body), .. } => {
                body.text().len()
            }
            ConversationCommand::Update { .. } | ConversationCommand::PurgeReactions { .. } => 4096,
            ConversationCommand::Dissolve | ConversationCommand::Purge => 128 * 1024,
            ConversationCommand::Create(Create { members: users, .. })
            | ConversationCommand::Add { users, .. }
            | ConversationCommand::Remove { users }
            | ConversationCommand::Evict(users)
            | ConversationCommand::SetRole { users, .. } => 4096 + 1024 * users.len(),
            _ => 0,
        }
    }
}

/// Also stored for a few minutes, as is [`Refusal`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Done,
    Sent(Sent),
    Revised(u64),
    Marked(Marked),
    Created(ConversationId),
    /// By its `external_id`.
    Found {
        conversation: ConversationId,
        is_new: bool,
    },
    Settings(Settings),
    Access(Access),
    /// Ask again for the next step.
    More,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub code: ErrorCode,
    pub message: String,
    pub field: Option<String>,
}

impl From<Error> for Refusal {
    fn from(Error { code, message, field, .. }: Error) -> Self {
        Self { code, message, field }
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { code, message, field }: Refusal) -> Self {
        Self { field, ..code.because(message) }
    }
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use tidings_protocol::{Action, EventId, Kind, Quota, event::MemberChange};
    use tidings_schema::{
        format::{decode, encode},
        ids,
    };

    use super::*;

    fn by_position<T: DeserializeOwned + std::fmt::Debug>() -> String {
        let all = (0..16).map_while(|position| decode::<T>(&[1, position]).ok());
        let names = all.map(|one| format!("{one:?}")).filter(|name| name != "Unknown");
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn wire_types_that_are_stored_keep_their_positions() {
        for (now, released) in [
            (by_position::<Kind>(), "Direct Group Channel"),
            (by_position::<Role>(), "Member Admin Owner"),
            (by_position::<History>(), "Joined All"),
            (by_position::<MemberChange>(), "Added Removed Role"),
            (by_position::<PresenceState>(), "Offline Away Online"),
            (by_position::<Visibility>(), "Everyone Contacts Nobody"),
            (
                by_position::<Action>(),
                "Send Connect Read Presence Update Create Membership React Receipt Typing",
            ),
            (
                by_position::<ErrorCode>(),
                "BadRequest Unauthorized Forbidden NotFound Conflict TooLarge LimitReached \
                 RateLimited Unavailable",
            ),
        ] {
            assert!(now.starts_with(released), "{now}");
        }
        let conversation = ids::named(Kind::Group, &[]);
        let sent = Outcome::Sent(Sent { id: EventId(7), conversation, seq: 8, at: 9 });
        assert_eq!(
            encode(&sent),
            [&[1, 1, 7, 16], &conversation.0.as_bytes()[..], &[8, 9]].concat()
        );
        let marked = Outcome::Marked(Marked { delivered_seq: 8, read_seq: 7 });
        assert_eq!(encode(&marked)[..], [1, 3, 8, 7]);
        assert_eq!(encode(&Quota::per_second(2, 3))[..], *b"\x01\x032/s\x03");
    }
}
