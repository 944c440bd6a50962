//! Closes the connections of users who are kicked, banned or erased, or whose tokens are revoked.

use std::{sync::Arc, time::Duration};

use tidings_bus::CommitNotification;
use tidings_idgen::Clock;
use tidings_protocol::Tenant;
use tidings_schema::{
    Dataset, StateUpdate,
    access::{Access, AccessDenial},
    tables,
};
use tidings_store::Store;
use tokio::sync::Notify;

use crate::{
    close::Close,
    hub::{Hub, close_for},
    presence::Presences,
};

const USERS_PER_READ: usize = 1024;
const RETRY_DELAY: Duration = Duration::from_millis(500);

pub struct AccessEnforcer {
    hub: Arc<Hub>,
    presences: Arc<Presences>,
    store: Store,
    dataset: Arc<Dataset>,
    clock: Clock,
    missed_commits: Notify,
}

impl AccessEnforcer {
    pub fn start(
        hub: Arc<Hub>,
        presences: Arc<Presences>,
        store: Store,
        dataset: Arc<Dataset>,
        clock: Clock,
    ) -> Arc<Self> {
        let enforcer =
            Arc::new(Self { hub, presences, store, dataset, clock, missed_commits: Notify::new() });
        tokio::spawn(enforcer.clone().check_after_gaps());
        enforcer
    }

    pub fn on_commit(&self, commit: &CommitNotification) {
        if commit.after_gap {
            self.missed_commits.notify_one();
        }
        for update in &commit.events.updates {
            if let StateUpdate::Access(user, access) = update {
                if let Some(tenant) = Tenant::of_account(user)
                    .filter(|_| access.erasing && self.dataset.has_tenants())
                {
                    let outboxes =
                        self.hub.outboxes().into_iter().filter(|one| tenant.has(&one.user));
                    outboxes.for_each(|one| one.close(close_for(AccessDenial::Erasing)));
                }
                let now_ms = self.clock.now_ms();
                self.hub
                    .outboxes_of(user)
                    .iter()
                    .for_each(|one| _ = one.check_access(access, now_ms));
            } else if let StateUpdate::Forgotten(user) = update {
                self.presences.forget(user);
            }
        }
    }

    /// A missed commit may have held a ban, so every connected user's access is read again.
    async fn check_after_gaps(self: Arc<Self>) {
        loop {
            self.missed_commits.notified().await;
            while let Err(cause) = self.check_everybody().await {
                tracing::debug!("cannot check who may stay connected: {cause}");
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }

    async fn check_everybody(&self) -> tidings_store::Result<()> {
        for outboxes in self.hub.outboxes().chunks(USERS_PER_READ) {
            let slots: Vec<_> =
                outboxes.iter().map(|outbox| tables::access(&outbox.user)).collect();
            let tenants = outboxes.iter().filter_map(|outbox| self.dataset.tenant_of(&outbox.user));
            let tenants: Vec<_> = tenants.map(|tenant| tables::access(&tenant.account())).collect();
            let mut tenants = self.store.get_each(tenants).await?.into_iter();
            for (outbox, access) in outboxes.iter().zip(self.store.get_each(slots).await?) {
                let tenant: Access =
                    tenants.next().and_then(|tenant| tenant.ok()?).unwrap_or_default();
                match access {
                    Ok(access) => {
                        _ = outbox.check_access(
                            &access.unwrap_or_default().within(&tenant),
                            self.clock.now_ms(),
                        )
                    }
                    // The record is unreadable and may hold a ban. The next `hello` reports that.
                    Err(_) => outbox.close(Close::DRAINING),
                }
            }
        }
        Ok(())
    }
}
