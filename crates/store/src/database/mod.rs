//! What the databases of a cluster have in common, apart from being a [`Backend`](crate::Backend).

mod error;
mod keyspace;
mod tls;

use async_trait::async_trait;
use tidings_idgen::Clock;
use tidings_schema::{DatabaseTimeline, migrations::Migration, tables::Table};

pub use self::error::DatabaseError;
pub(crate) use self::{
    keyspace::{Applied, Keyspace},
    tls::TlsFiles,
};
use crate::Store;

type Result<T> = std::result::Result<T, DatabaseError>;

/// What a database needs of its cluster in order to check a server after a failover.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// Gives a store the commits that it lacks.
    async fn catch_up(&self, store: Store) -> std::result::Result<(), Rejection>;

    /// What the other live nodes have announced.
    fn timelines(&self) -> Vec<DatabaseTimeline>;

    fn own_timeline(&self) -> Option<DatabaseTimeline>;

    fn announce_timeline(&self, timeline: Option<DatabaseTimeline>);
}

/// Why a server cannot be used.
pub enum Rejection {
    /// Trying again later may work.
    Unavailable(String),
    Unfit(String),
}

/// A connected database whose keyspace may be absent or out of date.
#[async_trait]
pub trait Database: Send + Sync {
    /// What `migrate` would apply. Fails if a newer build has migrated the keyspace beyond what this
    /// one can run on. Changes nothing.
    async fn pending(&self) -> Result<&'static [Migration]>;

    /// Fails if the keyspace has any migration that this build does not know. A restore checks this,
    /// since it could not empty that migration's tables.
    async fn check_not_newer(&self) -> Result<()>;

    /// Creates the keyspace if it is absent, applies what is pending and returns that. It can be
    /// repeated after an interruption, but two must not run at once.
    async fn migrate(&self) -> Result<&'static [Migration]>;

    /// Fails if a migration is pending. Rows expire by `clock`.
    async fn open(&self, clock: Clock) -> Result<Store>;

    /// Empties every table but `dataset`, which can meanwhile say that the data is not whole.
    async fn truncate(&self) -> Result<()>;

    /// A database that fails over to a replica can lose acknowledged writes. This mends such a loss
    /// before a node starts, or fails.
    async fn verify_server(&self, _cluster: &dyn Cluster, _clock: Clock) -> Result<()> {
        Ok(())
    }

    /// Does the same whenever the server changes. The stores refuse every call meanwhile.
    async fn follow_failovers(&self, _cluster: &dyn Cluster, _clock: Clock) {}
}

/// A consumer's row points at its failed webhooks, and neither is in the journals. Reading those
/// last makes sure that a backup has every row that is pointed at.
pub(crate) fn export_order() -> impl Iterator<Item = Table> {
    let others = Table::ALL.iter().copied().filter(|table| *table != Table::WebhookJobs);
    others.chain([Table::WebhookJobs])
}

/// The tables that [`Database::truncate`] empties.
pub(crate) fn truncated_tables() -> impl Iterator<Item = Table> {
    Table::ALL.iter().copied().filter(|table| *table != Table::Dataset)
}
