//! Tells those who may know that a member's marks have risen.

use tidings_protocol::{Kind, UserId, answer::Marked, limits::RECEIPT_MEMBERS};
use tidings_schema::{Event, record::Settings};

use crate::{conversation::Conversation, draft::Draft};

pub struct Receipt {
    /// The marks that the others last saw.
    pub shown: Marked,
    pub new: Marked,
    pub settings: Option<Settings>,
}

impl Receipt {
    pub fn send(self, draft: &mut Draft, conversation: &mut Conversation, user: &UserId) {
        let Marked { delivered_seq, read_seq } = self.new;
        let hides_reading = self.settings.unwrap_or_default().hides_reading;
        let event = Event::Receipt {
            conversation: conversation.id,
            user: user.clone(),
            delivered_seq,
            read_seq,
            hides_reading,
        };
        let is_small = conversation.kind != Kind::Channel && conversation.size() <= RECEIPT_MEMBERS;
        // If only a hidden read mark has moved, even an empty event would reveal when the user read.
        let is_news = !hides_reading || delivered_seq > self.shown.delivered_seq;
        if is_small && is_news && !conversation.is_blocked(user) {
            let id = draft.next_id();
            draft.deliver(id, conversation.audience(id, None), event, None);
        } else {
            draft.tell(user, event);
        }
    }
}
