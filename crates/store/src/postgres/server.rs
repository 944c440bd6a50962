//! Which server answers, and whether its settings keep data safe.

use std::{sync::Arc, time::Duration};

use tidings_protocol::admin::{Problem, Severity};
use tidings_schema::DatabaseTimeline;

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
    /// Whether no replica is connected, or commits have waited for one for seconds.
    lacks_replica: bool,
    /// As the server sees it. It tells the hosts of a URL apart, and those behind a pooler.
    pub address: String,
}

impl Server {
    pub async fn read(pool: &Arc<Pool>, limit: Duration) -> Result<Self, Failure> {
        let statement = Statement::new(format!(
            "SELECT {STARTED}, pg_is_in_recovery(), split_part(current_setting('server_version'), ' ', 1), \
             current_setting('fsync') = 'on', \
             current_setting('autovacuum') = 'on' AND current_setting('track_counts') = 'on', \
             current_setting('synchronous_standby_names') <> '', \
             NOT EXISTS (SELECT FROM pg_stat_replication) OR EXISTS (SELECT FROM pg_stat_activity \
             WHERE wait_event = 'SyncRep' AND xact_start < now() - interval '2 s'), \
             concat(coalesce(host(inet_server_addr()), 'localhost'), ':', current_setting('port'))"
        ));
        let row = pool.query(statement, limit).await?.pop().ok_or(Failure::Closed)?;
        Ok(Self {
            started: row.try_get(0)?,
            is_replica: row.try_get(1)?,
            version: row.try_get(2)?,
            syncs: row.try_get(3)?,
            vacuums: row.try_get(4)?,
            waits_for_replica: row.try_get(5)?,
            lacks_replica: row.try_get(6)?,
            address: row.try_get(7)?,
        })
    }

    /// `None` if the server does not say, as a service with storage of its own may not.
    pub async fn timeline(
        &self,
        pool: &Arc<Pool>,
        limit: Duration,
    ) -> Result<Option<DatabaseTimeline>, Failure> {
        let statement = Statement::new(format!(
            "SELECT system_identifier, ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int \
             FROM pg_control_system() WHERE {STARTED} = {}",
            self.started
        ));
        let row = match pool.query(statement, limit).await {
            Err(refusal) if refusal.is_unsupported() => return Ok(None),
            rows => rows?.pop().ok_or(Failure::Closed)?,
        };
        let number = row.try_get::<_, i32>(1)?.cast_unsigned();
        Ok(Some(DatabaseTimeline { system: row.try_get(0)?, number }))
    }

    /// Says why commits hang, if they do.
    pub fn stalled(&self) -> Option<String> {
        (self.waits_for_replica && self.lacks_replica).then(|| {
            format!(
                "PostgreSQL at {} makes commits wait for a synchronous replica that is away. \
                 Bring it back, or take it out of synchronous_standby_names",
                self.address
            )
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
