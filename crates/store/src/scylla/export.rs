//! Reads of whole tables.

use std::ops::ControlFlow;

use scylla::{client::session::Session, deserialize::row::ColumnIterator, response::PagingState};
use tidings_schema::{
    format::Unreadable,
    row::{Key, Part, PartType, PartitionKey, Row},
    tables::{Buckets, Shape, Table, is_backed_up},
};
use tokio::sync::mpsc;

use super::{client::Scylla, statements::idempotent};
use crate::{Error, Result};

const PAGE_ROWS: i32 = 500;

impl Scylla {
    /// Calls `each` with every readable row of these tables, for a restore, and describes each
    /// table that is damaged. An outage is an error instead, since a later attempt can succeed.
    pub async fn read_old(
        &self,
        tables: &[Table],
        mut each: impl FnMut(Row),
    ) -> Result<Vec<String>> {
        let (session, mut unreadable) = (self.session()?, Vec::new());
        for &table in tables {
            let (pages, mut received) = mpsc::channel::<Vec<Row>>(1);
            let export = async {
                let pages = pages;
                self.export_table(&session, table, &pages).await
            };
            let consume = async {
                while let Some(rows) = received.recv().await {
                    rows.into_iter().for_each(&mut each);
                }
            };
            match tokio::join!(export, consume).0 {
                Err(Error::Unreadable(cause)) => {
                    unreadable.push(format!("in the table {}, {cause}", table.shape().name));
                }
                outcome => outcome?,
            }
        }
        Ok(unreadable)
    }

    pub(super) async fn export_table(
        &self,
        session: &Session,
        table: Table,
        pages: &mpsc::Sender<Vec<Row>>,
    ) -> Result<()> {
        let Shape { name, owner, buckets, item, .. } = table.shape();
        let mut columns = vec!["WRITETIME(record)", "record", "TTL(record)", owner.name];
        columns.extend((*buckets != Buckets::None).then_some("bucket"));
        columns.extend((item.r#type != PartType::None).then_some(item.name));
        let cql = format!(
            "SELECT {} FROM {}.{name}",
            columns.join(", "),
            self.connection.options.keyspace_in_cql()
        );
        let (statement, mut paging) =
            (idempotent(&cql).with_page_size(PAGE_ROWS), PagingState::start());
        while !pages.is_closed() {
            let read = || session.query_single_page(statement.clone(), (), paging.clone());
            let (page, next) = self.read(session, table, read).await?;
            let (page, now_ms) =
                (page.into_rows_result().map_err(|cause| self.failed(cause))?, self.clock.now_ms());
            let rows = page.rows::<ColumnIterator>().map_err(|cause| self.failed(cause))?;
            let current = rows.filter_map(|mut columns| {
                (!columns.as_mut().is_ok_and(|columns| self.is_too_old(columns))).then_some(columns)
            });
            let rows: Option<_> =
                current.map(|columns| parse(table, columns.ok()?, now_ms)).collect();
            let mut rows: Vec<Row> = rows.ok_or(Unreadable::Damaged)?;
            rows.retain(|row| is_backed_up(&row.key));
            drop(pages.send(rows).await);
            match next.into_paging_control_flow() {
                ControlFlow::Continue(next) => paging = next,
                ControlFlow::Break(()) => break,
            }
        }
        Ok(())
    }
}

pub(super) fn parse(table: Table, mut columns: ColumnIterator, now_ms: u64) -> Option<Row> {
    let (shape, mut next) = (table.shape(), || columns.next()?.ok()?.slice);
    let int = |bytes: &[u8]| Some(u32::from_be_bytes(bytes.try_into().ok()?));
    let value = next()?.to_bytes();
    let expires_at =
        next().and_then(|ttl| int(ttl.as_slice())).map(|ttl| now_ms + u64::from(ttl) * 1000);
    let owner = shape.owner.r#type.read(next()?.as_slice())?;
    let bucket = if shape.buckets == Buckets::None { 0 } else { int(next()?.as_slice())? };
    let item = next().map_or(Some(Part::None), |item| shape.item.r#type.read(item.as_slice()))?;
    Some(Row {
        key: Key { partition: PartitionKey { table, owner, bucket }, item },
        value: Some(value),
        expires_at,
    })
}
