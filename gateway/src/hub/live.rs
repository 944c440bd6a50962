//! Events as they wait in outboxes: encoded once for all their recipients here.

use std::sync::Arc;

use tidings_protocol::{ConversationId, EventId, UserId, frame};
use tidings_schema::{Delivery, Event};

pub struct Live {
    pub id: EventId,
    pub json: String,
    pub effect: Effect,
}

#[derive(PartialEq)]
pub enum Effect {
    None,
    /// Changes whom the connection watches.
    Contact(UserId, bool),
    HasBodyOf(ConversationId, u64),
    Deletes(ConversationId, u64),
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
            let json = frame::encode(&event.to_wire(*id, message.as_ref(), is_insider)?);
            let effect = match event {
                Event::Contact { user, on } => Effect::Contact(user.clone(), *on),
                Event::Deleted { conversation, seq, .. } => Effect::Deletes(*conversation, *seq),
                other => other.points_at().map_or(Effect::None, |(conversation, seq)| {
                    Effect::HasBodyOf(conversation, seq)
                }),
            };
            *form = Some(Arc::new(Live { id: *id, json, effect }));
        }
        form.as_ref()
    }
}
