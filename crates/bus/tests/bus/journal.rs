use std::sync::Arc;

use futures_util::future::join_all;
use tidings_bus::{Bus, JournalError, NatsError, messages::lane::Committed};
use tidings_idgen::Clock;
use tidings_protocol::EventId;
use tidings_schema::{
    Checkpoint, Commit, CommitEvents, Lanes,
    row::{Key, Part, PartitionKey, Row},
    tables::Table,
};

use crate::support::*;

const REMEDY: &str = "tidings migrate --reset-journal";

pub fn commit(number: u64, bytes: usize) -> Commit {
    let partition = PartitionKey { table: Table::ALL[0], owner: Part::None, bucket: 0 };
    let value = Some((0..bytes).map(|at| (at % 251) as u8).collect());
    let row = Row { key: Key { partition, item: Part::None }, value, expires_at: None };
    let events = Arc::new(CommitEvents { last_id: EventId(number), ..CommitEvents::default() });
    Commit { stamp: number, rows: vec![row], events }
}

#[track_caller]
fn assert_broken<T>(outcome: Result<T, JournalError>, words: &[&str]) {
    let Some(JournalError::Broken(message)) = outcome.as_ref().err() else {
        panic!("not broken: {:?}", outcome.err())
    };
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

/// A journal with a takeover at 1, and commits that are numbered by their sequences.
async fn filled(last: u64) -> (Cluster, Bus) {
    let cluster = Cluster::new();
    let bus = cluster.join(1).await;
    let journal = bus.journal(0);
    assert_eq!(journal.take_over(0).await, Ok(1));
    for sequence in 2..=last {
        assert_eq!(journal.append(sequence - 1, &commit(sequence, 10)).await, Ok(sequence));
    }
    (cluster, bus)
}

impl Cluster {
    pub async fn stream(&self) -> async_nats::jetstream::stream::Stream {
        self.jetstream().await.get_stream(self.journal_name()).await.unwrap()
    }

    async fn put_entry(&self, entry: &'static [u8]) {
        let subject = format!("{}.journal.0", self.0.namespace);
        self.jetstream().await.publish(subject, entry.into()).await.unwrap().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_takeover_fences_the_earlier_writer_and_finds_its_commits() {
    let (cluster, old) = filled(3).await;
    let new = cluster.join(2).await.journal(0);
    assert_eq!(new.take_over(2).await, Ok(4));
    assert_eq!(old.journal(0).append(3, &commit(9, 10)).await, Err(JournalError::Fenced));
    assert_eq!(new.append(4, &commit(5, 10)).await, Ok(5));
    assert_eq!(new.next(2, 4).await, Ok(Some((3, commit(3, 10)))));
    assert_eq!(new.next(3, 4).await, Ok(None));
    assert_eq!(new.next(3, 5).await, Ok(Some((5, commit(5, 10)))));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn of_racing_appends_exactly_one_is_stored() {
    let cluster = Cluster::new();
    let buses = join_all((0..3).map(|id| cluster.join(id))).await;
    for after in 0..100 {
        let append =
            async |bus: &Bus| bus.journal(0).append(after, &commit(bus.node_id(), 9)).await;
        let mut outcomes = join_all(buses.iter().map(append)).await;
        let winner = outcomes.iter().position(Result::is_ok).unwrap();
        assert_eq!(outcomes.remove(winner), Ok(after + 1));
        assert_eq!(outcomes, [Err(JournalError::Fenced), Err(JournalError::Fenced)]);
        let stored = buses[0].journal(0).next(after, after + 1).await;
        assert_eq!(stored, Ok(Some((after + 1, commit(winner as u64, 9)))));
    }
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_takeover_stops_a_busy_writer_and_keeps_just_what_was_confirmed() {
    let (cluster, old) = filled(1).await;
    let (old, new) = (old.journal(0), cluster.join(2).await.journal(0));
    let write = async {
        let mut confirmed = vec![1];
        loop {
            match old.append(confirmed[confirmed.len() - 1], &commit(0, 800_000)).await {
                Ok(sequence) => confirmed.push(sequence),
                Err(error) => return (confirmed, error),
            }
        }
    };
    let take_over = async {
        eventually("a commit is in", async || new.next(1, 3).await.is_ok()).await;
        new.take_over(1).await.unwrap()
    };
    let ((confirmed, error), tail) = tokio::join!(write, take_over);
    assert_eq!(error, JournalError::Fenced);
    let mut found = vec![1];
    while let Some((sequence, _)) = new.next(found[found.len() - 1], tail).await.unwrap() {
        found.push(sequence);
    }
    assert_eq!(found, confirmed);
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_large_commit_is_read_whole_or_not_at_all() {
    let (_cluster, bus) = filled(1).await;
    let (journal, large) = (bus.journal(0), commit(7, 3 << 20));
    assert_eq!(journal.append(1, &large).await, Ok(6));
    assert!(journal.next(0, 6).await == Ok(Some((6, large))));
    assert!(journal.next(0, 5).await == Ok(None));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn the_parts_of_an_unfinished_commit_are_passed_over() {
    let (cluster, bus) = filled(1).await;
    cluster.put_entry(b"\x01\0\0\0\x03first of three").await;
    cluster.put_entry(b"\x01\0\x01\0\x03second of three").await;
    let journal = bus.journal(0);
    assert_eq!(journal.take_over(1).await, Ok(4));
    assert_eq!(journal.next(1, 4).await, Ok(None));
    assert_eq!(journal.append(4, &commit(5, 10)).await, Ok(5));
    assert_eq!(journal.next(1, 5).await, Ok(Some((5, commit(5, 10)))));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_journal_that_does_not_continue_the_checkpoint_is_broken_and_left_alone() {
    let (cluster, bus) = filled(5).await;
    let (journal, mut stream) = (bus.journal(0), cluster.stream().await);
    assert_broken(journal.take_over(6).await, &["ends at 5", REMEDY]);
    assert_broken(journal.next(5, 6).await, &["lacks entry 6"]);
    stream.purge().sequence(4).await.unwrap();
    assert_broken(journal.take_over(2).await, &["starts at 4", REMEDY]);
    assert_broken(journal.next(2, 5).await, &["lacks entry 3"]);
    assert_eq!(stream.info().await.unwrap().state.last_sequence, 5);
    assert_eq!(journal.take_over(3).await, Ok(6));

    cluster.jetstream().await.delete_stream(cluster.journal_name()).await.unwrap();
    let appended = journal.append(6, &commit(7, 10)).await;
    assert!(matches!(appended, Err(JournalError::Unavailable(_))), "{appended:?}");
    assert_broken(journal.take_over(5).await, &["is missing", REMEDY]);
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn an_entry_that_cannot_be_read_is_not_skipped() {
    let (cluster, bus) = filled(1).await;
    let entries: [(&[u8], _); 4] = [
        (b"\x09\0\0\0\x01", "version 9"),
        (b"\x01", "damaged"),
        (b"\x01\0\0\0\x01\xff", "damaged"),
        (b"\x01\0\x01\0\x02no first part", "damaged"),
    ];
    for ((entry, word), after) in entries.into_iter().zip(1..) {
        cluster.put_entry(entry).await;
        assert_broken(bus.journal(0).next(after, after + 1).await, &[word]);
    }
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn trimming_keeps_a_tail_below_the_checkpoint() {
    let (cluster, bus) = filled(2100).await;
    let (journal, mut stream) = (bus.journal(0), cluster.stream().await);
    journal.trim(2000);
    let is_trimmed = async || stream.info().await.unwrap().state.first_sequence == 976;
    eventually("the journal is trimmed", is_trimmed).await;
    assert_eq!(journal.next(975, 2100).await, Ok(Some((976, commit(976, 10)))));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn journals_are_reset_only_while_no_node_lives() {
    let (cluster, bus) = filled(3).await;
    let operator = cluster.connect().await;
    let refusal = operator.reset_journals().await;
    assert!(
        matches!(&refusal, Err(NatsError::Refused(why)) if why.contains("node-1")),
        "{refusal:?}"
    );
    assert_eq!(bus.journal(0).take_over(3).await, Ok(4));

    drop(bus);
    let reset = async || operator.reset_journals().await.is_ok();
    eventually("the journals are reset", reset).await;
    assert_eq!(cluster.join(2).await.journal(0).take_over(0).await, Ok(1));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_writer_from_before_a_reset_cannot_touch_the_new_journal_even_at_the_same_sequence() {
    let (cluster, old) = filled(1).await;
    old.leave().await;
    let (operator, nats) = (cluster.connect().await, cluster.jetstream().await);
    let bystander = async_nats::jetstream::stream::Config {
        name: format!("audit-{}", cluster.0.namespace),
        subjects: vec![format!("{}.journal.audit", cluster.0.namespace)],
        ..Default::default()
    };
    nats.create_stream(bystander.clone()).await.unwrap();
    operator.reset_journals().await.unwrap();
    assert!(nats.get_stream(bystander.name).await.is_ok());
    let new = operator.join(node(2), Lanes::ONE, 7, Clock::default()).await.unwrap();
    assert_eq!(new.journal(0).take_over(0).await, Ok(1));

    assert!(old.journal(0).append(1, &commit(9, 10)).await.is_err());
    assert!(old.journal(0).take_over(0).await.is_err());
    assert_eq!(new.journal(0).append(1, &commit(2, 10)).await, Ok(2));
}

/// What a follower that is at sequence 2 makes of hearing only of commit 5.
async fn steps_after_a_gap(bus: &Bus) -> Vec<(u64, bool)> {
    let mut follower = bus.follow(&[Checkpoint { sequence: 2, ..Checkpoint::default() }]);
    bus.publish(Committed { lane: 0, previous: 4, sequence: 5, events: commit(5, 0).events }).await;
    let mut steps = Vec::new();
    while steps.last().is_none_or(|(number, _)| *number < 5) {
        let step = follower.next().await.unwrap();
        steps.push((step.events.last_id.0, step.after_gap));
    }
    steps
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_follower_refills_a_gap_and_reports_one_that_it_cannot() {
    let (cluster, bus) = filled(5).await;
    // A refill gives up after a second, which a loaded machine can take.
    let whole = [(3, false), (4, false), (5, false)];
    eventually("the gap is refilled", async || steps_after_a_gap(&bus).await == whole).await;
    cluster.stream().await.purge().sequence(4).await.unwrap();
    assert_eq!(steps_after_a_gap(&bus).await, [(5, true)]);
}
