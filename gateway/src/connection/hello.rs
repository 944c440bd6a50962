//! A socket before it has said who it is.

use std::{future::poll_fn, sync::Arc};

use futures_util::try_join;
use tidings_auth::Rejection;
use tidings_bus::messages::limiter::FloodGuard;
use tidings_protocol::{
    Action, Error, ErrorCode, PresenceState, answer,
    frame::encode,
    limits,
    request::{Hello, Incoming, Request},
};

use super::{
    reply,
    session::{Session, connected_state},
    socket::{Close, End, Heard, Socket},
};
use crate::{
    Gateway, access, dispatch,
    resume::{self, Start},
};

/// Frames behind a successful `hello` are left unread, for the connection to take in order.
pub async fn greet(
    gateway: &Arc<Gateway>,
    socket: &mut Socket,
    guard: &mut dyn FloodGuard,
) -> Result<(Session, Start), End> {
    let deadline = tokio::time::Instant::now() + gateway.settings.hello_timeout;
    loop {
        let heard = async {
            poll_fn(|cx| socket.poll_flush(cx)).await?;
            poll_fn(|cx| socket.poll_hear(cx)).await
        };
        let heard = tokio::select! {
            biased;
            () = gateway.draining.cancelled() => return Err(Close::DRAINING.into()),
            () = tokio::time::sleep_until(deadline) => return Err(Close::NO_HELLO.into()),
            heard = heard => heard?,
        };
        socket.strike();
        if !guard.allows(std::time::Instant::now()) {
            return Err(Close::FLOODING.into());
        }
        let Heard::Request(Incoming { reference, request }, _) = heard else { continue };
        let outcome = match request {
            Ok(Request::Hello(hello)) => welcome(gateway, hello).await,
            Ok(_) => Err((ErrorCode::Unauthorized.because("say `hello` first"), None)),
            Err(error) => Err((error, None)),
        };
        match outcome {
            Ok((session, start, welcome)) => {
                reply(gateway, socket, reference, Ok(encode(&welcome)));
                return Ok((session, start));
            }
            Err((error, close)) => {
                reply(gateway, socket, reference, Err(error));
                close.map_or(Ok(()), Err)?;
            }
        }
    }
}

async fn welcome(
    gateway: &Arc<Gateway>,
    hello: Hello,
) -> Result<(Session, Start, answer::Welcome), (Error, Option<Close>)> {
    let checked = gateway.check_token(&hello.token).await;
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
        dispatch::charge(gateway, &login.user, Action::Connect).await?;
        // Before the access is read, so that no change to it falls in between.
        let session = Session::begin(gateway.clone(), &login, hello.device.clone());
        let (access, start) = try_join!(
            access::read(gateway, &login.user),
            resume::start(gateway, &login.user, &hello)
        )?;
        Ok((session, state, access, start))
    };
    let (mut session, state, access, (start, resumed)) =
        prepare.await.map_err(|error: Error| {
            let close = (error.code == ErrorCode::Unavailable).then_some(Close::UNAVAILABLE);
            (error, close)
        })?;
    if let Some(bar) = session.outbox.check(&access, gateway.clock.now_ms()) {
        return Err((access::error_for(bar), Some(access::close_for(bar))));
    }
    session.erased_at = access.erased_at;
    session.attendance.set(state);
    let quotas = Action::ALL
        .map(|action| (action.as_str().to_owned(), gateway.limiter.quota(&login.user, action)));
    let welcome = answer::Welcome {
        user: login.user.clone(),
        resumed,
        expires_at: login.expires_at,
        expires_in_ms: login.expires_at.saturating_sub(gateway.clock.now_ms()),
        heartbeat_ms: gateway.settings.heartbeat.as_millis() as u64,
        limits: answer::Limits {
            body_bytes: limits::BODY_BYTES,
            frame_bytes: limits::FRAME_BYTES,
            page_items: limits::PAGE_ITEMS,
            watches: limits::WATCHES_PER_CONNECTION,
            quotas: quotas.into(),
        },
        denied: gateway.settings.denied.iter().map(|name| name.to_string()).collect(),
    };
    Ok((session, start, welcome))
}
