//! Pinning a message.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Error, ErrorCode, limits::PINS, request::MessagePin};
use tidings_schema::{
    Event,
    permission::Operation,
    record::{Message, Pins},
    tables,
};

use super::common::revision::{self, MessageRead};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    seq: u64,
    on: bool,
}

impl StoredRequest for MessagePin {
    const ACTION: Action = Action::Update;
    type Command = In<Pin>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let pin = Pin { seq: self.seq, on: self.on.unwrap_or(true) };
        Ok(In::new(requester.target(self.conversation, self.to)?, pin))
    }
}

impl ConversationRule for Pin {
    type Reads = (MessageRead, Read<Pins>);

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        (MessageRead::new(loader, conversation, self.seq), read(loader, conversation))
    }

    fn decide(
        &self,
        (message, pins): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let Self { seq, on } = *self;
        let hidden_seq = conversation.check_reader(actor, Operation::Pin)?;
        let old = message.get(draft, conversation, hidden_seq)?;
        if old.is_pinned == on {
            return Ok(Outcome::Revised(old.rev));
        }
        revision::check_not_deleted(&old)?;
        let mut pins = get(draft, conversation, pins)?;
        pins.retain(|other| *other != seq);
        pins.extend(on.then_some(seq));
        if pins.len() > PINS {
            let why = format!("a conversation may have at most {PINS} pinned messages");
            return Err(ErrorCode::LimitReached.because(why));
        }
        store(draft, conversation, &pins);
        conversation.state.head.has_side_rows = true;
        let by = actor.user.clone();
        let event = Event::Pinned { conversation: conversation.id, seq, rev: old.rev + 1, on, by };
        let new = Message { is_pinned: on, ..old.clone() };
        Ok(revision::store(draft, conversation, (seq, &old), new, event))
    }

    fn adds_content(&self) -> bool {
        self.on
    }
}

pub(super) fn read(loader: &mut Loader, conversation: &Conversation) -> Read<Pins> {
    let slot = tables::pins(conversation.id);
    if conversation.head().has_side_rows { loader.read(slot) } else { loader.known_absent(slot) }
}

/// The pins of the messages that have not expired.
pub(super) fn get(
    draft: &Draft,
    conversation: &Conversation,
    read: Read<Pins>,
) -> Result<Pins, Error> {
    let mut pins = draft.get(read)?.unwrap_or_default();
    pins.retain(|seq| *seq > conversation.head().floor);
    Ok(pins)
}

pub(super) fn store(draft: &mut Draft, conversation: &Conversation, pins: &Pins) {
    draft.write(tables::pins(conversation.id).put_or_delete((!pins.is_empty()).then_some(pins)));
}
