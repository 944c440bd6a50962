//! Reads a stopped server's folder, whatever state it is in, and changes nothing.

use std::{cmp::Reverse, collections::BinaryHeap, fs, path::Path};

use bytes::Bytes;
use tidings_schema::{
    row::{Key, Part, Row},
    tables::Table,
};

use super::{
    codec::{self, RawKey, Span},
    damage::Damage,
    folder::{self, Folder, OpenError},
    recent::{Layers, Written, merge},
    recovery,
    replay::replay,
    state,
    survey::{Keyspace, survey},
    table_file::{Piece, TableFile},
};

#[derive(Default)]
pub struct Inspection {
    keyspaces: Vec<Keyspace>,
    log: Layers,
    damage: Vec<Damage>,
    gaps: Vec<Gap>,
    _lock: Option<fs::File>,
}

/// The rows of a file that are lost, between two that are not.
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
        match folder::read_format(path) {
            Ok(found) => folder::check_format(path, found)?,
            Err(damage) => format_damage = Some(damage),
        }
        let mut inspection = Self::of_locked(path)?;
        inspection.damage.extend(format_damage);
        Ok(Self { _lock: Some(lock), ..inspection })
    }

    pub(super) fn of_locked(path: &Path) -> Result<Self, OpenError> {
        let mut found = Self::default();
        if recovery::is_new(path) {
            return Ok(found);
        }
        let (recorded, mut is_readable) = (state::read(path), true);
        let known = recorded.as_ref().ok().map(|recorded| recorded.extent);
        let insert = |record| is_readable &= found.log.active.insert(&record);
        let (log, tables) =
            (replay(&path.join("commits"), known, insert), survey(&path.join("tables")));
        if !is_readable || !tables.unknown.is_empty() {
            return Err(OpenError::Unusable { path: path.into(), cause: recovery::NEWER.into() });
        }
        found.damage = [tables.damage, log.damage, recovery::kept_aside(path)].concat();
        found.damage.extend(log.damaged_tail.map(|(damage, _)| damage));
        let has_state_file = folder::read_format(path).is_ok_and(folder::has_state_file);
        found.damage.extend(recorded.err().filter(|_| has_state_file).map(state::explained));
        Ok(Self { keyspaces: tables.keyspaces, ..found })
    }

    /// What has been found so far.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }

    /// Of the tables whose rows have been read.
    pub fn has_gaps(&self, table: Table) -> bool {
        self.gaps.iter().any(|gap| gap.table == table)
    }

    /// Whether a version of this row may have been in a block that is lost.
    pub fn is_in_gap(&self, key: &Key) -> bool {
        let raw = codec::key(&key.partition, &key.item);
        self.gaps.iter().any(|Gap { table, after, before }| {
            *table == key.partition.table
                && after.as_ref().is_none_or(|after| *after < raw)
                && before.as_ref().is_none_or(|before| raw < *before)
        })
    }

    /// What may have cost rows of these tables.
    pub(super) fn damage_to(&self, tables: &[Table]) -> impl Iterator<Item = &Damage> {
        let others = self.keyspaces.iter().filter(move |one| !tables.contains(&one.table));
        let is_elsewhere =
            move |damage: &Damage| others.clone().any(|one| damage.file.starts_with(&one.folder));
        self.damage.iter().filter(move |damage| !is_elsewhere(damage))
    }

    /// Checks the table's files against their checksums. Reading its rows checks only those.
    pub fn verify(&mut self, table: Table) {
        let keyspaces = self.keyspaces.iter().filter(|keyspace| keyspace.table == table);
        for file in keyspaces.flat_map(|keyspace| &keyspace.files) {
            let is_reported = self.damage.iter().any(|damage| damage.file == file.path);
            if !is_reported && !file.is_whole(|| Ok(())).unwrap_or(false) {
                self.damage
                    .push(Damage::new(&file.path, "fails its checksum, though its rows are whole"));
            }
        }
    }

    /// Hands over the table's live rows in order. Where a newer version of a row is lost, that may
    /// be an older one. `each` can end the reading with an error.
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

/// The higher is the newer: by generation, then rows that no compaction has numbered yet, by their
/// file, and then the others by their number. So no manifest is needed.
type Age = (usize, bool, u64);

struct Reader {
    table: Table,
    generation: usize,
    file: TableFile,
    pieces: Box<dyn Iterator<Item = Piece>>,
    block: std::vec::IntoIter<lsm_tree::InternalValue>,
    last_key: Option<RawKey>,
    gaps: Vec<(Damage, Gap)>,
}

impl Reader {
    fn new(table: Table, generation: usize, file: &TableFile) -> Self {
        let (pieces, (block, last_key, gaps)) = (Box::new(file.pieces()), Default::default());
        Self { table, generation, file: file.clone(), pieces, block, last_key, gaps }
    }

    fn next(&mut self) -> Option<(RawKey, Reverse<Age>, Option<Bytes>)> {
        let mut gap = None;
        let row = loop {
            if let Some(row) = self.block.next() {
                break Some(row);
            }
            match self.pieces.next() {
                Some(Piece::Rows(rows)) => self.block = rows.into_iter(),
                Some(Piece::Gap { at }) => gap = gap.or(Some(at)),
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

/// The newest version of each key.
fn newest(readers: &mut [Reader]) -> impl Iterator<Item = Written> {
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

/// Such as `user_id "bob", device 5f…`.
fn describe(table: Table, key: Option<RawKey>) -> Option<String> {
    let (key, shape) = (codec::row(table, &key?, Bytes::from_static(&[0; 4]))?.key, table.shape());
    let columns = [(shape.owner.name, key.partition.owner), (shape.item.name, key.item)];
    let named = columns.iter().filter(|(_, part)| *part != Part::None);
    Some(format!(
        "({})",
        Vec::from_iter(named.map(|(name, part)| format!("{name} {part}"))).join(", ")
    ))
}
