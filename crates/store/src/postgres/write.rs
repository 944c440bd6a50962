//! Writes all of a commit's rows in one statement.

use std::collections::BTreeMap;

use tidings_schema::{row::Row, tables::Table};
use tokio_postgres::types::Type;

use super::{
    client::Postgres,
    statement::{Statement, bigint},
};
use crate::{Result, raw_key};

/// A tombstone, or a row that has expired, still hides a write that comes this much later.
const LATE_WRITE_MS: u64 = 24 * 60 * 60 * 1000;

impl Postgres {
    pub(super) async fn write(&self, rows: &[&Row], stamp: u64) -> Result<()> {
        // All writers lock rows in this one order, so they cannot deadlock.
        let mut tables = BTreeMap::<Table, BTreeMap<_, &Row>>::new();
        for row in rows {
            let key = raw_key::key(&row.key.partition, &row.key.item).into_vec();
            tables.entry(row.key.partition.table).or_default().insert(key, row);
        }
        let mut statement = Statement::default();
        let kept_until = statement.bind_number(stamp / 1000 + LATE_WRITE_MS);
        let stamp = statement.bind_number(stamp);
        for (at, (table, rows)) in tables.into_iter().enumerate() {
            let records = rows.values().map(|row| row.value.as_deref().map(<[u8]>::to_vec));
            let records = statement.bind(Vec::from_iter(records), Type::BYTEA_ARRAY);
            let expiries =
                rows.values().map(|row| row.value.as_ref().and(row.expires_at).map(bigint));
            let expiries = statement.bind(Vec::from_iter(expiries), Type::INT8_ARRAY);
            let keys = statement.bind(Vec::from_iter(rows.into_keys()), Type::BYTEA_ARRAY);
            statement.push(format_args!(
                "{} write_{at} AS (INSERT INTO {} AS stored (key, record, expires_at, stamp, drop_at) \
                 SELECT *, {stamp}, CASE WHEN record IS NULL OR expires_at IS NOT NULL \
                 THEN greatest(expires_at, {kept_until}) END \
                 FROM unnest({keys}, {records}, {expiries}) AS given (key, record, expires_at) \
                 ON CONFLICT (key) DO UPDATE SET record = excluded.record, \
                 expires_at = excluded.expires_at, stamp = excluded.stamp, drop_at = excluded.drop_at \
                 WHERE stored.stamp <= excluded.stamp)",
                if at == 0 { "WITH" } else { "," },
                self.shared.schema.table(table),
            ));
        }
        // The setting is for this transaction alone, since a pooler may lend the session to others.
        statement.push(format_args!(
            " SELECT CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') \
             THEN set_config('synchronous_commit', 'on', true) END"
        ));
        self.run(statement).await.map(drop)
    }
}
