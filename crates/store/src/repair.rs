//! Checks a stopped server's data folder, and produces a consistent copy of all rows that can be
//! saved.

use std::collections::BTreeSet;

use serde::Serialize;
use tidings_protocol::{ReachableBy, UserId, Visibility};
use tidings_schema::{
    format::decode,
    history_change::HistoryChange,
    record::Settings,
    repair::{HistoryRepair, LostMessages, MemberRepair, Rebuilt, Repaired},
    row::{Item, Row},
    tables::{self, Table},
};

use crate::{Damage, Inspection};

#[derive(Default, Serialize)]
pub struct CheckReport {
    /// The number of rows that can be read.
    pub rows: u64,
    pub damage: Vec<Damage>,
    /// The lost messages that the remaining data shows to have existed.
    pub lost_messages: Vec<LostMessages>,
    pub rebuilt: Vec<Rebuilt>,
    /// The users whose privacy settings may be lost, and are now the strictest.
    pub hidden_users: BTreeSet<UserId>,
    /// The tables whose files have lost rows.
    pub tables: Vec<&'static str>,
}

impl CheckReport {
    pub fn is_whole(&self) -> bool {
        self.damage.is_empty() && self.lost_messages.is_empty()
    }
}

/// Passes each readable row to `save`, and then the rows that repair any damage. A later row
/// replaces an earlier one, as in a backup.
pub fn check_and_repair<E>(
    folder: &mut Inspection,
    now_ms: u64,
    mut save: impl FnMut(Row) -> Result<(), E>,
) -> Result<CheckReport, E> {
    let (mut histories, mut report) = (HistoryRepair::default(), CheckReport::default());
    for &table in Table::ALL {
        folder.rows(table, now_ms, |row| {
            report.rows += 1;
            histories.observe(&row);
            save(row)
        })?;
        folder.verify(table);
        report.tables.extend(folder.has_gaps(table).then_some(table.shape().name));
    }
    (report.damage, report.lost_messages) = (folder.damage().to_vec(), histories.lost_messages());
    if !report.is_whole() {
        repair(folder, &histories, &mut report, now_ms, save)?;
    }
    Ok(report)
}

fn repair<E>(
    folder: &mut Inspection,
    histories: &HistoryRepair,
    report: &mut CheckReport,
    now_ms: u64,
    mut save: impl FnMut(Row) -> Result<(), E>,
) -> Result<(), E> {
    let placeholders = report.lost_messages.iter().flat_map(LostMessages::placeholders);
    let dataset = tables::dataset().put(&histories.dataset(rand::random(), now_ms));
    placeholders.chain(histories.missing_heads()).chain([dataset]).try_for_each(&mut save)?;

    let mut members = MemberRepair::default();
    for table in MemberRepair::TABLES {
        folder.rows(table, now_ms, |row| {
            members.observe(&row);
            histories.raise_head(&row).map_or(Ok(()), &mut save)
        })?;
    }

    if folder.has_gaps(Table::Settings) {
        let mut users: BTreeSet<UserId> = members.users().cloned().collect();
        folder.rows(Table::LastSeen, now_ms, |row| {
            users.extend(UserId::from_part(row.key.partition.owner));
            Ok(())
        })?;
        users.retain(|user| folder.is_in_gap(&tables::settings(user).key));
        let strictest = Settings {
            presence: Visibility::Nobody,
            hides_reading: true,
            reachable_by: ReachableBy::Contacts,
            hides_previews: true,
            quiet_until: 0,
            quiet_ended: 0,
        };
        users.iter().try_for_each(|user| save(tables::settings(user).put(&strictest)))?;
        report.hidden_users = users;
    }

    // Without this index, an erasure would leave its user's name in histories.
    if folder.has_gaps(Table::NamedIn) {
        folder.rows(Table::HistoryChanges, now_ms, |row| {
            let change = row.value.and_then(|value| decode::<HistoryChange>(&value).ok());
            let found = change.as_ref().zip(Item::from_part(row.key.partition.owner));
            found.into_iter().flat_map(|(change, id)| change.index_rows(id)).try_for_each(&mut save)
        })?;
    }

    let Repaired { rows, rebuilt } = members.repair(histories, &|key| folder.is_in_gap(key));
    report.rebuilt = rebuilt;
    rows.into_iter().try_for_each(save)
}
