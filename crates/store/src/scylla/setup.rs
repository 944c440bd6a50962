//! From a connection to a keyspace that is ready to use.

use std::sync::Arc;

use scylla::{deserialize::value::DeserializeValue, serialize::row::SerializeRow};
use tidings_idgen::Clock;
use tidings_schema::{
    migrations::{self, Dialect, Migration},
    tables::Table,
};
use tokio::sync::Semaphore;

use super::{
    ScyllaError, ScyllaOptions,
    client::{REQUESTS, Scylla},
    connection::Connection,
    durability::Durability,
    product::Product,
    replication,
    statements::{Statements, idempotent, once},
    topology,
};

type Result<T> = std::result::Result<T, ScyllaError>;

const READ_MIGRATIONS: &str = "read the applied migrations";

/// A connected database whose keyspace may be absent or out of date.
pub struct ScyllaSetup {
    connection: Arc<Connection>,
    product: Product,
    durability: Arc<Durability>,
}

impl ScyllaSetup {
    /// Signs in and checks the server's version and its sync setting. Changes nothing.
    pub async fn connect(options: ScyllaOptions) -> Result<Self> {
        let connection = Connection::connect(options).await?;
        let product = identify(&connection).await?;
        if product.is_too_old() {
            return Err(ScyllaError::Incompatible(format!(
                "{} is {product}, which is too old. Upgrade it, or point --scylla at \
                 ScyllaDB 5.4, Cassandra 4.0 or later",
                connection.options.server()
            )));
        }
        let durability = Durability::check(connection.clone(), product.dialect).await?;
        Ok(Self { connection, product, durability })
    }

    /// What `migrate` would apply. Fails if a newer build has migrated the keyspace beyond what this
    /// one can run on. Changes nothing.
    pub async fn pending(&self) -> Result<&'static [Migration]> {
        let applied = self.applied_version().await?;
        match migrations::ALL.get(applied..) {
            Some(pending) => Ok(pending),
            None if self.oldest_compatible(applied).await? <= migrations::ALL.len() => Ok(&[]),
            None => Err(self.too_new(applied)),
        }
    }

    /// Fails if the keyspace has any migration that this build does not know. A restore checks this,
    /// since it could not empty that migration's tables.
    pub async fn check_not_newer(&self) -> Result<()> {
        let applied = self.applied_version().await?;
        if applied > migrations::ALL.len() { Err(self.too_new(applied)) } else { Ok(()) }
    }

    async fn applied_version(&self) -> Result<usize> {
        if !self.has_table("migrations").await? {
            return Ok(0);
        }
        self.check_replication().await?;
        let latest = format!(
            "SELECT version FROM {}.migrations WHERE id = 0 ORDER BY version DESC LIMIT 1",
            self.connection.options.keyspace_in_cql()
        );
        Ok(first::<i32>(&self.connection, READ_MIGRATIONS, &latest, ()).await?.unwrap_or(0)
            as usize)
    }

    /// A migration that names no older compatible version admits only the builds that know it.
    async fn oldest_compatible(&self, version: usize) -> Result<usize> {
        if !self.has_table("compatibility").await? {
            return Ok(version);
        }
        let oldest = format!(
            "SELECT oldest_compatible FROM {}.compatibility WHERE version = {version}",
            self.connection.options.keyspace_in_cql()
        );
        let oldest = first::<i32>(&self.connection, READ_MIGRATIONS, &oldest, ()).await?;
        Ok(oldest.map_or(version, |oldest| oldest as usize))
    }

    async fn has_table(&self, name: &str) -> Result<bool> {
        let table = "SELECT table_name FROM system_schema.tables \
                     WHERE keyspace_name = ? AND table_name = ?";
        let values = (&self.connection.options.keyspace, name);
        Ok(first::<String>(&self.connection, READ_MIGRATIONS, table, values).await?.is_some())
    }

    fn too_new(&self, applied: usize) -> ScyllaError {
        ScyllaError::Incompatible(format!(
            "a newer Tidings migrated the keyspace {} in {} to version {applied}, and this \
             one knows only {}. Upgrade it, or choose another --keyspace",
            self.connection.options.keyspace,
            self.connection.options.server(),
            migrations::ALL.len()
        ))
    }

    /// Creates the keyspace if it is absent, applies what is pending and returns that. It can be
    /// repeated after an interruption, but two must not run at once.
    pub async fn migrate(&self) -> Result<&'static [Migration]> {
        let pending = self.pending().await?;
        if pending.is_empty() {
            return Ok(pending);
        }
        self.create_keyspace().await?;
        self.check_replication().await?;
        let keyspace = self.connection.options.keyspace_in_cql();
        let history = format!(
            "CREATE TABLE IF NOT EXISTS {keyspace}.migrations \
             (id int, version int, name text, applied_at timestamp, PRIMARY KEY (id, version)) \
             WITH comment = 'The migrations that are complete. One partition.'"
        );
        self.change_schema("create the table of migrations", history).await?;
        let compatibility = format!(
            "CREATE TABLE IF NOT EXISTS {keyspace}.compatibility \
             (version int PRIMARY KEY, oldest_compatible int) \
             WITH comment = 'For each migration, the version that a build must know to run on it.'"
        );
        self.change_schema("create the table of compatible versions", compatibility).await?;
        let admit = format!(
            "INSERT INTO {keyspace}.compatibility (version, oldest_compatible) VALUES (?, ?)"
        );
        let record = format!(
            "INSERT INTO {keyspace}.migrations (id, version, name, applied_at) \
             VALUES (0, ?, ?, toTimestamp(now()))"
        );
        let tombstone_gc = migrations::tombstone_gc(self.replicas().unwrap_or(1));
        let task = |migration: &Migration| format!("apply migration {}", migration.name);
        for migration in pending {
            for statement in migration.statements(&keyspace, self.product.dialect) {
                let statement = statement.replace("{tombstone_gc}", tombstone_gc);
                self.change_schema(&task(migration), statement).await?;
            }
        }
        // The newest comes first, so that a first start that is cut short never leaves a keyspace
        // that looks like an older release's.
        for migration in pending.iter().rev() {
            let (session, version) = (self.connection.session(), i32::from(migration.version));
            let failed =
                |error| ScyllaError::statement(&self.connection.options, &task(migration), error);
            // An older node that sees the migration must also see that it may run on it.
            let oldest = i32::from(migration.oldest_compatible);
            session.query_unpaged(idempotent(&admit), (version, oldest)).await.map_err(failed)?;
            session
                .query_unpaged(idempotent(&record), (version, migration.name))
                .await
                .map_err(failed)?;
        }
        Ok(pending)
    }

    /// Opens the backend, or fails if a migration is pending. Rows expire by `clock`.
    pub async fn open(&self, clock: Clock) -> Result<Scylla> {
        let options = &self.connection.options;
        if let Some(next) = self.pending().await?.first() {
            return Err(ScyllaError::Incompatible(format!(
                "the keyspace {} in {} lacks migration {}. Run `tidings migrate`, \
                 or correct --keyspace",
                options.keyspace,
                options.server(),
                next.name
            )));
        }
        // Requests go straight to a replica only if the driver knows their table.
        self.refresh().await?;
        self.durability.check_keyspace()?;
        let statements =
            Statements::prepare(&self.connection.session(), &options.keyspace_in_cql())
                .await
                .map_err(|error| {
                    ScyllaError::statement(options, "prepare statements", error.into())
                })?;
        Ok(Scylla {
            connection: self.connection.clone(),
            product: self.product.clone(),
            durability: self.durability.clone(),
            statements,
            clock,
            requests: Semaphore::new(REQUESTS),
            cuts: Default::default(),
            damage_logged_at: Default::default(),
            oldest_stamp: Default::default(),
        })
    }

    /// Empties every table but `dataset`, which can meanwhile say that the data is not whole.
    pub async fn truncate(&self) -> Result<()> {
        let Connection { options, .. } = &*self.connection;
        for table in Table::ALL.iter().filter(|table| **table != Table::Dataset) {
            let table = format!("{}.{}", options.keyspace_in_cql(), table.shape().name);
            let statement = once(&format!("TRUNCATE {table}"));
            (self.connection.session().query_unpaged(statement, ()).await).map_err(|error| {
                ScyllaError::statement(options, &format!("empty {table}"), error)
            })?;
        }
        Ok(())
    }

    /// Checks for it first, because even `IF NOT EXISTS` needs the permission to create keyspaces.
    async fn create_keyspace(&self) -> Result<()> {
        let Connection { options, datacenter, .. } = &*self.connection;
        let task = "create the keyspace";
        let named = "SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = ?";
        if first::<String>(&self.connection, task, named, (&options.keyspace,)).await?.is_some() {
            // An interrupted run may have left a change on its way to the other nodes.
            return self.await_agreement().await;
        }
        let cluster = self.connection.session().get_cluster_state();
        let nodes = topology::nodes(&cluster, datacenter).all;
        let replication =
            replication::choose(options, datacenter, nodes, topology::is_on_loopback(&cluster))?;
        let create = format!(
            "CREATE KEYSPACE IF NOT EXISTS {} WITH replication = \
             {{'class': 'NetworkTopologyStrategy', '{}': {replication}}}",
            options.keyspace_in_cql(),
            datacenter.replace('\'', "''")
        );
        self.change_schema(task, create).await
    }

    /// Without a local replica, every request would fail as if nodes were down.
    async fn check_replication(&self) -> Result<()> {
        let Connection { options, datacenter, .. } = &*self.connection;
        if self.replicas().unwrap_or(0) == 0 {
            self.refresh().await?;
        }
        if self.replicas() == Some(0) {
            return Err(ScyllaError::Misconfigured(format!(
                "the keyspace {} in {} has no replica in {datacenter}. Alter its replication, \
                 or correct --scylla-datacenter",
                options.keyspace,
                options.server()
            )));
        }
        Ok(())
    }

    fn replicas(&self) -> Option<usize> {
        let Connection { options, datacenter, .. } = &*self.connection;
        let cluster = self.connection.session().get_cluster_state();
        topology::replication(&cluster, &options.keyspace, datacenter)
    }

    async fn change_schema(&self, task: &str, cql: String) -> Result<()> {
        (self.connection.session().query_unpaged(once(&cql), ()).await)
            .map_err(|error| ScyllaError::statement(&self.connection.options, task, error))?;
        self.await_agreement().await
    }

    async fn await_agreement(&self) -> Result<()> {
        self.connection.session().await_schema_agreement().await.map(drop).map_err(|cause| {
            ScyllaError::Unreachable(format!(
                "the nodes of {} do not agree on the schema: {cause}. Try again; if it lasts, \
                 restart the node that differs in `nodetool describecluster`",
                self.connection.options.server()
            ))
        })
    }

    async fn refresh(&self) -> Result<()> {
        self.connection.session().refresh_metadata().await.map_err(|error| {
            ScyllaError::statement(&self.connection.options, "read the schema", error.into())
        })
    }
}

async fn identify(connection: &Connection) -> Result<Product> {
    let version = async |cql| first::<String>(connection, "read the version", cql, ()).await;
    // ScyllaDB gives the version of an old Cassandra in `system.local`, and its own here.
    let own = match version("SELECT version FROM system.versions").await {
        Err(error @ ScyllaError::Unreachable(_)) => return Err(error),
        answer => answer.ok().flatten(),
    };
    let cluster = connection.session().get_cluster_state();
    if own.is_some() || cluster.get_nodes_info().iter().any(|node| node.sharder().is_some()) {
        return Ok(Product { dialect: Dialect::Scylla, version: own });
    }
    let version = version("SELECT release_version FROM system.local").await?;
    Ok(Product { dialect: Dialect::Cassandra, version })
}

/// The only column of the first row.
async fn first<T: for<'a, 'b> DeserializeValue<'a, 'b>>(
    connection: &Connection,
    task: &str,
    cql: &str,
    values: impl SerializeRow,
) -> Result<Option<T>> {
    let unexpected = |cause: &dyn std::error::Error| {
        ScyllaError::Incompatible(format!(
            "cannot {task} in {}: {cause}",
            connection.options.server()
        ))
    };
    let answer = (connection.session().query_unpaged(idempotent(cql), values).await)
        .map_err(|error| ScyllaError::statement(&connection.options, task, error))?;
    let rows = answer.into_rows_result().map_err(|cause| unexpected(&cause))?;
    Ok(rows.maybe_first_row::<(T,)>().map_err(|cause| unexpected(&cause))?.map(|(value,)| value))
}
