//! An event as it is stored, and what a client is shown of it.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    ConversationId, Delta, EventId, JoinRequestState, Json, Kind, Name, Notify, RestrictionKind,
    Role, Thread, UserId,
    event::{self as wire, MemberChange},
    webhook::{CONVERSATION_DELETED, REACTION, RECEIPT},
};

use crate::{
    IdParts,
    format::Since,
    ids::kind_of,
    record::{Message, Settings},
    room::Room,
};

/// No stored event holds a body. Events point into the history, so deleting a body removes its only copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    Message {
        conversation: ConversationId,
        seq: u64,
    },
    Edited {
        conversation: ConversationId,
        seq: u64,
        rev: u64,
    },
    Deleted {
        conversation: ConversationId,
        seq: u64,
        rev: u64,
        by: Option<UserId>,
    },
    Reaction {
        conversation: ConversationId,
        seq: u64,
        rev: u64,
        user: UserId,
        reaction: Name,
        on: bool,
        count: u64,
        /// The group was crowded, so only the user is told who reacted.
        #[serde(with = "Since::<2>")]
        is_private: bool,
    },
    Receipt {
        conversation: ConversationId,
        user: UserId,
        delivered_seq: u64,
        read_seq: u64,
        hides_reading: bool,
    },
    Membership {
        conversation: ConversationId,
        change: MemberChange,
        users: Vec<UserId>,
        role: Option<Role>,
        by: Option<UserId>,
        last_seq: u64,
    },
    Updated {
        conversation: ConversationId,
        title: Option<String>,
        data: Option<Json>,
        by: Option<UserId>,
        #[serde(with = "Since::<2>")]
        room: Room,
    },
    Muted {
        conversation: ConversationId,
        muted: bool,
    },
    Frozen {
        conversation: ConversationId,
        frozen: bool,
    },
    ConversationDeleted {
        conversation: ConversationId,
    },
    Contact {
        user: UserId,
        on: bool,
    },
    Block {
        user: UserId,
        on: bool,
    },
    Settings(Settings),
    /// In an inbox, stands for a large event that is stored once, in the conversation's log.
    Logged {
        conversation: ConversationId,
    },
    /// No client is shown this. It marks a change to the user's lists that no other event tells of.
    Touched {
        conversation: ConversationId,
    },
    Preferences {
        conversation: ConversationId,
        archived: bool,
        pinned: bool,
        notify: Option<Notify>,
        private_data: Option<Json>,
    },
    Unread {
        conversation: ConversationId,
        read_seq: u64,
        unread: Option<u64>,
    },
    Cleared {
        conversation: ConversationId,
        last_seq: u64,
    },
    Invited {
        conversation: ConversationId,
        by: Option<UserId>,
    },
    JoinRequest {
        conversation: ConversationId,
        user: UserId,
        state: JoinRequestState,
    },
    Pinned {
        conversation: ConversationId,
        seq: u64,
        rev: u64,
        on: bool,
        by: Option<UserId>,
    },
    ThreadUpdated {
        conversation: ConversationId,
        seq: u64,
        rev: u64,
        thread: Thread,
    },
    ThreadMarked {
        conversation: ConversationId,
        thread_seq: u64,
        following: bool,
        read_seq: u64,
    },
    /// New text of an open message. It is only broadcast, and no inbox or log has it.
    Appended(Delta),
    /// A streamed message was finished or stopped. Clients are shown an edit.
    Closed {
        conversation: ConversationId,
        seq: u64,
        rev: u64,
    },
    Restricted {
        conversation: ConversationId,
        restriction: Option<RestrictionKind>,
        until: Option<u64>,
    },
    Report {
        conversation: ConversationId,
        seq: u64,
        resolved: bool,
    },
    /// Like `Touched`, but what a client holds of the conversation is out of date, so it gets `reset`.
    Imported {
        conversation: ConversationId,
    },
}

impl Event {
    pub fn conversation(&self) -> Option<ConversationId> {
        match *self {
            Self::Message { conversation, .. }
            | Self::Edited { conversation, .. }
            | Self::Deleted { conversation, .. }
            | Self::Reaction { conversation, .. }
            | Self::Receipt { conversation, .. }
            | Self::Membership { conversation, .. }
            | Self::Updated { conversation, .. }
            | Self::Muted { conversation, .. }
            | Self::Frozen { conversation, .. }
            | Self::ConversationDeleted { conversation }
            | Self::Logged { conversation }
            | Self::Touched { conversation }
            | Self::Imported { conversation }
            | Self::Preferences { conversation, .. }
            | Self::Unread { conversation, .. }
            | Self::Cleared { conversation, .. }
            | Self::JoinRequest { conversation, .. }
            | Self::Pinned { conversation, .. }
            | Self::ThreadUpdated { conversation, .. }
            | Self::ThreadMarked { conversation, .. }
            | Self::Appended(Delta { conversation, .. })
            | Self::Closed { conversation, .. }
            | Self::Restricted { conversation, .. }
            | Self::Report { conversation, .. }
            | Self::Invited { conversation, .. } => Some(conversation),
            Self::Contact { .. } | Self::Block { .. } | Self::Settings(_) => None,
        }
    }

    /// Whether a member is shown this event who may read only the messages after `hidden_seq`.
    pub fn is_shown(&self, hidden_seq: u64) -> bool {
        match self {
            Self::Appended(delta) => delta.seq > hidden_seq,
            Self::Touched { .. } | Self::Imported { .. } => false,
            other => other.revises().is_none_or(|seq| seq > hidden_seq),
        }
    }

    /// The message to which this event gives a new revision.
    pub fn revises(&self) -> Option<u64> {
        match *self {
            Self::Edited { seq, .. }
            | Self::Deleted { seq, .. }
            | Self::Reaction { seq, .. }
            | Self::Pinned { seq, .. }
            | Self::ThreadUpdated { seq, .. }
            | Self::Closed { seq, .. } => Some(seq),
            _ => None,
        }
    }

    /// Whether somebody is shown this event who only watches. They may not learn who the members are.
    pub fn is_shown_to_outsiders(&self) -> bool {
        !matches!(self, Self::Membership { .. } | Self::Receipt { .. })
    }

    /// The message without which this event cannot be shown.
    pub fn points_at(&self) -> Option<(ConversationId, u64)> {
        match self {
            Self::Message { conversation, seq }
            | Self::Edited { conversation, seq, .. }
            | Self::Closed { conversation, seq, .. } => Some((*conversation, *seq)),
            _ => None,
        }
    }

    /// The type of the webhook that tells of this event, if there is one, and its conversation.
    pub fn webhook(&self) -> Option<(&'static str, ConversationId)> {
        Some(match *self {
            Self::Message { conversation, .. } => ("message", conversation),
            Self::Edited { conversation, .. } => ("message.edited", conversation),
            Self::Deleted { conversation, .. } => ("message.deleted", conversation),
            Self::Membership { conversation, .. } => ("membership", conversation),
            Self::Receipt { conversation, .. } => (RECEIPT, conversation),
            Self::Reaction { conversation, .. } => (REACTION, conversation),
            Self::ConversationDeleted { conversation } => (CONVERSATION_DELETED, conversation),
            _ => return None,
        })
    }

    /// The user who is shown more of this event than others are: who reacted in a channel or a
    /// crowded group, or whose read mark is hidden.
    pub fn insider(&self) -> Option<&UserId> {
        match self {
            Self::Reaction { conversation, user, is_private, .. }
                if *is_private || kind_of(*conversation) == Kind::Channel =>
            {
                Some(user)
            }
            Self::Receipt { user, hides_reading: true, .. } => Some(user),
            _ => None,
        }
    }

    /// Returns `None` if the event needs a message that is not given, or is not for clients.
    pub fn to_wire(
        &self,
        id: EventId,
        message: Option<&Message>,
        for_insider: bool,
    ) -> Option<wire::Event> {
        let (at, shows_all) = (id.unix_ms(), for_insider || self.insider().is_none());
        Some(match self.clone() {
            Self::Message { conversation, seq } => {
                wire::Event::Message(message?.to_wire(conversation, seq))
            }
            Self::Edited { conversation, seq, rev } | Self::Closed { conversation, seq, rev } => {
                let (body, deleted) = (message?.body.clone(), message?.is_deleted());
                let (mentions, stopped) = (message?.mentions.clone(), message?.streaming.stopped());
                wire::Event::Edited(wire::Edited {
                    id,
                    conversation,
                    seq,
                    rev,
                    body,
                    deleted,
                    mentions,
                    ends_stream: matches!(self, Self::Closed { .. }),
                    stopped,
                    at,
                })
            }
            Self::Pinned { conversation, seq, rev, on, by } => {
                wire::Event::Pinned(wire::Pinned { id, conversation, seq, rev, on, by, at })
            }
            Self::ThreadUpdated { conversation, seq, rev, thread } => {
                wire::Event::ThreadUpdated(wire::ThreadUpdated {
                    id,
                    conversation,
                    seq,
                    rev,
                    thread,
                    at,
                })
            }
            Self::ThreadMarked { conversation, thread_seq, following, read_seq } => {
                wire::Event::ThreadMarked(wire::ThreadMarked {
                    id,
                    conversation,
                    thread_seq,
                    following,
                    read_seq,
                    at,
                })
            }
            Self::Restricted { conversation, restriction, until } => {
                wire::Event::Restricted(wire::Restricted {
                    id,
                    conversation,
                    restriction,
                    until,
                    at,
                })
            }
            Self::Report { conversation, seq, resolved } => {
                wire::Event::Report(wire::ReportChanged { id, conversation, seq, resolved, at })
            }
            Self::Deleted { conversation, seq, rev, by } => {
                wire::Event::Deleted(wire::Deleted { id, conversation, seq, rev, by, at })
            }
            Self::Reaction { conversation, seq, rev, user, reaction, on, count, .. } => {
                let user = shows_all.then_some(user);
                wire::Event::Reaction(wire::Reacted {
                    id,
                    conversation,
                    seq,
                    rev,
                    user,
                    reaction,
                    on,
                    count,
                    at,
                })
            }
            Self::Receipt { conversation, user, delivered_seq, read_seq, .. } => {
                let read_seq = shows_all.then_some(read_seq);
                wire::Event::Receipt(wire::Receipt {
                    id,
                    conversation,
                    user,
                    delivered_seq,
                    read_seq,
                    at,
                })
            }
            Self::Membership { conversation, change, users, role, by, last_seq } => {
                let kind = kind_of(conversation);
                wire::Event::Membership(wire::Membership {
                    id,
                    conversation,
                    kind,
                    change,
                    users,
                    role,
                    by,
                    last_seq,
                    at,
                })
            }
            Self::JoinRequest { conversation, user, state } => {
                wire::Event::JoinRequest(wire::JoinRequested { id, conversation, user, state, at })
            }
            Self::Updated { conversation, title, data, by, room } => {
                let Room { join, post, is_listed: listed, category, slow_mode_ms } = room;
                wire::Event::Updated(wire::Updated {
                    id,
                    conversation,
                    title,
                    data,
                    join,
                    post,
                    listed,
                    category,
                    slow_mode_ms,
                    by,
                    at,
                })
            }
            Self::Muted { conversation, muted } => {
                wire::Event::Muted(wire::Muted { id, conversation, muted, at })
            }
            Self::Frozen { conversation, frozen } => {
                wire::Event::Frozen(wire::Frozen { id, conversation, frozen, at })
            }
            Self::ConversationDeleted { conversation } => {
                wire::Event::Dissolved(wire::Dissolved { id, conversation, at })
            }
            Self::Contact { user, on } => wire::Event::Contact(wire::Relation { id, user, on, at }),
            Self::Block { user, on } => wire::Event::Block(wire::Relation { id, user, on, at }),
            Self::Settings(settings) => wire::Event::Settings(wire::SettingsChanged {
                id,
                settings: settings.to_wire(),
                at,
            }),
            Self::Preferences { conversation, archived, pinned, notify, private_data } => {
                wire::Event::Preferences(wire::Preferences {
                    id,
                    conversation,
                    archived,
                    pinned,
                    notify,
                    private_data,
                    at,
                })
            }
            Self::Unread { conversation, read_seq, unread } => {
                wire::Event::Unread(wire::UnreadChanged { id, conversation, read_seq, unread, at })
            }
            Self::Cleared { conversation, last_seq } => {
                wire::Event::Cleared(wire::Cleared { id, conversation, last_seq, at })
            }
            Self::Invited { conversation, by } => {
                wire::Event::Invited(wire::Invited { id, conversation, by, at })
            }
            Self::Logged { .. }
            | Self::Touched { .. }
            | Self::Imported { .. }
            | Self::Appended(_) => return None,
        })
    }
}
