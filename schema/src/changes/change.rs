//! One entry of the change log.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, Kind, Name, PresenceState, UserId};

use crate::{
    Event, Recipients,
    ids::{digest, kind_of},
    record::Message,
};

/// Variants are stored by position: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// A message in a group or a direct conversation.
    Message {
        conversation: ConversationId,
        seq: u64,
        /// How many inboxes got it. It is zero in a large group.
        inboxes: u32,
        /// Whether anybody but its sender got it.
        has_recipients: bool,
    },
    /// A message in a channel.
    Post {
        conversation: ConversationId,
        seq: u64,
    },
    Edited {
        conversation: ConversationId,
        seq: u64,
        rev: u64,
    },
    /// One message was deleted, by a request or by the erasure of its sender.
    Deleted {
        conversation: ConversationId,
        seq: u64,
    },
    Reaction {
        conversation: ConversationId,
        seq: u64,
    },
    Receipt {
        conversation: ConversationId,
    },
    Membership {
        conversation: ConversationId,
    },
    /// The details changed, or the conversation was frozen or unfrozen.
    ConversationUpdated {
        conversation: ConversationId,
    },
    /// A `MessagesRemoved` for all its messages follows in the same commit, unless it had none.
    ConversationDeleted {
        conversation: ConversationId,
    },
    /// A user changed their settings, contacts, blocks or own view of a conversation, or was invited.
    Preference,
    /// A user's announced presence changed.
    Presence,
    /// The messages up to here are no longer served, because of retention or a deleted conversation.
    MessagesRemoved {
        conversation: ConversationId,
        through_seq: u64,
    },
    /// The rows of the removed messages up to here are deleted.
    MessagesPurged {
        conversation: ConversationId,
        through_seq: u64,
    },
    /// An erasure has finished. The user is named by the digest that [`Change::erasure_of`] makes.
    UserErased {
        user: [u8; 16],
    },
    /// A request to join was made or settled.
    JoinRequest {
        conversation: ConversationId,
    },
    /// A streamed message was opened. Its `Message` or `Post` comes when it is closed, so that
    /// consumers deal only with finished messages.
    Opened {
        conversation: ConversationId,
        seq: u64,
        inboxes: u32,
    },
    /// A streamed message was stopped or abandoned.
    Stopped {
        conversation: ConversationId,
        seq: u64,
    },
    /// A message was pinned or unpinned, or its thread changed.
    Annotated {
        conversation: ConversationId,
        seq: u64,
    },
    /// A message was reported. The report has the id of this change.
    Reported {
        conversation: ConversationId,
    },
    /// Reports were resolved, or a member's restriction changed.
    Moderated {
        conversation: ConversationId,
    },
    /// A member has read further, cleared the history, muted or left. That may end a notification, or
    /// lower a badge.
    Read {
        conversation: ConversationId,
        /// Their [`user_digest`](crate::push::user_digest).
        reader: [u8; 16],
    },
    /// A message was imported. It is history, so it is nothing to notify anybody of.
    Imported {
        conversation: ConversationId,
        seq: u64,
    },
}

impl Change {
    /// `message` is the one that the event points at. Returns `None` for a row that is not an event.
    pub fn of_event(
        event: &Event,
        recipients: &Recipients,
        message: Option<&Message>,
    ) -> Option<Self> {
        let sender = message.and_then(|message| message.from.user());
        Some(match *event {
            Event::Message { conversation, seq } if message.is_some_and(Message::is_open) => {
                let inboxes = recipients.users().map_or(0, |users| users.len() as u32);
                Self::Opened { conversation, seq, inboxes }
            }
            Event::Message { conversation, seq } | Event::Closed { conversation, seq, .. } => {
                match recipients {
                    _ if kind_of(conversation) == Kind::Channel => Self::Post { conversation, seq },
                    Recipients::Followers(_) | Recipients::Both(..) => {
                        Self::Message { conversation, seq, inboxes: 0, has_recipients: true }
                    }
                    Recipients::Users(users) => Self::Message {
                        conversation,
                        seq,
                        inboxes: users.len() as u32,
                        has_recipients: users.len() > 1
                            || users.iter().any(|user| Some(user) != sender),
                    },
                }
            }
            Event::Edited { conversation, seq, rev } => Self::Edited { conversation, seq, rev },
            Event::Deleted { conversation, seq, .. } => Self::Deleted { conversation, seq },
            Event::Reaction { conversation, seq, .. } => Self::Reaction { conversation, seq },
            Event::Receipt { conversation, .. } => Self::Receipt { conversation },
            Event::Membership { conversation, .. } => Self::Membership { conversation },
            Event::Updated { conversation, .. } | Event::Frozen { conversation, .. } => {
                Self::ConversationUpdated { conversation }
            }
            Event::ConversationDeleted { conversation } => {
                Self::ConversationDeleted { conversation }
            }
            Event::Muted { .. }
            | Event::Contact { .. }
            | Event::Block { .. }
            | Event::Preferences { .. }
            | Event::Unread { .. }
            | Event::Cleared { .. }
            | Event::Invited { .. }
            | Event::ThreadMarked { .. }
            | Event::Settings(_) => Self::Preference,
            Event::JoinRequest { conversation, .. } => Self::JoinRequest { conversation },
            Event::Pinned { conversation, seq, .. }
            | Event::ThreadUpdated { conversation, seq, .. } => {
                Self::Annotated { conversation, seq }
            }
            Event::Report { conversation, resolved: false, .. } => Self::Reported { conversation },
            Event::Report { conversation, .. } | Event::Restricted { conversation, .. } => {
                Self::Moderated { conversation }
            }
            Event::Logged { .. }
            | Event::Touched { .. }
            | Event::Imported { .. }
            | Event::Appended(_) => return None,
        })
    }

    pub fn erasure_of(user: &UserId) -> Self {
        Self::UserErased { user: digest(&[user.as_bytes()]) }
    }

    /// Consumers' numbers are counted by kind, so a released change must keep its kind.
    pub fn kind(&self) -> ChangeKind {
        match self {
            Self::Message { has_recipients: true, .. } => ChangeKind::MessageToInboxes,
            Self::Message { .. } | Self::Post { .. } => ChangeKind::OtherMessage,
            Self::Edited { .. } => ChangeKind::Edit,
            Self::Deleted { .. } => ChangeKind::Deletion,
            Self::Reaction { .. } => ChangeKind::Reaction,
            Self::Receipt { .. } => ChangeKind::Receipt,
            Self::Membership { .. } => ChangeKind::Membership,
            Self::ConversationUpdated { .. } => ChangeKind::ConversationUpdate,
            Self::Preference => ChangeKind::Preference,
            Self::Presence => ChangeKind::Presence,
            Self::JoinRequest { .. } => ChangeKind::JoinRequest,
            Self::Opened { .. } => ChangeKind::Opening,
            Self::Stopped { .. } => ChangeKind::Stop,
            Self::Annotated { .. } => ChangeKind::Annotation,
            Self::Reported { .. } => ChangeKind::Report,
            Self::Moderated { .. } => ChangeKind::Moderation,
            Self::Read { .. } => ChangeKind::Reading,
            Self::Imported { .. } => ChangeKind::Import,
            Self::ConversationDeleted { .. } => ChangeKind::ConversationDeletion,
            Self::MessagesRemoved { .. }
            | Self::MessagesPurged { .. }
            | Self::UserErased { .. } => ChangeKind::Removal,
        }
    }

    /// Whether a [`Detail`] is stored with it when a consumer of its kind needs details.
    pub fn has_detail(&self) -> bool {
        use ChangeKind::{Deletion, Membership, Preference, Presence, Reaction, Receipt};
        matches!(self.kind(), Deletion | Reaction | Receipt | Membership | Preference | Presence)
            || matches!(self, Self::ConversationDeleted { .. })
    }
}

/// The part of a change that names users. It is stored apart from the log, only if a consumer
/// subscribes to the change, and only for as long as that consumer asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Detail {
    /// A large event is an [`Event::Logged`], which points into the conversation's log.
    Event(Event),
    Preference {
        user: UserId,
        event: Event,
    },
    Presence {
        user: UserId,
        state: PresenceState,
        at: u64,
    },
    /// That of a deleted group, which no other row keeps.
    ExternalId(Name),
}

/// What a consumer can subscribe to. Kinds are stored by position: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// A message of a group or a direct conversation that went to somebody other than its sender.
    MessageToInboxes,
    /// A post in a channel, or a message that only its sender got.
    OtherMessage,
    Edit,
    Deletion,
    Reaction,
    Receipt,
    Membership,
    ConversationUpdate,
    Preference,
    Presence,
    /// Of messages or a user: by retention, a purge, the deletion of a conversation or an erasure.
    Removal,
    JoinRequest,
    Opening,
    Stop,
    Annotation,
    Report,
    Moderation,
    Reading,
    ConversationDeletion,
    Import,
}

/// A set of [`ChangeKind`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeKinds(u32);

impl ChangeKinds {
    /// Includes the kinds of later releases.
    pub const ALL: Self = Self(u32::MAX);

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn contains(self, kind: ChangeKind) -> bool {
        self.0 & 1 << kind as u32 != 0
    }
}

impl FromIterator<ChangeKind> for ChangeKinds {
    fn from_iter<I: IntoIterator<Item = ChangeKind>>(kinds: I) -> Self {
        Self(kinds.into_iter().fold(0, |bits, kind| bits | 1 << kind as u32))
    }
}
