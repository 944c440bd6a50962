//! Reads what a shard must index from the store: the change log, and the messages that it names.

use std::{collections::BTreeMap, time::Duration};

use tidings_changelog::Reader;
use tidings_protocol::{ConversationId, EventId};
use tidings_schema::{
    changes::{Change, ChangeKind, Interest},
    record::Message,
    tables,
};
use tidings_store::{Result, Store, UnlessUnreadable};

use super::state::CONSUMER;
use crate::{document::conversation_key, index::Removals};

pub const MESSAGES_PER_STEP: usize = 1024;
pub const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub fn interest() -> Interest {
    use ChangeKind::{Deletion, Edit, Import, MessageToInboxes, OtherMessage, Removal};
    Interest {
        consumer: CONSUMER.parse().expect("it is a valid name"),
        kinds: [MessageToInboxes, OtherMessage, Import, Edit, Deletion, Removal]
            .into_iter()
            .collect(),
        delay: Duration::ZERO,
        keep: Duration::ZERO,
        needs_details: false,
    }
}

/// A stretch of the change log.
#[derive(Default)]
pub struct Changes {
    /// The messages to read, and whether each has changed since it was sent.
    pub messages: BTreeMap<(ConversationId, u64), bool>,
    pub removals: Removals,
    pub last: Option<EventId>,
    pub has_missed_some: bool,
}

impl Changes {
    /// Reads to the end of the log, or for one step. It waits for as long as the store is down.
    pub async fn read(reader: &mut Reader) -> Self {
        let (mut changes, mut count) = (Self::default(), 0);
        let wanted = reader.unread().min(MESSAGES_PER_STEP as u64) as usize;
        while count < wanted && !changes.has_missed_some {
            let Ok(batch) = reader.read().await else {
                tokio::time::sleep(RETRY_PAUSE).await;
                continue;
            };
            let entries = &batch.entries[..batch.entries.len().min(MESSAGES_PER_STEP - count)];
            entries.iter().for_each(|entry| changes.add(entry.id, entry.change));
            let taken = entries.len();
            (changes.has_missed_some, count) = (batch.missed > 0, count + taken);
            reader.advance(taken as u64);
            if taken == 0 {
                break;
            }
        }
        changes
    }

    fn add(&mut self, id: EventId, change: Change) {
        self.last = Some(id);
        match change {
            Change::Message { conversation, seq, .. }
            | Change::Post { conversation, seq }
            | Change::Imported { conversation, seq } => {
                self.messages.entry((conversation, seq)).or_default();
            }
            Change::Edited { conversation, seq, .. } | Change::Deleted { conversation, seq } => {
                self.messages.insert((conversation, seq), true);
            }
            // A build may read a removed message until it is purged.
            Change::MessagesRemoved { conversation, through_seq }
            | Change::MessagesPurged { conversation, through_seq } => {
                self.removals.add_through(conversation_key(conversation), through_seq);
            }
            _ => {}
        }
    }
}

/// A message that is gone or damaged is `None`. It waits for as long as the store is down.
pub async fn messages(store: &Store, places: &[(ConversationId, u64)]) -> Vec<Option<Message>> {
    let read = async || -> Result<_> {
        let slots = Vec::from_iter(places.iter().map(|(id, seq)| tables::message(*id, *seq)));
        let each = store.get_each(slots).await?.into_iter();
        each.map(|message| Ok(message.unless_unreadable()?.flatten())).collect()
    };
    loop {
        match read().await {
            Ok(messages) => return messages,
            Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
        }
    }
}
