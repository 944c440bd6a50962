//! Running a task for each shard that this node owns.

use std::{collections::HashMap, future::poll_fn, pin::pin, task::Poll};

use tidings_schema::Lanes;
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{Bus, Role, Roster};

/// The right to serve one shard. Two nodes can briefly both believe that they hold it. That is safe,
/// because the journal's fence lets only one of them commit.
pub struct Lease {
    pub shard: u16,
    term: u64,
    roster: watch::Receiver<Roster>,
    revoked: CancellationToken,
}

impl Lease {
    /// Reads the clock, so it is right even in the first moment after the process was paused.
    pub fn is_held(&self) -> bool {
        let roster = self.roster.borrow();
        !self.revoked.is_cancelled() && roster.term == self.term && roster.is_valid(Instant::now())
    }

    /// Drops `work`, without another step, once this node's own lease has run out. So a node that
    /// was paused does not finish what it had begun. A handover leaves `work` running.
    pub async fn unless_lapsed(&self, work: impl Future<Output = ()>) {
        let mut work = pin!(work);
        let has_lapsed = || {
            let roster = self.roster.borrow();
            roster.term != self.term || roster.valid_until.is_some_and(|end| end <= Instant::now())
        };
        poll_fn(|context| if has_lapsed() { Poll::Ready(()) } else { work.as_mut().poll(context) })
            .await;
    }

    pub async fn ended(&self) {
        self.revoked.cancelled().await;
    }
}

struct OwnedShard {
    term: u64,
    revoke: CancellationToken,
    task: JoinHandle<()>,
}

impl Bus {
    /// Runs `serve` for each shard of `role` while this node owns it; it should return when its lease
    /// ends. Shards owned at the time of the call are started within it. The returned future follows
    /// the roster until `stop`, and then waits for the shards.
    pub fn own<F, S>(
        &self,
        role: Role,
        lanes: Lanes,
        stop: CancellationToken,
        serve: F,
    ) -> impl Future<Output = ()> + use<F, S>
    where
        F: Fn(Lease) -> S,
        S: Future<Output = ()> + Send + 'static,
    {
        let mut owner = Owner {
            role,
            lanes,
            node: self.node_id(),
            roster: self.0.roster.clone(),
            serve,
            shards: HashMap::new(),
        };
        owner.start_owned();
        async move {
            while !stop.is_cancelled() {
                let lapses_at =
                    owner.roster.borrow().valid_until.filter(|_| !owner.shards.is_empty());
                tokio::select! {
                    () = stop.cancelled() => break,
                    Ok(()) = owner.roster.changed() => {}
                    () = sleep_until(lapses_at.unwrap_or_else(Instant::now)), if lapses_at.is_some() => {}
                }
                let roster = owner.roster.borrow().clone();
                let node = owner.node;
                owner
                    .end(|shard, owned| {
                        owned.term != roster.term || !owns(&roster, node, role, shard)
                    })
                    .await;
                owner.start_owned();
            }
            owner.end(|_, _| true).await;
        }
    }

    /// Tells the other nodes to take over this one's lanes and shards.
    pub fn resign(&self) {
        self.0.node_info.send_modify(|node_info| node_info.roles.clear());
    }

    /// Gives up each role that another node has too, and returns those that this one must keep.
    pub fn hand_over(&self) -> Vec<Role> {
        let (roster, id) = (self.roster(), self.node_id());
        let is_needed = |role: &Role| roster.with(*role).all(|node| node.id == id);
        self.0.node_info.send_modify(|node_info| {
            node_info.roles.retain(|role| *role != Role::Gateway && is_needed(role))
        });
        self.node_info().roles
    }

    /// The last step of a shutdown: the other nodes forget this one without waiting for its lease.
    pub async fn leave(&self) {
        if let Some(network) = self.network() {
            network.leave().await;
        }
    }
}

fn owns(roster: &Roster, node: u64, role: Role, shard: u16) -> bool {
    roster.is_valid(Instant::now()) && roster.owns(node, role, shard)
}

struct Owner<F> {
    role: Role,
    lanes: Lanes,
    node: u64,
    roster: watch::Receiver<Roster>,
    serve: F,
    shards: HashMap<u16, OwnedShard>,
}

impl<F: Fn(Lease) -> S, S: Future<Output = ()> + Send + 'static> Owner<F> {
    fn start_owned(&mut self) {
        let roster = self.roster.borrow().clone();
        for shard in self.lanes.all().filter(|shard| owns(&roster, self.node, self.role, *shard)) {
            self.shards.entry(shard).or_insert_with(|| {
                let (term, revoke) = (roster.term, CancellationToken::new());
                let lease =
                    Lease { shard, term, roster: self.roster.clone(), revoked: revoke.clone() };
                OwnedShard { term, revoke, task: tokio::spawn((self.serve)(lease)) }
            });
        }
    }

    async fn end(&mut self, is_over: impl Fn(u16, &OwnedShard) -> bool) {
        let over: Vec<_> = self.shards.extract_if(|shard, owned| is_over(*shard, owned)).collect();
        over.iter().for_each(|(_, owned)| owned.revoke.cancel());
        for (_, owned) in over {
            drop(owned.task.await);
        }
    }
}
