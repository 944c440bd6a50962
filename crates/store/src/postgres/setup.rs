//! From a connection to a keyspace that is ready to use.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tidings_idgen::Clock;
use tidings_schema::{migrations::Migration, tables::Table};
use tokio_postgres::{Row, types::Type};

use super::{
    client::{Postgres, REQUEST_TIMEOUT, Shared},
    error::Failure,
    expiry,
    options::PostgresOptions,
    pool::Pool,
    server::Server,
    statement::Statement,
    tables::{MIGRATIONS, Schema},
    trust::Trust,
    verifier::Verifier,
};
use crate::{
    Store,
    database::{Applied, Cluster, Database, DatabaseError, Keyspace, truncated_tables},
};

type Result<T> = std::result::Result<T, DatabaseError>;

/// Long enough to get past several hosts that do not answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(120);
const READ_MIGRATIONS: &str = "read the applied migrations";

pub struct PostgresSetup {
    shared: Arc<Shared>,
    trust: Arc<Trust>,
}

impl PostgresSetup {
    /// Signs in, and checks that the server is a primary that syncs its writes. Changes nothing.
    pub async fn connect(options: PostgresOptions) -> Result<Self> {
        let target = options.target()?;
        let failed = |cause: Failure| cause.connecting(&target.server);
        let pool = Pool::new(&target, options.connections).map_err(failed)?;
        let server = Server::read(&pool, CONNECT_TIMEOUT).await.map_err(failed)?;
        if let Some(problem) = server.unsynced() {
            return Err(DatabaseError::Misconfigured(format!(
                "{}. {}",
                problem.what, problem.remedy
            )));
        }
        let trust = Arc::new(Trust::new(server.started));
        let (schema, keyspace) = (Schema::new(&options.keyspace), options.keyspace);
        let shared =
            Shared { pool, keyspace, schema, name: target.server, server: Mutex::new(server) };
        Ok(Self { shared: Arc::new(shared), trust })
    }

    fn keyspace(&self) -> Keyspace<'_> {
        Keyspace { name: &self.shared.keyspace, server: self.shared.name.clone() }
    }

    fn failed(&self, task: &str, cause: impl Into<Failure>) -> DatabaseError {
        cause.into().setting_up(&self.shared.name, &self.shared.keyspace, task)
    }

    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        let rows = self.shared.pool.query(statement, REQUEST_TIMEOUT).await;
        rows.map_err(|cause| self.failed(READ_MIGRATIONS, cause))
    }

    /// The names of the schema's tables, or `None` if there is no such schema.
    async fn tables(&self) -> Result<Option<Vec<String>>> {
        let mut statement = Statement::default();
        let name = statement.bind(self.shared.keyspace.clone(), Type::TEXT);
        statement.push(format_args!(
            "SELECT ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = schema.oid \
             AND relkind = 'r') FROM pg_namespace AS schema WHERE nspname = {name}"
        ));
        let names = self.read(statement).await?.pop().map(|row| row.try_get(0));
        names.transpose().map_err(|cause| self.failed(READ_MIGRATIONS, cause))
    }

    async fn applied(&self) -> Result<Applied> {
        if !self.tables().await?.unwrap_or_default().iter().any(|name| name == MIGRATIONS) {
            return Ok(Applied::default());
        }
        let latest = Statement::new(format!(
            "SELECT version, oldest_compatible FROM {} ORDER BY version DESC LIMIT 1",
            self.shared.schema.object(MIGRATIONS)
        ));
        let Some(row) = self.read(latest).await?.pop() else { return Ok(Applied::default()) };
        let number = |column| match row.try_get::<_, i32>(column) {
            Ok(number) => Ok(number as usize),
            Err(cause) => Err(self.failed(READ_MIGRATIONS, cause)),
        };
        Ok(Applied { version: number(0)?, oldest_compatible: number(1)? })
    }

    async fn run_script(&self, task: &str, sql: &str) -> Result<()> {
        let sql = format!("SELECT set_config('synchronous_commit', 'on', true); {sql}");
        let outcome = self.shared.pool.run_script(&sql, SCRIPT_TIMEOUT).await;
        outcome.map_err(|cause| self.failed(task, cause))
    }

    fn verifier<'a>(&'a self, cluster: &'a dyn Cluster, clock: Clock) -> Verifier<'a> {
        Verifier { shared: &self.shared, trust: &self.trust, cluster, clock }
    }
}

#[async_trait]
impl Database for PostgresSetup {
    async fn pending(&self) -> Result<&'static [Migration]> {
        self.keyspace().pending(self.applied().await?)
    }

    async fn check_not_newer(&self) -> Result<()> {
        self.keyspace().check_not_newer(self.applied().await?)
    }

    /// It is one transaction, and locks no table that running nodes use.
    async fn migrate(&self) -> Result<&'static [Migration]> {
        let (pending, schema) = (self.pending().await?, &self.shared.schema);
        let Some(next) = pending.first() else { return Ok(pending) };
        // Even `IF NOT EXISTS` needs the permission to create schemas.
        let existing = self.tables().await?;
        let mut sql = if existing.is_none() { schema.create() } else { String::new() };
        // In a new keyspace, a table of the same name is somebody else's, and makes this fail.
        let own = existing.filter(|_| next.version > 1);
        if own.is_none() {
            sql += &schema.create_base();
        }
        let is_missing =
            |table: &&Table| !own.iter().flatten().any(|name| name == table.shape().name);
        sql.extend(Table::ALL.iter().filter(is_missing).map(|table| schema.create_table(*table)));
        sql.extend(pending.iter().map(|migration| schema.record(migration)));
        self.run_script("create the tables", &sql).await.map(|()| pending)
    }

    async fn open(&self, clock: Clock) -> Result<Store> {
        self.keyspace().check_up_to_date(self.applied().await?)?;
        let open = || Postgres::new(self.shared.clone(), self.trust.clone(), clock);
        let expiry = expiry::start(open());
        Ok(Store::new(Postgres { _expiry: Some(expiry), ..open() }))
    }

    async fn truncate(&self) -> Result<()> {
        // With one table to a transaction, this cannot deadlock with a late reader.
        for table in truncated_tables().map(|table| self.shared.schema.table(table)) {
            let statement = Statement::new(format!("TRUNCATE {table}"));
            let outcome = self.shared.pool.query(statement, SCRIPT_TIMEOUT).await;
            outcome.map_err(|cause| self.failed(&format!("empty {table}"), cause))?;
        }
        Ok(())
    }

    async fn verify_server(&self, cluster: &dyn Cluster, clock: Clock) -> Result<()> {
        self.verifier(cluster, clock).at_start().await.map_err(DatabaseError::Incompatible)
    }

    async fn follow_failovers(&self, cluster: &dyn Cluster, clock: Clock) {
        self.verifier(cluster, clock).keep_verifying().await;
    }
}
