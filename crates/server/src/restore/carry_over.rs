//! Saves the bans, revocations and erasures that a restore carries over into the restored keyspace.
//!
//! A restore empties the keyspace before it fills it. These records wait in the table `dataset`,
//! which is not emptied, so that the next attempt still has them if this one is interrupted.

use tidings_idgen::Clock;

use tidings_schema::{
    DataId,
    carry_over::ReplacedData,
    row::Row,
    tables::{self, Table},
};
use tidings_store::{Result, Store, UnlessUnreadable};

/// `old_data` is a second store on the keyspace, whose reads this can restrict.
///
/// Call this only while the keyspace is marked as being restored, since no backup may hold these rows.
pub async fn save(old_data: &Store, store: &Store, clock: Clock) -> Result<ReplacedData> {
    if let Some(old) = ReplacedData::from_rows(&saved_rows(old_data).await?) {
        return Ok(old);
    }
    let mut old = ReplacedData::default();
    // Nodes ignore late writes from a node that an earlier restore fenced off, so this read does too.
    let fence = store.fence().await.unless_unreadable()?.unwrap_or_default();
    old_data.backend().ignore_rows_before(fence.oldest_stamp);
    let unread = old_data.read_whole(ReplacedData::TABLES, |row| old.note(&row)).await;
    old_data.backend().ignore_rows_before(0);
    old.unread.extend(unread?);
    for row in old.to_rows() {
        store.write(&[row], clock.now_ms()).await?;
    }
    Ok(old)
}

/// The data that a restore replaces, even if an interrupted one has emptied the keyspace.
pub async fn replaced(old_data: &Store, store: &Store) -> Result<Option<DataId>> {
    Ok(match ReplacedData::from_rows(&saved_rows(old_data).await?) {
        Some(old) => old.id(),
        None => {
            store.get(tables::dataset()).await.unless_unreadable()?.flatten().map(|one| one.id())
        }
    })
}

pub async fn discard(old_data: &Store, store: &Store, clock: Clock) -> Result<()> {
    for row in saved_rows(old_data).await? {
        store.write(&[Row { value: None, ..row }], clock.now_ms()).await?;
    }
    Ok(())
}

/// The rows are in key order, so `discard` first deletes the summary, without which the rest is ignored.
async fn saved_rows(old_data: &Store) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    old_data.read_whole(&[Table::Dataset], |row| rows.push(row)).await?;
    rows.retain(|row| ReplacedData::is_kept(&row.key));
    rows.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(rows)
}
