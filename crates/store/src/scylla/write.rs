//! Writes, stage by stage and partition by partition.

use futures_util::{StreamExt, TryStreamExt, stream};
use scylla::{
    client::session::Session,
    statement::{
        batch::{Batch, BatchType},
        prepared::PreparedStatement,
    },
};
use tidings_schema::row::Row;

use super::{
    cell::{self, Cell},
    client::{REQUESTS_PER_CALL, Scylla},
};
use crate::Result;

/// A batch holds one partition, so it is one mutation, which should stay small.
const BATCH_BYTES: usize = 64 << 10;
/// The overhead that is counted for each row. It keeps a batch to 256 rows.
const ROW_BYTES: usize = 256;

impl Scylla {
    pub(super) async fn write(&self, session: &Session, rows: &[&Row], stamp: i64) -> Result<()> {
        let mut rows = rows.to_vec();
        rows.sort_unstable_by_key(|&row| (row.stage(), &row.key.partition));
        for stage in rows.chunk_by(|a, b| a.stage() == b.stage()) {
            let batches = batches(stage);
            stream::iter(0..batches.len())
                .map(|batch| self.write_batch(session, batches[batch], stamp))
                .buffer_unordered(REQUESTS_PER_CALL)
                .try_collect::<()>()
                .await?;
        }
        Ok(())
    }

    async fn write_batch(&self, session: &Session, rows: &[&Row], stamp: i64) -> Result<()> {
        let now_ms = self.clock.now_ms();
        if let [row] = rows {
            let (statement, cells) = self.bind(row, stamp, now_ms);
            return self.request(session.execute_unpaged(statement, cells)).await.map(drop);
        }
        let mut batch = Batch::new(BatchType::Unlogged);
        batch.set_is_idempotent(true);
        let mut values = Vec::with_capacity(rows.len());
        for row in rows {
            let (statement, cells) = self.bind(row, stamp, now_ms);
            batch.append_statement(statement.clone());
            values.push(cells);
        }
        self.request(session.batch(&batch, values)).await.map(drop)
    }

    /// A row that has already expired is written as a deletion, so that it still hides an older
    /// value.
    fn bind<'a>(
        &self,
        row: &'a Row,
        stamp: i64,
        now_ms: u64,
    ) -> (&PreparedStatement, Vec<Cell<'a>>) {
        let statements = self.statements.of(row.key.partition.table);
        let mut cells = Vec::with_capacity(6);
        cells.push(Cell::BigInt(stamp));
        let statement = match row.value.as_ref().zip(cell::ttl(row.expires_at, now_ms)) {
            Some((record, ttl)) => {
                cells.extend([Cell::Int(ttl), Cell::Bytes(record)]);
                &statements.put
            }
            None => &statements.delete,
        };
        cells.extend(cell::partition(&row.key.partition).chain(Cell::of(&row.key.item)));
        (statement, cells)
    }
}

/// Cuts sorted rows where the partition changes or a batch is full. A larger row goes alone.
fn batches<'a>(rows: &'a [&'a Row]) -> Vec<&'a [&'a Row]> {
    let (mut batches, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (at, row) in rows.iter().enumerate() {
        let size = ROW_BYTES + row.value.as_ref().map_or(0, |value| value.len());
        let fits = row.key.partition == rows[start].key.partition && bytes + size <= BATCH_BYTES;
        if !fits && at > start {
            batches.push(&rows[start..at]);
            (start, bytes) = (at, 0);
        }
        bytes += size;
    }
    batches.extend((start < rows.len()).then(|| &rows[start..]));
    batches
}

#[cfg(test)]
mod tests {
    use tidings_schema::{
        row::{Key, Part, PartitionKey},
        tables::Table,
    };

    use super::*;

    #[test]
    fn a_batch_has_one_partition_and_a_bounded_size() {
        let row = |bucket, bytes| Row {
            key: Key {
                partition: PartitionKey { table: Table::Messages, owner: Part::None, bucket },
                item: Part::None,
            },
            value: Some(vec![0; bytes].into()),
            expires_at: None,
        };
        let (huge, empty, large) = (row(0, 100_000), row(0, 0), row(1, 30_000));
        let rows = [vec![&huge], vec![&empty; 300], vec![&large; 3]].concat();
        let lengths: Vec<_> = batches(&rows).iter().map(|batch| batch.len()).collect();
        assert_eq!(lengths, [1, 256, 44, 2, 1]);
    }
}
