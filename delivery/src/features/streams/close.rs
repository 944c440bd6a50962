//! Finishing or stopping an open message.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, ConversationId, Error, ErrorCode, Json, StopReason,
    request::{MessageFinish, MessageStop},
};
use tidings_schema::{
    Event,
    changes::Change,
    permission::Operation,
    record::Message,
    row::Key,
    stream::{Stream, Streaming},
    tables,
};

use super::{append::whole, check_author, end, not_open};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    features::{
        common::{
            revision::{self, MessageRead},
            validate,
        },
        edits::{self, DeleteReads},
    },
    loader::Loader,
    outcome::{Outcome, Refusal},
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Close {
    pub seq: u64,
    /// `None` if its author finishes it.
    pub stop: Option<StopReason>,
    /// It replaces what was streamed.
    pub body: Option<Json>,
    pub verdict: Verdict,
}

/// What the before-send hook has said of the finished message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Verdict {
    NotAsked,
    /// The command's body needs a verdict, but its message did not seem to be open.
    Missing,
    /// It has seen the command's body.
    Allowed,
    Rejected(Refusal),
}

impl StoredRequest for MessageFinish {
    // With the quota of appends it would share their batch, and the hook would be asked too early.
    const ACTION: Action = Action::Update;
    type Command = In<Close>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { seq, conversation, to, body } = self;
        body.iter().try_for_each(validate::body)?;
        Ok(In::new(
            requester.target(conversation, to)?,
            Close { seq, stop: None, body, verdict: Verdict::NotAsked },
        ))
    }
}

impl StoredRequest for MessageStop {
    const ACTION: Action = Action::Update;
    type Command = In<Close>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(
            requester.target(self.conversation, self.to)?,
            Close::stop(self.seq, StopReason::Requested),
        ))
    }
}

impl ConversationRule for Close {
    type Reads = (Read<Stream>, DeleteReads);

    fn first_read(&self, conversation: ConversationId) -> Option<Key> {
        MessageRead::key(conversation, self.seq)
    }

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        (
            loader.read(tables::stream(conversation.id, self.seq)),
            DeleteReads::new(loader, conversation, self.seq),
        )
    }

    fn decide(
        &self,
        (stream, deletion): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let operation = if self.stop.is_some() { Operation::Send } else { Operation::Edit };
        let hidden_seq = conversation.check_reader(actor, operation)?;
        let old = deletion.message.get(draft, conversation, hidden_seq)?;
        revision::check_not_deleted(&old)?;
        if self.stop.is_none() {
            check_author(actor, &old.from)?;
        }
        if !old.is_open() {
            return if self.is_repeat(&old) {
                Ok(Outcome::Revised(old.rev))
            } else {
                Err(not_open(old.streaming))
            };
        }
        let stream = draft.get(stream)?;
        if self.stop.is_none() && stream.as_ref().is_some_and(|stream| stream.is_sealed) {
            return Err(not_open(Streaming::Stopped(StopReason::Requested)));
        }
        let is_unchecked = stream.as_ref().is_some_and(|stream| stream.is_unchecked);
        match &self.verdict {
            Verdict::Missing => {
                return Err(ErrorCode::Unavailable.because("this could not be checked; try again"));
            }
            Verdict::Rejected(refusal) if !is_unchecked => return Err(refusal.clone().into()),
            Verdict::Rejected(_) | Verdict::NotAsked if is_unchecked => {
                // What the hook has not passed must not stay, or streaming would be a way round it.
                let deleted = edits::delete(deletion, draft, conversation, old, None)?;
                return match &self.verdict {
                    Verdict::Rejected(refusal) if self.stop.is_none() => {
                        Err(refusal.clone().into())
                    }
                    _ => Ok(deleted),
                };
            }
            Verdict::Rejected(_) | Verdict::NotAsked | Verdict::Allowed => {}
        }

        let (id, seq) = (conversation.id, self.seq);
        let body = match (&self.body, stream) {
            (None, Some(stream)) => Some(whole(&stream, &old)?.to_json()),
            // Without a stream, damage has taken the tail. The message can still be closed.
            (given, _) => given.clone().or(old.body.clone()),
        };
        let streaming = self.stop.map_or(Streaming::Finished, Streaming::Stopped);
        let new = Message { body, streaming, ..old.clone() };
        end(draft, id, seq);
        let event = Event::Closed { conversation: id, seq, rev: old.rev + 1 };
        let revised = revision::store(draft, conversation, (seq, &old), new, event);
        if self.stop.is_some() {
            draft.log(Change::Stopped { conversation: id, seq });
        }
        Ok(revised)
    }

    fn weight(&self) -> usize {
        4096 + self.body.as_ref().map_or(0, |body| body.text().len())
    }

    fn adds_content(&self) -> bool {
        self.body.is_some()
    }
}

impl Close {
    pub(super) fn stop(seq: u64, reason: StopReason) -> Self {
        Self { seq, stop: Some(reason), body: None, verdict: Verdict::NotAsked }
    }

    /// Whether a message that is not open is as this command would leave it.
    fn is_repeat(&self, message: &Message) -> bool {
        // The hook may have rewritten the body the first time.
        let has_same_body = self.body.is_none()
            || self.body == message.body
            || !matches!(self.verdict, Verdict::NotAsked);
        match self.stop {
            Some(_) => message.streaming != Streaming::Never,
            None => message.streaming == Streaming::Finished && has_same_body,
        }
    }
}
