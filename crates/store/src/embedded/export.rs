//! Exports a snapshot of all rows while commits continue.

use std::{mem::take, sync::Arc};

use tidings_schema::{format::Unreadable, row::Row, tables::Table};
use tokio::sync::mpsc;

use super::{codec, damage::REMEDY, engine::Engine, generations::ScanError, merge::merge};
use crate::{Error, Result, raw_key::Span};

const PAGE_BYTES: usize = 1 << 20;

/// Runs on a blocking thread, since it waits for the receiver of the pages.
pub async fn export(engine: &Arc<Engine>, pages: mpsc::Sender<Vec<Row>>) -> Result<()> {
    let own = engine.clone();
    let exported = tokio::task::spawn_blocking(move || send(&own, &pages)).await;
    exported.map_err(|cause| engine.unavailable("read", &cause))?
}

fn send(engine: &Engine, pages: &mpsc::Sender<Vec<Row>>) -> Result<()> {
    let (everything, now_ms) = (Span::of_owners(None), engine.clock.now_ms());
    let scan_error = ScanError::default();
    // This is a snapshot: no row leaves the memtables under the lock, and a scan keeps the files
    // that it began with.
    let memtables = engine.memtables.read();
    let scan = |table: &Table| engine.trees.of(*table).scan(&everything, false, &scan_error);
    let flushed: Vec<_> = Table::ALL.iter().map(scan).collect();
    let unflushed = memtables.clone();
    drop(memtables);

    let (mut page, mut bytes) = (Vec::new(), 0);
    for (&table, flushed) in Table::ALL.iter().zip(flushed) {
        for (key, stored) in merge(unflushed.rows(table, &everything, false), flushed, false) {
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
        match scan_error.take() {
            Some(cause) if engine.report_if_damage(table, &cause) => return Err(damaged(table)),
            Some(cause) => return Err(engine.unavailable("read", &cause)),
            None => {}
        }
    }
    drop(pages.blocking_send(page));
    Ok(())
}

fn damaged(table: Table) -> Error {
    Error::Unavailable(format!(
        "a file of the table `{}` is damaged, and `tidings health` names it; stop the server, then {REMEDY}",
        table.shape().name
    ))
}
