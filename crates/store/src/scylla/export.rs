//! Reads of whole tables.

use std::ops::ControlFlow;

use scylla::{client::session::Session, response::PagingState};
use tidings_schema::{
    format::Unreadable,
    row::Row,
    tables::{Table, is_backed_up},
};
use tokio::sync::mpsc;

use super::{
    client::Scylla, damage::ReadError, ring::Entry, statements::idempotent, table_scan::Position,
};
use crate::Result;

const PAGE_ROWS: u16 = 500;

impl Scylla {
    pub(super) async fn export_table(
        &self,
        session: &Session,
        table: Table,
        pages: &mpsc::Sender<Vec<Row>>,
    ) -> Result<()> {
        let (statement, mut paging, mut position) = (
            idempotent(&self.select_entries(table)).with_page_size(PAGE_ROWS.into()),
            PagingState::start(),
            Position::START,
        );
        while !pages.is_closed() {
            let read = || session.query_single_page(statement.clone(), (), paging.clone());
            let (page, next) = match self.read(session, table, read).await {
                Err(ReadError::Tombstones) => {
                    return self.export_past_tombstones(session, table, position, pages).await;
                }
                page => page?,
            };
            let entries = self.entries(table, page)?;
            position = entries.last().map_or(position, Position::after);
            send(entries, pages).await?;
            match next.into_paging_control_flow() {
                ControlFlow::Continue(next) => paging = next,
                ControlFlow::Break(()) => break,
            }
        }
        Ok(())
    }

    /// The driver's paging cannot step over tombstones, so the rest of the table is read without it.
    async fn export_past_tombstones(
        &self,
        session: &Session,
        table: Table,
        position: Position,
        pages: &mpsc::Sender<Vec<Row>>,
    ) -> Result<()> {
        let mut next = Some(position);
        while let Some(position) = next.filter(|_| !pages.is_closed()) {
            let entries;
            (entries, next) = self.read_from(session, table, &position, PAGE_ROWS.into()).await?;
            send(entries, pages).await?;
        }
        Ok(())
    }
}

async fn send(entries: Vec<Entry>, pages: &mpsc::Sender<Vec<Row>>) -> Result<()> {
    let current = entries.into_iter().filter(|entry| !entry.is_ignored);
    let rows: Option<Vec<Row>> = current.map(|entry| entry.row).collect();
    let mut rows = rows.ok_or(Unreadable::Damaged)?;
    rows.retain(|row| is_backed_up(&row.key));
    drop(pages.send(rows).await);
    Ok(())
}
