//! All rows as they are at one moment, while commits go on.

use std::{mem::take, sync::Arc};

use tidings_schema::{format::Unreadable, row::Row, tables::Table};
use tokio::sync::mpsc;

use super::{
    Shared,
    codec::{self, Span},
    recent::merge,
};
use crate::Result;

const PAGE_BYTES: usize = 1 << 20;

/// In a thread of its own, since it waits for whoever takes the pages.
pub async fn export(
    shared: &Arc<Shared>,
    tables: Vec<Table>,
    pages: mpsc::Sender<Vec<Row>>,
) -> Result<()> {
    let own = shared.clone();
    let exported = tokio::task::spawn_blocking(move || send(&own, &tables, &pages)).await;
    exported.map_err(|cause| shared.failed("read", &cause))?
}

fn send(shared: &Shared, tables: &[Table], pages: &mpsc::Sender<Vec<Row>>) -> Result<()> {
    let (everything, now_ms) = (Span::of_owners(None), shared.clock.now_ms());
    // Under the lock no row leaves the layers, and a scan keeps the files that it began with.
    let layers = shared.layers.read();
    let settled: Vec<_> =
        tables.iter().map(|table| shared.trees.scan(*table, &everything, false)).collect();
    let recent = layers.clone();
    drop(layers);

    let (mut page, mut bytes) = (Vec::new(), 0);
    for (&table, settled) in tables.iter().zip(settled) {
        let mut fault = None;
        let settled = settled.map_while(|row| row.map_err(|cause| fault = Some(cause)).ok());
        for (key, stored) in merge(recent.rows(table, &everything, false), settled, false) {
            let Some(stored) = stored.filter(|stored| !codec::has_expired(stored, now_ms)) else {
                continue;
            };
            bytes += key.len() + stored.len();
            page.push(codec::row(table, &key, stored).ok_or(Unreadable::Damaged)?);
            if bytes >= PAGE_BYTES {
                bytes = 0;
                if pages.blocking_send(take(&mut page)).is_err() {
                    return Ok(());
                }
            }
        }
        fault.map_or(Ok(()), |cause| Err(shared.failed("read", &cause)))?;
    }
    drop(pages.blocking_send(page));
    Ok(())
}
