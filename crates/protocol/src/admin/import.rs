//! What `tidings import` sends to a server, and what it is answered.

use serde::{Deserialize, Serialize};

use crate::{
    AttachmentId, ConversationId, Error, ErrorCode, History, JoinRule, Json, Mentions, Name,
    PostRule, Role, Tenant, UserId,
    limits::{BODY_BYTES, INBOX_MEMBERS},
};

pub const REQUEST_BYTES: usize = 16 << 20;
/// A part is one commit, for which live messages wait. Its last item may go beyond this weight.
pub const PART_WEIGHT: usize = 512 << 10;
/// The weight of a user, a member, a mark, a mention or a reaction.
pub const ITEM_WEIGHT: usize = 512;

/// What a server can take.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub has_tenants: bool,
    /// Zero if it stores no files.
    pub max_file_bytes: u64,
    /// Earlier messages are past the retention period. Zero if there is none.
    pub kept_from: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    pub tenant: Option<Tenant>,
    /// Only says what would become of each item.
    pub dry_run: bool,
    /// Allows a group that the app has made under the same `external_id`.
    pub merge: bool,
    /// Allows a conversation that was deleted.
    pub recreate: bool,
}

/// Sending a batch again stores nothing twice. It has at most one part for each conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    pub options: Options,
    pub users: Vec<User>,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub user: UserId,
    pub name: Option<String>,
    pub avatar: Option<String>,
    pub status: Option<String>,
    pub data: Option<Json>,
}

/// The next items of one conversation. Its lists are stored in the order of these fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub conversation: Conversation,
    pub members: Vec<(UserId, Role)>,
    /// Oldest first.
    pub messages: Vec<Message>,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conversation {
    Direct([UserId; 2]),
    Group(Details),
    Channel(Details),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Details {
    pub external_id: Name,
    pub title: Option<String>,
    pub data: Option<Json>,
    pub history: History,
    pub join: JoinRule,
    pub post: PostRule,
    pub listed: bool,
    pub managed: bool,
    pub category: Option<String>,
    pub frozen: bool,
    pub created_at: Option<u64>,
}

impl Details {
    /// A group that only its members know of.
    pub fn new(external_id: Name) -> Self {
        let (title, data, history, join, post, category, created_at) = Default::default();
        let (listed, managed, frozen) = Default::default();
        Self {
            external_id,
            title,
            data,
            history,
            join,
            post,
            listed,
            managed,
            category,
            frozen,
            created_at,
        }
    }
}

/// Other messages are named by their `id`, which is the one that they had where they come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub id: Name,
    pub at: u64,
    /// `None` for the system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<UserId>,
    /// `None` if it was deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_at: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mentions: Option<Mentions>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reactions: Vec<(Name, UserId)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<AttachmentId>,
}

impl Message {
    /// A deleted message with no sender.
    pub fn blank(id: Name, at: u64) -> Self {
        let (from, body, edited_at, thread, reply_to, mentions) = Default::default();
        let (reactions, pinned, attachments) = Default::default();
        Self {
            id,
            at,
            from,
            body,
            edited_at,
            thread,
            reply_to,
            mentions,
            reactions,
            pinned,
            attachments,
        }
    }

    /// The work that it brings, as the bytes of a body that would cost as much.
    pub fn weight(&self) -> usize {
        let mentions = match &self.mentions {
            Some(Mentions::All) => INBOX_MEMBERS / 2,
            named => named.as_ref().map_or(0, |named| named.users().len()),
        };
        let items = mentions + self.reactions.len() + 4 * self.attachments.len();
        self.body.as_ref().map_or(0, |body| body.text().len()) + ITEM_WEIGHT * (1 + items)
    }

    /// Its sender, those whom it mentions, and those who reacted.
    pub fn users(&self) -> impl Iterator<Item = &UserId> {
        let mentioned = self.mentions.iter().flat_map(Mentions::users);
        self.from.iter().chain(mentioned).chain(self.reactions.iter().map(|(_, user)| user))
    }
}

/// Checks a body or a `data` as a request's would be checked.
pub fn check_json(field: &str, json: &Json) -> Result<(), Error> {
    let bytes = json.text().len();
    if bytes > BODY_BYTES {
        let why = format!("it has {bytes} bytes as JSON, and the limit is {BODY_BYTES}");
        return Err(ErrorCode::TooLarge.because(why).at(field));
    }
    // A request's own object is one level of the limit.
    crate::json::check_nesting(&format!("[{}]", json.text())).map_err(|deep| deep.at(field))?;
    json.check(field)
}

/// How far a member has read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mark {
    pub user: UserId,
    /// The last message that they have read. If there is no such message, the last one up to `at`.
    pub message: Option<Name>,
    pub at: u64,
    /// The root, for a mark in a thread. The user then follows the thread.
    pub thread: Option<Name>,
}

/// Begins the upload of a file that a message of a later batch will have.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    pub conversation: ConversationId,
    pub name: String,
    pub size: u64,
    pub content_type: Option<String>,
}

/// What has become of one item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    New,
    /// An earlier import has brought it.
    Present,
    /// It is past the retention period.
    Expired,
    /// It belongs to a user who was erased.
    Erased,
    /// It is a direct conversation, and has no message to begin it.
    Empty,
    Refused(Box<Error>),
}

impl From<Error> for Fate {
    fn from(refusal: Error) -> Self {
        Self::Refused(refusal.into())
    }
}

/// The answer to a [`Batch`], with its lists in the same order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fates {
    pub users: Vec<Fate>,
    pub parts: Vec<PartFates>,
}

/// The lists are empty unless the conversation is new or present.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartFates {
    pub id: ConversationId,
    pub conversation: Fate,
    pub members: Vec<Fate>,
    pub messages: Vec<Fate>,
}
