//! The requests that need only an actor, whatever they arrived on.

mod conversations;
mod denial;
mod directory;
mod export;
mod feed;
mod history;
mod paging;
mod people;
mod standing;
mod system;

use std::{sync::Arc, time::Instant};

pub use conversations::unread_total;
pub use denial::CHANNEL_BROWSE;
pub use standing::standing;
use tidings_bus::messages::limiter::{Grant, Take};
pub use tidings_delivery::command::Plan;
use tidings_delivery::command::{self, Actor, Command, DIRECT_START, Outcome, target};
use tidings_protocol::{
    Action, Error, UserId, answer, backend::HttpCall, frame::encode, request::Request,
};
use tidings_schema::{
    access::{Access, AccessCheck},
    tables,
};

use crate::{Gateway, access, hook, unavailable};

/// The JSON object of an `ok`'s fields.
pub type Answer = Result<String, Error>;

/// `erased_at` is when the last holder of the actor's name was erased, or zero.
pub fn plan(
    gateway: &Gateway,
    actor: &Actor,
    erased_at: u64,
    request: Request,
) -> Result<Plan, Error> {
    denial::check(gateway, actor, &request)?;
    command::plan(actor, erased_at, denial::may(gateway, actor, DIRECT_START), request)
}

/// Answers a call of the app's backend.
pub async fn call(gateway: &Arc<Gateway>, call: HttpCall) -> Answer {
    let (actor, request) = match call {
        HttpCall::System(request) => return system::answer(gateway, request).await,
        HttpCall::Shared(user, request) => (Actor::backend(user), request),
    };
    let access = match &actor.user {
        Some(user) => access::read(gateway, user).await?,
        None => Access::default(),
    };
    let plan = plan(gateway, &actor, access.erased_at, request)?;
    // The backend shows no token, so none is revoked.
    if let Some(bar) = AccessCheck::new(Some(u64::MAX)).check(&access, gateway.clock.now_ms()) {
        return Err(access::error_for(bar).at("actor"));
    }
    match plan {
        Plan::Commit(action, command) => {
            charge_and_commit(gateway, &actor, action, vec![command]).await.swap_remove(0)
        }
        Plan::Other(request) => query(gateway, &actor, request).await,
    }
}

/// Charges the commands to one bucket, and commits as many as it pays for. Each gets an answer.
pub async fn charge_and_commit(
    gateway: &Arc<Gateway>,
    actor: &Actor,
    action: Action,
    mut commands: Vec<Command>,
) -> Vec<Answer> {
    let (asked, mut retry_after, began) = (commands.len(), Default::default(), Instant::now());
    if let Some(user) = &actor.user {
        let grant = take(gateway, user, action, asked as u32).await;
        commands.truncate(grant.count as usize);
        retry_after = grant.retry_after;
    }
    let hook = gateway.settings.before_send.as_ref().filter(|_| !actor.is_backend);
    let is_screened = hook.is_some_and(|hook| hook.asks_about_any(&commands));
    let outcomes = match actor.user.as_ref().filter(|_| is_screened) {
        Some(user) => {
            commit_passed(gateway, actor, hook::screen(gateway, user, commands).await).await
        }
        None => gateway.lanes.commit(actor, commands).await,
    };
    if !outcomes.is_empty() {
        gateway.metrics.request_seconds.observe(began.elapsed().as_secs_f64());
    }
    let mut answers: Vec<_> =
        outcomes.into_iter().map(|outcome| outcome.map(command::answer)).collect();
    answers.resize_with(asked, || Err(Error::rate_limited(retry_after)));
    answers
}

async fn commit_passed(
    gateway: &Gateway,
    actor: &Actor,
    screened: Vec<Result<Command, Error>>,
) -> Vec<Result<Outcome, Error>> {
    let passed = screened.iter().flatten().cloned().collect();
    let mut outcomes = gateway.lanes.commit(actor, passed).await.into_iter();
    screened
        .into_iter()
        .filter_map(|one| one.map_or_else(|refusal| Some(Err(refusal)), |_| outcomes.next()))
        .collect()
}

/// Commits one command as the system.
pub async fn order(gateway: &Gateway, command: Command) -> Result<Outcome, Error> {
    gateway.lanes.commit_one(&Actor::SYSTEM, command).await
}

async fn take(gateway: &Gateway, user: &UserId, action: Action, count: u32) -> Grant {
    let grant = gateway.limiter.take(Take { user: user.clone(), action, count }).await;
    if let refused @ 1.. = count.saturating_sub(grant.count) {
        gateway.metrics.throttled(action, refused.into());
        gateway.traffic.throttled(user, refused, gateway.clock.now_ms());
    }
    grant
}

pub async fn charge(gateway: &Gateway, actor: &UserId, action: Action) -> Result<(), Error> {
    let grant = take(gateway, actor, action, 1).await;
    if grant.count == 1 { Ok(()) } else { Err(Error::rate_limited(grant.retry_after)) }
}

/// Answers a request that stores nothing.
pub async fn query(gateway: &Gateway, actor: &Actor, request: Request) -> Answer {
    let (reader, user) = (actor.user.as_ref(), || actor.person());
    if let Some(reader) = reader {
        let action = if let Request::Typing(_) = request { Action::Typing } else { Action::Read };
        charge(gateway, reader, action).await?;
    }
    denial::check_read(gateway, actor, &request).await?;
    Ok(match request {
        Request::MessageList(one) => encode(&history::list(gateway, reader, one).await?),
        Request::ConversationList(one) => {
            encode(&conversations::list(gateway, user()?, one).await?)
        }
        Request::ConversationGet(one) => encode(&conversations::get(gateway, reader, one).await?),
        Request::ChannelList(one) => encode(&directory::list(gateway, actor, one).await?),
        Request::FeedList(one) => encode(&feed::list(gateway, user()?, one).await?),
        Request::MemberList(one) => encode(&people::members(gateway, reader, one).await?),
        Request::ContactList(one) => encode(&people::contacts(gateway, user()?, one).await?),
        Request::BlockList(one) => encode(&people::blocks(gateway, user()?, one).await?),
        Request::Typing(one) => encode(&people::typing(gateway, actor, one).await?),
        Request::SettingsGet(_) => {
            let settings =
                gateway.store.get(tables::settings(user()?)).await.map_err(unavailable)?;
            encode(&answer::CurrentSettings { settings: settings.unwrap_or_default().to_wire() })
        }
        _ => return Err(Error::bad_field("type", "this request needs a connection")),
    })
}

pub fn check_until(until: Option<u64>, now_ms: u64) -> Result<(), Error> {
    if until.is_some_and(|until| until <= now_ms) {
        return Err(Error::bad_field(
            "until",
            "`until` must be a future time, in Unix milliseconds",
        ));
    }
    Ok(())
}
