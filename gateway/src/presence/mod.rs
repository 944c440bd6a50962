//! The gateway's side of presence: it reports its connections, and shows them whom they watch.

mod attendance;
mod link;
mod table;

use std::time::Duration;

pub use attendance::Attendance;
pub use link::start_links;
use parking_lot::Mutex;
use tidings_protocol::{Error, ErrorCode, Presence, UserId};
use tidings_schema::Lanes;
use tokio::{sync::Notify, time::timeout};

use self::table::Table;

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

    pub fn forget(&self, erased: &UserId) {
        self.change(erased, |table| table.forget(erased));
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
