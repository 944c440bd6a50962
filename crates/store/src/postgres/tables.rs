//! The SQL that defines a keyspace. It follows from the catalog, so a new table needs none of its own.

use tidings_schema::{
    migrations::Migration,
    tables::{Stage, Table},
};

use super::{server::STARTED, trust::OTHER_SERVER};

/// An app's own tables are likely to include one called `migrations`.
pub const MIGRATIONS: &str = "tidings_migrations";

/// A keyspace's name in SQL. It is quoted, so that it may be a reserved word.
#[derive(Clone)]
pub struct Schema(String);

impl Schema {
    /// The name must have passed [`Keyspace::check_name`](crate::database::Keyspace::check_name).
    pub fn new(keyspace: &str) -> Self {
        Self(format!("\"{keyspace}\""))
    }

    pub fn object(&self, name: &str) -> String {
        format!("{}.\"{name}\"", self.0)
    }

    pub fn table(&self, table: Table) -> String {
        self.object(table.shape().name)
    }

    pub fn create(&self) -> String {
        format!("CREATE SCHEMA {};", self.0)
    }

    /// What a new keyspace needs beside its tables of rows.
    pub fn create_base(&self) -> String {
        format!(
            "CREATE TABLE {} (version int PRIMARY KEY, name text NOT NULL, \
             oldest_compatible int NOT NULL, applied_at timestamptz NOT NULL DEFAULT now());
             CREATE FUNCTION {}(started bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
             BEGIN
                 IF started <> {STARTED} THEN
                     RAISE 'Tidings has yet to check this server for lost commits' USING ERRCODE = '{OTHER_SERVER}';
                 END IF;
                 RETURN true;
             END $$;",
            self.object(MIGRATIONS),
            self.object("check_server"),
        )
    }

    /// A deleted row stays as a tombstone, with no record, so that a late write cannot bring it back.
    /// `drop_at` is when a tombstone or an expiring row can be removed.
    pub fn create_table(&self, table: Table) -> String {
        // With room in its page, an overwritten row needs no new entry in an index, and no vacuum.
        let fillfactor = match table.shape().stage {
            Stage::Guard | Stage::Content => 100,
            Stage::State => 80,
            Stage::Checkpoint => 10,
        };
        let table = self.table(table);
        format!(
            "CREATE TABLE {table} (stamp bigint NOT NULL, expires_at bigint, drop_at bigint, \
             key bytea PRIMARY KEY, record bytea) WITH (fillfactor = {fillfactor}, \
             autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 1000);
             CREATE INDEX ON {table} (drop_at) WHERE drop_at IS NOT NULL;"
        )
    }

    pub fn record(&self, Migration { version, name, oldest_compatible, .. }: &Migration) -> String {
        format!(
            "INSERT INTO {} VALUES ({version}, '{name}', {oldest_compatible});",
            self.object(MIGRATIONS)
        )
    }
}
