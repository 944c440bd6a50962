//! Reads a stopped server's folder, however damaged, without changing it.

use std::{cmp::Reverse, collections::BinaryHeap, fs, path::Path};

use bytes::Bytes;
use tidings_schema::{
    row::{Key, Part, Row},
    tables::Table,
};

use super::{
    catalog::{self, Keyspace},
    codec,
    damage::Damage,
    folder::{self, Folder},
    memtable::Memtables,
    merge::{KeyValue, merge},
    open_error::{NEWER, OpenError},
    quarantine,
    replay::replay,
    state,
    table_file::{BlockRead, TableFile},
    version,
};
use crate::raw_key::{self, RawKey, Span};

#[derive(Default)]
pub struct Inspection {
    keyspaces: Vec<Keyspace>,
    log: Memtables,
    damage: Vec<Damage>,
    gaps: Vec<Gap>,
    _lock: Option<fs::File>,
}

/// A range of keys that a file has lost, between two keys that survive.
struct Gap {
    table: Table,
    after: Option<RawKey>,
    before: Option<RawKey>,
}

impl Inspection {
    /// Reads the log and the lists of files. Keeps the folder locked until dropped.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let unusable = |cause: &str| OpenError::Unusable { path: path.into(), cause: cause.into() };
        if !folder::has_data(path) {
            return Err(unusable("it holds no data of Tidings"));
        }
        if folder::has_unfinished_restore(path) {
            return Err(unusable(
                "a restore was cut off; start the server once, which finishes it",
            ));
        }
        let (lock, mut format_damage) = (Folder::lock_only(path)?, None);
        match version::read_format(path) {
            Ok(found) => folder::check_format(path, found)?,
            Err(damage) => format_damage = Some(damage),
        }
        let mut inspection = Self::of_locked(path)?;
        inspection.damage.extend(format_damage);
        Ok(Self { _lock: Some(lock), ..inspection })
    }

    pub(super) fn of_locked(path: &Path) -> Result<Self, OpenError> {
        let mut found = Self::default();
        if folder::is_new(path) {
            return Ok(found);
        }
        let (recorded, mut is_readable) = (state::read(path), true);
        let known = recorded.as_ref().ok().map(|recorded| recorded.extent);
        let insert = |record| is_readable &= found.log.active.insert(&record);
        let (log, tables) =
            (replay(&path.join("commits"), known, insert), catalog::read(&path.join("tables")));
        if !is_readable || !tables.unknown.is_empty() {
            return Err(OpenError::Unusable { path: path.into(), cause: NEWER.into() });
        }
        found.damage = [tables.damage, log.damage, quarantine::list(path)].concat();
        found.damage.extend(log.damaged_tail.map(|(damage, _)| damage));
        let has_state_file = version::read_format(path).is_ok_and(version::has_state_file);
        found.damage.extend(recorded.err().filter(|_| has_state_file).map(state::explained));
        Ok(Self { keyspaces: tables.keyspaces, ..found })
    }

    /// The damage found so far.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }

    /// Whether the table has lost rows. This is known only after [`Self::rows`] has read it.
    pub fn has_gaps(&self, table: Table) -> bool {
        self.gaps.iter().any(|gap| gap.table == table)
    }

    /// Whether a version of this row may have been in a block that is lost.
    pub fn is_in_gap(&self, key: &Key) -> bool {
        let raw = raw_key::key(&key.partition, &key.item);
        self.gaps.iter().any(|Gap { table, after, before }| {
            *table == key.partition.table
                && after.as_ref().is_none_or(|after| *after < raw)
                && before.as_ref().is_none_or(|before| raw < *before)
        })
    }

    /// The damage that may have lost rows of these tables.
    pub(super) fn damage_to(&self, tables: &[Table]) -> impl Iterator<Item = &Damage> {
        let others = self.keyspaces.iter().filter(move |one| !tables.contains(&one.table));
        let is_elsewhere =
            move |damage: &Damage| others.clone().any(|one| damage.file.starts_with(&one.folder));
        self.damage.iter().filter(move |damage| !is_elsewhere(damage))
    }

    /// Verifies the checksums of the table's whole files. [`Self::rows`] checks only their data
    /// blocks.
    pub fn verify(&mut self, table: Table) {
        let keyspaces = self.keyspaces.iter().filter(|keyspace| keyspace.table == table);
        for file in keyspaces.flat_map(|keyspace| &keyspace.files) {
            let is_reported = self.damage.iter().any(|damage| damage.file == file.path);
            if !is_reported && !file.matches_checksum(|| Ok(())).unwrap_or(false) {
                self.damage
                    .push(Damage::new(&file.path, "fails its checksum, though its rows are whole"));
            }
        }
    }

    /// Calls `each` with the table's live rows in order, until it returns an error. Where the
    /// newest version of a row is lost, it may get an older one.
    pub fn rows<E>(
        &mut self,
        table: Table,
        now_ms: u64,
        mut each: impl FnMut(Row) -> Result<(), E>,
    ) -> Result<(), E> {
        let keyspaces = self.keyspaces.iter().filter(|keyspace| keyspace.table == table);
        let mut readers: Vec<_> = keyspaces
            .flat_map(|one| one.files.iter().map(|file| Reader::new(table, one.generation, file)))
            .collect();
        let everything = Span::of_owners(None);
        let outcome = merge(self.log.rows(table, &everything, false), newest(&mut readers), false)
            .filter_map(|(key, stored)| Some((key, stored?)))
            .filter(|(_, stored)| !codec::has_expired(stored, now_ms))
            .filter_map(|(key, stored)| codec::row(table, &key, stored))
            .try_for_each(&mut each);
        for (damage, gap) in readers.into_iter().flat_map(|reader| reader.gaps) {
            if !self.damage.contains(&damage) {
                self.damage.push(damage);
                self.gaps.push(gap);
            }
        }
        outcome
    }
}

/// Orders the versions of a row without a manifest, and higher is newer. The generation counts
/// first. Within it, rows that no compaction has numbered are the newest and are ordered by file,
/// and the others are ordered by sequence number.
type Version = (usize, bool, u64);

struct Reader {
    table: Table,
    generation: usize,
    file: TableFile,
    blocks: Box<dyn Iterator<Item = BlockRead>>,
    block: std::vec::IntoIter<lsm_tree::InternalValue>,
    last_key: Option<RawKey>,
    gaps: Vec<(Damage, Gap)>,
}

impl Reader {
    fn new(table: Table, generation: usize, file: &TableFile) -> Self {
        let (blocks, (block, last_key, gaps)) = (Box::new(file.blocks()), Default::default());
        Self { table, generation, file: file.clone(), blocks, block, last_key, gaps }
    }

    fn next(&mut self) -> Option<(RawKey, Reverse<Version>, Option<Bytes>)> {
        let mut gap = None;
        let row = loop {
            if let Some(row) = self.block.next() {
                break Some(row);
            }
            match self.blocks.next() {
                Some(BlockRead::Rows(rows)) => self.block = rows.into_iter(),
                Some(BlockRead::Gap { at }) => gap = gap.or(Some(at)),
                None => break None,
            }
        };
        let key = row.as_ref().map(|row| RawKey::from_slice(&row.key.user_key));
        let last_key = std::mem::replace(&mut self.last_key, key.clone());
        if let Some(at) = gap {
            let (name, from, to) = (
                self.table.shape().name,
                describe(self.table, last_key.clone()).unwrap_or("its first".into()),
                describe(self.table, key.clone()).unwrap_or("its last".into()),
            );
            let what = format!(
                "has lost rows of the table `{name}` at byte {at}, between {from} and {to}"
            );
            let gap = Gap { table: self.table, after: last_key, before: key.clone() };
            self.gaps.push((Damage::new(&self.file.path, what), gap));
        }
        let row = row?;
        let age = match row.key.seqno {
            0 => (self.generation, true, self.file.path.file_name()?.to_str()?.parse().ok()?),
            number => (self.generation, false, number),
        };
        Some((
            key?,
            Reverse(age),
            (!row.is_tombstone()).then(|| Bytes::copy_from_slice(&row.value)),
        ))
    }
}

/// Merges the readers, keeping the newest version of each key.
fn newest(readers: &mut [Reader]) -> impl Iterator<Item = KeyValue> {
    let mut heads: BinaryHeap<_> =
        (0..readers.len()).filter_map(|at| Some(Reverse((readers[at].next()?, at)))).collect();
    let mut last_key = None;
    std::iter::from_fn(move || {
        loop {
            let Reverse(((key, _, stored), at)) = heads.pop()?;
            heads.extend(readers[at].next().map(|next| Reverse((next, at))));
            if last_key.replace(key.clone()).as_ref() != Some(&key) {
                return Some((key, stored));
            }
        }
    })
}

/// Describes a key, such as `user_id "bob", device 5f…`.
fn describe(table: Table, key: Option<RawKey>) -> Option<String> {
    let (key, shape) = (codec::row(table, &key?, Bytes::from_static(&[0; 4]))?.key, table.shape());
    let columns = [(shape.owner.name, key.partition.owner), (shape.item.name, key.item)];
    let named = columns.iter().filter(|(_, part)| *part != Part::None);
    Some(format!(
        "({})",
        Vec::from_iter(named.map(|(name, part)| format!("{name} {part}"))).join(", ")
    ))
}
