//! Editing and deleting a message.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, ConversationId, Error, ErrorCode, Json, Mentions, Role, UserId,
    request::{MessageDelete, MessageEdit},
    webhook,
};
use tidings_schema::{
    Event,
    permission::Operation,
    record::{Author, Deletions, Message, Pins},
    row::Key,
    stream::Streaming,
    tables::{self, HISTORY_BUCKET},
};
use tidings_store::Headroom;

use super::{
    attachments,
    common::{
        revision::{self, MessageRead},
        validate,
    },
    mentions::{self, MentionReads},
    pins,
    reactions::IndexPage,
    streams,
    threads::{self, RootRead},
};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Audience, Body, Content, Question, Retry},
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditMessage {
    pub seq: u64,
    pub body: Json,
    /// `None` keeps them as they are.
    pub mentions: Option<Mentions>,
}

impl StoredRequest for MessageEdit {
    const ACTION: Action = Action::Send;
    type Command = In<EditMessage>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { seq, body, conversation, to, mentions } = self;
        validate::body(&body)?;
        Ok(In::new(
            requester.target(conversation, to)?,
            EditMessage { seq, body, mentions: mentions::validate(mentions)? },
        ))
    }
}

impl ConversationRule for EditMessage {
    type Reads = (MessageRead, Option<MentionReads>);

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        let mentions =
            self.mentions.as_ref().map(|all| MentionReads::new(loader, conversation, actor, all));
        (MessageRead::new(loader, conversation, self.seq), mentions)
    }

    fn decide(
        &self,
        (message, mention_reads): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let hidden_seq = conversation.check_reader(actor, Operation::Edit)?;
        let old = message.get(draft, conversation, hidden_seq)?;
        revision::check_not_deleted(&old)?;
        if !is_sender_or_system(actor, &old) {
            return Err(ErrorCode::Forbidden.because("only its sender may edit a message"));
        }
        if old.is_open() {
            return Err(ErrorCode::Conflict
                .because("the message is still open; finish it first")
                .at("seq"));
        }
        let mentions = match &mention_reads {
            Some(reads) => reads.check(draft, conversation, actor, old.mentions.as_ref())?,
            None => old.mentions.clone(),
        };
        if old.body.as_ref() == Some(&self.body) && mentions == old.mentions {
            return Ok(Outcome::Revised(old.rev));
        }
        let event =
            Event::Edited { conversation: conversation.id, seq: self.seq, rev: old.rev + 1 };
        let new = Message { body: Some(self.body.clone()), mentions, ..old.clone() };
        if let Some(reads) = mention_reads.filter(|_| new.mentions != old.mentions) {
            mentions::unindex(draft, conversation, self.seq, &old);
            reads.index(draft, conversation, self.seq, &new);
        }
        Ok(revision::store(draft, conversation, (self.seq, &old), new, event))
    }

    fn weight(&self) -> usize {
        self.body.text().len() + mentions::weight(self.mentions.as_ref())
    }

    fn question(&self) -> Option<Question<'_>> {
        Some(Question {
            r#type: webhook::BEFORE_EDIT,
            field: "body",
            content: Content::Body(Body::of(self.seq, &self.body, self.mentions.as_ref())),
            audience: Audience::Members,
            retry: Retry::Never,
        })
    }

    fn body_mut(&mut self) -> Option<&mut Json> {
        Some(&mut self.body)
    }

    fn adds_content(&self) -> bool {
        true
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteMessage {
    pub seq: u64,
}

impl StoredRequest for MessageDelete {
    const ACTION: Action = Action::Update;
    type Command = In<DeleteMessage>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(requester.target(self.conversation, self.to)?, DeleteMessage { seq: self.seq }))
    }
}

impl ConversationRule for DeleteMessage {
    type Reads = DeleteReads;

    fn first_read(&self, conversation: ConversationId) -> Option<Key> {
        MessageRead::key(conversation, self.seq)
    }

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        DeleteReads::new(loader, conversation, self.seq)
    }

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let member = conversation.check(actor, Operation::Revise)?;
        let old =
            reads.message.get(draft, conversation, member.map_or(0, |member| member.hidden_seq))?;
        if !is_sender_or_system(actor, &old)
            && member.is_some_and(|member| member.role < Role::Admin)
        {
            return Err(
                ErrorCode::Forbidden.because("only its sender or an admin may delete a message")
            );
        }
        if actor.user.is_some() && !is_sender_or_system(actor, &old) {
            conversation.check(actor, Operation::Moderate(Role::Admin))?;
        }
        if old.is_deleted() {
            return Ok(Outcome::Revised(old.rev));
        }
        delete(reads, draft, conversation, old, actor.user.clone())
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

fn is_sender_or_system(actor: &Actor, message: &Message) -> bool {
    actor.user.as_ref().is_none_or(|user| message.from.user() == Some(user))
}

pub(crate) struct DeleteReads {
    pub(super) message: MessageRead,
    deletions: Read<Deletions>,
    reactions: Option<IndexPage>,
    pins: Read<Pins>,
    root: RootRead,
}

impl DeleteReads {
    /// The rule's `first_read` must be the message.
    pub(super) fn new(loader: &mut Loader, conversation: &Conversation, seq: u64) -> Self {
        let message = MessageRead::new(loader, conversation, seq);
        Self {
            message,
            pins: pins::read(loader, conversation),
            root: RootRead::of(loader, conversation, message),
            deletions: loader.read(tables::deletions(conversation.id).at(seq / HISTORY_BUCKET)),
            reactions: IndexPage::read(loader, conversation, seq, 0),
        }
    }
}

/// Removes the body, the files, the reactions, the mentions and the pin. The message keeps its `seq` and its thread.
pub(super) fn delete(
    reads: DeleteReads,
    draft: &mut Draft,
    conversation: &mut Conversation,
    old: Message,
    by: Option<UserId>,
) -> Decision {
    let tombstone = old.clone();
    replace_by(tombstone, reads, draft, conversation, old, by)
}

/// Like [`delete`], but the tombstone does not name its sender.
pub(super) fn erase(
    reads: DeleteReads,
    draft: &mut Draft,
    conversation: &mut Conversation,
    old: Message,
) -> Decision {
    let tombstone = Message { from: Author::Erased, key: None, ..old.clone() };
    replace_by(tombstone, reads, draft, conversation, old, None)
}

fn replace_by(
    tombstone: Message,
    reads: DeleteReads,
    draft: &mut Draft,
    conversation: &mut Conversation,
    old: Message,
    by: Option<UserId>,
) -> Decision {
    let seq = reads.message.seq;
    let mut deletions = draft.get(reads.deletions)?.unwrap_or_default();
    let root = reads.root.get(draft, conversation, &old)?;
    let pins = old.is_pinned.then(|| pins::get(draft, conversation, reads.pins)).transpose()?;
    if let Some(page) = reads.reactions {
        page.purge(draft)?;
    }
    if let Some(mut pins) = pins {
        pins.retain(|other| *other != seq);
        pins::store(draft, conversation, &pins);
    }
    if old.is_open() {
        streams::end(draft, conversation.id, seq);
    }
    mentions::unindex(draft, conversation, seq, &old);
    attachments::remove_all(draft, &old);
    deletions.insert((seq % HISTORY_BUCKET) as u16);
    draft.put(tables::deletions(conversation.id).at(seq / HISTORY_BUCKET), &deletions);
    conversation.state.head.last_deleted = seq.max(conversation.head().last_deleted);
    let event = Event::Deleted { conversation: conversation.id, seq, rev: old.rev + 1, by };
    let new = Message {
        body: None,
        attachments: Box::default(),
        edited_at: None,
        reactions: Default::default(),
        mentions: None,
        is_pinned: false,
        streaming: Streaming::Never,
        ..tombstone
    };
    let revised = revision::store(draft, conversation, (seq, &old), new, event);
    threads::remove_reply(draft, conversation, (seq, &old), root);
    Ok(revised)
}
