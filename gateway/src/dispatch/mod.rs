//! The requests that need only an actor, whatever they arrived on.

mod commands;
mod history;
mod lists;
mod submit;

pub use commands::plan;
pub use submit::commit;
use tidings_bus::messages::{
    lane::{Command, Target},
    limiter::Take,
};
use tidings_protocol::{
    Action, ConversationId, Error, ErrorCode, UserId, answer, frame::encode, request::Request,
};
use tidings_schema::{ids, tables};

use crate::{Gateway, unavailable};

/// The JSON object of an `ok`'s fields.
pub type Answer = Result<String, Error>;

pub enum Plan {
    /// A lane decides it.
    Commit(Action, Command),
    Other(Request),
}

/// Charges the commands to one bucket, and commits as many as it pays for.
pub async fn charge_and_commit(
    gateway: &Gateway,
    actor: &UserId,
    action: Action,
    mut commands: Vec<Command>,
) -> Vec<Answer> {
    let asked = commands.len();
    let grant =
        gateway.limiter.take(Take { user: actor.clone(), action, count: asked as u32 }).await;
    commands.truncate(grant.count as usize);
    let outcomes = commit(gateway, actor, commands).await;
    let mut answers: Vec<_> =
        outcomes.into_iter().map(|outcome| outcome.map(commands::answer)).collect();
    answers.resize_with(asked, || Err(Error::rate_limited(grant.retry_after)));
    answers
}

pub async fn charge(gateway: &Gateway, actor: &UserId, action: Action) -> Result<(), Error> {
    let grant = gateway.limiter.take(Take { user: actor.clone(), action, count: 1 }).await;
    if grant.count == 1 { Ok(()) } else { Err(Error::rate_limited(grant.retry_after)) }
}

/// Answers a request that changes nothing.
pub async fn query(gateway: &Gateway, actor: &UserId, request: Request) -> Answer {
    charge(gateway, actor, Action::Read).await?;
    match request {
        Request::MessageList(request) => {
            history::list(gateway, actor, request).await.map(|answer| encode(&answer))
        }
        Request::ContactList(request) => {
            lists::contacts(gateway, actor, request).await.map(|answer| encode(&answer))
        }
        Request::SettingsGet(_) => {
            let settings = gateway.store.get(tables::settings(actor)).await.map_err(unavailable)?;
            Ok(encode(&answer::CurrentSettings {
                settings: settings.unwrap_or_default().to_wire(),
            }))
        }
        _ => Err(Error::bad_field("type", "this request needs a connection")),
    }
}

fn target(
    actor: &UserId,
    conversation: Option<ConversationId>,
    to: Option<UserId>,
) -> Result<Target, Error> {
    match (conversation, to) {
        (Some(conversation), None) => Ok(Target { conversation, peer: None }),
        (None, Some(peer)) => {
            Ok(Target { conversation: ids::direct(actor, &peer), peer: Some(peer) })
        }
        (None, None) => Err(Error::bad_field(
            "conversation",
            "give `conversation`, or `to` for a direct conversation",
        )),
        (Some(_), Some(_)) => Err(Error::bad_field("to", "give `conversation` or `to`, not both")),
    }
}

fn no_such_conversation() -> Error {
    ErrorCode::NotFound.because("no such conversation")
}
