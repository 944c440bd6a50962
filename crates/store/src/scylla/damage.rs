//! Tells a partition that cannot be read from a database that cannot be used.

use std::time::Duration;

use scylla::{
    client::session::Session,
    errors::{DbError, ExecutionError, RequestAttemptError},
};
use tidings_schema::{format::Unreadable, tables::Table};
use tokio::time::{Instant, sleep};

use super::{Answer, Scylla};
use crate::Result;

const BETWEEN_LOG_LINES: Duration = Duration::from_secs(60);
const OVERLOAD_PASSES: Duration = Duration::from_secs(1);
const DAMAGE_IS_KNOWN: Duration = Duration::from_secs(600);

impl Scylla {
    /// A replica that is stopping or overloaded can fail a read too. So rows count as damaged only
    /// if they fail twice, a while apart, and in between another row can be read.
    pub(super) async fn read<T, F: Future<Output = Answer<T>>>(
        &self,
        session: &Session,
        table: Table,
        read: impl Fn() -> F,
    ) -> Result<T> {
        let mut is_second = false;
        loop {
            match self.attempt(read()).await? {
                Ok(answer) => return Ok(answer),
                Err(cause) if !is_read_failure(&cause) => return Err(self.failed(cause)),
                Err(cause) if is_second => {
                    self.log_damage(table, &cause);
                    return Err(Unreadable::Damaged.into());
                }
                Err(_) => is_second = true,
            }
            // Boxed, so that this rare path does not enlarge the future of every read.
            Box::pin(self.between_reads(session)).await?;
        }
    }

    async fn between_reads(&self, session: &Session) -> Result<()> {
        // A lane halves a batch to find a damaged row, so pauses for known damage would add up.
        if self.damage_logged_at.lock().is_none_or(|at| at.elapsed() >= DAMAGE_IS_KNOWN) {
            sleep(OVERLOAD_PASSES).await;
        }
        self.ping(session).await
    }

    fn log_damage(&self, table: Table, cause: &ExecutionError) {
        let mut logged_at = self.damage_logged_at.lock();
        if logged_at.is_none_or(|at| at.elapsed() >= BETWEEN_LOG_LINES) {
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
