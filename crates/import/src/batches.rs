//! Cuts a history into batches.

use anyhow::Result;
use tidings_protocol::admin::import::{
    Batch, Conversation, ITEM_WEIGHT, Mark, Message, Options, PART_WEIGHT, Part, User,
};

use crate::{
    history::{Chat, Item, Queued, StoredFile},
    pairs::qualify,
    problems::Place,
    sorter::Sorted,
};

/// Small conversations share a batch, and so a few commits.
const BATCH_WEIGHT: usize = 2 * PART_WEIGHT;
/// It covers a conversation's details, and a profile.
const RECORD_WEIGHT: usize = 4096;

/// A batch, with where each of its items came from.
pub struct Outgoing {
    pub batch: Batch,
    pub users: Vec<Place>,
    pub parts: Vec<Origins>,
    weight: usize,
}

pub struct Origins {
    pub conversation: Place,
    pub is_first: bool,
    pub members: Vec<Place>,
    pub messages: Vec<(Place, Vec<StoredFile>)>,
}

/// Passes each batch to `send` when it is full.
pub struct Batcher<F> {
    next: Outgoing,
    /// That of the last part.
    part_weight: usize,
    send: F,
}

impl Outgoing {
    fn new(options: Options) -> Self {
        let batch = Batch { options, ..Batch::default() };
        Self { batch, users: Vec::new(), parts: Vec::new(), weight: 0 }
    }
}

impl<F: FnMut(Outgoing) -> Result<()>> Batcher<F> {
    pub fn new(options: Options, send: F) -> Self {
        Self { next: Outgoing::new(options), part_weight: 0, send }
    }

    pub fn add_user(&mut self, place: Place, user: User) -> Result<()> {
        self.next.batch.users.push(user);
        self.next.users.push(place);
        self.next.weight += RECORD_WEIGHT;
        self.flush_if_full()
    }

    /// Takes the conversation's items from the front of `items`.
    pub fn add_chat(
        &mut self,
        number: usize,
        chats: &[Chat],
        items: &mut Sorted<Queued>,
    ) -> Result<()> {
        let chat = &chats[number];
        let mut next_item = || items.next_if(|next| next.chat == number);
        let Some(conversation) = &chat.conversation else {
            while next_item()?.is_some() {}
            return Ok(());
        };
        self.begin_part(conversation.clone(), chat.place, true);
        for (user, (place, role)) in chat.joining() {
            self.add(ITEM_WEIGHT, |part, origins| {
                part.members.push((user.clone(), *role));
                origins.members.push(*place);
            })?;
        }
        while let Some(Queued { item, source, .. }) = next_item()? {
            match item {
                Item::Message(position, json, files) => {
                    let mut message: Message = serde_json::from_str(&json)?;
                    let links = message.thread.iter_mut().chain(&mut message.reply_to);
                    qualify(&chats[source], links.chain([&mut message.id]))?;
                    self.add(message.weight() + files.len() * 4 * ITEM_WEIGHT, |part, origins| {
                        part.messages.push(message);
                        origins.messages.push((position.place, files));
                    })?;
                }
                Item::ThreadMark(json) => {
                    let mut mark: Mark = serde_json::from_str(&json)?;
                    qualify(&chats[source], mark.message.iter_mut().chain(&mut mark.thread))?;
                    self.add(ITEM_WEIGHT, |part, _| part.marks.push(mark))?;
                }
            }
        }
        // Whoever has no mark has read everything.
        for user in chat.members.keys() {
            if let Some(read) = chat.marks.get(user).or(chat.last.as_ref()) {
                self.add(ITEM_WEIGHT, |part, _| part.marks.push(read.mark(user, None)))?;
            }
        }
        self.flush_if_full()
    }

    fn begin_part(&mut self, conversation: Conversation, place: Place, is_first: bool) {
        let (members, messages, marks) = Default::default();
        self.next.batch.parts.push(Part { conversation, members, messages, marks });
        let (members, messages) = Default::default();
        self.next.parts.push(Origins { conversation: place, is_first, members, messages });
        self.next.weight += RECORD_WEIGHT;
        self.part_weight = 0;
    }

    /// Adds to the last part. If that is full, its conversation goes on in the next batch.
    fn add(&mut self, weight: usize, add: impl FnOnce(&mut Part, &mut Origins)) -> Result<()> {
        let last = self.next.batch.parts.last().zip(self.next.parts.last());
        if let Some((part, origins)) = last.filter(|_| self.part_weight >= PART_WEIGHT) {
            let (conversation, place) = (part.conversation.clone(), origins.conversation);
            self.flush()?;
            self.begin_part(conversation, place, false);
        }
        if let Some((part, origins)) =
            self.next.batch.parts.last_mut().zip(self.next.parts.last_mut())
        {
            add(part, origins);
        }
        self.part_weight += weight;
        self.next.weight += weight;
        Ok(())
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.next.weight >= BATCH_WEIGHT { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let empty = Outgoing::new(self.next.batch.options.clone());
        let full = std::mem::replace(&mut self.next, empty);
        if full.weight > 0 { (self.send)(full) } else { Ok(()) }
    }
}
