//! Reading a message in order to change it, and storing its next revision.

use tidings_protocol::{ConversationId, Error, ErrorCode, EventId, Kind};
use tidings_schema::{Event, IdParts, record::Message, row::Key, tables};

use crate::{
    conversation::Conversation, draft::Draft, loader::Loader, outcome::Outcome, records::Read,
};

#[derive(Clone, Copy)]
pub struct MessageRead {
    pub seq: u64,
    /// `None` for a `seq` that is too high to have a row.
    row: Option<Read<Message>>,
}

impl MessageRead {
    pub fn new(loader: &mut Loader, conversation: &Conversation, seq: u64) -> Self {
        let row =
            (seq <= tables::LAST_SEQ).then(|| loader.read(tables::message(conversation.id, seq)));
        Self { seq, row }
    }

    /// For a rule's `first_read`.
    pub fn key(conversation: ConversationId, seq: u64) -> Option<Key> {
        (seq <= tables::LAST_SEQ).then(|| tables::message(conversation, seq).key)
    }

    pub fn peek(self, loader: &Loader) -> Option<Message> {
        loader.peek(self.row?)
    }

    /// The message, as a member finds it who may read only those after `hidden_seq`.
    pub fn get(
        self,
        draft: &Draft,
        conversation: &Conversation,
        hidden_seq: u64,
    ) -> Result<Message, Error> {
        let head = conversation.head();
        let is_readable = hidden_seq.max(head.floor) < self.seq && self.seq <= head.seq;
        let message = self.row.filter(|_| is_readable).map_or(Ok(None), |row| draft.get(row))?;
        message.ok_or_else(|| ErrorCode::NotFound.because("no such message").at("seq"))
    }
}

pub fn check_not_deleted(message: &Message) -> Result<(), Error> {
    if message.is_deleted() {
        return Err(ErrorCode::NotFound.because("the message is deleted").at("seq"));
    }
    Ok(())
}

/// Stores the next revision, and sends the event to those who may read the message.
pub fn store(
    draft: &mut Draft,
    conversation: &mut Conversation,
    (seq, old): (u64, &Message),
    mut new: Message,
    event: Event,
) -> Outcome {
    let (id, rev) = (draft.next_id(), old.rev + 1);
    new.rev = rev;
    if matches!(event, Event::Edited { .. }) {
        new.edited_at = Some(id.unix_ms());
    }
    replace(draft, conversation, id, (seq, old), &mut new);
    let needs_message =
        event.points_at().is_some() || new.is_deleted() || conversation.kind == Kind::Channel;
    draft.deliver(id, conversation.audience(id, Some(seq)), event, needs_message.then_some(new));
    Outcome::Revised(rev)
}

/// Overwrites a message as of the event `id`.
pub fn replace(
    draft: &mut Draft,
    conversation: &Conversation,
    id: EventId,
    (seq, old): (u64, &Message),
    new: &mut Message,
) {
    new.revised = id;
    // A member who has left since the last revision may still have it waiting in their inbox, and
    // must not be shown the new one.
    if !new.is_deleted() && conversation.head().last_departure > old.id.max(old.revised) {
        draft.append(id, tables::revisions(conversation.id, seq).at(id), old);
    }
    draft.put(tables::message(conversation.id, seq), new);
}
