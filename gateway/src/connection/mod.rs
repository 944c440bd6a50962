//! One WebSocket, from upgrade to close.

mod events;
mod hello;
mod liveness;
mod reply;
mod requests;
mod services;
mod session;
mod streams;

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

pub use services::{Services, Settings};
use tidings_bus::messages::limiter::FloodGuard;
use tidings_protocol::{
    ErrorCode,
    frame::{Frame, encode},
    limits::PAGE_ITEMS,
    request::{Incoming, Request},
};
use tokio::time::{Instant, Sleep};

use self::{
    events::Events,
    liveness::{Liveness, TimerAction},
    reply::reply,
    requests::Requests,
    session::Session,
};
use crate::{
    close::Close,
    socket::{End, Received, Socket, Stream},
};

/// The most frames that are read before the connection turns to its other work.
const FRAMES_PER_POLL: usize = 128;
/// Each cursor or ping that is sent earns the client one `ack` or pong that the flood guard does
/// not count. This is the most that it can save up.
const MAX_FREE_FRAMES: u32 = 10_000;

/// Serves a WebSocket whose handshake is done. The rare stages are boxed, so that an idle
/// connection does not carry their state.
pub async fn run(services: Arc<Services>, stream: Box<dyn Stream>) {
    let mut socket = Socket::new(stream);
    let mut guard = services.api.quotas().limiter().flood_guard(Instant::now().into());
    let authenticated = if services.connections.is_over_limit() {
        Err(Close::FULL.into())
    } else {
        Box::pin(hello::authenticate(&services, &mut socket, &mut *guard)).await
    };
    let end = match authenticated {
        Ok((session, start)) => {
            let mut connection = Connection {
                events: Events::new(&session, start),
                liveness: Liveness::new(
                    services.settings.heartbeat,
                    services.settings.idle_timeout,
                    Instant::now(),
                ),
                timer: Box::pin(tokio::time::sleep(Duration::ZERO)),
                armed_for_expiry: 0,
                session: Arc::new(session),
                requests: Requests::default(),
                socket: &mut socket,
                free_frames: 0,
                guard,
            };
            let end = poll_fn(|cx| connection.poll_until_end(cx)).await;
            // A client may send and leave without waiting for its answers.
            while end == End::PeerLeft && poll_fn(|cx| connection.poll_last_request(cx)).await {}
            end
        }
        Err(end) => end,
    };
    if let End::Close(Close(code, _)) = end {
        services.metrics.count_close(code);
    }
    Box::pin(socket.end(end)).await;
}

struct Connection<'a> {
    session: Arc<Session>,
    socket: &'a mut Socket,
    requests: Requests,
    events: Events,
    liveness: Liveness,
    timer: Pin<Box<Sleep>>,
    /// The token's expiry when the timer was last set.
    armed_for_expiry: u64,
    guard: Box<dyn FloodGuard>,
    free_frames: u32,
}

impl Connection<'_> {
    fn poll_until_end(&mut self, cx: &mut Context<'_>) -> Poll<End> {
        loop {
            match self.poll_once(cx) {
                Ok(true) => {}
                Ok(false) => return Poll::Pending,
                Err(end) => return Poll::Ready(end),
            }
        }
    }

    /// Works on a request that was read before the peer left, and returns whether there may be more.
    /// A ban or a kick cancels these requests too.
    fn poll_last_request(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        match self.session.outbox.register_waker(cx.waker()) {
            None | Some(Close::DRAINING) => {
                self.requests.poll(&self.session, cx).map(|answers| answers.is_some())
            }
            Some(_) => Poll::Ready(false),
        }
    }

    /// Polls the socket, requests, events and timer once each, and returns whether any made progress.
    /// Their output goes out in one flush. Until that is done, nothing more is answered or fetched.
    fn poll_once(&mut self, cx: &mut Context<'_>) -> Result<bool, End> {
        let close = self.session.outbox.register_waker(cx.waker());
        let is_flushed = self.socket.poll_flush(cx)?.is_ready();
        if let Some(close) = close {
            self.requests.clear();
            // During a drain, the request in progress is answered first, so that it needs no retry.
            if close != Close::DRAINING || !is_flushed || !self.requests.is_working() {
                return Err(close.into());
            }
        }
        let now = Instant::now();
        // Read even while writes are blocked, or a slow reader that still acknowledges would time out.
        let mut progress = close.is_none() && self.read_frames(cx, now)?;
        if is_flushed {
            progress |= self.write_answers(cx, now)?;
            let frames = self.events.poll(&self.session, cx);
            progress |= self.write_with_cursors(frames, now);
            progress |= self.write_unstored_frames(now);
        }
        Ok(self.poll_timer(cx, now, is_flushed)? || progress)
    }

    fn read_frames(&mut self, cx: &mut Context<'_>, now: Instant) -> Result<bool, End> {
        let mut frames = 0;
        while frames < FRAMES_PER_POLL
            && self.requests.has_room()
            && let Poll::Ready(received) = self.socket.poll_receive(cx)?
        {
            (frames, self.liveness.last_read) = (frames + 1, now);
            let is_metered = match received {
                Received::Request(
                    Incoming { reference, request: Ok(Request::Ack(ack)) },
                    bytes,
                ) => {
                    if !self.session.try_ack(&ack.cursor) || reference.is_some() {
                        self.requests.push(&self.session, reference, Ok(Request::Ack(ack)), bytes);
                    }
                    self.take_free_frame()
                }
                Received::Request(Incoming { reference, request }, bytes) => {
                    self.requests.push(&self.session, reference, request, bytes)
                }
                Received::Pong => self.take_free_frame(),
                Received::Ping => false,
            };
            self.guard_flood(is_metered, now)?;
        }
        Ok(frames > 0)
    }

    fn write_answers(&mut self, cx: &mut Context<'_>, now: Instant) -> Result<bool, End> {
        let Poll::Ready(Some(answers)) = self.requests.poll(&self.session, cx) else {
            return Ok(false);
        };
        for (reference, answer) in answers {
            self.guard_flood(
                !answer.as_ref().is_err_and(|error| error.code == ErrorCode::RateLimited),
                now,
            )?;
            if reply(&self.session.services.metrics, self.socket, reference, answer) {
                self.liveness.last_write = now;
            }
        }
        Ok(true)
    }

    fn write_unstored_frames(&mut self, now: Instant) -> bool {
        let (users, mut frames) = (
            self.session.outbox.take_presence().unwrap_or_default(),
            self.session.outbox.take_signals(),
        );
        if !self.requests.is_beginning_watch() {
            frames.extend(self.session.outbox.take_latest());
        }
        if users.is_empty() && frames.is_empty() {
            return false;
        }
        users
            .chunks(PAGE_ITEMS)
            .for_each(|users| self.socket.write(&encode(&Frame::presence(users.to_vec()))));
        frames.iter().for_each(|frame| self.socket.write(frame));
        self.liveness.last_write = now;
        true
    }

    /// Handles pings, heartbeats and timeouts. The timer is reset when it fires, not at every frame.
    fn poll_timer(
        &mut self,
        cx: &mut Context<'_>,
        now: Instant,
        is_flushed: bool,
    ) -> Result<bool, End> {
        let expires_at = self.session.expires_at();
        if expires_at == self.armed_for_expiry && self.timer.as_mut().poll(cx).is_pending() {
            return Ok(false);
        }
        let token_ms = expires_at
            .checked_sub(self.session.services.clock.now_ms())
            .filter(|ms| *ms > 0)
            .ok_or(Close::EXPIRED)?;
        let next = loop {
            match self.liveness.next_action(now) {
                TimerAction::GiveUp => return Err(Close::IDLE.into()),
                // These frames would only pile up behind those that the peer has not read.
                TimerAction::Ping | TimerAction::Heartbeat if !is_flushed => {}
                TimerAction::Ping => {
                    self.socket.ping();
                    self.grant_free_frames(1);
                }
                TimerAction::Heartbeat => {
                    let frames = self.events.heartbeat(&self.session);
                    self.write_with_cursors(frames, now);
                }
                TimerAction::NothingUntil(next) => break next,
            }
        };
        self.timer.as_mut().reset(now + (next - now).min(Duration::from_millis(token_ms)));
        self.armed_for_expiry = expires_at;
        Ok(true)
    }

    fn write_with_cursors(&mut self, frames: Vec<String>, now: Instant) -> bool {
        if frames.is_empty() {
            return false;
        }
        self.grant_free_frames(frames.len() as u32);
        frames.iter().for_each(|frame| self.socket.write(frame));
        self.liveness.last_write = now;
        true
    }

    fn grant_free_frames(&mut self, count: u32) {
        self.free_frames = (self.free_frames + count).min(MAX_FREE_FRAMES);
    }

    fn take_free_frame(&mut self) -> bool {
        self.free_frames.checked_sub(1).map(|left| self.free_frames = left).is_some()
    }

    /// The flood guard counts only unmetered frames, so it never closes a client within its quotas.
    fn guard_flood(&mut self, is_metered: bool, now: Instant) -> Result<(), Close> {
        if is_metered {
            return Ok(());
        }
        self.socket.count_unmetered();
        if self.guard.allows(now.into()) { Ok(()) } else { Err(Close::FLOODING) }
    }
}
