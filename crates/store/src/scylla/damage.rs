//! Tells a partition that cannot be read from a database that cannot be used.

use std::time::Duration;

use scylla::{
    client::session::Session,
    errors::{DbError, ExecutionError, RequestAttemptError},
};
use tidings_schema::{format::Unreadable, tables::Table};
use tokio::time::{Instant, sleep};

use super::client::{DriverResult, Scylla};
use crate::{Error, Result};

const LOG_INTERVAL: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_secs(1);
const DAMAGE_REMEMBERED_FOR: Duration = Duration::from_secs(600);

pub(super) enum ReadError {
    /// Cassandra refused the read because it met too many tombstones. A smaller range may work.
    Tombstones,
    Other(Error),
}

pub(super) type ReadResult<T> = std::result::Result<T, ReadError>;

impl From<Error> for ReadError {
    fn from(cause: Error) -> Self {
        Self::Other(cause)
    }
}

impl From<Unreadable> for ReadError {
    fn from(cause: Unreadable) -> Self {
        Self::Other(cause.into())
    }
}

impl From<ReadError> for Error {
    fn from(cause: ReadError) -> Self {
        match cause {
            ReadError::Tombstones => Unreadable::Damaged.into(),
            ReadError::Other(cause) => cause,
        }
    }
}

impl Scylla {
    /// Runs a read. A stopping or overloaded replica can also fail one, so rows count as damaged
    /// only if they fail twice, a while apart, and another row can be read in between.
    pub(super) async fn read<T, F: Future<Output = DriverResult<T>>>(
        &self,
        session: &Session,
        table: Table,
        read: impl Fn() -> F,
    ) -> ReadResult<T> {
        let mut is_retry = false;
        loop {
            match self.attempt(read()).await? {
                Ok(answer) => return Ok(answer),
                Err(cause) if !is_read_failure(&cause) => return Err(self.failed(cause).into()),
                Err(cause) if blames_tombstones(&cause) => return Err(ReadError::Tombstones),
                Err(cause) if is_retry => {
                    self.log_damage(table, &cause);
                    return Err(Unreadable::Damaged.into());
                }
                Err(_) => is_retry = true,
            }
            // Boxed, so that this rare path does not enlarge the future of every read.
            Box::pin(self.pause_and_ping(session)).await?;
        }
    }

    async fn pause_and_ping(&self, session: &Session) -> Result<()> {
        // Skip the pause for known damage: a lane bisects a batch to find the row, so pauses would
        // add up.
        if self.damage_logged_at.lock().is_none_or(|at| at.elapsed() >= DAMAGE_REMEMBERED_FOR) {
            sleep(RETRY_DELAY).await;
        }
        self.ping(session).await
    }

    fn log_damage(&self, table: Table, cause: &ExecutionError) {
        let mut logged_at = self.damage_logged_at.lock();
        if logged_at.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            *logged_at = Some(Instant::now());
            tracing::warn!(
                table = table.shape().name,
                "the database cannot read a partition: {cause}"
            );
        }
    }
}

/// Replicas that are down or slow give other errors.
fn is_read_failure(error: &ExecutionError) -> bool {
    matches!(
        error,
        ExecutionError::LastAttemptError(RequestAttemptError::DbError(
            DbError::ReadFailure { .. },
            _
        ))
    )
}

/// In the protocol version that the driver speaks, only the message has the reason.
fn blames_tombstones(error: &ExecutionError) -> bool {
    matches!(
        error,
        ExecutionError::LastAttemptError(RequestAttemptError::DbError(_, message))
            if message.to_ascii_lowercase().contains("tombstones")
    )
}
