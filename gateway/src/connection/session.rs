//! Who a connection is, and the requests that are about the connection itself.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use tidings_auth::Login;
use tidings_delivery::command::Actor;
use tidings_protocol::{
    Action, Error, ErrorCode, Name, PresenceState, UserId, answer, frame::encode, request::Request,
};
use tidings_schema::{Cursor, access::AccessCheck, record::SavedCursor};

use super::Close;
use crate::{
    Gateway, access,
    dispatch::{self, Answer},
    hub::Outbox,
    presence::Attendance,
    resume, unavailable,
};

pub struct Session {
    pub gateway: Arc<Gateway>,
    pub outbox: Arc<Outbox>,
    pub attendance: Attendance,
    /// When the last holder of the name was erased. The next erasure ends the connection.
    pub erased_at: u64,
    expires_at: AtomicU64,
}

impl Session {
    /// From here on, changes to the user's access reach the connection.
    pub fn begin(gateway: Arc<Gateway>, login: &Login, device: Option<Name>) -> Self {
        let outbox = gateway.hub.join(&login.user, device, gateway.clock.now_ms());
        outbox.set_issued_at(login.issued_at);
        // The drain closes those that have joined by the time that it begins.
        if gateway.draining.is_cancelled() {
            outbox.close(Close::DRAINING);
        }
        gateway.metrics.connections.inc();
        let attendance = Attendance::new(gateway.clone(), outbox.clone());
        Self { gateway, outbox, attendance, erased_at: 0, expires_at: login.expires_at.into() }
    }

    pub fn user(&self) -> &UserId {
        &self.outbox.user
    }

    pub fn actor(&self) -> Actor {
        Actor::client(self.user())
    }

    pub fn expires_at(&self) -> u64 {
        self.expires_at.load(Ordering::Relaxed)
    }

    /// Takes an acknowledgement at once if that needs no reading, which is nearly always.
    pub fn try_ack(&self, cursor: &str) -> bool {
        let cursor = cursor.parse().ok().and_then(|cursor| self.gateway.dataset.honour(cursor));
        cursor
            .filter(|cursor| self.gateway.hub.position().covers(cursor))
            .map(|cursor| self.record_ack(cursor))
            .is_some()
    }

    fn record_ack(&self, cursor: Cursor) {
        self.gateway
            .acks
            .record(self.user(), SavedCursor { device: self.outbox.device.clone(), cursor });
    }

    pub async fn handle(&self, request: Request) -> Answer {
        let gateway = &*self.gateway;
        let charge = |action| dispatch::charge(gateway, self.user(), action);
        match request {
            Request::Hello(_) => {
                charge(Action::Connect).await?;
                return Err(Error::bad_field("type", "this connection has said `hello` already"));
            }
            Request::Ack(ack) => {
                let cursor = resume::honour(gateway, resume::parse(&ack.cursor)?).await?;
                self.record_ack(cursor.ok_or_else(|| {
                    Error::bad_field("cursor", "the data has never reached this cursor")
                })?);
                gateway.acks.stored().await.map_err(unavailable)?;
            }
            Request::TokenRefresh(refresh) => {
                charge(Action::Connect).await?;
                let Login { user, expires_at, issued_at } =
                    gateway.check_token(&refresh.token).await?;
                if user != *self.user() {
                    return Err(ErrorCode::Unauthorized
                        .because("the token is another user's")
                        .at("token"));
                }
                let access = access::read(gateway, &user).await?;
                if let Some(bar) =
                    AccessCheck::new(issued_at).check(&access, gateway.clock.now_ms())
                {
                    return Err(access::error_for(bar));
                }
                self.outbox.set_issued_at(issued_at);
                self.expires_at.store(expires_at, Ordering::Relaxed);
                let expires_in_ms = expires_at.saturating_sub(gateway.clock.now_ms());
                return Ok(encode(&answer::Refreshed { expires_at, expires_in_ms }));
            }
            Request::PresenceSet(set) => {
                charge(Action::Presence).await?;
                self.attendance.set(connected_state("state", set.state)?);
            }
            Request::PresenceWatch(watch) => {
                charge(Action::Presence).await?;
                return Ok(encode(&answer::Presences {
                    users: self.attendance.watch(watch.users).await?,
                }));
            }
            Request::PresenceUnwatch(unwatch) => {
                charge(Action::Presence).await?;
                self.attendance.unwatch(&unwatch.users);
            }
            other => return dispatch::query(gateway, &self.actor(), other).await,
        }
        Ok(encode(&answer::Done {}))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.gateway.hub.leave(&self.outbox);
        self.gateway.acks.hurry(self.user());
        self.gateway.metrics.connections.dec();
    }
}

pub fn connected_state(field: &str, state: PresenceState) -> Result<PresenceState, Error> {
    match state {
        PresenceState::Offline => Err(Error::bad_field(
            field,
            "a connection is `online` or `away`; to hide, use `settings.set`",
        )),
        state => Ok(state),
    }
}
