//! A lane's write-ahead log in a cluster. It makes a commit atomic, and fences off an old owner.

use async_trait::async_trait;
use tidings_schema::Commit;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JournalError {
    #[error("another node has written to the journal")]
    Fenced,
    /// After a failed append, the commit may or may not be in the journal.
    #[error("{0}")]
    Unavailable(String),
    /// Waiting does not help: the journal lacks entries that it should have, or cannot be read.
    #[error("{0}")]
    Broken(String),
}

/// Commits' sequences rise but have gaps: a takeover uses one, and a large commit uses several.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Fences all earlier writers and returns the sequence to append after. Fails with `Broken`,
    /// before it writes anything, if the journal does not continue from `checkpoint`.
    async fn take_over(&self, checkpoint: u64) -> Result<u64, JournalError>;

    /// Succeeds only if `after` is the journal's last sequence, and returns the commit's.
    async fn append(&self, after: u64, commit: &Commit) -> Result<u64, JournalError>;

    /// The first whole commit with a sequence in `after + 1 ..= until`.
    async fn next(&self, after: u64, until: u64) -> Result<Option<(u64, Commit)>, JournalError>;

    /// The sequence of the last entry.
    async fn last(&self) -> Result<u64, JournalError>;

    /// Deletes entries well below the checkpoint in the background, and allows the next append to
    /// delete all up to it. Called after every commit, once the store has it.
    fn trim(&self, checkpoint: u64);
}

/// On one machine the folder's lock makes the writer unique, and the store's writes are atomic.
pub(crate) struct NoJournal;

#[async_trait]
impl Journal for NoJournal {
    async fn take_over(&self, checkpoint: u64) -> Result<u64, JournalError> {
        Ok(checkpoint)
    }

    async fn append(&self, after: u64, _: &Commit) -> Result<u64, JournalError> {
        Ok(after + 1)
    }

    async fn next(&self, _: u64, _: u64) -> Result<Option<(u64, Commit)>, JournalError> {
        Ok(None)
    }

    async fn last(&self) -> Result<u64, JournalError> {
        Ok(0)
    }

    fn trim(&self, _: u64) {}
}
