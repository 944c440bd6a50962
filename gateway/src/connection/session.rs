//! An authenticated connection's state, and the requests that concern the connection itself.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use tidings_api::{Answer, access::error_for};
use tidings_auth::Login;
use tidings_delivery::command::{Actor, target};
use tidings_protocol::{
    Action, Error, ErrorCode, Name, PresenceState, UserId, answer,
    frame::encode,
    request::{ConversationWatch, ProfileGet, Request},
};
use tidings_queries::unavailable;
use tidings_schema::{Cursor, access::AccessCheck, record::SavedCursor};

use super::services::Services;
use crate::{hub::Outbox, presence::PresenceSession, resume};

/// A watch is checked again if any group was closed during its check.
const WATCH_ATTEMPTS: usize = 8;

pub struct Session {
    pub services: Arc<Services>,
    pub outbox: Arc<Outbox>,
    pub presence: PresenceSession,
    /// When an earlier user of this name was erased. Another erasure would close the connection.
    pub erased_at: u64,
    expires_at: AtomicU64,
}

impl Session {
    /// From here on, changes to the user's access reach the connection.
    pub fn begin(services: Arc<Services>, login: &Login, device: Option<Name>) -> Self {
        let outbox = services.connections.join(&login.user, device, services.clock.now_ms());
        outbox.set_issued_at(login.issued_at);
        let presence = PresenceSession::new(services.presences.clone(), outbox.clone());
        Self { services, outbox, presence, erased_at: 0, expires_at: login.expires_at.into() }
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

    /// Records an acknowledgement if it can be validated without I/O, which is nearly always.
    pub fn try_ack(&self, cursor: &str) -> bool {
        let cursor =
            cursor.parse().ok().and_then(|cursor| self.services.resumer.validate_locally(cursor));
        cursor.map(|cursor| self.record_ack(cursor)).is_some()
    }

    fn record_ack(&self, cursor: Cursor) {
        self.services
            .acks
            .record(self.user(), SavedCursor { device: self.outbox.device.clone(), cursor });
    }

    pub async fn handle(&self, request: Request) -> Answer {
        let services = &*self.services;
        let charge = |action| services.api.quotas().charge(self.user(), action);
        match request {
            Request::Hello(_) => {
                charge(Action::Connect).await?;
                return Err(Error::bad_field("type", "this connection has said `hello` already"));
            }
            Request::Ack(ack) => {
                let cursor = services.resumer.validate(resume::parse(&ack.cursor)?).await?;
                self.record_ack(cursor.ok_or_else(|| {
                    Error::bad_field("cursor", "the data has never reached this cursor")
                })?);
                services.acks.flush().await.map_err(unavailable)?;
            }
            Request::TokenRefresh(refresh) => {
                charge(Action::Connect).await?;
                let Login { user, expires_at, issued_at, .. } =
                    services.logins.check_token(&refresh.token).await?;
                if user != *self.user() {
                    return Err(ErrorCode::Unauthorized
                        .because("the token is another user's")
                        .at("token"));
                }
                let access = services.logins.access(&user).await?;
                if let Some(denial) =
                    AccessCheck::new(issued_at).check(&access, services.clock.now_ms())
                {
                    return Err(error_for(denial));
                }
                self.outbox.set_issued_at(issued_at);
                self.expires_at.store(expires_at, Ordering::Relaxed);
                let expires_in_ms = expires_at.saturating_sub(services.clock.now_ms());
                return Ok(encode(&answer::Refreshed { expires_at, expires_in_ms }));
            }
            Request::PresenceSet(set) => {
                charge(Action::Presence).await?;
                self.presence.set(connected_state("state", set.state)?);
            }
            Request::PresenceWatch(watch) => {
                charge(Action::Presence).await?;
                return Ok(encode(&answer::Presences {
                    users: self.presence.watch(watch.users).await?,
                }));
            }
            Request::PresenceUnwatch(unwatch) => {
                charge(Action::Presence).await?;
                self.presence.unwatch(&unwatch.users);
            }
            Request::ConversationWatch(watch) => {
                return Ok(encode(&self.watch_conversation(watch).await?));
            }
            Request::ProfileGet(get @ ProfileGet { watch: Some(true), .. }) => {
                return Ok(encode(&self.watch_profiles(get).await?));
            }
            Request::ConversationUnwatch(unwatch) => {
                charge(Action::Read).await?;
                let target = target(Some(self.user()), unwatch.conversation, unwatch.to)?;
                services.hub.unwatch(&self.outbox, target.conversation);
                services.occupancies.unwatch(&self.outbox, target.conversation);
            }
            Request::PushRegister(register) => {
                // A registration that overtook a revocation would outlive it.
                let access = services.logins.access(self.user()).await?;
                if let Some(denial) = self.outbox.check_access(&access, services.clock.now_ms()) {
                    return Err(error_for(denial));
                }
                return services.api.register_device(&self.actor(), &access, register).await;
            }
            other => return services.api.query(&self.actor(), other).await,
        }
        Ok(encode(&answer::Done {}))
    }

    async fn watch_conversation(
        &self,
        watch: ConversationWatch,
    ) -> Result<answer::Watching, Error> {
        let (Services { api, hub, occupancies, .. }, actor) = (&*self.services, self.actor());
        api.charge(&actor, Action::Read, 1).await?;
        let target = target(Some(self.user()), watch.conversation, watch.to)?;
        for _ in 0..WATCH_ATTEMPTS {
            let closings = hub.closings();
            let allowed = api.watch_rules().check(&actor, target.clone()).await?;
            if hub.watch(&self.outbox, allowed, closings)? {
                let Some(detail) = allowed.occupancy else {
                    return Ok(answer::Watching::default());
                };
                let now = occupancies.watch(&self.outbox, target, detail).await;
                return Ok(now
                    .map(|now| answer::Watching { online: Some(now.online), users: now.users })
                    .unwrap_or_default());
            }
        }
        Err(ErrorCode::Unavailable.because("the watch could not begin; try again"))
    }

    async fn watch_profiles(&self, get: ProfileGet) -> Result<answer::Profiles, Error> {
        let Services { api, profiles, .. } = &*self.services;
        let watch = |get: &ProfileGet| profiles.watch(&self.outbox, &get.users, get.conversation);
        let found = api.profiles(&self.actor(), get, watch).await?;
        found.profiles.iter().for_each(|profile| profiles.mark_seen(&self.outbox, &profile.user));
        Ok(found)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.services.connections.leave(&self.outbox);
        self.services.profiles.forget(&self.outbox);
        self.services.acks.flush_soon(self.user());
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
