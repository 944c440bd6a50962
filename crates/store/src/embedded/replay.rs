//! Reads the log that an earlier process left, and tells a torn write from damage. It changes
//! nothing.

use std::{fs, path::Path};

use bytes::Bytes;

use super::{damage::Damage, log::segment_path, segment, state::Extent};

pub struct Replay {
    /// The extent of the whole records.
    pub extent: Extent,
    /// Files and records that are lost, other than the last record.
    pub damage: Vec<Damage>,
    /// What is left of a last record that may have been accepted.
    pub damaged_tail: Option<(Damage, Bytes)>,
    /// The start of an unfinished last record. If the `state` file exists, this was never accepted.
    pub torn_tail: Option<(Damage, Bytes)>,
}

/// Calls `take` with every whole record, oldest first. `known` is the extent in the `state` file.
pub fn replay(folder: &Path, known: Option<Extent>, mut take: impl FnMut(Bytes)) -> Replay {
    let numbers = segment_numbers(folder);
    let bounds = known.into_iter().flat_map(|known| [known.first_segment, known.end.0]);
    let all = numbers.iter().copied().chain(bounds);
    let (first, last) = (all.clone().min().unwrap_or(1), all.max().unwrap_or(1));
    let extent = Extent { first_segment: first, end: (last, 0) };
    let mut found = Replay { extent, damage: Vec::new(), damaged_tail: None, torn_tail: None };
    let lacks = |number| {
        let name = segment_path(Path::new(""), number);
        Damage::new(folder, format!("lacks a file of accepted messages, {}", name.display()))
    };
    let mut expected = first;
    for &number in &numbers {
        found.damage.extend((number > expected).then(|| lacks(expected)));
        expected = number + 1;
        let path = segment_path(folder, number);
        let accepted = known.filter(|known| known.end.0 == number).map_or(0, |known| known.end.1);
        match fs::read(&path) {
            Ok(bytes) => found.read(&path, bytes.into(), accepted, number == last, &mut take),
            Err(cause) => found.damage.push(Damage::unreadable(&path, &cause)),
        }
    }
    found.damage.extend((expected <= last).then(|| lacks(expected)));
    found
}

/// Whether no record has ever been written.
pub fn is_blank(folder: &Path) -> bool {
    let is_empty = |number| segment_path(folder, number).metadata().is_ok_and(|one| one.len() == 0);
    segment_numbers(folder).into_iter().all(|number| number == 1 && is_empty(number))
}

fn segment_numbers(folder: &Path) -> Vec<u64> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut numbers: Vec<_> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    numbers
}

impl Replay {
    fn read(
        &mut self,
        path: &Path,
        bytes: Bytes,
        accepted: u64,
        is_last: bool,
        take: &mut impl FnMut(Bytes),
    ) {
        let damaged =
            |at| Damage::new(path, format!("is damaged at byte {at}, in accepted messages"));
        let mut end = 0;
        loop {
            end += segment::read(&bytes[end..], |record| take(bytes.slice_ref(record)));
            let Some(skipped) = segment::next_record(&bytes[end..]) else { break };
            self.damage.push(damaged(end));
            end += skipped;
        }
        let (tail, length) = (bytes.slice(end..), bytes.len());
        let lost = accepted.saturating_sub(end as u64) as usize;
        if lost > tail.len().max(segment::claimed_bytes(&tail).unwrap_or(0)) {
            let what = format!("is cut short: it has {length} of {accepted} bytes");
            self.damage.push(Damage::new(path, what));
        } else if !is_last {
            self.damage.extend((!tail.is_empty()).then(|| damaged(end)));
        } else if lost > 0 || !segment::is_unfinished(&tail) {
            let what = format!("is damaged in its last record, at byte {end}");
            self.damaged_tail = Some((Damage::new(path, what), tail));
        } else if tail.iter().any(|byte| *byte != 0) {
            let what = format!("ends within a record, at byte {end}");
            self.torn_tail = Some((Damage::new(path, what), tail));
        }
        if is_last {
            self.extent.end.1 = end as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::log::Log, segment::HEADER_BYTES, *};

    const SECOND: usize = HEADER_BYTES + 5;

    fn whole() -> Vec<u8> {
        [&b"first"[..], b"second\0"].map(|record| segment::frame(record).unwrap()).concat()
    }

    /// Replays as after a clean stop if `is_known`, and otherwise as after a crash.
    fn replayed(file: &[u8], is_known: bool) -> (Vec<Bytes>, Replay) {
        let (folder, mut records) = (tempfile::tempdir().unwrap(), Vec::new());
        fs::write(segment_path(folder.path(), 1), file).unwrap();
        let known = Extent { first_segment: 1, end: (1, whole().len() as u64) };
        let found = replay(folder.path(), is_known.then_some(known), |one| records.push(one));
        (records, found)
    }

    #[test]
    fn a_record_that_a_crash_tore_anywhere_is_dropped_whole_and_the_log_goes_on() {
        let (folder, whole) = (tempfile::tempdir().unwrap(), whole());
        for cut in SECOND..whole.len() {
            let (_, found) = replayed(&whole[..cut], false);
            assert!(found.damage.is_empty() && found.damaged_tail.is_none(), "{cut}");
            fs::write(segment_path(folder.path(), 1), &whole[..cut]).unwrap();
            Log::open(folder.path(), found.extent).unwrap().append(b"third").unwrap();
            let file = fs::read(segment_path(folder.path(), 1)).unwrap();
            assert_eq!(replayed(&file, false).0, ["first", "third"]);
        }
        assert!(replayed(&[&whole[..], &[0; 64]].concat(), true).1.damaged_tail.is_none());
    }

    #[test]
    fn any_flipped_bit_costs_its_record_alone_and_is_reported() {
        for (bit, is_known) in (0..whole().len() * 8).flat_map(|bit| [(bit, false), (bit, true)]) {
            let mut file = whole();
            file[bit / 8] ^= 1 << (bit % 8);
            let (records, found) = replayed(&file, is_known);
            if bit / 8 < SECOND {
                assert_eq!(records, ["second\0"]);
                assert!(found.damage[0].what.contains("damaged at byte 0"));
            } else {
                assert_eq!(records, ["first"]);
                assert_eq!(found.damaged_tail.unwrap().1, file[SECOND..], "{bit}");
            }
        }
    }

    #[test]
    fn accepted_bytes_that_are_cut_off_are_reported() {
        for cut in 0..whole().len() {
            let (_, found) = replayed(&whole()[..cut], true);
            let is_in_last_record = cut >= SECOND + HEADER_BYTES;
            assert_eq!(found.damaged_tail.is_some(), is_in_last_record, "{cut}");
            assert_eq!(found.damage.is_empty(), is_in_last_record, "{cut}");
        }
    }

    #[test]
    fn a_missing_segment_is_named_wherever_it_was() {
        for missing in 4..=6 {
            let folder = tempfile::tempdir().unwrap();
            for number in (4..=6).filter(|number| *number != missing) {
                fs::write(segment_path(folder.path(), number), whole()).unwrap();
            }
            let known = Extent { first_segment: 4, end: (6, 0) };
            let [damage] = &replay(folder.path(), Some(known), drop).damage[..] else { panic!() };
            assert!(damage.what.ends_with(&format!("00{missing}")), "{damage}");
        }
    }
}
