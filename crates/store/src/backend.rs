use async_trait::async_trait;
use bytes::Bytes;
use tidings_protocol::admin::{Disk, Problem};
use tidings_schema::{
    format::Unreadable,
    row::{Key, Part, PartitionKey, Range, Row},
    tables::Table,
};
use tokio::sync::mpsc;

pub type Result<T> = std::result::Result<T, Error>;

/// For operators. It never holds a stored value.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// After a failed write, any of its rows may or may not be stored.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
}

/// How much room a backend has left. Less room admits only more urgent writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Headroom {
    /// Under a quarter of the reserve, which is kept for the backend's bans, quotas and the like.
    Last,
    /// The disk is full, but the reserve takes deletions.
    Reserve,
    Plenty,
}

impl Headroom {
    pub(crate) fn after_using(used: u64, reserve: u64) -> Self {
        match used {
            0 => Self::Plenty,
            _ if used <= reserve - reserve / 4 => Self::Reserve,
            _ => Self::Last,
        }
    }
}

/// What `tests/conformance` holds every backend to.
#[async_trait]
pub trait Backend: Send + Sync {
    /// One entry per key, in order. Deleted and expired rows are absent, here and in `scan`.
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>>;

    /// Exactly `range.limit` rows unless there are no more. The range is not empty.
    async fn scan(&self, partition: PartitionKey, range: Range) -> Result<Vec<(Part, Bytes)>>;

    /// The owners in a table whose owner is an id and which has no items, in an order of the
    /// backend's own. Exactly `limit` of them unless there are no more.
    async fn owners(
        &self,
        table: Table,
        after: Option<[u8; 16]>,
        limit: usize,
    ) -> Result<Vec<[u8; 16]>>;

    /// Returns once the rows would survive a power loss and every later read sees them. No row is
    /// visible before all those of earlier stages are. Keys are distinct. `stamp` is in microseconds:
    /// where writes can overtake one another, the higher stamp wins.
    async fn apply(&self, rows: &[&Row], stamp: u64) -> Result<()>;

    /// Whether `apply` stores all of its rows or none, and writes never overtake one another.
    fn is_atomic(&self) -> bool {
        false
    }

    /// Makes rows with a lower stamp absent for every read. Only a backend that several processes
    /// share has a use for it, since only there can a write arrive after a restore.
    fn ignore_rows_before(&self, _stamp: u64) {}

    /// Sends every live row that belongs in a backup, a page at a time, until the pages are no longer
    /// wanted. What is written meanwhile may or may not be among them, unless the backend's writes
    /// are atomic: then they are the rows of one moment.
    async fn export(&self, pages: mpsc::Sender<Vec<Row>>) -> Result<()>;

    /// Like `export`, for one table.
    async fn export_only(&self, table: Table, pages: mpsc::Sender<Vec<Row>>) -> Result<()>;

    /// `None` if it keeps nothing on this machine.
    async fn disk(&self) -> Option<Disk>;

    /// What `tidings health` calls this backend.
    fn name(&self) -> &'static str;

    /// A line about a working backend, or what is wrong with it. Answers within a few seconds.
    async fn probe(&self) -> Result<String>;

    /// What an operator should know of, though the backend goes on working. It does no I/O.
    fn problems(&self) -> Vec<Problem> {
        Vec::new()
    }

    /// It does no I/O. The backend takes any write that fits, so its callers must look.
    fn headroom(&self) -> Headroom {
        Headroom::Plenty
    }

    /// Call when the server stops cleanly. Writes still work afterwards.
    async fn close(&self) {}
}
