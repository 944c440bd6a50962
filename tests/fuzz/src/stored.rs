//! What is read back from a disk, a database or a backup.

use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use tidings_protocol::EventId;
use tidings_schema::{
    Checkpoint, Commit, Dataset, Event,
    access::Access,
    backup::Reader,
    before_change_log::{MessageIndex, QueueItem, QueueProgress},
    changes::{ChangeSet, Details, Progress},
    format::{decode, encode},
    inbox::InboxRow,
    quotas::QuotaPlan,
    record::{
        BackgroundJob, ChannelHead, Deletions, Departure, Info, Membership, Message, SavedCursor,
        SentKey, Settings,
    },
    webhook_job::SenderState,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{codec, raw_key, segment};

/// Decodes a record, and checks that it survives a round trip.
fn read<T: Serialize + DeserializeOwned>(value: &[u8]) -> Option<T> {
    let record: T = decode(value).ok()?;
    let written = encode(&record);
    assert_eq!(decode::<T>(&written).map(|again| encode(&again)).ok(), Some(written));
    Some(record)
}

/// The first byte chooses the kind.
pub fn records(input: &[u8]) {
    let [kind, value @ ..] = input else { return };
    let (id, show) = (EventId(1 << 40), |event: Event| event.to_wire(EventId(1), None, true));
    match kind % 19 {
        0 => drop(read::<Info>(value)),
        1 => drop(read::<Membership>(value)),
        2 => drop(read::<ChannelHead>(value)),
        3 => drop(read::<Message>(value).map(|one| {
            one.to_wire(tidings_schema::ids::named(tidings_protocol::Kind::Group, &[]), 1)
        })),
        4 => drop(
            read::<InboxRow>(value)
                .map(|run| run.events(id).filter_map(|(_, one)| show(one)).count()),
        ),
        5 => drop(read::<SavedCursor>(value).map(|saved| saved.cursor.to_string())),
        6 => drop(read::<Dataset>(value).map(|dataset| dataset.honour(dataset.origin()))),
        7 => drop(read::<Checkpoint>(value).map(|one| one.retention.floor_ms(1 << 41))),
        8 => drop(read::<Commit>(value)),
        9 => drop(read::<Vec<QueueItem>>(value)),
        10 => drop(read::<QueueProgress>(value)),
        11 => drop(read::<QuotaPlan>(value)),
        12 => drop(read::<MessageIndex>(value)),
        13 => drop(read::<Deletions>(value)),
        14 => drop(read::<BackgroundJob>(value)),
        16 => drop(read::<ChangeSet>(value).map(|set| set.entries_for("webhooks").count())),
        17 => drop(read::<Details>(value)),
        18 => drop(read::<Progress>(value).map(|progress| read::<SenderState>(&progress.state))),
        _ => drop(read::<(Access, SentKey, Departure, Settings)>(value)),
    }
}

/// A file of the data folder's log: a whole record, and then anything.
pub fn log(input: &[u8]) {
    let Some(first) = segment::frame(input) else { return };
    let mut records = Vec::new();
    let file = [&first, input, &first[..input.len() % first.len()]].concat();
    let end = segment::read(&file, |one| records.push(one.to_vec()));
    let tail = &file[end..];
    assert_ne!(segment::next_record(tail), Some(0));
    if segment::is_unfinished(tail)
        && tail.iter().skip(segment::HEADER_BYTES).any(|byte| *byte != 0)
    {
        assert!(segment::claimed_bytes(tail) > Some(tail.len()));
    }
    assert_eq!(records[0], input);
    assert_eq!(end, records.iter().map(|one| segment::HEADER_BYTES + one.len()).sum::<usize>());
    rows(input);
}

/// Checks that a decoded row encodes to the key that it was read from.
fn rows(mut input: &[u8]) {
    while let Some(raw) = codec::raw_row(input) {
        let stored = Bytes::copy_from_slice(raw.stored.unwrap_or_default());
        if let Some(row) = codec::row(raw.table, raw.key, stored) {
            assert_eq!(&raw_key::key(&row.key.partition, &row.key.item)[..], raw.key);
        }
        input = &input[raw.bytes..];
    }
}

/// Checks that a backup yields only rows that fit their tables.
pub fn backups(input: &[u8]) {
    const PREAMBLE_BYTES: usize = 16;
    let (mut corrected, mut checksum) = (input.to_vec(), 0);
    let mut rest = corrected.get_mut(PREAMBLE_BYTES..).unwrap_or_default();
    while let Some([a, b, c, d, sum @ ..]) = rest.split_off_mut(..12)
        && let Some(content) = rest.split_off_mut(..u32::from_be_bytes([*a, *b, *c, *d]) as usize)
    {
        checksum = xxh3_64_with_seed(content, checksum);
        sum.copy_from_slice(&checksum.to_be_bytes());
    }
    for bytes in [input, &corrected] {
        let Ok((mut reader, _)) = Reader::open(bytes) else { continue };
        while let Ok(Some(content)) = reader.content() {
            assert!(content.into_rows().iter().all(|row| row.key.fits_its_table()));
        }
    }
}
