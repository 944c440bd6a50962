//! A connection's first stage, up to a successful `hello`.

use std::{future::poll_fn, sync::Arc};

use futures_util::try_join;
use tidings_api::access::error_for;
use tidings_auth::Rejection;
use tidings_bus::messages::limiter::FloodGuard;
use tidings_protocol::{
    Action, Error, ErrorCode, PresenceState, answer,
    frame::encode,
    limits,
    request::{Hello, Incoming, Request},
};

use super::{
    reply::reply,
    services::Services,
    session::{Session, connected_state},
};
use crate::{
    close::Close,
    hub::close_for,
    resume::Start,
    socket::{End, Received, Socket},
};

/// Frames after a successful `hello` are left unread, for the connection to take in order.
pub async fn authenticate(
    services: &Arc<Services>,
    socket: &mut Socket,
    guard: &mut dyn FloodGuard,
) -> Result<(Session, Start), End> {
    let deadline = tokio::time::Instant::now() + services.settings.hello_timeout;
    loop {
        let received = async {
            poll_fn(|cx| socket.poll_flush(cx)).await?;
            poll_fn(|cx| socket.poll_receive(cx)).await
        };
        let received = tokio::select! {
            biased;
            () = services.connections.until_draining() => return Err(Close::DRAINING.into()),
            () = tokio::time::sleep_until(deadline) => return Err(Close::NO_HELLO.into()),
            received = received => received?,
        };
        socket.count_unmetered();
        if !guard.allows(std::time::Instant::now()) {
            return Err(Close::FLOODING.into());
        }
        let Received::Request(Incoming { reference, request }, _) = received else { continue };
        let outcome = match request {
            Ok(Request::Hello(hello)) => welcome(services, hello).await,
            Ok(_) => Err((ErrorCode::Unauthorized.because("say `hello` first"), None)),
            Err(error) => Err((error, None)),
        };
        match outcome {
            Ok((session, start, welcome)) => {
                reply(&services.metrics, socket, reference, Ok(encode(&welcome)));
                return Ok((session, start));
            }
            Err((error, close)) => {
                reply(&services.metrics, socket, reference, Err(error));
                close.map_or(Ok(()), Err)?;
            }
        }
    }
}

async fn welcome(
    services: &Arc<Services>,
    hello: Hello,
) -> Result<(Session, Start, answer::Welcome), (Error, Option<Close>)> {
    let checked = services.logins.check_token(&hello.token).await;
    let login = checked.map_err(|rejection| {
        let close = match rejection {
            Rejection::Expired => Close::EXPIRED,
            Rejection::Invalid(_) => Close::BAD_TOKEN,
            Rejection::KeysUnreachable => Close::NO_KEYS,
        };
        (rejection.into(), Some(close))
    })?;
    let prepare = async {
        let state = connected_state("presence", hello.presence.unwrap_or(PresenceState::Online))?;
        services.api.quotas().charge(&login.user, Action::Connect).await?;
        // The session begins before the access is read, so that a concurrent ban is not missed.
        let session = Session::begin(services.clone(), &login, hello.device.clone());
        let (access, start) = try_join!(
            services.logins.access(&login.user),
            services.resumer.start(&login.user, &hello)
        )?;
        Ok((session, state, access, start))
    };
    let (mut session, state, access, (start, resumed)) =
        prepare.await.map_err(|error: Error| {
            let close = (error.code == ErrorCode::Unavailable).then_some(Close::UNAVAILABLE);
            (error, close)
        })?;
    if let Some(denial) = session.outbox.check_access(&access, services.clock.now_ms()) {
        return Err((error_for(denial), Some(close_for(denial))));
    }
    session.erased_at = access.erased_at;
    let start =
        if hello.cursor.is_some() { start.unless_erased_at(access.erased_at) } else { start };
    Box::pin(services.api.fill_profile(
        &login.user,
        login.name.as_deref(),
        login.picture.as_deref(),
    ))
    .await;
    session.presence.set(state);
    let limiter = services.api.quotas().limiter();
    let quotas = Action::ALL.map(|action| {
        (action.as_str().to_owned(), limiter.quota(&login.user, action).for_clients())
    });
    let welcome = answer::Welcome {
        user: login.user.clone(),
        resumed,
        expires_at: login.expires_at,
        expires_in_ms: login.expires_at.saturating_sub(services.clock.now_ms()),
        heartbeat_ms: services.settings.heartbeat.as_millis() as u64,
        limits: answer::Limits {
            body_bytes: limits::BODY_BYTES,
            frame_bytes: limits::FRAME_BYTES,
            page_items: limits::PAGE_ITEMS,
            watches: limits::WATCHES_PER_CONNECTION,
            conversation_watches: limits::CONVERSATION_WATCHES_PER_CONNECTION,
            file_bytes: services.api.files().max_file_bytes(),
            attachments: limits::ATTACHMENTS,
            quotas: quotas.into(),
        },
        history_retention_ms: tidings_delivery::history_retention_ms(&services.bus),
        denied: services.api.deny_list().names().iter().map(|name| name.to_string()).collect(),
    };
    Ok((session, start, welcome))
}
