//! This process's copy of the stored quota overrides.

use std::{collections::HashMap, time::Duration};

use parking_lot::RwLock;
use tidings_bus::Follower;
use tidings_protocol::{Action, Quota, UserId};
use tidings_schema::{Change, record, row::Range, tables};
use tidings_store::Store;
use tokio::sync::Notify;

const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Overrides {
    pub users: RwLock<HashMap<UserId, record::Overrides>>,
    pub changed: Notify,
}

impl Overrides {
    pub fn get(&self, user: &UserId, action: Action) -> Option<Quota> {
        self.users.read().get(user)?.get(&action).copied()
    }

    pub async fn reload(&self, store: &Store) -> tidings_store::Result<()> {
        let mut users = HashMap::new();
        for shard in 0..tables::QUOTA_SHARDS {
            users.extend(
                store
                    .scan(
                        tables::quotas(shard),
                        Range::first(tidings_protocol::limits::QUOTA_OVERRIDES),
                    )
                    .await?,
            );
        }
        *self.users.write() = users;
        self.changed.notify_waiters();
        Ok(())
    }

    /// Changes carry absolute values, so ones that a reload has already seen do no harm.
    pub async fn follow(&self, store: &Store, mut follower: Follower) {
        while let Some(step) = follower.next().await {
            while step.after_gap
                && let Err(cause) = self.reload(store).await
            {
                tracing::warn!("cannot reload the quota overrides: {cause}");
                tokio::time::sleep(RETRY).await;
            }
            for change in &step.news.changes {
                if let Change::Quotas(user, quotas) = change {
                    if quotas.is_empty() {
                        self.users.write().remove(user);
                    } else {
                        self.users.write().insert(user.clone(), quotas.clone());
                    }
                    self.changed.notify_waiters();
                }
            }
        }
    }
}
