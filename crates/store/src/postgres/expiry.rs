//! Removes expired rows and old tombstones, since PostgreSQL has no TTL. Autovacuum then makes
//! their space usable again.

use std::time::Duration;

use tidings_schema::tables::Table;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{client::Postgres, statement::Statement};
use crate::Result;

const INTERVAL: Duration = Duration::from_secs(30);
/// Small enough that a write never waits long for one of these rows.
const BATCH_ROWS: usize = 1000;

/// Every node does this, and each skips the rows that another has taken.
pub fn start(backend: Postgres) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(keep_removing(backend)))
}

async fn keep_removing(backend: Postgres) {
    loop {
        for &table in Table::ALL {
            // An outage is reported by the probe, and damage by the statement itself.
            if let Err(cause) = backend.remove_expired(table).await {
                tracing::debug!("expired rows were not removed: {cause}");
            }
        }
        sleep(INTERVAL).await;
    }
}

impl Postgres {
    async fn remove_expired(&self, table: Table) -> Result<()> {
        let table = self.shared.schema.table(table);
        loop {
            let (began, mut statement) = (Instant::now(), Statement::default());
            // Both clocks must agree, so that one that is ahead removes nothing early.
            let now = statement.bind_number(self.clock.now_ms());
            statement.push(format_args!(
                "WITH removed AS (DELETE FROM {table} WHERE key = ANY(ARRAY(SELECT key FROM {table} \
                 WHERE drop_at < least({now}, (extract(epoch FROM now()) * 1000)::bigint) \
                 ORDER BY drop_at LIMIT {BATCH_ROWS} FOR UPDATE SKIP LOCKED)) RETURNING 1) \
                 SELECT FROM removed"
            ));
            if self.run(statement).await?.len() < BATCH_ROWS {
                return Ok(());
            }
            // A backlog takes at most half of one connection's time.
            sleep(began.elapsed()).await;
        }
    }
}
