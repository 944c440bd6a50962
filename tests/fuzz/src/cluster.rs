//! What a node reads from NATS.

use std::time::{Duration, Instant};

use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use tidings_delivery::command::{Cost, Outcome, Refusal, Submit};
use tidings_protocol::Error;
use tidings_schema::{Commit, CommitEvents, Lanes, format};

use crate::{
    Request, Role, Roster,
    batch::{Batch, Reply},
    encoding::{decode, encode},
    entries,
    fragments::{Reassembly, split},
    liveness::Liveness,
    messages::{lane, limiter, node, presence, signals},
    renewal,
};

/// The separator between the several messages in one input.
const SEPARATOR: u8 = 0xFE;

fn pieces(input: &[u8]) -> impl Iterator<Item = Bytes> {
    input.split(|byte| *byte == SEPARATOR).map(Bytes::copy_from_slice)
}

/// Reads the input as one journal entry, and as several. A commit that decodes must also survive
/// being split at other offsets.
pub fn journal_parts(input: &[u8]) {
    for journal in [vec![Bytes::copy_from_slice(input)], pieces(input).collect()] {
        let mut reader = entries::Reader::default();
        for commit in journal.iter().map_while(|entry| reader.add(entry).ok()).flatten() {
            let parts = entries::of(&commit, 1 + input.len() % 64).expect("it is small");
            let (last, earlier) = parts.split_last().expect("a commit has a part");
            let mut reader = entries::Reader::default();
            // A writer is cut off before its last part, and its successor writes them all.
            for entry in earlier.iter().chain([&entries::takeover()]).chain(earlier) {
                assert!(matches!(reader.add(entry), Ok(None)));
            }
            let again = reader.add(last).ok().flatten();
            assert_eq!(again.as_ref().map(format::encode), Some(format::encode(&commit)));
            show(&commit.events);
        }
    }
}

fn show(events: &CommitEvents) {
    let _floor = events.retention.floor_ms(1 << 41);
    for delivery in &events.deliveries {
        drop(delivery.event.to_wire(delivery.id, delivery.message.as_ref(), true));
    }
}

/// Decodes a message, and checks that it survives a round trip.
fn read<T: Serialize + DeserializeOwned>(fields: &[u8]) -> Option<T> {
    let message: T = decode(&[&[format::BASELINE], fields].concat()).ok()?;
    let written = encode(&message);
    assert_eq!(decode::<T>(&written).map(|again| encode(&again)), Ok(written));
    Some(message)
}

fn call<R: Request>(fields: &[u8]) -> (Option<R>, Option<R::Reply>) {
    (read(fields), read(fields))
}

/// The input as every request, reply and broadcast, and as the batches that carry them.
pub fn node_messages(input: &[u8]) {
    drop((decode::<Batch>(input), read::<Batch>(input), read::<Vec<Reply>>(input)));

    let (submit, outcomes) = (
        read::<Submit>(input),
        read::<Result<(Vec<Result<Outcome, Refusal>>, Cost), String>>(input),
    );
    for command in submit.iter().flat_map(|submit| submit.commands.iter()) {
        let _place_and_cost = (command.lane(Lanes::ONE), command.weight());
    }
    let outcomes = outcomes.into_iter().flatten().flat_map(|(outcomes, _)| outcomes);
    outcomes.for_each(|outcome| drop(outcome.map_err(Error::from)));
    read::<lane::Committed>(input).inspect(|committed| show(&committed.events));
    // The corpus is seeded with recorded commits, so turn one into the notification of its events.
    if let Ok(Commit { events, .. }) = format::decode_fields(format::FIRST, input) {
        let committed = encode(&lane::Committed { lane: 0, previous: 0, sequence: 1, events });
        assert!(read::<lane::Committed>(&committed[1..]).is_some());
    }
    drop((read::<lane::HoldJournals>(input), read::<lane::Stalled>(input)));

    let wait = |time: Duration| Instant::now() + time;
    call::<limiter::Take>(input).1.map(|grant| {
        [grant.retry_after, grant.room.content_wait, grant.room.overdraft_wait].map(wait)
    });
    drop(call::<limiter::Settle>(input));
    call::<node::BeginDraining>(input).0.map(|draining| wait(draining.0));
    drop((call::<limiter::Peek>(input), call::<node::GetStatus>(input)));
    drop((call::<node::GetConnections>(input), call::<node::GetCounts>(input)));
    drop((call::<presence::Report>(input), read::<presence::ReportNow>(input)));
    drop((read::<signals::Typing>(input), read::<signals::Signal>(input)));
}

/// Checks that a message is reassembled whole, whatever fragments came before it.
pub fn fragments(input: &[u8]) {
    let mut reassembly = Reassembly::default();
    pieces(input).for_each(|piece| drop(reassembly.add(piece)));
    let message = encode(&Bytes::copy_from_slice(input));
    // An id is random, so no earlier fragment has it.
    let parts = split(message.clone(), input.len() % 97, xxhash_rust::xxh3::xxh3_64(input));
    let passed: Vec<_> = parts.into_iter().filter_map(|part| reassembly.add(part)).collect();
    assert_eq!(passed, [message]);
}

/// Entries of the roster's bucket. A node of another version never comes to own anything.
pub fn leases(input: &[u8]) {
    let mut liveness = Liveness::default();
    for (value, sequence) in pieces(input).zip(1..) {
        let at_ms = sequence * 100 + value.len() as u64 * 10;
        let (entry, _) = renewal::read(sequence % 3, sequence, at_ms, &value, 0);
        if let Some(node) = entry.node.clone().filter(|_| entry.is_incompatible) {
            let roster = Roster { nodes: vec![node], ..Roster::default() };
            assert!(Role::ALL.iter().all(|role| roster.owner(*role, 0).is_none()));
        }
        liveness.hear(entry);
        assert!(liveness.nodes().count() <= 3);
    }
}
