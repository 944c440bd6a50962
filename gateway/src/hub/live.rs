//! Events as they wait in outboxes: encoded once for all their recipients here.

use std::sync::Arc;

use tidings_protocol::{ConversationId, EventId, UserId};
use tidings_schema::{Delivery, Event, record::Message};

pub struct Live {
    pub id: EventId,
    pub json: String,
    pub effect: Effect,
}

pub enum Effect {
    None,
    /// Changes whom the connection watches.
    Contact(UserId, bool),
    /// Kept so that it can be encoded again without the body.
    HasBody(Event),
    /// With the tombstone.
    Deletes((ConversationId, u64), Box<Message>),
    Dissolves(ConversationId),
}

impl Live {
    pub fn has_body_in(&self, conversation: ConversationId) -> bool {
        let Effect::HasBody(event) = &self.effect else { return false };
        event.points_at().is_some_and(|(own, _)| own == conversation)
    }

    /// This event as it reads after `deletion`, if that takes its body away.
    pub fn after(&self, deletion: &Self) -> Option<Self> {
        let (Effect::HasBody(event), Effect::Deletes(deleted, tombstone)) =
            (&self.effect, &deletion.effect)
        else {
            return None;
        };
        event.points_at().filter(|message| message == deleted)?;
        Some(Self {
            id: self.id,
            json: event.to_wire(self.id, Some(tombstone), false)?.encode(),
            effect: Effect::None,
        })
    }
}

/// A delivery's forms, each made when its first recipient turns up.
pub struct Encoded<'a> {
    delivery: &'a Delivery,
    insider: Option<&'a UserId>,
    forms: [Option<Arc<Live>>; 2],
}

impl<'a> Encoded<'a> {
    pub fn new(delivery: &'a Delivery) -> Self {
        Self { delivery, insider: delivery.event.insider(), forms: [None, None] }
    }

    pub fn for_user(&mut self, user: &UserId) -> Option<&Arc<Live>> {
        let (Delivery { id, event, message, .. }, is_insider) =
            (self.delivery, self.insider == Some(user));
        let form = &mut self.forms[usize::from(is_insider)];
        if form.is_none() {
            let json = event.to_wire(*id, message.as_ref(), is_insider)?.encode();
            let effect = match event {
                Event::Contact { user, on } => Effect::Contact(user.clone(), *on),
                Event::Deleted { conversation, seq, .. } => {
                    Effect::Deletes((*conversation, *seq), Box::new(message.clone()?))
                }
                Event::Dissolved { conversation } => Effect::Dissolves(*conversation),
                other if other.points_at().is_some() => Effect::HasBody(other.clone()),
                _ => Effect::None,
            };
            *form = Some(Arc::new(Live { id: *id, json, effect }));
        }
        form.as_ref()
    }
}
