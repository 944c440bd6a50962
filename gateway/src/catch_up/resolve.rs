//! Turns stored entries into the encoded events that one user is shown.

use tidings_protocol::UserId;
use tidings_queries::messages::{MessageView, personalize_for_replay};
use tidings_schema::{Event, record::Message, tables};
use tidings_store::{Result, Store};

use super::sources::Entry;

pub struct Resolved {
    pub json: String,
    /// The message that the event points at, as the user is shown it.
    pub message: Option<Message>,
}

pub async fn resolve(store: &Store, user: &UserId, entries: &[Entry]) -> Result<Vec<Resolved>> {
    let logged = entries.iter().filter_map(|(id, event)| match event {
        Event::Logged { conversation } => {
            Some(tables::log(*conversation, tables::time_bucket(*id)).at(*id))
        }
        _ => None,
    });
    let mut logged = store.get_many(logged.collect::<Vec<_>>()).await?.into_iter();

    let pointers: Vec<_> = (entries.iter())
        .filter_map(|(id, event)| {
            event.points_at().map(|(conversation, seq)| (*id, conversation, seq))
        })
        .collect();
    let messages = pointers.iter().zip(store.pointed_at(&pointers).await?).map(
        |(&(member_at, conversation, seq), message)| {
            let missing = || store.missing(&tables::history(conversation, seq).key);
            Ok(MessageView { conversation, seq, member_at, message: message.ok_or_else(missing)? })
        },
    );
    let messages = messages.collect::<Result<_>>()?;
    let mut messages = personalize_for_replay(store, user, messages).await?.into_iter();

    let events = entries.iter().map(|(id, event)| {
        let event = if let Event::Logged { .. } = event { &logged.next()?? } else { event };
        let message = event.points_at().and_then(|_| messages.next()).map(|shown| shown.message);
        let json = event.to_wire(*id, message.as_ref(), event.insider() == Some(user))?.encode();
        Some(Resolved { json, message })
    });
    let inbox = |(id, _): &Entry| tables::inbox(user, tables::time_bucket(*id)).key;
    events
        .zip(entries)
        .map(|(event, entry)| event.ok_or_else(|| store.missing(&inbox(entry))))
        .collect()
}
