//! Checks a stopped server's data folder, and hands over all rows that can be saved from it.

use serde::Serialize;
use tidings_schema::{
    mending::{LostMessages, Mending},
    row::Row,
    tables::Table,
};

use crate::{Damage, Inspection};

#[derive(Serialize)]
pub struct Report {
    /// Those that can be read.
    pub rows: u64,
    pub damage: Vec<Damage>,
    /// As far as the rest of the data tells.
    pub lost_messages: Vec<LostMessages>,
}

/// A later row replaces an earlier one, as in a backup.
pub fn salvage<E>(
    folder: &mut Inspection,
    now_ms: u64,
    mut save: impl FnMut(Row) -> Result<(), E>,
) -> Result<Report, E> {
    let (mut mending, mut rows) = (Mending::default(), 0);
    for &table in Table::ALL {
        folder.rows(table, now_ms, |row| {
            rows += 1;
            mending.observe(&row);
            save(row)
        })?;
        folder.verify(table);
    }
    let lost_messages = mending.lost_messages();
    let stand_ins = lost_messages.iter().flat_map(LostMessages::stand_ins);
    stand_ins.chain(mending.missing_rows(rand::random(), now_ms)).try_for_each(&mut save)?;
    if !folder.damage().is_empty() {
        for table in Mending::HEADS {
            folder.rows(table, now_ms, |row| mending.raise(&row).map_or(Ok(()), &mut save))?;
        }
    }
    Ok(Report { rows, damage: folder.damage().to_vec(), lost_messages })
}
