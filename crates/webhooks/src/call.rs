//! One attempt at a webhook. Its body is read anew each time, so nothing deleted is ever sent.

use tidings_http_client::{Failure, StatusCode};
use tidings_protocol::{
    EventId, Kind,
    webhook::{Envelope, Happened, PRESENCE, PresenceChanged, UNDELIVERED},
};
use tidings_schema::{
    Event, IdParts,
    ids::{digest, kind_of},
    notice::{Notice, Subject},
    tables,
};
use tidings_store::{Error, Result, Store};

use crate::{Webhooks, owed};

/// Of an answer, which is read only so that its connection can be used again.
const ANSWER_BYTES: usize = 16 * 1024;
const ASK_FOR_A_REST: [StatusCode; 2] =
    [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE];

pub enum Fate {
    Sent,
    /// There was nothing to tell any more.
    Skipped,
    /// The endpoint's error, or a damaged record, which may be about this webhook alone.
    Refused(String),
    /// No webhook would have got through: there was no answer, or one that asks for a rest.
    Down(String),
}

pub async fn attempt(webhooks: &Webhooks, notice: &Notice) -> Fate {
    let body = match body(webhooks, notice).await {
        Ok(Some(body)) => body,
        Ok(None) => return Fate::Skipped,
        Err(Error::Unreadable(cause)) => return Fate::Refused(cause.to_string()),
        Err(cause) => return Fate::Down(format!("storage is not working: {cause}")),
    };
    let (endpoint, now_ms) = (&webhooks.settings.endpoint, webhooks.clock.now_ms());
    match endpoint.post(&webhook_id(notice), body, now_ms, ANSWER_BYTES).await {
        Ok(_) | Err(Failure::TooLarge(_)) => Fate::Sent,
        Err(cause @ Failure::Status(status)) if !ASK_FOR_A_REST.contains(&status) => {
            Fate::Refused(cause.to_string())
        }
        Err(cause) => Fate::Down(cause.to_string()),
    }
}

/// The same in every attempt. A user's name may be any text, so a header gets only its digest.
fn webhook_id(Notice { id, subject }: &Notice) -> String {
    match subject {
        Subject::Owed { user, .. } => {
            format!("evt_{id}_{:032x}", u128::from_be_bytes(digest(&[user.as_bytes()])))
        }
        _ => format!("evt_{id}"),
    }
}

async fn body(webhooks: &Webhooks, Notice { id, subject }: &Notice) -> Result<Option<String>> {
    Ok(match subject.clone() {
        Subject::Event(event) => happened(&webhooks.store, *id, event).await?,
        Subject::Presence { user, state, at } => {
            Some(Envelope::encode(PRESENCE, at, PresenceChanged { user, state, at }))
        }
        Subject::Owed { conversation, seq, user } => {
            let due_ms = id.unix_ms() + webhooks.settings.undelivered_after.as_millis() as u64;
            let undelivered = owed::undelivered(webhooks, *id, (conversation, seq), &user).await?;
            undelivered.map(|data| Envelope::encode(UNDELIVERED, due_ms, data))
        }
        Subject::OwedToAll { .. } => None,
    })
}

async fn happened(store: &Store, id: EventId, mut event: Event) -> Result<Option<String>> {
    if let Event::Logged { conversation } = event {
        let logged = store.get(tables::log(conversation, tables::time_bucket(id)).at(id)).await?;
        event = logged.unwrap_or(event);
    }
    let Some((r#type, conversation)) = event.webhook() else { return Ok(None) };
    let pointer = event.points_at().map(|(conversation, seq)| (id, conversation, seq));
    let message = store.pointed_at(pointer.as_slice()).await?.pop().flatten();
    let info =
        store.get_many((kind_of(conversation) == Kind::Group).then(|| tables::info(conversation)));
    let external_id = info.await?.pop().flatten().and_then(|info| info.external_id);
    let event = event.to_wire(id, message.as_ref(), false);
    Ok(event.map(|event| Envelope::encode(r#type, id.unix_ms(), Happened { event, external_id })))
}
