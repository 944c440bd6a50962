//! One attempt at a webhook. Its body is read anew each time, so nothing deleted is ever sent.

use tidings_http_client::{Failure, StatusCode};
use tidings_protocol::{
    ConversationId, EventId, Name,
    webhook::{
        CONVERSATION_DELETED, Envelope, Happened, PRESENCE, PresenceChanged, REPORT, ReportMade,
        STOPPED,
    },
};
use tidings_schema::{
    Event, IdParts, tables,
    webhook_job::{Subject, WebhookJob},
};
use tidings_store::{Error, Result, Store};

use crate::context::Context;

/// The most that is read of an answer. It is read only so that its connection can be reused.
const ANSWER_BYTES: usize = 16 * 1024;
const OVERLOADED: [StatusCode; 2] =
    [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE];

pub enum Outcome {
    Sent,
    /// The webhook no longer applies, for example because the message was acknowledged.
    Skipped,
    /// The endpoint gave an error, or a record is damaged. Other webhooks may still succeed.
    Refused(String),
    /// No webhook would have got through: there was no answer, or it was 429 or 503.
    Down(String),
}

pub async fn attempt(context: &Context, job: &WebhookJob) -> Outcome {
    post(context, &format!("evt_{}", job.id), body(context, job).await).await
}

/// `id` must be the same in every attempt. A body of `None` means that the webhook no longer applies.
pub async fn post(context: &Context, id: &str, body: Result<Option<String>>) -> Outcome {
    let body = match body {
        Ok(Some(body)) => body,
        Ok(None) => return Outcome::Skipped,
        Err(Error::Unreadable(cause)) => return Outcome::Refused(cause.to_string()),
        Err(cause) => return Outcome::Down(format!("storage is not working: {cause}")),
    };
    let (endpoint, now_ms) = (&context.settings.endpoint, context.clock.now_ms());
    match endpoint.post(id, body, now_ms, ANSWER_BYTES).await {
        Ok(_) | Err(Failure::TooLarge(_)) => Outcome::Sent,
        Err(cause @ Failure::Status(status)) if !OVERLOADED.contains(&status) => {
            Outcome::Refused(cause.to_string())
        }
        Err(cause) => Outcome::Down(cause.to_string()),
    }
}

async fn body(
    context: &Context,
    WebhookJob { id, subject }: &WebhookJob,
) -> Result<Option<String>> {
    Ok(match subject.clone() {
        Subject::Event(event) => event_body(&context.store, *id, event, None).await?,
        Subject::Stopped { conversation, seq } => {
            event_body(&context.store, *id, Event::Message { conversation, seq }, Some(STOPPED))
                .await?
        }
        Subject::GroupDeleted { conversation, external_id } => {
            let (at, external_id) = (id.unix_ms(), Some(external_id));
            let event = Event::ConversationDeleted { conversation }.to_wire(*id, None, true);
            event.map(|event| {
                Envelope::encode(CONVERSATION_DELETED, at, Happened { event, external_id })
            })
        }
        Subject::Report => match context.store.get(tables::report(*id)).await? {
            Some(report) => {
                let external_id = external_id(&context.store, report.conversation).await?;
                Some(Envelope::encode(
                    REPORT,
                    id.unix_ms(),
                    ReportMade { report: report.to_wire(None), external_id },
                ))
            }
            None => None,
        },
        Subject::Presence { user, state, at } => {
            Some(Envelope::encode(PRESENCE, at, PresenceChanged { user, state, at }))
        }
        Subject::Undelivered { .. } => None,
    })
}

/// `other_type` replaces the type that goes with the event.
async fn event_body(
    store: &Store,
    id: EventId,
    mut event: Event,
    other_type: Option<&'static str>,
) -> Result<Option<String>> {
    if let Event::Logged { conversation } = event {
        let logged = store.get(tables::log(conversation, tables::time_bucket(id)).at(id)).await?;
        event = logged.unwrap_or(event);
    }
    let Some((r#type, conversation)) = event.webhook() else { return Ok(None) };
    let pointer = event.points_at().map(|(conversation, seq)| (id, conversation, seq));
    let message = store.pointed_at(pointer.as_slice()).await?.pop().flatten();
    let (r#type, external_id) =
        (other_type.unwrap_or(r#type), external_id(store, conversation).await?);
    // The backend may know who reacted or read, as it may know a user's true presence.
    let event = event.to_wire(id, message.as_ref(), true);
    Ok(event.map(|event| Envelope::encode(r#type, id.unix_ms(), Happened { event, external_id })))
}

async fn external_id(store: &Store, conversation: ConversationId) -> Result<Option<Name>> {
    Ok(store.group_info(conversation).await?.and_then(|info| info.external_id))
}
