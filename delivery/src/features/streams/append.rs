//! Adding text to an open message.

use std::fmt;

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Delta, Error, ErrorCode, StopReason, TextBody, limits::BODY_BYTES,
    request::MessageAppend,
};
use tidings_schema::{
    permission::Operation,
    record::Message,
    stream::{Stream, Streaming},
    tables,
};

use super::{check_author, not_open};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    features::common::{
        revision::{self, MessageRead},
        validate,
    },
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Append {
    seq: u64,
    offset: u64,
    text: String,
    /// A client has sent it past the before-send hook.
    pub is_unchecked: bool,
}

/// Leaves out the text, which must not reach a log.
impl fmt::Debug for Append {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Append({} bytes at {} of {})", self.text.len(), self.offset, self.seq)
    }
}

impl StoredRequest for MessageAppend {
    const ACTION: Action = Action::Append;
    type Command = In<Append>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { seq, offset, text, conversation, to } = self;
        validate::size("text", &text, BODY_BYTES)?;
        Ok(In::new(
            requester.target(conversation, to)?,
            Append { seq, offset, text, is_unchecked: false },
        ))
    }
}

impl ConversationRule for Append {
    /// The message is decoded only for a repeat or a fold.
    type Reads = (Read<Stream>, MessageRead);

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        (
            loader.read(tables::stream(conversation.id, self.seq)),
            MessageRead::new(loader, conversation, self.seq),
        )
    }

    fn decide(
        &self,
        (stream, message): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let hidden_seq = conversation.check_reader(actor, Operation::Edit)?;
        let message = |draft: &Draft, conversation: &Conversation| {
            message.get(draft, conversation, hidden_seq)
        };
        let is_readable = self.seq > hidden_seq.max(conversation.head().floor);
        let Some(mut stream) = draft.get(stream)?.filter(|_| is_readable) else {
            return self.repeat_after_finish(&message(draft, conversation)?, actor);
        };
        check_author(actor, &stream.author)?;
        if stream.is_sealed {
            return Err(not_open(Streaming::Stopped(StopReason::Requested)));
        }
        let (seq, offset) = (self.seq, stream.offset());
        let new = if self.offset == offset {
            &self.text
        } else {
            self.beyond(&whole(&stream, &message(draft, conversation)?)?.text)?
        };
        if new.is_empty() && !self.text.is_empty() {
            return Ok(Outcome::Appended(offset));
        }
        stream.body_bytes += TextBody::encoded_bytes(new);
        if stream.body_bytes > BODY_BYTES {
            let why = format!(
                "with this text the body is {} bytes; the limit is {BODY_BYTES}",
                stream.body_bytes
            );
            return Err(ErrorCode::TooLarge.because(why).at("text"));
        }
        stream.tail.push_str(new);
        stream.appended_ms = draft.now_ms;
        if !new.is_empty() {
            stream.is_unchecked |= self.is_unchecked;
            let mut delta = Delta { conversation: conversation.id, seq, offset, text: new.into() };
            if stream.is_due_for_fold(draft.now_ms) {
                let old = message(draft, conversation)?;
                (delta.offset, delta.text) =
                    (0, fold(draft, conversation, (seq, &old), &mut stream)?);
            }
            draft.broadcast(conversation.readers(seq), delta);
        }
        draft.put(tables::stream(conversation.id, seq), &stream);
        Ok(Outcome::Appended(stream.offset()))
    }

    fn weight(&self) -> usize {
        self.text.len()
    }

    fn is_idempotent(&self) -> bool {
        true
    }

    fn adds_content(&self) -> bool {
        true
    }
}

impl Append {
    /// The part of this append that `text` lacks.
    fn beyond(&self, text: &str) -> Result<&str, Error> {
        let new = match usize::try_from(self.offset).ok().and_then(|offset| text.get(offset..)) {
            Some(known) if known.starts_with(&self.text) => Some(""),
            Some(known) => self.text.strip_prefix(known),
            None => None,
        };
        new.ok_or_else(|| {
            let why =
                format!("this does not continue the text, which has {} bytes so far", text.len());
            ErrorCode::Conflict.because(why).at("offset")
        })
    }

    /// An author who pipelined the finish may not have heard that the last appends were stored.
    fn repeat_after_finish(&self, message: &Message, actor: &Actor) -> Decision {
        revision::check_not_deleted(message)?;
        check_author(actor, &message.from)?;
        let is_finished = message.streaming == Streaming::Finished && !self.text.is_empty();
        match message.body.as_ref().filter(|_| is_finished).and_then(TextBody::parse) {
            Some(body) if self.beyond(&body.text) == Ok("") => {
                Ok(Outcome::Appended(body.text.len() as u64))
            }
            _ => Err(not_open(message.streaming)),
        }
    }
}

pub(super) fn whole(stream: &Stream, message: &Message) -> Result<TextBody, Error> {
    stream.body_of(message).ok_or_else(Error::unreadable)
}

/// Moves the stream's tail into the message, and returns all of the text.
fn fold(
    draft: &mut Draft,
    conversation: &Conversation,
    (seq, old): (u64, &Message),
    stream: &mut Stream,
) -> Result<String, Error> {
    let body = whole(stream, old)?;
    let (id, mut new) = (draft.next_id(), Message { body: Some(body.to_json()), ..old.clone() });
    revision::replace(draft, conversation, id, (seq, old), &mut new);
    (stream.folded, stream.folded_ms) = (stream.offset(), draft.now_ms);
    stream.tail.clear();
    Ok(body.text)
}
