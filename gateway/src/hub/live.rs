//! Live events as they wait in outboxes. Each is encoded once for all its recipients on this node.

use std::sync::Arc;

use tidings_protocol::TextBody;
use tidings_protocol::{ConversationId, EventId, UserId};
use tidings_schema::{Delivery, Event, record::Message};

use super::growth::{Growth, MessageKey};

pub struct LiveEvent {
    /// Zero for the text that a stream had when its connection went live.
    pub id: EventId,
    /// The event, or for new text a whole frame.
    pub json: String,
    pub kind: LiveKind,
}

/// Marks the events that need more than being written to the socket.
pub enum LiveKind {
    Other,
    /// A contact was added or removed, which changes whose presence the connection watches.
    Contact(UserId, bool),
    /// The event is kept so that it can be encoded again if its message is deleted while it waits.
    HasBody(Event),
    /// Like `HasBody`, for a message that is open with this many bytes of text.
    Opened(Event, usize),
    Grown(Growth),
    /// A message was deleted, and this is its tombstone.
    MessageDeleted((ConversationId, u64), Box<Message>),
    ConversationDeleted(ConversationId),
}

impl LiveEvent {
    pub fn has_body_in(&self, conversation: ConversationId) -> bool {
        self.body().is_some_and(|(own, _)| own == conversation)
    }

    /// The message whose body or text this holds.
    fn body(&self) -> Option<MessageKey> {
        match &self.kind {
            LiveKind::HasBody(event) | LiveKind::Opened(event, _) => event.points_at(),
            LiveKind::Grown(growth) => Some(growth.message),
            _ => None,
        }
    }

    /// Whether this is new text of the message that `deletion` deletes.
    pub fn is_voided_by(&self, deletion: &Self) -> bool {
        matches!((&self.kind, &deletion.kind), (LiveKind::Grown(growth), LiveKind::MessageDeleted(deleted, _)) if growth.message == *deleted)
    }

    /// Encodes this event again without its body, if `deletion` deletes its message.
    pub fn redacted_by(&self, deletion: &Self) -> Option<Self> {
        let (
            LiveKind::HasBody(event) | LiveKind::Opened(event, _),
            LiveKind::MessageDeleted(deleted, tombstone),
        ) = (&self.kind, &deletion.kind)
        else {
            return None;
        };
        event.points_at().filter(|message| message == deleted)?;
        Some(Self {
            id: self.id,
            json: event.to_wire(self.id, Some(tombstone), false)?.encode(),
            kind: LiveKind::Other,
        })
    }
}

/// The length of the message's text, if it is open.
pub fn open_bytes(message: &Message) -> Option<usize> {
    Some(TextBody::parse(message.body.as_ref().filter(|_| message.is_open())?)?.text.len())
}

/// A delivery's two encodings, each made when first needed: one for the user whom
/// [`Event::insider`] names, and one for everybody else.
pub struct EncodedDelivery<'a> {
    delivery: &'a Delivery,
    insider: Option<&'a UserId>,
    encodings: [Option<Arc<LiveEvent>>; 2],
}

impl<'a> EncodedDelivery<'a> {
    /// `ready` is the encoding, for a delivery that is no event.
    pub fn new(delivery: &'a Delivery, ready: Option<Arc<LiveEvent>>) -> Self {
        Self { delivery, insider: delivery.event.insider(), encodings: [ready, None] }
    }

    pub fn for_user(&mut self, user: &UserId) -> Option<&Arc<LiveEvent>> {
        let (Delivery { id, event, message, .. }, is_insider) =
            (self.delivery, self.insider == Some(user));
        let encoding = &mut self.encodings[usize::from(is_insider)];
        if encoding.is_none() {
            let json = event.to_wire(*id, message.as_ref(), is_insider)?.encode();
            let kind = match event {
                Event::Contact { user, on } => LiveKind::Contact(user.clone(), *on),
                Event::Deleted { conversation, seq, .. } => {
                    LiveKind::MessageDeleted((*conversation, *seq), Box::new(message.clone()?))
                }
                Event::ConversationDeleted { conversation } => {
                    LiveKind::ConversationDeleted(*conversation)
                }
                other if other.points_at().is_some() => match message.as_ref().and_then(open_bytes)
                {
                    Some(bytes) => LiveKind::Opened(other.clone(), bytes),
                    None => LiveKind::HasBody(other.clone()),
                },
                _ => LiveKind::Other,
            };
            *encoding = Some(Arc::new(LiveEvent { id: *id, json, kind }));
        }
        encoding.as_ref()
    }
}
