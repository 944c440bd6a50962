//! Recently used conversations. A batch takes out the ones that it uses, which pins them.

use lru::LruCache;
use tidings_protocol::{ConversationId, Kind};
use tidings_schema::Lanes;

use crate::conversation::Conversation;

/// The capacity of all lanes together. Each conversation and each of its members counts as one.
const ENTRIES: usize = 300_000;

pub struct Cache {
    conversations: LruCache<ConversationId, Conversation>,
    entries: usize,
    capacity: usize,
}

impl Cache {
    pub fn new(lanes: Lanes) -> Self {
        Self {
            conversations: LruCache::unbounded(),
            entries: 0,
            capacity: ENTRIES / usize::from(lanes.count()),
        }
    }

    pub fn take(&mut self, id: ConversationId) -> Option<Conversation> {
        self.conversations.pop(&id).inspect(|conversation| self.entries -= entries(conversation))
    }

    pub fn keep(&mut self, conversations: impl IntoIterator<Item = Conversation>) {
        for mut conversation in conversations {
            // Without its pair it has no blocks loaded, which a later command that names the pair needs.
            if conversation.kind == Kind::Direct && conversation.pair.is_none() {
                continue;
            }
            conversation.forget_followers();
            self.entries += entries(&conversation);
            self.conversations.put(conversation.id, conversation);
        }
        while self.entries > self.capacity
            && let Some((_, oldest)) = self.conversations.pop_lru()
        {
            self.entries -= entries(&oldest);
        }
    }
}

fn entries(conversation: &Conversation) -> usize {
    // A large group's member numbers take a bit or two each.
    1 + conversation.members.len() + (conversation.roster.numbers.len() / 256) as usize
}
