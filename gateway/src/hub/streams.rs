//! The text so far of every open message, so that a connection can start in the middle of one.
//!
//! It is built from commits alone. A stream whose beginning this node missed appears at its next fold.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use tidings_protocol::{ConversationId, EventId, TextBody, UserId};
use tidings_schema::{Delivery, Event, Recipients};

use super::{
    growth::{Growth, MessageKey},
    live::{LiveEvent, LiveKind},
};

struct OpenStream {
    text: Arc<Mutex<String>>,
    /// Those who got its last text. It is empty if the conversation has a log.
    users: Arc<[UserId]>,
}

impl OpenStream {
    /// The event for the text from `offset` on.
    fn event(&self, id: EventId, message: MessageKey, offset: usize) -> Arc<LiveEvent> {
        let end = self.text.lock().len();
        let growth = Growth { message, offset, end, text: self.text.clone() };
        let json = (offset < end).then(|| growth.frame_from(offset)).flatten().unwrap_or_default();
        Arc::new(LiveEvent { id, json, kind: LiveKind::Grown(growth) })
    }
}

#[derive(Default)]
pub struct Streams {
    open: BTreeMap<MessageKey, OpenStream>,
    by_user: BTreeSet<(UserId, MessageKey)>,
}

impl Streams {
    /// Takes in a delivery. For new text, it returns the event that stands for it in outboxes.
    pub fn follow(
        &mut self,
        Delivery { id, recipients, event, message, .. }: &Delivery,
    ) -> Option<Arc<LiveEvent>> {
        match event {
            Event::Message { conversation, seq } => {
                let body = message.as_ref().filter(|message| message.is_open())?.body.as_ref()?;
                *self.entry((*conversation, *seq), recipients).text.lock() =
                    TextBody::parse(body)?.text;
                None
            }
            Event::Appended(delta) => {
                let message = (delta.conversation, delta.seq);
                if delta.offset > 0 && !self.open.contains_key(&message) {
                    return None;
                }
                let stream = self.entry(message, recipients);
                let known = stream.text.lock().len();
                let fits = delta.apply_to(&mut stream.text.lock());
                fits.then(|| stream.event(*id, message, known))
            }
            Event::ConversationDeleted { conversation } => {
                let all: Vec<_> = self.of_conversation(*conversation, 0).collect();
                all.into_iter().for_each(|message| self.end(message));
                None
            }
            _ => None,
        }
    }

    fn entry(&mut self, message: MessageKey, recipients: &Recipients) -> &OpenStream {
        let stream = self
            .open
            .entry(message)
            .or_insert_with(|| OpenStream { text: Arc::default(), users: Arc::default() });
        let users = recipients.users().cloned().unwrap_or_default();
        if stream.users != users {
            stream.users.iter().for_each(|user| _ = self.by_user.remove(&(user.clone(), message)));
            self.by_user.extend(users.iter().map(|user| (user.clone(), message)));
            stream.users = users;
        }
        stream
    }

    pub fn end(&mut self, message: MessageKey) {
        for user in self.open.remove(&message).iter().flat_map(|stream| stream.users.iter()) {
            self.by_user.remove(&(user.clone(), message));
        }
    }

    pub fn is_open(&self, message: &MessageKey) -> bool {
        self.open.contains_key(message)
    }

    fn of_conversation(
        &self,
        conversation: ConversationId,
        hidden_seq: u64,
    ) -> impl Iterator<Item = MessageKey> {
        let seqs = (conversation, hidden_seq.saturating_add(1))..=(conversation, u64::MAX);
        self.open.range(seqs).map(|(message, _)| *message)
    }

    /// An event for each stream that the user reads, with which their connection gets the text that
    /// it lacks. `logs` has the logs that the connection reads, each with its hidden `seq`.
    pub fn so_far(
        &self,
        user: &UserId,
        logs: impl Iterator<Item = MessageKey>,
    ) -> Vec<Arc<LiveEvent>> {
        let lowest = (ConversationId(Default::default()), 0);
        let own =
            self.by_user.range((user.clone(), lowest)..).take_while(|(other, _)| other == user);
        let logged = logs
            .flat_map(|(conversation, hidden_seq)| self.of_conversation(conversation, hidden_seq));
        let event =
            |message| Some(self.open.get(&message)?.event(EventId::default(), message, usize::MAX));
        own.map(|(_, message)| *message).chain(logged).filter_map(event).collect()
    }
}
