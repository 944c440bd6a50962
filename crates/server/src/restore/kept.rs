//! A restore empties a keyspace before it fills it. What it carries over is meanwhile kept in the
//! table `dataset`, for the next attempt if this one is interrupted.

use tidings_idgen::Clock;
use tidings_schema::{carry_over::ReplacedData, row::Row, tables::Table};
use tidings_store::{Backend, Result, Scylla, Store, UnlessUnreadable};

/// Only while the keyspace is marked as being restored, since no backup may hold these rows.
pub async fn keep(database: &Scylla, store: &Store, clock: Clock) -> Result<ReplacedData> {
    if let Some(old) = ReplacedData::from_rows(&kept_rows(database).await?) {
        return Ok(old);
    }
    let mut old = ReplacedData::default();
    // What the nodes ignored, as written by one that an earlier restore shut out, is not carried over.
    let fence = store.fence().await.unless_unreadable()?.unwrap_or_default();
    database.ignore_rows_before(fence.oldest_stamp);
    let unread = database.read_old(ReplacedData::TABLES, |row| old.note(&row)).await;
    database.ignore_rows_before(0);
    old.unread.extend(unread?);
    for row in old.to_rows() {
        store.write(&[row], clock.now_ms()).await?;
    }
    Ok(old)
}

pub async fn discard(database: &Scylla, store: &Store, clock: Clock) -> Result<()> {
    for row in kept_rows(database).await? {
        store.write(&[Row { value: None, ..row }], clock.now_ms()).await?;
    }
    Ok(())
}

/// In key order, so the row that makes the others count comes first.
async fn kept_rows(database: &Scylla) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    database.read_old(&[Table::Dataset], |row| rows.push(row)).await?;
    rows.retain(|row| ReplacedData::is_kept(&row.key));
    rows.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(rows)
}
