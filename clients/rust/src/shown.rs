//! How far the app has been shown each conversation, which is a send's default `read_seq`. No I/O.

use std::{collections::HashMap, mem};

use serde::Deserialize;
use tidings_protocol::{
    Conversation, ConversationId, UserId,
    event::{Event, Message},
    request::{Call, ConversationGet, ConversationList, FeedList, MessageGet, MessageList},
};

use crate::Update;

/// At least this many conversations are remembered, and at most twice as many. Forgetting one is
/// safe: a send to it then marks nothing as read.
const CONVERSATIONS: usize = 10_000;

#[derive(Default)]
struct Generation {
    by_id: HashMap<ConversationId, Known>,
    ids_by_peer: HashMap<UserId, ConversationId>,
}

#[derive(Clone, Default)]
pub struct Known {
    pub seq: u64,
    pub peer: Option<UserId>,
}

#[derive(Default)]
pub struct Shown {
    user: Option<UserId>,
    recent: Generation,
    older: Generation,
}

/// What an answer shows of conversations.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Contents {
    messages: Vec<Message>,
    conversations: Vec<Conversation>,
}

impl Contents {
    pub fn of_answer(request_type: &str, text: &str) -> Option<Self> {
        const LISTS: [&str; 4] =
            [MessageList::TYPE, MessageGet::TYPE, FeedList::TYPE, ConversationList::TYPE];
        if request_type == ConversationGet::TYPE {
            let conversations = vec![serde_json::from_str(text).ok()?];
            return Some(Self { conversations, ..Self::default() });
        }
        LISTS.contains(&request_type).then(|| serde_json::from_str(text).ok())?
    }
}

impl Shown {
    pub fn set_user(&mut self, user: UserId) {
        self.user = Some(user);
    }

    pub fn of(&self, to: Option<&UserId>, conversation: Option<ConversationId>) -> Known {
        let known = [&self.recent, &self.older].into_iter().find_map(|generation| {
            let id = conversation.or_else(|| generation.ids_by_peer.get(to?).copied())?;
            generation.by_id.get(&id)
        });
        known.cloned().unwrap_or_default()
    }

    pub fn note_update(&mut self, update: &Update) {
        match update {
            Update::Event(Event::Message(message)) => self.note_message(message),
            // After either of these, a `seq` may belong to another message.
            Update::Event(Event::Dissolved(gone)) => {
                self.recent.by_id.remove(&gone.conversation);
                self.older.by_id.remove(&gone.conversation);
            }
            Update::Reset { .. } => (self.recent, self.older) = Default::default(),
            _ => {}
        }
    }

    pub fn note_answer(&mut self, Contents { messages, conversations }: &Contents) {
        for entry in conversations {
            self.note(entry.conversation, 0, entry.peer.as_ref());
        }
        let lasts = conversations.iter().filter_map(|entry| entry.last.as_ref());
        messages.iter().chain(lasts).for_each(|message| self.note_message(message));
    }

    /// The user's own message does not count, because it may have been stored behind unseen ones.
    fn note_message(&mut self, message: &Message) {
        let seq = if message.from == self.user { 0 } else { message.seq };
        let is_to_me = message.to == self.user && !message.system;
        let peer = if is_to_me { &message.from } else { &message.to };
        self.note(message.conversation, seq, peer.as_ref());
    }

    fn note(&mut self, id: ConversationId, seq: u64, peer: Option<&UserId>) {
        if let Some(known) = self.recent.by_id.get_mut(&id).filter(|known| known.peer.is_some()) {
            known.seq = known.seq.max(seq);
            return;
        }
        let known = self.of(None, Some(id));
        if self.recent.by_id.len().max(self.recent.ids_by_peer.len()) >= CONVERSATIONS {
            self.older = mem::take(&mut self.recent);
        }
        let peer = known.peer.or_else(|| peer.cloned());
        self.recent.ids_by_peer.extend(peer.clone().map(|peer| (peer, id)));
        self.recent.by_id.insert(id, Known { seq: known.seq.max(seq), peer });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_conversations_of_late_are_remembered() {
        let id = |number: usize| ConversationId(uuid::Uuid::from_u128(number as u128));
        let (mut shown, bob) = (Shown::default(), "bob".parse::<UserId>().unwrap());
        shown.note(id(0), 7, Some(&bob));
        for number in 1..=3 * CONVERSATIONS {
            shown.note(id(number), 1, None);
            shown.note(id(0), 0, None);
        }
        assert_eq!(shown.of(Some(&bob), None).seq, 7);
        assert_eq!([1, 2 * CONVERSATIONS + 9].map(|at| shown.of(None, Some(id(at))).seq), [0, 1]);
    }
}
