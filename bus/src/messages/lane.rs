use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, ConversationId, Error, ErrorCode, History, Json, Name, Quota, Role, UserId, Visibility,
    answer::{Marked, Sent},
};
use tidings_schema::{Lanes, News, record::Settings};

use crate::{Request, Topic};

/// One user's commands for one lane, decided in order. Submitting them again is safe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submit {
    /// Random, and the same in every attempt.
    pub id: [u8; 16],
    pub actor: UserId,
    pub commands: Arc<[Command]>,
}

impl Request for Submit {
    const SERVICE: &'static str = "lane";
    /// One entry per command, or why the lane cannot work for now.
    type Reply = Result<Vec<Result<Outcome, Refusal>>, String>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    In(Target, Act),
    Settings {
        presence: Option<Visibility>,
        read_receipts: Option<bool>,
    },
    /// Overrides the actor's quota. Only operators ask for this.
    Quota(Action, Option<Quota>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub conversation: ConversationId,
    /// Given when a direct conversation was named by its other user; it may not exist yet.
    pub peer: Option<UserId>,
}

/// Something done in a conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Act {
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
}

impl Command {
    pub fn lane(&self, actor: &UserId, lanes: Lanes) -> u16 {
        match self {
            Self::In(target, _) => lanes.of_conversation(target.conversation),
            Self::Settings { .. } | Self::Quota(..) => lanes.of_user(actor),
        }
    }

    /// The work that it brings, in the bytes of a body that would cost as much.
    pub fn weight(&self) -> usize {
        let Self::In(_, act) = self else { return 128 };
        128 + match act {
            Act::Send(Send { body, .. }) | Act::Revise { revision: Revision::Edit(body), .. } => {
                body.text().len()
            }
            Act::Update { .. } => 4096,
            Act::Create(Create { members: users, .. })
            | Act::Add { users, .. }
            | Act::Remove { users }
            | Act::SetRole { users, .. } => 4096 + 1024 * users.len(),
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
    Settings(Settings),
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

/// A commit has reached the tables. A lane also repeats its place, with `previous` equal to
/// `sequence` and no deliveries, so that a follower notices when it has missed the last one.
#[derive(Debug, Serialize, Deserialize)]
pub struct Committed {
    pub lane: u16,
    pub previous: u64,
    pub sequence: u64,
    pub news: Arc<News>,
}

impl Topic for Committed {
    const NAME: &'static str = "committed";
    const BACKLOG: usize = 256;
}

/// A lane has an owner but cannot work. Repeated until it can.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stalled {
    pub lane: u16,
    pub reason: String,
}

impl Topic for Stalled {
    const NAME: &'static str = "stalled";
    const BACKLOG: usize = 64;
}
