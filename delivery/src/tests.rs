//! What a black-box test cannot arrange or see: a submission that arrives twice, commands that
//! share a batch, and rows that no request reads.

use tidings_bus::{
    Node, Role,
    messages::lane::{Act, Actor, Command, Create, Outcome, Revision, Send, Submit, Target},
};
use tidings_protocol::{ConversationId, ErrorCode, History, Json, Kind, UserId};
use tidings_schema::{Lanes, ids, tables};
use tidings_store::Embedded;
use tokio::task::JoinHandle;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

/// One lane, and one conversation in it.
struct Lane {
    store: Store,
    target: Target,
    running: (Bus, JoinHandle<()>),
    submitted: u128,
    _folder: tempfile::TempDir,
}

async fn start(store: &Store) -> (Bus, JoinHandle<()>) {
    let (clock, (name, version)) = (Clock::default(), Default::default());
    let bus =
        Bus::in_process(Node { id: 1, name, version, roles: Role::ALL.into(), started_at: 0 });
    let delivery = Arc::new(Delivery {
        bus: bus.clone(),
        store: store.clone(),
        dataset: Arc::new(store.open_epoch(Lanes::ONE, clock.now_ms()).await.unwrap()),
        clock,
        retention: HOUR,
        history_retention: None,
        interests: Default::default(),
        keeping: Keeping::start(&bus),
        metrics: Metrics::register(&mut Registry::default()),
    });
    let serve = move |lease| delivery.serve(lease);
    let task = tokio::spawn(bus.own(Role::Delivery, Lanes::ONE, Default::default(), serve));
    (bus, task)
}

fn user(name: &str) -> UserId {
    name.parse().unwrap()
}

fn send(number: u64) -> Act {
    Act::Send(Send {
        body: Json::of(&number).unwrap(),
        key: None,
        digest: u128::from(number).to_be_bytes(),
        after: None,
        reply_to_seq: None,
        fingerprint: [0; 8],
        may_begin: true,
    })
}

impl Lane {
    async fn new(conversation: ConversationId, peer: Option<UserId>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(Embedded::open(folder.path(), Clock::default()).unwrap());
        let (running, target) = (start(&store).await, Target { conversation, peer });
        Self { store, target, running, submitted: 0, _folder: folder }
    }

    /// Alice owns it.
    async fn with(kind: Kind) -> Self {
        let mut lane = Self::new(ids::named(kind, &[]), None).await;
        let (members, title, data, external_id, managed) = Default::default();
        let create = Create { members, title, data, history: History::All, external_id, managed };
        lane.ok(Some("alice"), [Act::Create(create)]).await;
        lane
    }

    /// With nothing in memory.
    async fn restart(&mut self) {
        self.running.1.abort();
        _ = (&mut self.running.1).await;
        self.running = start(&self.store).await;
    }

    async fn submit(
        &self,
        id: u128,
        actor: Option<&str>,
        acts: impl IntoIterator<Item = Act>,
    ) -> Result<Vec<Outcome>, ErrorCode> {
        let commands = acts.into_iter().map(|act| Command::In(self.target.clone(), act)).collect();
        let actor = actor.map_or(Actor::SYSTEM, |name| Actor::client(&user(name)));
        let submit = Submit { id: id.to_be_bytes(), actor, commands };
        let outcomes = self.running.0.call(0, submit, HOUR).await.unwrap().unwrap();
        outcomes.into_iter().map(|outcome| outcome.map_err(|refusal| refusal.code)).collect()
    }

    async fn ok(
        &mut self,
        actor: Option<&str>,
        acts: impl IntoIterator<Item = Act>,
    ) -> Vec<Outcome> {
        self.submitted += 1;
        self.submit(u128::MAX - self.submitted, actor, acts).await.unwrap()
    }

    /// Returns how many steps it took.
    async fn purge(&mut self) -> usize {
        for steps in 1..9 {
            if self.ok(None, [Act::Purge]).await == [Outcome::Done] {
                return steps;
            }
        }
        panic!("the purge does not end");
    }

    /// The first stored message up to `last`, and the buckets whose deletions are noted.
    async fn stored(&self, last: u64) -> (Option<u64>, Vec<u64>) {
        let id = self.target.conversation;
        let messages = self.store.get_many((1..=last).map(|seq| tables::message(id, seq)));
        let first = (1..).zip(messages.await.unwrap()).find_map(|(seq, one)| one.map(|_| seq));
        let noted = self.store.get_many((0..3).map(|bucket| tables::deletions(id).at(bucket)));
        let noted = (0..).zip(noted.await.unwrap()).filter_map(|(at, one)| one.map(|_| at));
        (first, noted.collect())
    }

    async fn has_info(&self) -> bool {
        self.store.get(tables::info(self.target.conversation)).await.unwrap().is_some()
    }
}

#[tokio::test]
async fn a_repeated_submission_gets_its_first_outcomes_and_does_nothing() {
    let lane = Lane::with(Kind::Group).await;
    let add = || [Act::Add { users: vec![user("bob")], role: Default::default() }];
    let leave = || [Act::Remove { users: vec![user("bob")] }];
    for _ in 0..2 {
        assert_eq!(lane.submit(2, Some("alice"), add()).await, Ok(vec![Outcome::Done]));
        assert_eq!(lane.submit(3, Some("bob"), leave()).await, Ok(vec![Outcome::Done]));
    }
    assert_eq!(lane.submit(2, Some("alice"), add()).await, Ok(vec![Outcome::Done]));
    assert_eq!(lane.submit(4, Some("bob"), leave()).await, Err(ErrorCode::NotFound));
}

#[tokio::test]
async fn a_purge_takes_in_steps_the_rows_up_to_the_floor_and_no_others() {
    const LAST: u64 = 2200;
    let mut lane = Lane::with(Kind::Group).await;
    for hundred in 0..LAST / 100 {
        lane.ok(None, (0..100).map(|number| send(hundred * 100 + number))).await;
    }
    let delete = |seq| Act::Revise { seq, revision: Revision::Delete };
    lane.ok(None, [5, 1030, 2100].map(delete)).await;
    for (floor, steps, first, noted) in [
        (LAST + 1, 1, 1, vec![0, 1, 2]),
        (1022, 1, 1023, vec![0, 1, 2]),
        (7, 1, 1023, vec![0, 1, 2]),
        (2047, 2, 2048, vec![2]),
        (2199, 1, 2200, vec![2]),
    ] {
        lane.ok(None, [Act::Trim(floor)]).await;
        assert_eq!((lane.purge().await, lane.stored(LAST).await), (steps, (Some(first), noted)));
    }
    assert!(lane.has_info().await);
    lane.ok(None, [Act::Dissolve]).await;
    assert!(!lane.has_info().await);
    lane.purge().await;
    assert_eq!(lane.stored(LAST).await, (None, vec![]));
}

#[tokio::test]
async fn a_frozen_direct_conversation_begins_afresh_in_the_batch_that_deletes_it() {
    let bob = user("bob");
    let mut lane = Lane::new(ids::direct(&bob, &bob), Some(bob)).await;
    lane.ok(None, [send(1), Act::Freeze(true)]).await;
    lane.restart().await;
    lane.ok(None, [Act::Dissolve, send(2)]).await;
    lane.ok(Some("bob"), [send(3)]).await;
    lane.purge().await;
    assert_eq!((lane.stored(3).await.0, lane.has_info().await), (Some(2), true));

    lane.ok(None, [Act::Dissolve]).await;
    lane.purge().await;
    assert_eq!((lane.stored(3).await.0, lane.has_info().await), (None, false));
}
