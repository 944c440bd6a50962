//! The shard owner's side of the limiter: it answers the gateways' requests for tokens.

use std::{sync::Arc, time::Instant};

use tidings_bus::{
    Bus, Lease,
    messages::limiter::{Peek, Reserve, Settle, Take},
};
use tidings_protocol::Action;

use crate::{bucket::SWEEP_INTERVAL, budget::Budgets, quotas::Quotas};

/// Tokio's clock, so that a grant is the same in every run of a simulation.
fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

impl Quotas {
    /// Serves a shard's buckets until the lease ends. A new owner starts with full buckets.
    pub fn serve(self: &Arc<Self>, bus: &Bus, lease: Lease) -> impl Future<Output = ()> + use<> {
        let (quotas, mut requests) = (self.clone(), bus.serve::<Take>(lease.shard));
        let (mut peeks, mut settlements) =
            (bus.serve::<Peek>(lease.shard), bus.serve::<Settle>(lease.shard));
        let mut reservations = bus.serve::<Reserve>(lease.shard);
        async move {
            let (mut budgets, mut sweep) =
                (Budgets::new(now()), tokio::time::interval(SWEEP_INTERVAL));
            loop {
                tokio::select! {
                    Some((take, responder)) = requests.next() => if lease.is_held() {
                        let quota_of = |action| quotas.of(&take.user, action);
                        responder.reply(budgets.take(&take, quota_of, now()));
                    },
                    Some((Settle(debts), responder)) = settlements.next() => if lease.is_held() {
                        for (user, debt) in debts {
                            budgets.settle(&user, debt, |action| quotas.of(&user, action), now());
                        }
                        responder.reply(());
                    },
                    Some((reserve, responder)) = reservations.next() => if lease.is_held() {
                        let quota_of = |action| quotas.of(&reserve.user, action);
                        responder.reply(budgets.reserve(&reserve, quota_of, now()));
                    },
                    Some((Peek(user), responder)) = peeks.next() => {
                        let left = |action| budgets.left(&user, action, quotas.of(&user, action), now());
                        responder.reply(Action::ALL.map(left).into());
                    }
                    _ = sweep.tick() => budgets.sweep(now()),
                    () = lease.ended() => return,
                }
            }
        }
    }
}
