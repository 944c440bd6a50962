//! The shard owner's side of the limiter: it answers the gateways' requests for tokens.

use std::{sync::Arc, time::Instant};

use tidings_bus::{
    Bus, Lease,
    messages::limiter::{Peek, Take},
};
use tidings_protocol::Action;

use crate::{
    bucket::{Buckets, SWEEP_INTERVAL},
    quotas::Quotas,
};

impl Quotas {
    /// Serves a shard's buckets until the lease ends. A new owner starts with full buckets.
    pub fn serve(self: &Arc<Self>, bus: &Bus, lease: Lease) -> impl Future<Output = ()> + use<> {
        let (quotas, mut requests) = (self.clone(), bus.serve::<Take>(lease.shard));
        let mut peeks = bus.serve::<Peek>(lease.shard);
        async move {
            let (mut buckets, mut sweep) =
                (Buckets::new(Instant::now()), tokio::time::interval(SWEEP_INTERVAL));
            loop {
                tokio::select! {
                    Some((take, responder)) = requests.next() => if lease.is_held() {
                        responder.reply(buckets.take(&take, quotas.of(&take.user, take.action), Instant::now()));
                    },
                    Some((Peek(user), responder)) = peeks.next() => {
                        let left = |action| buckets.left(&user, action, quotas.of(&user, action), Instant::now());
                        responder.reply(Action::ALL.map(left).into());
                    }
                    _ = sweep.tick() => buckets.sweep(Instant::now()),
                    () = lease.ended() => return,
                }
            }
        }
    }
}
