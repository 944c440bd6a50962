//! What the databases of a cluster have in common, apart from being a [`Backend`](crate::Backend).

mod error;
mod keyspace;
mod tls;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tidings_idgen::Clock;
use tidings_schema::{migrations::Migration, tables::Table};

pub use self::error::DatabaseError;
pub(crate) use self::{
    keyspace::{Applied, Keyspace},
    tls::TlsFiles,
};
use crate::Store;

type Result<T> = std::result::Result<T, DatabaseError>;

/// Gives a store the commits that it lacks, or says why it cannot.
pub type CatchUp =
    dyn Fn(Store) -> BoxFuture<'static, std::result::Result<(), String>> + Send + Sync;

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

    /// A database that fails over to a replica can lose acknowledged writes. Its stores then refuse
    /// every call until `catch_up` has succeeded on the new server. This runs that, for as long as
    /// it can be needed.
    async fn follow_failovers(&self, _clock: Clock, _catch_up: &CatchUp) {}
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
