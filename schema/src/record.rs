//! The values in the tables. Fields are stored by position: `format.rs` says how to add one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    self as wire, ConversationId, EventId, History, JoinRule, Json, Kind, Mentions, Name,
    ReachableBy, Tenant, UserId, Visibility,
};

use crate::attachment::Attached;
use crate::{
    Cursor, Timestamp,
    format::Since,
    import::ImportKey,
    reactions::{Reactions, Reactors},
    room::{Exposure, Room},
    stream::Streaming,
    thread::Thread,
};
pub use crate::{
    head::{ChannelHead, Head},
    membership::{Departure, Invitation, LargeGroup, Membership, Preferences, UsedKeys},
    profile::Profile,
    roster::Roster,
    unread::OwnMessages,
};

/// What seldom changes about a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Info {
    /// The two users of a direct conversation, who may be the same. Once one is erased, it has the
    /// other twice.
    pub pair: Option<[UserId; 2]>,
    pub title: Option<String>,
    pub data: Option<Json>,
    pub history: History,
    /// A hash of the request that created it, to tell a retry from another use of the same key.
    pub fingerprint: u64,
    pub external_id: Option<Name>,
    /// Only the backend changes its members, title and data.
    pub managed: bool,
    /// When a channel was created, or a group was first listed. Zero if it never was.
    pub listed: EventId,
    /// If an earlier group of this id was deleted, the event at which this one began.
    #[serde(with = "Since::<2>")]
    pub recreated: EventId,
    #[serde(with = "Since::<2>")]
    pub room: Room,
    /// A direct conversation has none, because its users imply it.
    #[serde(with = "Since::<2>")]
    pub tenant: Option<Tenant>,
    /// Whether anybody has ever been timed out or banned in it. If not, a join need not look.
    #[serde(with = "Since::<2>")]
    pub has_restrictions: bool,
}

impl Info {
    pub fn is_listed(&self, kind: Kind) -> bool {
        kind == Kind::Channel || self.room.is_listed
    }

    pub fn was_ever_listed(&self) -> bool {
        self.listed != EventId::default()
    }

    /// Also that of a direct conversation. It means something only on a server that has tenants.
    pub fn owning_tenant(&self) -> Option<Tenant> {
        self.tenant.clone().or_else(|| Tenant::of(&self.pair.as_ref()?[0]))
    }

    /// Whether it belongs to a tenant that is not this user's.
    pub fn is_foreign_to(&self, user: &UserId) -> bool {
        self.tenant.as_ref().is_some_and(|tenant| !tenant.has(user))
    }

    /// An outsider reads no more than they could by joining.
    pub fn exposure(&self, kind: Kind) -> Exposure {
        match (kind, self.room.join, self.history) {
            (Kind::Channel, ..) | (_, JoinRule::Open, History::All) => Exposure::Messages,
            (_, JoinRule::Invite, _) if !self.room.is_listed => Exposure::Hidden,
            _ => Exposure::Details,
        }
    }

    pub fn exposure_to(&self, user: &UserId, kind: Kind) -> Exposure {
        if self.is_foreign_to(user) { Exposure::Hidden } else { self.exposure(kind) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Author {
    User(UserId),
    System,
    Erased,
}

impl Author {
    pub fn user(&self) -> Option<&UserId> {
        if let Self::User(user) = self { Some(user) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: EventId,
    pub from: Author,
    pub to: Option<UserId>,
    pub key: Option<Name>,
    /// `None` once it is deleted.
    pub body: Option<Json>,
    pub reply_to_seq: Option<u64>,
    pub rev: u64,
    /// The event that made this revision. Zero for the first.
    pub revised: EventId,
    pub edited_at: Option<u64>,
    #[serde(deserialize_with = "crate::reactions::merged")]
    pub reactions: Reactions,
    /// When it was sent, in Unix milliseconds, if that was before its id was made.
    #[serde(with = "Since::<2>")]
    pub own_time: Option<u64>,
    /// The sender had not read all earlier messages.
    #[serde(with = "Since::<2>")]
    pub is_behind: bool,
    /// Its group had over 1,000 members when it was sent, which decides who is notified of it.
    #[serde(with = "Since::<2>")]
    pub is_to_crowd: bool,
    /// For a reply: its root.
    #[serde(with = "Since::<2>")]
    pub thread_seq: Option<u64>,
    /// For a root: its replies.
    #[serde(with = "Since::<2>")]
    pub thread: Option<Box<Thread>>,
    #[serde(with = "Since::<2>")]
    pub mentions: Option<Mentions>,
    #[serde(with = "Since::<2>")]
    pub is_pinned: bool,
    /// While it is open, its body may lack the latest text, which its `Stream` has.
    #[serde(with = "Since::<2>")]
    pub streaming: Streaming,
    #[serde(with = "Since::<2>")]
    pub attachments: Box<[Attached]>,
    /// Present if it was imported.
    #[serde(with = "Since::<2>")]
    pub import_key: Option<ImportKey>,
}

impl Message {
    /// A tombstone with no sender. It also stands in for a message that is below the floor.
    pub fn blank(id: EventId) -> Self {
        let (to, key, body, reply_to_seq, rev, revised, edited_at, reactions) = Default::default();
        Self {
            id,
            from: Author::Erased,
            to,
            key,
            body,
            reply_to_seq,
            rev,
            revised,
            edited_at,
            reactions,
            own_time: None,
            is_behind: false,
            is_to_crowd: false,
            thread_seq: None,
            thread: None,
            mentions: None,
            is_pinned: false,
            streaming: Streaming::Never,
            attachments: Box::default(),
            import_key: None,
        }
    }

    pub fn timestamp(&self) -> Timestamp {
        Timestamp::new(self.id, self.own_time)
    }

    pub fn is_deleted(&self) -> bool {
        self.body.is_none()
    }

    pub fn is_open(&self) -> bool {
        self.streaming == Streaming::Open
    }

    /// Its own id, or for a streamed message an event that is no earlier than its end.
    pub fn finished(&self) -> EventId {
        if self.streaming == Streaming::Never { self.id } else { self.revised.max(self.id) }
    }

    /// Whether it mentions the user by name, or everybody.
    pub fn mentions(&self, user: &UserId) -> bool {
        self.mentions.as_ref().is_some_and(|mentions| mentions.include(user))
    }

    /// The users whom it mentions by name.
    pub fn mentioned(&self) -> &[UserId] {
        self.mentions.as_ref().map_or(&[], Mentions::users)
    }

    /// Whether its reactions, thread or mentions name the user.
    pub fn names(&self, user: &UserId) -> bool {
        self.reactions.values().any(|reactors| reactors.users.contains(user))
            || self.thread.as_ref().is_some_and(|thread| thread.names(user))
            || self.mentioned().contains(user)
    }

    pub fn forget_mention_of(&mut self, user: &UserId) {
        if let Some(Mentions::Users(users)) = &mut self.mentions {
            users.retain(|other| other != user);
            if users.is_empty() {
                self.mentions = None;
            }
        }
    }

    /// Whether some reactions are only counted here. Each of their users has a row of their own.
    pub fn has_unnamed_reactions(&self) -> bool {
        self.reactions.values().any(|reactors| reactors.count > reactors.users.len() as u64)
    }

    /// The reactions that name this user.
    pub fn reactions_by(&self, user: &UserId) -> BTreeSet<Name> {
        let own = self.reactions.iter().filter(|(_, reactors)| reactors.users.contains(user));
        own.map(|(name, _)| name.clone()).collect()
    }

    pub fn to_wire(&self, conversation: ConversationId, seq: u64) -> wire::event::Message {
        let Self {
            id, from, to, key, body, reply_to_seq, rev, edited_at, reactions, mentions, ..
        } = self.clone();
        let reactions = (reactions.into_iter())
            .map(|(reaction, Reactors { count, users })| wire::event::Reaction {
                reaction,
                count,
                users: users.into_iter().collect(),
            })
            .collect();
        let (at, deleted) = (self.timestamp().unix_ms, self.is_deleted());
        wire::event::Message {
            id,
            conversation,
            seq,
            system: from == Author::System,
            from: from.user().cloned(),
            to,
            key,
            body,
            attachments: self.attachments.iter().map(Attached::to_wire).collect(),
            reply_to_seq,
            thread_seq: self.thread_seq,
            thread: self.thread.as_deref().map(Thread::to_wire),
            mentions,
            pinned: self.is_pinned,
            streaming: self.is_open(),
            stopped: self.streaming.stopped(),
            behind: self.is_behind,
            at,
            rev,
            edited_at,
            deleted,
            reactions,
        }
    }
}

/// The deleted messages of one bucket of the history, by their place in it.
pub type Deletions = BTreeSet<u16>;

/// The `seq`s of a conversation's pinned messages, in the order of pinning.
pub type Pins = Vec<u64>;

/// A row of a user's timeline, which says where a message is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pointer {
    pub conversation: ConversationId,
    pub seq: u64,
}

/// The message that an idempotency key was first used for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SentKey {
    pub id: EventId,
    pub seq: u64,
    pub fingerprint: [u8; 8],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub presence: Visibility,
    pub hides_reading: bool,
    #[serde(with = "Since::<2>")]
    pub reachable_by: ReachableBy,
    #[serde(with = "Since::<2>")]
    pub hides_previews: bool,
    /// In Unix milliseconds, or zero.
    #[serde(with = "Since::<2>")]
    pub quiet_until: u64,
    /// When the last quiet time ended, if `quiet_until` has been changed since.
    #[serde(with = "Since::<2>")]
    pub quiet_ended: u64,
}

impl Settings {
    /// No message from before this time causes a notification.
    pub fn quiet_before(&self) -> u64 {
        self.quiet_until.max(self.quiet_ended)
    }

    pub fn to_wire(self) -> wire::Settings {
        let Self { presence, hides_reading, reachable_by, hides_previews, quiet_until, .. } = self;
        wire::Settings {
            presence,
            read_receipts: !hides_reading,
            reachable_by,
            push_preview: !hides_previews,
            quiet_until: (quiet_until > 0).then_some(quiet_until),
        }
    }
}

/// Work that takes more than one commit. It is stored in the commit that causes it, and retried
/// until it is finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BackgroundJob {
    Purge(ConversationId),
    Erase(UserId),
    /// Deletes a deleted post's reactions that are listed on the full pages of its index.
    PurgeReactions {
        channel: ConversationId,
        seq: u64,
        full_pages: u64,
    },
}

/// A device's last acknowledgement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedCursor {
    pub device: Option<Name>,
    pub cursor: Cursor,
}
