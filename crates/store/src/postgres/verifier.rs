//! Decides whether a node may use the server that now answers.
//!
//! The server must have every commit, and all nodes must use the same one. A primary that was
//! replaced can come back and take writes, so nodes tell each other their server's timeline, and
//! none stays on an earlier one than another's.

use std::{sync::Arc, time::Duration};

use tidings_idgen::Clock;
use tidings_schema::DatabaseTimeline;
use tokio::time::{Instant, sleep, timeout};

use super::{
    client::{Postgres, REQUEST_TIMEOUT, Shared},
    server::Server,
    trust::Trust,
};
use crate::{
    Store,
    database::{Cluster, Rejection},
};

const RETRY_DELAY: Duration = Duration::from_millis(250);
const ROSTER_INTERVAL: Duration = Duration::from_millis(100);
/// Long enough for an election in NATS, and for the lease of a node that has died to end.
const TIMEOUT: Duration = Duration::from_secs(20);

pub struct Verifier<'a> {
    pub shared: &'a Arc<Shared>,
    pub trust: &'a Trust,
    pub cluster: &'a dyn Cluster,
    pub clock: Clock,
}

impl Verifier<'_> {
    pub async fn at_start(&self) -> Result<(), String> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            match self.find_server().await {
                Ok(started) => {
                    self.trust.conclude(Ok(started));
                    return Ok(());
                }
                Err(Rejection::Unavailable(_)) if Instant::now() < deadline => {
                    sleep(RETRY_DELAY).await
                }
                Err(Rejection::Unavailable(cause) | Rejection::Unfit(cause)) => return Err(cause),
            }
        }
    }

    pub async fn keep_verifying(&self) {
        loop {
            while timeout(ROSTER_INTERVAL, self.trust.withdrawn()).await.is_err() {
                self.leave_if_superseded();
            }
            self.leave_if_superseded();
            match self.find_server().await {
                Ok(started) => {
                    self.trust.conclude(Ok(started));
                    let address = self.shared.server.lock().address.clone();
                    tracing::info!(
                        "PostgreSQL has restarted or failed over; {address} has every commit"
                    );
                }
                Err(Rejection::Unavailable(cause) | Rejection::Unfit(cause)) => {
                    if self.trust.conclude(Err(cause.clone())) {
                        tracing::error!("{cause}");
                    }
                    sleep(RETRY_DELAY).await;
                }
            }
        }
    }

    /// Stops using the server if another node has found a later one, and then tells that node so.
    fn leave_if_superseded(&self) {
        if let Some(later) = self.cluster.own_timeline().and_then(|own| self.later_than(own)) {
            if let Ok(started) = self.trust.server() {
                self.trust.withdraw(started);
            }
            self.cluster.announce_timeline(Some(later));
        }
    }

    fn later_than(&self, timeline: DatabaseTimeline) -> Option<DatabaseTimeline> {
        let known = self.cluster.timelines().into_iter().chain(self.cluster.own_timeline());
        known.filter(|other| other.supersedes(timeline)).max_by_key(|other| other.number)
    }

    /// Tries each host, and returns the start time of the first server that may be used.
    async fn find_server(&self) -> Result<i64, Rejection> {
        let mut outcome = self.verify().await;
        for _ in 1..self.shared.pool.host_count() {
            if !matches!(outcome, Err(Rejection::Unfit(_))) {
                break;
            }
            self.shared.pool.try_next_host();
            outcome = self.verify().await;
        }
        outcome
    }

    async fn verify(&self) -> Result<i64, Rejection> {
        let Shared { pool, name, .. } = &**self.shared;
        pool.close_idle();
        let unavailable = |cause| Rejection::Unavailable(format!("cannot use {name}: {cause}"));
        let server = Server::read(pool, REQUEST_TIMEOUT).await.map_err(unavailable)?;
        let (started, address) = (server.started, server.address.clone());
        let unfit =
            |cause: &str| Rejection::Unfit(format!("cannot use PostgreSQL at {address}: {cause}"));
        if server.is_replica {
            return Err(unfit("it is a replica, and takes no writes"));
        }
        let timeline = server.timeline(pool, REQUEST_TIMEOUT).await.map_err(unavailable)?;
        let check_is_latest = || match timeline.and_then(|own| self.later_than(own)) {
            Some(_) => Err(unfit(
                "it is a former primary, and the cluster has moved to a promoted replica. Stop it, and \
                 make the new primary reachable. Only if that is gone for good, restart all nodes together",
            )),
            None => Ok(()),
        };
        let catch_up = async || {
            let only_this = Arc::new(Trust::new(started));
            let store = Store::new(Postgres::new(self.shared.clone(), only_this, self.clock));
            self.cluster.catch_up(store).await.map_err(|rejection| match rejection {
                Rejection::Unfit(cause) => unfit(&cause),
                Rejection::Unavailable(cause) => {
                    Rejection::Unavailable(server.stalled().unwrap_or(cause))
                }
            })
        };
        check_is_latest()?;
        // The others are called over only to a server that is known to be whole.
        catch_up().await?;
        check_is_latest()?;
        self.cluster.announce_timeline(timeline);
        if let Some(timeline) = timeline {
            let left = timeout(TIMEOUT, self.others_have_left_earlier_servers(timeline)).await;
            left.map_err(|_| {
                Rejection::Unavailable("another node still uses the former primary".into())
            })?;
            // They may have committed there until now.
            catch_up().await?;
        }
        *self.shared.server.lock() = server.clone();
        Ok(started)
    }

    async fn others_have_left_earlier_servers(&self, timeline: DatabaseTimeline) {
        while self.cluster.timelines().into_iter().any(|other| timeline.supersedes(other)) {
            sleep(ROSTER_INTERVAL).await;
        }
    }
}
