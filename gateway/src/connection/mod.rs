//! One WebSocket, from upgrade to close.

mod events;
mod hello;
mod liveness;
mod requests;
mod session;
mod socket;

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

pub use socket::Close;
use tidings_bus::messages::limiter::FloodGuard;
use tidings_protocol::{
    ErrorCode, Json,
    frame::{self, Frame, encode},
    limits::PAGE_ITEMS,
    request::{Incoming, Request},
};
use tokio::time::{Instant, Sleep};

use self::{
    events::Events,
    liveness::{Due, Liveness},
    requests::Requests,
    session::Session,
    socket::{End, Heard, Socket, Stream},
};
use crate::{Gateway, dispatch::Answer};

/// Frames read before anything else gets a turn.
const FRAMES_PER_TURN: usize = 128;
/// Unanswered cursors and pings that a client may still answer for free.
const FREE_FRAMES: u32 = 10_000;

/// Serves a WebSocket whose handshake is done. The rare stages are boxed, so that an idle
/// connection does not carry their state.
pub async fn run(gateway: Arc<Gateway>, stream: Box<dyn Stream>) {
    let mut socket = Socket::new(stream);
    let mut guard = gateway.limiter.flood_guard(Instant::now().into());
    let greeted = if gateway.sockets.len() > gateway.settings.max_connections {
        Err(Close::FULL.into())
    } else {
        Box::pin(hello::greet(&gateway, &mut socket, &mut *guard)).await
    };
    let end = match greeted {
        Ok((session, start)) => {
            let mut connection = Connection {
                events: Events::new(&session, start),
                liveness: Liveness::new(
                    gateway.settings.heartbeat,
                    gateway.settings.idle_timeout,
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
        gateway.metrics.closed(code);
    }
    Box::pin(socket.end(end)).await;
}

/// Without a reference, only an error is answered. Returns whether anything was written.
fn reply(gateway: &Gateway, socket: &mut Socket, reference: Option<Json>, answer: Answer) -> bool {
    let frame = match answer {
        Ok(answer) => reference.map(|reference| frame::ok(&reference, &answer)),
        Err(error) => {
            gateway.metrics.refused(&error);
            Some(encode(&Frame::error(reference, error)))
        }
    };
    frame.map(|frame| socket.write(&frame)).is_some()
}

struct Connection<'a> {
    session: Arc<Session>,
    socket: &'a mut Socket,
    requests: Requests,
    events: Events,
    liveness: Liveness,
    timer: Pin<Box<Sleep>>,
    armed_for_expiry: u64,
    guard: Box<dyn FloodGuard>,
    free_frames: u32,
}

impl Connection<'_> {
    fn poll_until_end(&mut self, cx: &mut Context<'_>) -> Poll<End> {
        loop {
            match self.turn(cx) {
                Ok(true) => {}
                Ok(false) => return Poll::Pending,
                Err(end) => return Poll::Ready(end),
            }
        }
    }

    /// Whether there may be more. A ban or a kick ends these too, though the socket is gone.
    fn poll_last_request(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        match self.session.outbox.attend(cx.waker()) {
            None | Some(Close::DRAINING) => {
                self.requests.poll(&self.session, cx).map(|answers| answers.is_some())
            }
            Some(_) => Poll::Ready(false),
        }
    }

    /// Gives every source one turn, and returns whether any did something. What they write goes out
    /// in one flush, and until the socket has taken it nothing more is answered or fetched.
    fn turn(&mut self, cx: &mut Context<'_>) -> Result<bool, End> {
        let close = self.session.outbox.attend(cx.waker());
        let is_flushed = self.socket.poll_flush(cx)?.is_ready();
        if let Some(close) = close {
            self.requests.clear();
            // A drain lets the request in hand be answered, so that its sender need not retry.
            if close != Close::DRAINING || !is_flushed || !self.requests.is_working() {
                return Err(close.into());
            }
        }
        let now = Instant::now();
        // Also while the socket is blocked, or a slow reader that acknowledges would look silent.
        let mut progress = close.is_none() && self.hear(cx, now)?;
        if is_flushed {
            progress |= self.answer(cx, now)?;
            let frames = self.events.poll(&self.session, cx);
            progress |= self.write_with_cursors(frames, now);
            progress |= self.show_unstored(now);
        }
        Ok(self.keep_time(cx, now, is_flushed)? || progress)
    }

    fn hear(&mut self, cx: &mut Context<'_>, now: Instant) -> Result<bool, End> {
        let mut frames = 0;
        while frames < FRAMES_PER_TURN
            && self.requests.has_room()
            && let Poll::Ready(heard) = self.socket.poll_hear(cx)?
        {
            (frames, self.liveness.heard) = (frames + 1, now);
            let is_paid_for = match heard {
                Heard::Request(Incoming { reference, request: Ok(Request::Ack(ack)) }, bytes) => {
                    if !self.session.try_ack(&ack.cursor) || reference.is_some() {
                        self.requests.push(&self.session, reference, Ok(Request::Ack(ack)), bytes);
                    }
                    self.take_free_frame()
                }
                Heard::Request(Incoming { reference, request }, bytes) => {
                    self.requests.push(&self.session, reference, request, bytes)
                }
                Heard::Pong => self.take_free_frame(),
                Heard::Ping => false,
            };
            self.guard_unless(is_paid_for, now)?;
        }
        Ok(frames > 0)
    }

    fn answer(&mut self, cx: &mut Context<'_>, now: Instant) -> Result<bool, End> {
        let Poll::Ready(Some(answers)) = self.requests.poll(&self.session, cx) else {
            return Ok(false);
        };
        for (reference, answer) in answers {
            self.guard_unless(
                !answer.as_ref().is_err_and(|error| error.code == ErrorCode::RateLimited),
                now,
            )?;
            if reply(&self.session.gateway, self.socket, reference, answer) {
                self.liveness.wrote = now;
            }
        }
        Ok(true)
    }

    /// Presence and typing.
    fn show_unstored(&mut self, now: Instant) -> bool {
        let (users, typing) = (
            self.session.outbox.take_presence().unwrap_or_default(),
            self.session.outbox.take_typing(),
        );
        if users.is_empty() && typing.is_empty() {
            return false;
        }
        users
            .chunks(PAGE_ITEMS)
            .for_each(|users| self.socket.write(&encode(&Frame::presence(users.to_vec()))));
        typing.iter().for_each(|frame| self.socket.write(frame));
        self.liveness.wrote = now;
        true
    }

    /// The timer is set only when it fires, not at every frame.
    fn keep_time(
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
            .checked_sub(self.session.gateway.clock.now_ms())
            .filter(|ms| *ms > 0)
            .ok_or(Close::EXPIRED)?;
        let next = loop {
            match self.liveness.due(now) {
                Due::GiveUp => return Err(Close::SILENT.into()),
                // They would only pile up behind what the peer has not read.
                Due::Ping | Due::Heartbeat if !is_flushed => {}
                Due::Ping => {
                    self.socket.ping();
                    self.grant_free_frames(1);
                }
                Due::Heartbeat => {
                    let frames = self.events.heartbeat(&self.session);
                    self.write_with_cursors(frames, now);
                }
                Due::NothingUntil(next) => break next,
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
        self.liveness.wrote = now;
        true
    }

    fn grant_free_frames(&mut self, count: u32) {
        self.free_frames = (self.free_frames + count).min(FREE_FRAMES);
    }

    fn take_free_frame(&mut self) -> bool {
        self.free_frames.checked_sub(1).map(|left| self.free_frames = left).is_some()
    }

    /// The flood guard counts only what no quota pays for, so it never trips a client within its quota.
    fn guard_unless(&mut self, is_paid_for: bool, now: Instant) -> Result<(), Close> {
        if is_paid_for {
            return Ok(());
        }
        self.socket.strike();
        if self.guard.allows(now.into()) { Ok(()) } else { Err(Close::FLOODING) }
    }
}
