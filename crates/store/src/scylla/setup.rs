//! From a connection to a keyspace that is ready to use.

use std::sync::Arc;

use async_trait::async_trait;
use scylla::{deserialize::value::DeserializeValue, serialize::row::SerializeRow};
use tidings_idgen::Clock;
use tidings_schema::migrations::{self, Dialect, Migration};
use tokio::sync::Semaphore;

use super::{
    ScyllaOptions,
    client::{REQUESTS, Scylla},
    connection::Connection,
    durability::Durability,
    product::Product,
    replication,
    statements::{Statements, idempotent, once},
    topology,
};
use crate::{
    Store,
    database::{Applied, Database, DatabaseError, Keyspace, truncated_tables},
};

type Result<T> = std::result::Result<T, DatabaseError>;

const READ_MIGRATIONS: &str = "read the applied migrations";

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
            return Err(DatabaseError::Incompatible(format!(
                "{} is {product}, which is too old. Upgrade it, or point --scylla at \
                 ScyllaDB 5.4, Cassandra 4.0 or later",
                connection.options.server()
            )));
        }
        let durability = Durability::check(connection.clone(), product.dialect).await?;
        Ok(Self { connection, product, durability })
    }

    fn keyspace(&self) -> Keyspace<'_> {
        let options = &self.connection.options;
        Keyspace { name: &options.keyspace, server: options.server() }
    }

    async fn applied(&self) -> Result<Applied> {
        let version = self.applied_version().await?;
        let is_newer = version > migrations::ALL.len();
        let oldest_compatible = if is_newer { self.oldest_compatible(version).await? } else { 0 };
        Ok(Applied { version, oldest_compatible })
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
            return Err(DatabaseError::Misconfigured(format!(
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
            .map_err(|error| DatabaseError::statement(&self.connection.options, task, error))?;
        self.await_agreement().await
    }

    async fn await_agreement(&self) -> Result<()> {
        self.connection.session().await_schema_agreement().await.map(drop).map_err(|cause| {
            DatabaseError::Unreachable(format!(
                "the nodes of {} do not agree on the schema: {cause}. Try again; if it lasts, \
                 restart the node that differs in `nodetool describecluster`",
                self.connection.options.server()
            ))
        })
    }

    async fn refresh(&self) -> Result<()> {
        self.connection.session().refresh_metadata().await.map_err(|error| {
            DatabaseError::statement(&self.connection.options, "read the schema", error.into())
        })
    }
}

#[async_trait]
impl Database for ScyllaSetup {
    async fn pending(&self) -> Result<&'static [Migration]> {
        self.keyspace().pending(self.applied().await?)
    }

    async fn check_not_newer(&self) -> Result<()> {
        self.keyspace().check_not_newer(self.applied().await?)
    }

    async fn migrate(&self) -> Result<&'static [Migration]> {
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
                |error| DatabaseError::statement(&self.connection.options, &task(migration), error);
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

    async fn open(&self, clock: Clock) -> Result<Store> {
        let options = &self.connection.options;
        self.keyspace().check_up_to_date(self.applied().await?)?;
        // Requests go straight to a replica only if the driver knows their table.
        self.refresh().await?;
        self.durability.check_keyspace()?;
        let statements =
            Statements::prepare(&self.connection.session(), &options.keyspace_in_cql())
                .await
                .map_err(|error| {
                    DatabaseError::statement(options, "prepare statements", error.into())
                })?;
        Ok(Store::new(Scylla {
            connection: self.connection.clone(),
            product: self.product.clone(),
            durability: self.durability.clone(),
            statements,
            clock,
            requests: Semaphore::new(REQUESTS),
            cuts: Default::default(),
            damage_logged_at: Default::default(),
            oldest_stamp: Default::default(),
        }))
    }

    async fn truncate(&self) -> Result<()> {
        let Connection { options, .. } = &*self.connection;
        for table in truncated_tables() {
            let table = format!("{}.{}", options.keyspace_in_cql(), table.shape().name);
            let statement = once(&format!("TRUNCATE {table}"));
            (self.connection.session().query_unpaged(statement, ()).await).map_err(|error| {
                DatabaseError::statement(options, &format!("empty {table}"), error)
            })?;
        }
        Ok(())
    }
}

async fn identify(connection: &Connection) -> Result<Product> {
    let version = async |cql| first::<String>(connection, "read the version", cql, ()).await;
    // ScyllaDB gives the version of an old Cassandra in `system.local`, and its own here.
    let own = match version("SELECT version FROM system.versions").await {
        Err(error @ DatabaseError::Unreachable(_)) => return Err(error),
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
        DatabaseError::Incompatible(format!(
            "cannot {task} in {}: {cause}",
            connection.options.server()
        ))
    };
    let answer = (connection.session().query_unpaged(idempotent(cql), values).await)
        .map_err(|error| DatabaseError::statement(&connection.options, task, error))?;
    let rows = answer.into_rows_result().map_err(|cause| unexpected(&cause))?;
    Ok(rows.maybe_first_row::<(T,)>().map_err(|cause| unexpected(&cause))?.map(|(value,)| value))
}
