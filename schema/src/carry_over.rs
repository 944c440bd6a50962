//! What a restore carries over from the data that it replaces: bans, revocations and erasures, and
//! which devices still get push notifications.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use crate::{
    Checkpoint, DataId, Dataset,
    access::Access,
    format::{Unreadable, decode},
    push::{DeviceId, Devices},
    row::{Key, Part, Partition, Row, Slot},
    tables::{self, Table},
};

const USERS_PER_PAGE: usize = 1024;
/// The partitions of `dataset` in which a restore saves its carry-over: a summary, and then pages.
const SAVED: Range<u64> = 2..1 << 32;

/// Which data set some rows belong to, and how recent they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    data: Option<DataId>,
    /// The stamp of the last commit or restore.
    stamp: u64,
}

impl Origin {
    pub fn note(&mut self, row: &Row) -> Result<(), Unreadable> {
        let value = row.value.as_deref().unwrap_or_default();
        match row.key.partition.table {
            Table::Dataset if row.key == tables::dataset().key => {
                self.data = Some(decode::<Dataset>(value)?.id())
            }
            Table::Checkpoints => self.stamp = self.stamp.max(decode::<Checkpoint>(value)?.stamp),
            _ => {}
        }
        Ok(())
    }
}

/// Why the replaced data cannot tell everything that has happened since the backup.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Gap {
    #[error("there was no data here to carry them over from")]
    NoData,
    /// A user name in that data may belong to another person.
    #[error("the data here did not come from the same service as the backup")]
    Unrelated,
    #[error("the data here was older than the backup")]
    Older,
    #[error("some of the data here could not be read, which for a backup from `tidings check` can cost older ones too: {}", .0.join("; "))]
    Unread(Vec<String>),
}

/// What a restore has read of the data that it replaces.
#[derive(Debug, Default, PartialEq)]
pub struct ReplacedData {
    origin: Origin,
    /// The access records, by the digest of each user's name.
    access: BTreeMap<[u8; 16], Access>,
    devices: BTreeSet<DeviceId>,
    /// A line for each thing that could not be read.
    pub unread: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    origin: Origin,
    unread: Vec<String>,
    pages: u64,
}

impl ReplacedData {
    /// The tables whose rows [`note`](Self::note) needs.
    pub const TABLES: &[Table] =
        &[Table::Dataset, Table::Checkpoints, Table::Access, Table::PushDevices];

    pub fn note(&mut self, row: &Row) {
        let table = row.key.partition.table;
        let noted = match (table, &row.key.partition.owner) {
            (Table::Access, Part::Id(digest)) => decode(row.value.as_deref().unwrap_or_default())
                .map(|access| _ = self.access.insert(*digest, access)),
            (Table::PushDevices, _) => decode::<Devices>(row.value.as_deref().unwrap_or_default())
                .map(|devices| self.devices.extend(devices.iter().map(|device| device.id))),
            _ => self.origin.note(row),
        };
        if let Err(cause) = noted {
            let line = format!("in the table {}, {cause}", table.shape().name);
            if !self.unread.contains(&line) {
                self.unread.push(line);
            }
        }
    }

    /// Says why the carry-over is incomplete, if it is. Only after [`Gap::Unread`] is anything
    /// carried over.
    pub fn gap(&self, backup: Origin) -> Option<Gap> {
        let created = |origin: Origin| origin.data.map(|data| data.created);
        match created(self.origin) {
            Some(own) if Some(own) != created(backup) => Some(Gap::Unrelated),
            _ if !self.unread.is_empty() => Some(Gap::Unread(self.unread.clone())),
            None => Some(Gap::NoData),
            Some(_) => (self.origin.stamp < backup.stamp).then_some(Gap::Older),
        }
    }

    pub fn has_device(&self, id: &DeviceId) -> bool {
        self.devices.contains(id)
    }

    pub fn id(&self) -> Option<DataId> {
        self.origin.data
    }

    /// Returns each user's access record with its slot.
    pub fn records(&self) -> impl Iterator<Item = (Slot<Access>, Access)> {
        let slot = |digest| Partition::new(Table::Access, digest, 0).at(());
        self.access.iter().map(move |(digest, access)| (slot(*digest), *access))
    }

    /// Encodes this as rows of `dataset`, which a restore does not empty. They are valid only once
    /// the last is written.
    pub fn to_rows(&self) -> Vec<Row> {
        let all: Vec<_> = self.access.iter().map(|(digest, access)| (*digest, *access)).collect();
        let devices = Vec::from_iter(self.devices.iter().copied());
        let pages = all.chunks(USERS_PER_PAGE).map(|users| (users.to_vec(), Vec::new()));
        let pages =
            pages.chain(devices.chunks(USERS_PER_PAGE).map(|ids| (Vec::new(), ids.to_vec())));
        let mut rows: Vec<_> = pages.zip(0..).map(|(one, number)| page(number).put(&one)).collect();
        let (origin, unread, pages) = (self.origin, self.unread.clone(), rows.len() as u64);
        rows.push(summary().put(&Summary { origin, unread, pages }));
        rows
    }

    /// Whether [`to_rows`](Self::to_rows) can make a row with this key.
    pub fn is_kept(key: &Key) -> bool {
        key.partition.table == Table::Dataset
            && matches!(key.partition.owner, Part::Number(id) if SAVED.contains(&id))
    }

    /// Decodes what an interrupted restore saved among these rows, if anything.
    pub fn from_rows(rows: &[Row]) -> Option<Self> {
        let values: BTreeMap<_, _> = rows.iter().map(|row| (&row.key, &row.value)).collect();
        let value = |key: Key| values.get(&key)?.as_deref();
        let Summary { origin, unread, pages } = decode(value(summary().key)?).ok()?;
        let mut old = Self { origin, unread, ..Self::default() };
        for number in 0..pages {
            match value(page(number).key).map(decode::<Page>) {
                Some(Ok((users, devices))) => {
                    old.access.extend(users);
                    old.devices.extend(devices);
                }
                _ => old.unread.push("a part of what an interrupted restore kept is lost".into()),
            }
        }
        Some(old)
    }
}

type Page = (Vec<([u8; 16], Access)>, Vec<DeviceId>);

fn summary() -> Slot<Summary> {
    Partition::new(Table::Dataset, SAVED.start, 0).at(())
}

fn page(number: u64) -> Slot<Page> {
    Partition::new(Table::Dataset, SAVED.start + 1 + number, 0).at(())
}

impl Access {
    /// Merges the bans and revocations of the `later` record into this one, which is from a backup.
    pub fn with_restrictions_of(self, later: &Self) -> Self {
        // A ban is lifted only by a record that has seen more changes.
        let floor = if later.version > self.version { 0 } else { self.banned_until };
        Self {
            version: self.version.max(later.version),
            kicks: self.kicks.max(later.kicks),
            banned_until: later.banned_until.max(floor),
            revoked_before: self.revoked_before.max(later.revoked_before),
            ..self
        }
    }

    /// Whether the `later` record has an erasure that this one, from a backup, lacks. If the backup
    /// has the erasure, its data under that name belongs to a later user.
    pub fn lacks_erasure_of(&self, later: &Self) -> bool {
        let has_changed =
            later.version > self.version || later.revoked_before > self.revoked_before;
        later.erased_at > self.erased_at || later.erasing && has_changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Lanes, access::FOR_EVER};

    const NOW: u64 = 1_798_200_000_000;

    fn data(created_ms: u64, stamp: u64, users: u64) -> ReplacedData {
        let mut old = ReplacedData::default();
        old.note(&tables::dataset().put(&Dataset::new(Lanes::ONE, 1, created_ms)));
        old.note(&tables::checkpoint(0).put(&Checkpoint { stamp, ..Checkpoint::default() }));
        for version in 0..users {
            let user = version.to_string().parse().unwrap();
            old.note(&tables::access(&user).put(&Access { version, ..Access::default() }));
        }
        old
    }

    #[test]
    fn only_whole_and_later_data_of_the_same_service_leaves_no_gap() {
        let backup = data(NOW, 5, 0).origin;
        assert_eq!(data(NOW, 5, 1).gap(backup), None);
        assert_eq!(data(NOW, 4, 1).gap(backup), Some(Gap::Older));
        assert_eq!(data(NOW + 1, 6, 1).gap(backup), Some(Gap::Unrelated));
        assert_eq!(ReplacedData::default().gap(backup), Some(Gap::NoData));

        let (mut damaged, slot) = (data(NOW, 6, 1), tables::access(&"a".parse().unwrap()));
        damaged.note(&Row { value: Some(vec![1].into()), ..slot.delete() });
        assert!(damaged.gap(backup).unwrap().to_string().contains("in the table access"));
    }

    #[test]
    fn what_a_restore_keeps_counts_only_with_its_last_row_and_a_lost_page_shows() {
        let old = data(NOW, 5, USERS_PER_PAGE as u64 + 1);
        let rows = old.to_rows();
        assert!(rows.iter().all(|row| ReplacedData::is_kept(&row.key)));
        assert!(
            ![tables::dataset().key, tables::restoring().key].iter().any(ReplacedData::is_kept)
        );
        assert_eq!(ReplacedData::from_rows(&rows), Some(old));
        assert_eq!(ReplacedData::from_rows(&rows[..2]), None);
        let part = ReplacedData::from_rows(&rows[1..]).unwrap();
        assert_eq!((part.records().count(), part.unread.len()), (1, 1));
    }

    #[test]
    fn a_ban_ends_only_by_a_later_change_and_a_revocation_never() {
        let record = |version, banned_until, revoked_before| Access {
            version,
            banned_until,
            revoked_before,
            ..Access::default()
        };
        for (backup, later, merged) in [
            (record(0, 0, 0), record(2, FOR_EVER, 7), record(2, FOR_EVER, 7)),
            (record(1, FOR_EVER, 7), record(2, 0, 0), record(2, 0, 7)),
            (record(2, FOR_EVER, 0), record(2, 0, 0), record(2, FOR_EVER, 0)),
            (record(5, 0, 0), record(1, FOR_EVER, 0), record(5, FOR_EVER, 0)),
        ] {
            assert_eq!(backup.with_restrictions_of(&later), merged);
        }
    }

    #[test]
    fn an_erasure_is_repeated_only_on_a_backup_from_before_its_end() {
        let begun = Access { version: 1, revoked_before: 10, erasing: true, ..Access::default() };
        let ended = Access { version: 2, erasing: false, erased_at: 20, ..begun };
        let begun_again = Access { version: 3, revoked_before: 30, erasing: true, ..ended };
        let history = [Access::default(), begun, ended, begun_again];
        for (made, backup) in history.iter().enumerate() {
            for (replaced, later) in history.iter().enumerate() {
                assert_eq!(backup.lacks_erasure_of(later), made < replaced, "{made} {replaced}");
            }
        }
        assert!(!ended.lacks_erasure_of(&Access { version: 3, banned_until: FOR_EVER, ..ended }));
    }
}
