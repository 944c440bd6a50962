//! Keeps a node off a server that may lack acknowledged commits.
//!
//! A promoted replica can be behind its primary, and a pooler hides the change from a connection. A
//! lane that read from such a server would give out a `seq` twice, and a device would skip
//! messages. So every statement names the server that it expects, and fails on any other.

use tokio::sync::watch;

/// The SQLSTATE of a statement that has reached another server than it expects.
pub const OTHER_SERVER: &str = "TD001";
const CHECKING: &str =
    "PostgreSQL has restarted or failed over, and is being checked for lost commits";

/// The start time of the server that is known to be whole, or why none is.
pub struct Trust(watch::Sender<Result<i64, String>>);

impl Trust {
    pub fn new(started: i64) -> Self {
        Self(watch::Sender::new(Ok(started)))
    }

    pub fn server(&self) -> Result<i64, String> {
        self.0.borrow().clone()
    }

    /// Call this when a statement that expected `started` has met another server.
    pub fn withdraw(&self, started: i64) {
        self.0.send_if_modified(|trust| {
            let is_current = *trust == Ok(started);
            if is_current {
                *trust = Err(CHECKING.into());
            }
            is_current
        });
    }

    pub async fn withdrawn(&self) {
        drop(self.0.subscribe().wait_for(Result::is_err).await);
    }

    /// Returns whether this differs from the last outcome.
    pub fn conclude(&self, outcome: Result<i64, String>) -> bool {
        self.0.send_replace(outcome.clone()) != outcome
    }
}
