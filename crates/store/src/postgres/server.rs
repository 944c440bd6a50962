//! Which server answers, and whether its settings keep data safe.

use std::{sync::Arc, time::Duration};

use tidings_protocol::admin::{Problem, Severity};

use super::{error::Failure, pool::Pool, statement::Statement};

/// SQL for the microsecond at which the answering server started. A restart or a failover changes it.
pub const STARTED: &str = "(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint";

#[derive(Clone)]
pub struct Server {
    pub started: i64,
    pub is_replica: bool,
    pub version: String,
    syncs: bool,
    vacuums: bool,
    /// Whether a commit waits for a replica.
    pub waits_for_replica: bool,
}

impl Server {
    pub async fn read(pool: &Arc<Pool>, limit: Duration) -> Result<Self, Failure> {
        let statement = Statement::new(format!(
            "SELECT {STARTED}, pg_is_in_recovery(), split_part(current_setting('server_version'), ' ', 1), \
             current_setting('fsync') = 'on', \
             current_setting('autovacuum') = 'on' AND current_setting('track_counts') = 'on', \
             current_setting('synchronous_standby_names') <> ''"
        ));
        let row = pool.query(statement, limit).await?.pop().ok_or(Failure::Closed)?;
        Ok(Self {
            started: row.try_get(0)?,
            is_replica: row.try_get(1)?,
            version: row.try_get(2)?,
            syncs: row.try_get(3)?,
            vacuums: row.try_get(4)?,
            waits_for_replica: row.try_get(5)?,
        })
    }

    pub fn unsynced(&self) -> Option<Problem> {
        (!self.syncs).then(|| Problem {
            severity: Severity::Error,
            nodes: Vec::new(),
            what: "PostgreSQL has fsync = off, so a power cut can lose or corrupt messages".into(),
            remedy: "Set `fsync = on`, and reload its settings.".into(),
        })
    }

    pub fn problems(&self) -> Vec<Problem> {
        let unvacuumed = (!self.vacuums).then(|| Problem {
            severity: Severity::Warning,
            nodes: Vec::new(),
            what: "PostgreSQL's autovacuum is off, so its tables grow without end".into(),
            remedy: "Set `autovacuum = on` and `track_counts = on`, and reload its settings."
                .into(),
        });
        self.unsynced().into_iter().chain(unvacuumed).collect()
    }
}
