//! Editing and deleting a message.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, ErrorCode, Json, Role, UserId,
    request::{MessageDelete, MessageEdit},
    webhook,
};
use tidings_schema::{
    Event,
    permission::Operation,
    record::{Deletions, Message},
    tables::{self, HISTORY_BUCKET},
};
use tidings_store::Headroom;

use super::{
    common::{
        revision::{self, MessageRead},
        validate,
    },
    reactions::IndexPage,
};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Audience, Content, Question, Retry},
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditMessage {
    pub seq: u64,
    pub body: Json,
}

impl StoredRequest for MessageEdit {
    const ACTION: Action = Action::Send;
    type Command = In<EditMessage>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { seq, body, conversation, to } = self;
        validate::body(&body)?;
        Ok(In::new(requester.target(conversation, to)?, EditMessage { seq, body }))
    }
}

impl ConversationRule for EditMessage {
    type Reads = MessageRead;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        MessageRead::new(loader, conversation, self.seq)
    }

    fn decide(
        &self,
        message: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let member = conversation.check(actor, Operation::Edit)?;
        let old = message.get(draft, conversation, member.map_or(0, |member| member.hidden_seq))?;
        revision::check_not_deleted(&old)?;
        if !is_sender_or_system(actor, &old) {
            return Err(ErrorCode::Forbidden.because("only its sender may edit a message"));
        }
        if old.body.as_ref() == Some(&self.body) {
            return Ok(Outcome::Revised(old.rev));
        }
        let event =
            Event::Edited { conversation: conversation.id, seq: self.seq, rev: old.rev + 1 };
        let new = Message { body: Some(self.body.clone()), ..old.clone() };
        Ok(revision::store(draft, conversation, (self.seq, &old), new, event))
    }

    fn weight(&self) -> usize {
        self.body.text().len()
    }

    fn question(&self) -> Option<Question<'_>> {
        Some(Question {
            r#type: webhook::BEFORE_EDIT,
            field: "body",
            content: Content::Body { seq: Some(self.seq), key: None, body: &self.body },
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
}

impl DeleteReads {
    pub(super) fn new(loader: &mut Loader, conversation: &Conversation, seq: u64) -> Self {
        Self {
            message: MessageRead::new(loader, conversation, seq),
            deletions: loader.read(tables::deletions(conversation.id).at(seq / HISTORY_BUCKET)),
            reactions: IndexPage::read(loader, conversation, seq, 0),
        }
    }
}

/// Removes the body and the reactions. The message keeps its `seq`.
pub(super) fn delete(
    reads: DeleteReads,
    draft: &mut Draft,
    conversation: &mut Conversation,
    old: Message,
    by: Option<UserId>,
) -> Decision {
    let seq = reads.message.seq;
    let mut deletions = draft.get(reads.deletions)?.unwrap_or_default();
    if let Some(page) = reads.reactions {
        page.purge(draft)?;
    }
    deletions.insert((seq % HISTORY_BUCKET) as u16);
    draft.put(tables::deletions(conversation.id).at(seq / HISTORY_BUCKET), &deletions);
    conversation.state.head.last_deleted = seq.max(conversation.head().last_deleted);
    let event = Event::Deleted { conversation: conversation.id, seq, rev: old.rev + 1, by };
    let new = Message { body: None, edited_at: None, reactions: Default::default(), ..old.clone() };
    Ok(revision::store(draft, conversation, (seq, &old), new, event))
}
