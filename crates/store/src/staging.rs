//! A copy of each lane's latest commit, for a backend that cannot write a commit atomically.
//!
//! The copy is stored before the commit's first row, so a half-applied commit can be finished even
//! if the journal has lost it. It names the checkpoint that it follows, and counts only while the
//! lane is at that checkpoint. No two commits with rows follow the same one, since a new owner
//! begins with a commit that has none.

use bytes::Bytes;
use tidings_schema::{
    Checkpoint, Commit, StagedPart,
    format::{Unreadable, decode, encode_message},
    row::Row,
    tables,
};

use crate::{Error, Result, Store};

const MAX_PARTS: u8 = 8;
/// Below the size at which ScyllaDB warns. Parts are larger only if there would be too many.
const PART_BYTES: usize = 960 << 10;
/// In microseconds: how often a busy lane deletes the parts that an earlier, larger commit left.
const CLEANUP_INTERVAL: u64 = 30_000_000;

impl Store {
    /// Must succeed before [`Self::apply`] is given the commit, which follows `base`.
    pub async fn stage(&self, lane: u16, base: &Checkpoint, commit: &Commit) -> Result<()> {
        if self.backend.is_atomic() {
            return Ok(());
        }
        // Use the base's stamp. With the commit's own, a deposed owner's copy could hide its
        // successor's.
        let stamp = base.stamp + u64::from(!commit.rows.is_empty());
        self.backend.apply(&rows(lane, base.stamp, commit).iter().collect::<Vec<_>>(), stamp).await
    }

    /// The commit that was staged to follow `base`. Some of its rows may be stored.
    pub async fn staged(&self, lane: u16, base: &Checkpoint) -> Result<Option<Commit>> {
        if self.backend.is_atomic() {
            return Ok(None);
        }
        let parts = self.get_many((0..MAX_PARTS).map(|part| tables::staged(lane, part))).await;
        match parts.and_then(|parts| join(parts, base.stamp)) {
            // The journal has the commit too, so a damaged copy must not stop the lane.
            Err(Error::Unreadable(Unreadable::Damaged)) => {
                tracing::error!(lane, "the copy of the lane's last commit is damaged");
                Ok(None)
            }
            outcome => outcome,
        }
    }
}

fn rows(lane: u16, base: u64, commit: &Commit) -> Vec<Row> {
    let bytes = if commit.rows.is_empty() { Bytes::new() } else { encode_message(commit) };
    let parts = bytes.chunks(bytes.len().div_ceil(MAX_PARTS.into()).max(PART_BYTES));
    let count = parts.len() as u8;
    let put = |(part, index)| {
        tables::staged(lane, index).put(&StagedPart { base, count, bytes: bytes.slice_ref(part) })
    };
    let mut rows: Vec<_> = parts.zip(0..count).map(put).collect();
    // A copy holds message bodies, which must not outlast their deletion.
    if count == 0 || base / CLEANUP_INTERVAL != commit.stamp / CLEANUP_INTERVAL {
        rows.extend((count..MAX_PARTS).map(|index| tables::staged(lane, index).delete()));
    }
    rows
}

/// `None` if a part is missing: then staging never finished, and no row was written.
fn join(parts: Vec<Option<StagedPart>>, base: u64) -> Result<Option<Commit>> {
    let parts: Vec<_> =
        parts.into_iter().map_while(|part| part.filter(|part| part.base == base)).collect();
    if parts.first().is_none_or(|first| usize::from(first.count) != parts.len()) {
        return Ok(None);
    }
    let bytes: Vec<_> = parts.into_iter().map(|part| part.bytes).collect();
    Ok(Some(decode(&bytes.concat())?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit(stamp: u64, bytes: usize) -> Commit {
        let value = Some((0..bytes).map(|at| (at % 251) as u8).collect());
        let rows = vec![Row { value, ..tables::restoring().delete() }];
        Commit { stamp, rows, events: Default::default() }
    }

    fn parts(rows: Vec<Row>) -> Vec<Option<StagedPart>> {
        rows.into_iter().map(|row| row.value.map(|value| decode(&value).unwrap())).collect()
    }

    #[test]
    fn a_commit_of_any_size_counts_only_whole_and_only_after_its_own_base() {
        for (bytes, count) in [(1, 1), (PART_BYTES, 2), (9 * PART_BYTES, 8)] {
            let commit = commit(8, bytes);
            let mut parts = parts(rows(0, 7, &commit));
            assert_eq!(parts.len(), count);
            assert!(join(parts.clone(), 7).unwrap() == Some(commit));
            assert!(join(parts.clone(), 8).unwrap().is_none());
            parts[count - 1].as_mut().unwrap().base = 6;
            assert!(join(parts, 7).unwrap().is_none());
        }
    }

    #[test]
    fn old_parts_are_deleted_by_an_idle_lane_and_twice_a_minute_by_a_busy_one() {
        let deleted = |commit| rows(0, 7, &commit).iter().filter(|row| row.value.is_none()).count();
        let tick = Commit { rows: Vec::new(), ..commit(8, 0) };
        assert_eq!(
            [tick, commit(CLEANUP_INTERVAL - 1, 1), commit(CLEANUP_INTERVAL, 1)].map(deleted),
            [8, 0, 7]
        );
    }
}
