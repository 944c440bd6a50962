//! All rows as they are at one moment, while commits go on.

use std::{mem::take, sync::Arc};

use tidings_schema::{format::Unreadable, row::Row, tables::Table};
use tokio::sync::mpsc;

use super::{
    Shared,
    codec::{self, Span},
    damage::SALVAGE,
    generations::Fault,
    recent::merge,
};
use crate::{Error, Result};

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
    let fault = Fault::default();
    // Under the lock no row leaves the layers, and a scan keeps the files that it began with.
    let layers = shared.layers.read();
    let scan = |table: &Table| shared.trees.of(*table).scan(&everything, false, &fault);
    let settled: Vec<_> = tables.iter().map(scan).collect();
    let recent = layers.clone();
    drop(layers);

    let (mut page, mut bytes) = (Vec::new(), 0);
    for (&table, settled) in tables.iter().zip(settled) {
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
        match fault.take() {
            Some(cause) if shared.notice(table, &cause) => return Err(damaged(table)),
            Some(cause) => return Err(shared.failed("read", &cause)),
            None => {}
        }
    }
    drop(pages.blocking_send(page));
    Ok(())
}

fn damaged(table: Table) -> Error {
    Error::Unavailable(format!(
        "a file of the table `{}` is damaged, and `tidings health` names it; stop the server, then {SALVAGE}",
        table.shape().name
    ))
}
