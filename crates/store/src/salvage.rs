//! Checks a stopped server's data folder, and hands over all rows that can be saved from it.

use std::collections::BTreeSet;

use serde::Serialize;
use tidings_protocol::{UserId, Visibility};
use tidings_schema::{
    mending::{LostMessages, Mended, Mending, Rebuilt, Rosters},
    record::Settings,
    row::{Item, Row},
    tables::{self, Table},
};

use crate::{Damage, Inspection};

#[derive(Default, Serialize)]
pub struct Report {
    /// Those that can be read.
    pub rows: u64,
    pub damage: Vec<Damage>,
    /// As far as the rest of the data tells.
    pub lost_messages: Vec<LostMessages>,
    pub rebuilt: Vec<Rebuilt>,
    /// The users whose privacy settings may be lost, and are now the strictest.
    pub hidden_users: BTreeSet<UserId>,
    /// The tables that have lost rows of their files.
    pub tables: Vec<&'static str>,
}

impl Report {
    pub fn is_whole(&self) -> bool {
        self.damage.is_empty() && self.lost_messages.is_empty()
    }
}

/// A later row replaces an earlier one, as in a backup.
pub fn salvage<E>(
    folder: &mut Inspection,
    now_ms: u64,
    mut save: impl FnMut(Row) -> Result<(), E>,
) -> Result<Report, E> {
    let (mut mending, mut report) = (Mending::default(), Report::default());
    for &table in Table::ALL {
        folder.rows(table, now_ms, |row| {
            report.rows += 1;
            mending.observe(&row);
            save(row)
        })?;
        folder.verify(table);
        report.tables.extend(folder.has_gaps(table).then_some(table.shape().name));
    }
    (report.damage, report.lost_messages) = (folder.damage().to_vec(), mending.lost_messages());
    if !report.is_whole() {
        mend(folder, &mending, &mut report, now_ms, save)?;
    }
    Ok(report)
}

fn mend<E>(
    folder: &mut Inspection,
    mending: &Mending,
    report: &mut Report,
    now_ms: u64,
    mut save: impl FnMut(Row) -> Result<(), E>,
) -> Result<(), E> {
    let stand_ins = report.lost_messages.iter().flat_map(LostMessages::stand_ins);
    let dataset = tables::dataset().put(&mending.dataset(rand::random(), now_ms));
    stand_ins.chain(mending.missing_heads()).chain([dataset]).try_for_each(&mut save)?;

    let mut rosters = Rosters::default();
    for table in Rosters::TABLES {
        folder.rows(table, now_ms, |row| {
            rosters.observe(&row);
            mending.raise(&row).map_or(Ok(()), &mut save)
        })?;
    }

    if folder.has_gaps(Table::Settings) {
        let mut users: BTreeSet<UserId> = rosters.users().cloned().collect();
        folder.rows(Table::LastSeen, now_ms, |row| {
            users.extend(UserId::from_part(row.key.partition.owner));
            Ok(())
        })?;
        users.retain(|user| folder.is_in_gap(&tables::settings(user).key));
        let strictest = Settings { presence: Visibility::Nobody, hides_reading: true };
        users.iter().try_for_each(|user| save(tables::settings(user).put(&strictest)))?;
        report.hidden_users = users;
    }

    let Mended { rows, rebuilt } = rosters.mend(mending, &|key| folder.is_in_gap(key));
    report.rebuilt = rebuilt;
    rows.into_iter().try_for_each(save)
}
