//! Rate limits. A user's buckets live with the owner of the user's shard, so all gateways share them.

mod agent;
mod bucket;
mod overrides;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

pub use agent::Agent;
use tidings_bus::{Bus, Follower, Lease, messages::limiter::Take};
use tidings_protocol::{Action, Quota, UserId};
use tidings_store::Store;

use crate::{bucket::Buckets, overrides::Overrides};

/// How often buckets that are full again are forgotten.
const SWEEP: Duration = Duration::from_secs(10);

/// The quotas in force, as this process knows them.
pub struct Quotas {
    defaults: BTreeMap<Action, Quota>,
    overrides: Overrides,
}

impl Quotas {
    /// Loads the overrides and keeps them current. The follower must date from before this call.
    pub async fn load(
        defaults: BTreeMap<Action, Quota>,
        store: Store,
        follower: Follower,
    ) -> tidings_store::Result<Arc<Self>> {
        let quotas = Arc::new(Self { defaults, overrides: Overrides::default() });
        quotas.overrides.reload(&store).await?;
        let followed = quotas.clone();
        tokio::spawn(async move { followed.overrides.follow(&store, follower).await });
        Ok(quotas)
    }

    fn default_for(&self, action: Action) -> Quota {
        self.defaults.get(&action).copied().unwrap_or(action.default_quota())
    }

    fn of(&self, user: &UserId, action: Action) -> Quota {
        self.overrides.get(user, action).unwrap_or_else(|| self.default_for(action))
    }

    /// Keeps a shard's buckets until the lease ends. A new owner starts with full ones.
    pub fn serve(self: &Arc<Self>, bus: &Bus, lease: Lease) -> impl Future<Output = ()> + use<> {
        let (quotas, mut inbox) = (self.clone(), bus.serve::<Take>(lease.shard));
        async move {
            let (mut buckets, mut sweep) =
                (Buckets::new(Instant::now()), tokio::time::interval(SWEEP));
            loop {
                tokio::select! {
                    Some((take, responder)) = inbox.next() => if lease.is_held() {
                        responder.reply(buckets.take(&take, quotas.of(&take.user, take.action), Instant::now()));
                    },
                    _ = sweep.tick() => buckets.sweep(Instant::now()),
                    () = lease.ended() => return,
                }
            }
        }
    }
}
