//! Closes the connections of users who are kicked, banned or erased, or whose tokens are revoked.

use std::{sync::Arc, time::Duration};

use tidings_bus::CommitNotification;
use tidings_protocol::{Error, ErrorCode, UserId};
use tidings_schema::{
    StateUpdate,
    access::{Access, AccessDenial},
    tables,
};
use tokio::sync::Notify;

use crate::{Gateway, connection::Close, unavailable};

const USERS_PER_READ: usize = 1024;
const RETRY: Duration = Duration::from_millis(500);

pub async fn read(gateway: &Gateway, user: &UserId) -> Result<Access, Error> {
    Ok(gateway.store.get(tables::access(user)).await.map_err(unavailable)?.unwrap_or_default())
}

pub fn close_for(bar: AccessDenial) -> Close {
    match bar {
        AccessDenial::Banned => Close::BANNED,
        AccessDenial::Erasing => Close::ERASING,
        AccessDenial::Revoked => Close::REVOKED,
        AccessDenial::Kicked => Close::KICKED,
    }
}

pub fn error_for(bar: AccessDenial) -> Error {
    let Close(_, reason) = close_for(bar);
    match bar {
        AccessDenial::Revoked => ErrorCode::Unauthorized.because(reason).at("token"),
        _ => ErrorCode::Forbidden.because(reason),
    }
}

pub struct Doorkeeper {
    gateway: Arc<Gateway>,
    missed_commits: Notify,
}

impl Doorkeeper {
    pub fn start(gateway: Arc<Gateway>) -> Arc<Self> {
        let doorkeeper = Arc::new(Self { gateway, missed_commits: Notify::new() });
        tokio::spawn(doorkeeper.clone().check_after_gaps());
        doorkeeper
    }

    pub fn learn(&self, step: &CommitNotification) {
        if step.after_gap {
            self.missed_commits.notify_one();
        }
        for change in &step.events.updates {
            if let StateUpdate::Access(user, access) = change {
                let now_ms = self.gateway.clock.now_ms();
                self.gateway
                    .hub
                    .outboxes_of(user)
                    .iter()
                    .for_each(|one| _ = one.check(access, now_ms));
            } else if let StateUpdate::Forgotten(user) = change {
                self.gateway.presences.forget(user);
            }
        }
    }

    async fn check_after_gaps(self: Arc<Self>) {
        loop {
            self.missed_commits.notified().await;
            while let Err(cause) = self.check_everybody().await {
                tracing::debug!("cannot check who may stay connected: {cause}");
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    async fn check_everybody(&self) -> tidings_store::Result<()> {
        for outboxes in self.gateway.hub.outboxes().chunks(USERS_PER_READ) {
            let slots: Vec<_> =
                outboxes.iter().map(|outbox| tables::access(&outbox.user)).collect();
            for (outbox, access) in outboxes.iter().zip(self.gateway.store.get_each(slots).await?) {
                match access {
                    Ok(access) => {
                        _ = outbox.check(&access.unwrap_or_default(), self.gateway.clock.now_ms())
                    }
                    // The user may be banned. Their next `hello` is told that this cannot be read.
                    Err(_) => outbox.close(Close::DRAINING),
                }
            }
        }
        Ok(())
    }
}
