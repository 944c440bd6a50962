//! What the before-send hook is asked about a command. Each feature fills this in for its own.

use tidings_protocol::{
    Json, Mentions, Name, UserId,
    webhook::{Context, Envelope, Proposal, TextProposal, Texts},
};
use tidings_schema::attachment::Attached;

pub struct Question<'a> {
    /// The webhook's type.
    pub r#type: &'static str,
    /// The field of the request that a rejection names.
    pub field: &'static str,
    pub content: Content<'a>,
    pub audience: Audience,
    pub retry: Retry,
}

/// What the hook is shown. Only a body can be rewritten.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    Body(Body<'a>),
    Signal(&'a Json),
    Report {
        seq: u64,
        reason: Option<&'a str>,
    },
    Reaction {
        seq: u64,
        reaction: &'a Name,
    },
    Details {
        title: Option<&'a str>,
        data: Option<&'a Json>,
        category: Option<&'a str>,
        users: &'a [UserId],
    },
}

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub body: &'a Json,
    pub seq: Option<u64>,
    pub key: Option<&'a Name>,
    pub thread_seq: Option<u64>,
    pub mentions: Option<&'a Mentions>,
    pub is_streaming: bool,
    pub attachments: &'a [Attached],
}

impl<'a> Body<'a> {
    /// A new body for the message `seq`.
    pub fn of(seq: u64, body: &'a Json, mentions: Option<&'a Mentions>) -> Self {
        Self {
            body,
            seq: Some(seq),
            key: None,
            thread_seq: None,
            mentions,
            is_streaming: false,
            attachments: &[],
        }
    }
}

/// Whose commands the hook hears of. Anybody else is refused before the app is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// The command creates its conversation, so there is nothing to check.
    Anybody,
    /// Outsiders too, if they may read the messages.
    Readers,
    /// Members, and a channel's followers.
    Members,
    /// Members, but in a channel only its owners and admins.
    Posters,
    /// Users who are not members yet. The caller has checked that they may come in.
    Newcomers,
}

/// How to recognise a retry. The hook is not asked about one, since the lane only repeats its answer.
#[derive(Clone, Copy)]
pub enum Retry {
    Never,
    /// The idempotency key with this digest has been used.
    IfKeyIsUsed([u8; 16]),
    IfConversationExists,
    /// The user is in the group, or it lets in only those whom somebody has added.
    UnlessUserCanJoin,
}

impl Question<'_> {
    pub fn allows_rewrite(&self) -> bool {
        matches!(self.content, Content::Body(_))
    }

    /// The body of the call to the hook.
    pub fn encode(&self, context: Context, now_ms: u64) -> String {
        let texts = match self.content {
            Content::Signal(data) => Texts { data: Some(data.clone()), ..Texts::default() },
            Content::Report { seq, reason } => {
                Texts { seq: Some(seq), reason: reason.map(str::to_owned), ..Texts::default() }
            }
            Content::Body(Body {
                body,
                seq,
                key,
                thread_seq,
                mentions,
                is_streaming: streaming,
                attachments,
            }) => {
                let attachments = attachments.iter().map(Attached::to_wire).collect();
                let (body, key, mentions) = (body.clone(), key.cloned(), mentions.cloned());
                let proposal = Proposal {
                    context,
                    seq,
                    key,
                    body,
                    attachments,
                    thread_seq,
                    mentions,
                    streaming,
                };
                return Envelope::encode(self.r#type, now_ms, proposal);
            }
            Content::Reaction { seq, reaction } => {
                Texts { seq: Some(seq), reaction: Some(reaction.clone()), ..Texts::default() }
            }
            Content::Details { title, data, category, users } => Texts {
                category: category.map(str::to_owned),
                title: title.map(str::to_owned),
                data: data.cloned(),
                users: (!users.is_empty()).then(|| users.to_vec()),
                ..Texts::default()
            },
        };
        Envelope::encode(self.r#type, now_ms, TextProposal { context, texts })
    }
}
