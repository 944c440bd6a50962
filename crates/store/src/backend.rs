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

/// A storage failure. Its text is for operators, and never includes a stored value.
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
    /// Less than a quarter of the reserve is left. It is kept for admin writes, such as bans.
    Last,
    /// The disk is full, but deletions can use the reserve.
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

/// One page of [`Backend::scan_table`].
#[derive(Debug, Default)]
pub struct TablePage {
    pub rows: Vec<Row>,
    /// How many damaged rows, or ranges of rows, were skipped.
    pub damaged: u64,
    /// Where the next page starts, or `None` at the end of the table. It stays valid across restarts.
    pub next: Option<Bytes>,
}

/// A place to store rows. `tests/conformance` checks every backend against this contract.
#[async_trait]
pub trait Backend: Send + Sync {
    /// One entry per key, in order. Deleted and expired rows are absent, here and in `scan`.
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>>;

    /// Returns exactly `range.limit` rows unless there are no more. The range must not be empty.
    async fn scan(&self, partition: PartitionKey, range: Range) -> Result<Vec<(Part, Bytes)>>;

    /// Lists the partition owners of a table that is keyed by an id alone, in the backend's own
    /// order. Returns exactly `limit` of them unless there are no more.
    async fn owners(
        &self,
        table: Table,
        after: Option<[u8; 16]>,
        limit: usize,
    ) -> Result<Vec<[u8; 16]>>;

    /// Up to `limit` live rows of a whole table, in an order of the backend's own, skipping what is
    /// damaged. A page before the last may be short or empty. `limit` is not zero.
    async fn scan_table(
        &self,
        table: Table,
        position: Option<Bytes>,
        limit: usize,
    ) -> Result<TablePage>;

    /// Returns once the rows would survive a power loss and every later read sees them. No row is
    /// visible before all those of earlier stages are. Keys are distinct. `stamp` is in microseconds:
    /// where writes can overtake one another, the higher stamp wins.
    async fn apply(&self, rows: &[&Row], stamp: u64) -> Result<()>;

    /// Whether `apply` stores all of its rows or none.
    fn is_atomic(&self) -> bool {
        false
    }

    /// Whether several processes use the backend, so that writes can overtake one another.
    fn is_shared(&self) -> bool {
        true
    }

    /// Hides rows with a lower stamp from every read. Only a shared backend needs this, since only
    /// there can a late write arrive after a restore.
    fn ignore_rows_before(&self, _stamp: u64) {}

    /// Sends every live row that belongs in a backup, a page at a time, until the receiver is
    /// dropped. A shared backend may or may not include concurrent writes. Any other sends a
    /// snapshot.
    async fn export(&self, pages: mpsc::Sender<Vec<Row>>) -> Result<()>;

    /// Returns disk usage, or `None` if the backend stores nothing on this machine.
    async fn disk(&self) -> Option<Disk>;

    /// What `tidings health` calls this backend.
    fn name(&self) -> &'static str;

    /// Describes a working backend in one line, or says what is wrong. Answers within a few
    /// seconds.
    async fn probe(&self) -> Result<String>;

    /// Problems to report to an operator, though the backend still works. This does no I/O.
    fn problems(&self) -> Vec<Problem> {
        Vec::new()
    }

    /// Callers must check this before writing, because the backend accepts any write that fits.
    /// This does no I/O.
    fn headroom(&self) -> Headroom {
        Headroom::Plenty
    }

    /// Call when the server stops cleanly. Writes still work afterwards.
    async fn close(&self) {}
}
