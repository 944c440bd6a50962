//! The requests that need only an actor, whatever they arrived on.

mod commands;
mod conversations;
mod directory;
mod feed;
mod history;
mod paging;
mod people;
mod standing;
mod submit;

pub use commands::plan;
pub use submit::commit;
use tidings_bus::messages::{
    lane::{Command, Target},
    limiter::Take,
};
use tidings_protocol::{
    Action, ConversationId, Error, UserId, answer, frame::encode, request::Request,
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

/// Answers a request that stores nothing.
pub async fn query(gateway: &Gateway, actor: &UserId, request: Request) -> Answer {
    charge(
        gateway,
        actor,
        if let Request::Typing(_) = request { Action::Typing } else { Action::Read },
    )
    .await?;
    Ok(match request {
        Request::MessageList(one) => encode(&history::list(gateway, actor, one).await?),
        Request::ConversationList(one) => encode(&conversations::list(gateway, actor, one).await?),
        Request::ConversationGet(one) => encode(&conversations::get(gateway, actor, one).await?),
        Request::ChannelList(one) => encode(&directory::list(gateway, actor, one).await?),
        Request::FeedList(one) => encode(&feed::list(gateway, actor, one).await?),
        Request::MemberList(one) => encode(&people::members(gateway, actor, one).await?),
        Request::ContactList(one) => encode(&people::contacts(gateway, actor, one).await?),
        Request::BlockList(one) => encode(&people::blocks(gateway, actor, one).await?),
        Request::Typing(one) => encode(&people::typing(gateway, actor, one).await?),
        Request::SettingsGet(_) => {
            let settings = gateway.store.get(tables::settings(actor)).await.map_err(unavailable)?;
            encode(&answer::CurrentSettings { settings: settings.unwrap_or_default().to_wire() })
        }
        _ => return Err(Error::bad_field("type", "this request needs a connection")),
    })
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
