//! The gateway's side of presence: it reports its connections, and shows them whom they watch.

mod attendance;
mod table;

use std::{sync::Arc, time::Duration};

pub use attendance::Attendance;
use parking_lot::Mutex;
use tidings_bus::messages::presence::{HEARTBEAT, Poke, Report};
use tidings_protocol::{Error, ErrorCode, Presence, UserId};
use tidings_schema::Lanes;
use tokio::{sync::Notify, time::timeout};

use self::table::Table;
use crate::Gateway;

const REPORT_PATIENCE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(250);
/// Longer than a shard's move to another node.
const ANSWER_PATIENCE: Duration = Duration::from_secs(8);

pub struct Presences {
    lanes: Lanes,
    shards: Vec<Shard>,
}

#[derive(Default)]
struct Shard {
    table: Mutex<Table>,
    due: Notify,
    /// Signalled when a report that began with nothing left over has been answered, or has failed.
    reported: Notify,
}

impl Presences {
    pub fn new(lanes: Lanes) -> Self {
        Self { lanes, shards: lanes.all().map(|_| Shard::default()).collect() }
    }

    /// Changes the table that `user` is in, and has what needs reporting reported.
    fn change<T>(&self, user: &UserId, change: impl FnOnce(&mut Table) -> T) -> T {
        let shard = &self.shards[usize::from(self.lanes.of_user(user))];
        let outcome = change(&mut shard.table.lock());
        shard.due.notify_one();
        outcome
    }

    /// The users' presence as `viewer` may see it, or with `None` as it is.
    pub async fn look(
        &self,
        viewer: Option<&UserId>,
        users: &[UserId],
    ) -> Result<Vec<Presence>, Error> {
        let answers: Vec<_> =
            users.iter().map(|user| self.change(user, |table| table.ask(user))).collect();
        let all = async {
            let mut shown = Vec::with_capacity(users.len());
            for (user, answer) in users.iter().zip(answers) {
                shown.push(answer.await.ok()?.shown_to(viewer.unwrap_or(user), user));
            }
            Some(shown)
        };
        timeout(ANSWER_PATIENCE, all).await.ok().flatten().ok_or_else(not_known)
    }

    /// Returns once the owners have been told of all changes so far.
    pub async fn reported(&self) {
        let flushes = self.shards.iter().map(|shard| async {
            // The first to end may have begun before this call.
            for _ in 0..2 {
                let reported = shard.reported.notified();
                shard.due.notify_one();
                reported.await;
            }
        });
        futures_util::future::join_all(flushes).await;
    }
}

fn not_known() -> Error {
    ErrorCode::Unavailable.because("presence is not known just now")
}

pub fn start_links(gateway: &Arc<Gateway>) {
    for shard in gateway.dataset.lanes.all() {
        tokio::spawn(link(gateway.clone(), shard));
    }
    let (gateway, mut pokes) = (gateway.clone(), gateway.bus.subscribe::<Poke>());
    tokio::spawn(async move {
        while let Some(poke) = pokes.recv().await {
            if poke.gateway.is_none_or(|id| id == gateway.bus.node_id())
                && let Some(shard) = gateway.presences.shards.get(usize::from(poke.shard))
            {
                shard.due.notify_one();
            }
        }
    });
}

async fn link(gateway: Arc<Gateway>, index: u16) {
    let shard = &gateway.presences.shards[usize::from(index)];
    for session in 0.. {
        run_session(&gateway, index, session).await;
        shard.table.lock().end_session();
        shard.reported.notify_waiters();
        tokio::time::sleep(RETRY).await;
    }
}

/// Returns when a report fails.
async fn run_session(gateway: &Gateway, index: u16, session: u64) -> Option<()> {
    let shard = &gateway.presences.shards[usize::from(index)];
    let call = async |number, changes, complete| {
        let report = Report { gateway: gateway.bus.node_id(), session, number, changes, complete };
        gateway.bus.call(index, report, REPORT_PATIENCE).await.ok().flatten()
    };
    // Empty, so that nothing is gathered while the shard has no owner.
    call(0, Vec::new(), false).await?;
    shard.table.lock().begin_session();
    for number in 1.. {
        let (changes, complete) = shard.table.lock().take_changes()?;
        let briefing = call(number, changes, complete).await?;
        let more = briefing.more;
        shard.table.lock().learn(briefing);
        if complete && !more {
            shard.reported.notify_waiters();
            drop(timeout(HEARTBEAT, shard.due.notified()).await);
        }
    }
    None
}
