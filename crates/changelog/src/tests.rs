//! Readers on a real store, with commits that the tests write themselves.

use tidings_bus::{Node, Role};
use tidings_protocol::{EventId, Kind, PresenceState};
use tidings_schema::{
    Commit, CommitEvents, Event, Lanes,
    before_change_log::Queue,
    changes::{Change, ChangeKind, ChangeSet, Detail},
    format::encode,
    ids::{self, first_id_at},
    row::Row,
    tables,
    webhook_job::{SenderState, Subject, WebhookJob, events_consumer},
};
use tidings_store::Embedded;

use super::*;

struct Lane {
    store: Store,
    dataset: Arc<Dataset>,
    last: CommitEvents,
    _folder: tempfile::TempDir,
}

fn now_ms() -> u64 {
    Clock::default().now_ms()
}

fn post(seq: u64) -> Change {
    Change::Post { conversation: ids::named(Kind::Channel, &[]), seq }
}

fn posts() -> Interest {
    let kinds = [ChangeKind::OtherMessage].into_iter().collect();
    let consumer = events_consumer();
    Interest { consumer, kinds, delay: Duration::ZERO, keep: Duration::ZERO, needs_details: true }
}

impl Lane {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(Embedded::open(folder.path(), Clock::default()).unwrap());
        let dataset = Arc::new(store.open_epoch(Lanes::ONE, now_ms()).await.unwrap());
        let last = CommitEvents { last_id: first_id_at(now_ms() - 5000), ..Default::default() };
        Self { store, dataset, last, _folder: folder }
    }

    /// Adds a row for each change.
    async fn commit(&mut self, interests: &[Interest], changes: impl IntoIterator<Item = Change>) {
        let (mut end, mut rows) = (self.last.log_end(), Vec::new());
        end.subscribe(interests);
        for change in changes {
            let mut set = ChangeSet::after(end, 1);
            self.last.last_id.0 += 1;
            set.push(self.last.last_id, change);
            rows.push(tables::changes(0, set.end.row).at(set.end.row).put(&set));
            end = set.end;
        }
        (self.last.log, self.last.queue_ends) = (end, [0; 2]);
        self.apply(rows).await;
    }

    async fn apply(&self, rows: Vec<Row>) {
        let commit = Commit { stamp: 1, rows, events: Arc::new(self.last.clone()) };
        self.store.apply(0, 0, &commit).await.unwrap();
    }

    /// Deletes the rows, or overwrites them with `value`.
    async fn lose(&self, rows: impl IntoIterator<Item = u64>, value: Option<&[u8]>) {
        let value = value.map(|bytes| bytes.to_vec().into());
        let lost = |row| Row { value: value.clone(), ..tables::changes(0, row).at(row).delete() };
        self.apply(rows.into_iter().map(lost).collect()).await;
    }

    /// As a new owner of the lane would.
    async fn open<S: DeserializeOwned + Default>(&self, interest: &Interest) -> (Reader, S) {
        let bus = Bus::in_process(Node { id: 1, roles: Role::ALL.into(), ..Node::default() });
        let checkpoints = self.store.checkpoints(&self.dataset).await.unwrap();
        let parts = (&bus, self.store.clone(), self.dataset.clone(), Clock::default());
        ChangeLog::start(parts, &checkpoints, &mut Registry::default()).open(0, interest).await
    }

    /// The lag, the missed changes, and whether it fell off, of each consumer that is on.
    async fn health(&self, now_ms: u64) -> Vec<(u64, u64, bool)> {
        let consumers = self.store.consumers(&self.dataset, now_ms).await.unwrap();
        consumers.iter().map(|one| (one.lag, one.missed, one.fell_off)).collect()
    }
}

/// Reads to the end. Returns each post's `seq`, and each loss as a negative number.
async fn drain(reader: &mut Reader) -> Vec<i64> {
    let mut seen = Vec::new();
    while reader.unread() > 0 {
        let Batch { missed, entries } = reader.read().await.unwrap();
        seen.extend((missed > 0).then_some(-(missed as i64)));
        seen.extend(entries.iter().map(|entry| match entry.change {
            Change::Post { seq, .. } | Change::Message { seq, .. } => seq as i64,
            other => panic!("{other:?}"),
        }));
        let count = entries.len() as u64;
        reader.advance(count);
    }
    seen
}

#[tokio::test]
async fn a_consumer_goes_on_from_what_it_saved_and_its_lag_counts_only_its_own_changes() {
    let mut lane = Lane::new().await;
    lane.commit(&[posts()], (1..=600).flat_map(|seq| [post(seq), Change::Presence])).await;
    let (mut reader, _) = lane.open::<u8>(&posts()).await;
    reader.read().await.unwrap();
    reader.advance(400);
    reader.save(&7_u8).await.unwrap();
    reader.advance(100);
    assert_eq!(lane.health(now_ms()).await, [(200, 0, false)]);
    assert!(lane.store.consumers(&lane.dataset, now_ms()).await.unwrap()[0].lag_ms >= 5000);

    let (mut reader, state) = lane.open::<u8>(&posts()).await;
    assert_eq!((state, drain(&mut reader).await), (7, Vec::from_iter(401..=600)));
    reader.save(&state).await.unwrap();
    assert_eq!(lane.health(now_ms()).await, [(0, 0, false)]);
}

#[tokio::test]
async fn a_consumer_gets_nothing_from_before_it_was_on_or_while_it_was_off() {
    let mut lane = Lane::new().await;
    lane.commit(&[], (100..300).map(post)).await;
    lane.commit(&[posts()], [post(1)]).await;
    assert_eq!(lane.open::<()>(&posts()).await.0.complete_after(), Some(200));
    lane.commit(&[], (300..2000).map(post)).await;
    assert_eq!(lane.health(now_ms()).await, []);
    lane.commit(&[posts()], [post(2)]).await;
    lane.lose((1..=150).chain(300..1800), None).await;

    let (mut reader, ()) = lane.open(&posts()).await;
    assert_eq!((drain(&mut reader).await, reader.complete_after()), (vec![1, 2], Some(1901)));
}

#[tokio::test]
async fn a_consumer_that_fell_off_the_end_is_told_how_much_it_missed() {
    let mut lane = Lane::new().await;
    lane.commit(&[posts()], (1..=700).flat_map(|seq| [post(seq), Change::Presence])).await;
    lane.lose(1..=1393, None).await;
    assert_eq!(lane.health(now_ms()).await, [(700, 0, true)]);

    let (mut reader, ()) = lane.open(&posts()).await;
    assert_eq!(drain(&mut reader).await, [-697, 698, 699, 700]);
    reader.save(&()).await.unwrap();
    assert_eq!(lane.health(now_ms()).await, [(0, 697, true)]);
    assert_eq!(lane.health(now_ms() + 16 * 60_000).await, [(0, 697, false)]);

    lane.commit(&[posts()], [post(701)]).await;
    lane.lose([1401], None).await;
    assert_eq!(drain(&mut lane.open::<()>(&posts()).await.0).await, [-1]);
}

#[tokio::test]
async fn damage_or_a_hole_costs_only_the_changes_in_it() {
    let mut lane = Lane::new().await;
    lane.commit(&[posts()], (1..=9).map(post)).await;
    lane.commit(&[posts()], [Change::Presence; 200].into_iter().chain([post(10)])).await;
    lane.commit(&[posts()], [Change::Presence; 800].into_iter().chain([post(11)])).await;
    lane.lose([1, 5, 6], Some(&[1])).await;
    lane.lose(300..1000, None).await;
    let (mut reader, ()) = lane.open(&posts()).await;
    assert_eq!(drain(&mut reader).await, [-1, 2, 3, 4, -2, 7, 8, 9, 10, 11]);
}

#[tokio::test]
async fn a_delayed_consumer_gets_a_change_only_once_it_is_old_enough() {
    let mut lane = Lane::new().await;
    lane.commit(&[posts()], [post(1)]).await;
    for (seconds, due) in [(3600, 0), (4, 1)] {
        let delayed = Interest { delay: Duration::from_secs(seconds), ..posts() };
        let (mut reader, ()) = lane.open(&delayed).await;
        assert_eq!(reader.read().await.unwrap().entries.len(), due);
    }
}

#[tokio::test]
async fn a_position_beyond_a_rewound_log_does_not_hide_new_changes() {
    let mut lane = Lane::new().await;
    lane.commit(&[posts()], (1..=5).map(post)).await;
    let (mut reader, ()) = lane.open(&posts()).await;
    drain(&mut reader).await;
    reader.save(&()).await.unwrap();
    lane.last.log = LogEnd::default();
    lane.commit(&[posts()], []).await;
    lane.open::<()>(&posts()).await.0.save(&()).await.unwrap();
    lane.commit(&[posts()], [post(6)]).await;
    assert_eq!(drain(&mut lane.open::<()>(&posts()).await.0).await, [6]);
}

#[tokio::test]
async fn the_first_releases_queue_comes_before_the_log() {
    let mut lane = Lane::new().await;
    let (queue, conversation) = (Queue::of(0, "webhooks").unwrap(), ids::named(Kind::Group, &[]));
    let job = |subject| WebhookJob { id: EventId(1), subject };
    let message = |seq| job(Subject::Event(Event::Message { conversation, seq }));
    let (user, state) = ("bob".parse().unwrap(), PresenceState::Online);
    let presence = job(Subject::Presence { user, state, at: 9 });
    // These have the bytes of that release's queue items and progress.
    let items = encode(&vec![message(1), presence, message(2)]);
    let progress = encode(&(1_u64, vec![message(1)], 3_u64, None::<String>));
    lane.last.queue_ends = [3, 0];
    lane.apply(vec![
        Row { value: Some(items), ..queue.items(3).at(3).delete() },
        Row { value: Some(progress), ..queue.progress().delete() },
    ])
    .await;
    assert_eq!(lane.store.webhooks(&lane.dataset).await.unwrap().backlog, 3);
    lane.commit(&[posts()], [post(3)]).await;

    let (mut reader, state) = lane.open::<SenderState>(&posts()).await;
    assert_eq!((&state.untried[..], state.dropped), (&[message(1)][..], 3));
    let detail = reader.read().await.unwrap().entries[0].detail.clone();
    assert!(matches!(detail.as_deref(), Some(Detail::Presence { at: 9, .. })));
    reader.advance(1);
    reader.save(&state).await.unwrap();
    assert!(lane.store.get(queue.progress()).await.unwrap().is_none());
    assert_eq!(drain(&mut lane.open::<SenderState>(&posts()).await.0).await, [2, 3]);
}
