//! What a black-box test cannot arrange or see: a submission that arrives twice, commands that
//! share a batch, and rows that no request reads.

use std::{sync::Arc, time::Duration};

use tidings_bus::{Bus, Node, Role};
use tidings_idgen::Clock;
use tidings_protocol::{ConversationId, ErrorCode, History, Json, Kind, UserId};
use tidings_schema::{
    Lanes, ids,
    row::{Range, Row},
    tables::{self, Table},
};
use tidings_store::{Embedded, Store};
use tokio::task::JoinHandle;

use crate::{
    DeliveryService,
    command::{Actor, Allowance, Command, In, Outcome, Submit, Target},
    features::{
        access::{AccessChange, ChangeAccess},
        creation::Create,
        deletion::{DeleteConversation, Purge, Trim},
        edits::{DeleteMessage, EditMessage},
        freeze::Freeze,
        members::{AddMembers, RemoveMembers},
        messages::SendMessage,
    },
};

mod changes;
mod erasure;
mod reactions;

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
    let clock = Clock::default();
    let bus = Bus::in_process(Node { id: 1, roles: Role::ALL.into(), ..Node::default() });
    let dataset = store.open_epoch(Lanes::ONE, clock.now_ms()).await.unwrap();
    let delivery = Arc::new(DeliveryService {
        interests: changes::interests(),
        ..DeliveryService::standalone(&bus, store, dataset, clock, HOUR)
    });
    let serve = move |lease| delivery.serve(lease);
    let task = tokio::spawn(bus.own(Role::Delivery, Lanes::ONE, Default::default(), serve));
    (bus, task)
}

fn user(name: &str) -> UserId {
    name.parse().unwrap()
}

/// A command that lacks only its conversation.
type Unaddressed = Box<dyn FnOnce(Target) -> Command>;

fn here<C: 'static>(command: C) -> Unaddressed
where
    Command: From<In<C>>,
{
    Box::new(|target| In::new(target, command).into())
}

fn add(names: &[&str]) -> Unaddressed {
    here(AddMembers { users: names.iter().copied().map(user).collect(), role: Default::default() })
}

fn remove(names: &[&str]) -> Unaddressed {
    here(RemoveMembers { users: names.iter().copied().map(user).collect() })
}

fn delete(seq: u64) -> Unaddressed {
    here(DeleteMessage { seq })
}

fn send(number: u64) -> Unaddressed {
    here(SendMessage {
        body: Json::of(&number).unwrap(),
        key: None,
        digest: u128::from(number).to_be_bytes(),
        after: None,
        reply_to_seq: None,
        read_seq: None,
        fingerprint: [0; 8],
        names_peer: true,
        may_start_direct: true,
        thread_seq: None,
        mentions: None,
        is_streaming: false,
        is_unchecked: false,
        uploads: None,
        own_time: None,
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
        let create = Create {
            members,
            title,
            data,
            history: History::All,
            external_id,
            managed,
            ..Create::default()
        };
        lane.ok(Some("alice"), [here(create)]).await;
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
        commands: impl IntoIterator<Item = Unaddressed>,
    ) -> Result<Vec<Outcome>, ErrorCode> {
        let commands = commands.into_iter().map(|command| command(self.target.clone())).collect();
        let actor = actor.map_or(Actor::SYSTEM, |name| Actor::client(&user(name)));
        let submit =
            Submit { id: id.to_be_bytes(), actor, commands, allowance: Allowance::UNLIMITED };
        let (outcomes, _) = self.running.0.call(0, submit, HOUR).await.unwrap().unwrap();
        outcomes.into_iter().map(|outcome| outcome.map_err(|refusal| refusal.code)).collect()
    }

    async fn ok(
        &mut self,
        actor: Option<&str>,
        commands: impl IntoIterator<Item = Unaddressed>,
    ) -> Vec<Outcome> {
        self.submitted += 1;
        self.submit(u128::MAX - self.submitted, actor, commands).await.unwrap()
    }

    /// Returns how many steps it took.
    async fn purge(&mut self) -> usize {
        for steps in 1..9 {
            if self.ok(None, [here(Purge)]).await == [Outcome::Done] {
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

    async fn rows_in(&self, table: Table) -> Vec<Row> {
        self.store.backend().scan_table(table, None, usize::MAX).await.unwrap().rows
    }

    /// Waits until the janitor has finished what it was left.
    async fn finish_jobs(&self) {
        let finished = async {
            while !self.rows_in(Table::BackgroundJobs).await.is_empty() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), finished).await.unwrap();
    }

    async fn has_info(&self) -> bool {
        self.store.get(tables::info(self.target.conversation)).await.unwrap().is_some()
    }
}

#[tokio::test]
async fn a_repeated_submission_gets_its_first_outcomes_and_does_nothing() {
    let lane = Lane::with(Kind::Group).await;
    for _ in 0..2 {
        assert_eq!(lane.submit(2, Some("alice"), [add(&["bob"])]).await, Ok(vec![Outcome::Done]));
        assert_eq!(lane.submit(3, Some("bob"), [remove(&["bob"])]).await, Ok(vec![Outcome::Done]));
    }
    assert_eq!(lane.submit(2, Some("alice"), [add(&["bob"])]).await, Ok(vec![Outcome::Done]));
    assert_eq!(lane.submit(4, Some("bob"), [remove(&["bob"])]).await, Err(ErrorCode::NotFound));
}

#[tokio::test]
async fn a_purge_takes_in_steps_the_rows_up_to_the_floor_and_no_others() {
    const LAST: u64 = 2200;
    let mut lane = Lane::with(Kind::Group).await;
    for hundred in 0..LAST / 100 {
        lane.ok(None, (0..100).map(|number| send(hundred * 100 + number))).await;
    }
    lane.ok(None, [5, 1030, 2100].map(delete)).await;
    for (floor, steps, first, noted) in [
        (LAST + 1, 1, 1, vec![0, 1, 2]),
        (1022, 1, 1023, vec![0, 1, 2]),
        (7, 1, 1023, vec![0, 1, 2]),
        (2047, 2, 2048, vec![2]),
        (2199, 1, 2200, vec![2]),
    ] {
        lane.ok(None, [here(Trim { floor })]).await;
        assert_eq!((lane.purge().await, lane.stored(LAST).await), (steps, (Some(first), noted)));
    }
    assert!(lane.has_info().await);
    lane.ok(None, [here(DeleteConversation)]).await;
    assert!(!lane.has_info().await);
    lane.purge().await;
    assert_eq!(lane.stored(LAST).await, (None, vec![]));
}

#[tokio::test]
async fn a_frozen_direct_conversation_begins_afresh_in_the_batch_that_deletes_it() {
    let bob = user("bob");
    let mut lane = Lane::new(ids::direct(&bob, &bob), Some(bob)).await;
    lane.ok(None, [send(1), here(Freeze { frozen: true })]).await;
    lane.restart().await;
    lane.ok(None, [here(DeleteConversation), send(2)]).await;
    lane.ok(Some("bob"), [send(3)]).await;
    lane.purge().await;
    assert_eq!((lane.stored(3).await.0, lane.has_info().await), (Some(2), true));

    lane.ok(None, [here(DeleteConversation)]).await;
    lane.purge().await;
    assert_eq!((lane.stored(3).await.0, lane.has_info().await), (None, false));
}

#[tokio::test]
async fn an_old_body_is_kept_only_once_for_a_departure_and_never_by_a_deletion() {
    let mut lane = Lane::with(Kind::Group).await;
    let edit =
        |number: u8| here(EditMessage { mentions: None, seq: 1, body: Json::of(&number).unwrap() });
    let (add, remove) = (|| add(&["bob"]), || remove(&["bob"]));
    let commands = [send(0), edit(1), add(), remove(), edit(2), edit(3), add(), remove()];
    lane.ok(Some("alice"), commands.into_iter().chain([delete(1)])).await;
    let kept = lane.store.scan(tables::revisions(lane.target.conversation, 1), Range::first(9));
    let bodies: Vec<_> = kept.await.unwrap().into_iter().map(|(_, old)| old.body).collect();
    assert_eq!(bodies, [Json::of(&1).ok()]);
}

#[tokio::test]
async fn a_direct_conversation_that_begins_again_has_no_used_keys_and_nothing_unread() {
    let (alice, bob) = (user("alice"), user("bob"));
    let id = ids::direct(&alice, &bob);
    let mut lane = Lane::new(id, Some(bob.clone())).await;
    lane.ok(Some("alice"), [send(1), send(2)]).await;
    lane.ok(None, [here(DeleteConversation)]).await;
    let outcomes = lane.ok(Some("alice"), [send(2)]).await;
    assert!(matches!(&outcomes[..], [Outcome::Sent(sent)] if sent.seq == 3), "{outcomes:?}");
    let member = lane.store.get(tables::membership(&bob, id)).await.unwrap().unwrap();
    assert_eq!((member.delivered_seq, member.read_seq), (2, 2));
}

#[tokio::test]
async fn a_departure_is_noted_for_erasure_only_if_something_written_remains() {
    let mut lane = Lane::with(Kind::Group).await;
    let names = ["bob", "carol", "dave"];
    lane.ok(None, [add(&names)]).await;
    lane.ok(Some("bob"), [send(1)]).await;
    lane.ok(Some("dave"), [send(2)]).await;
    lane.ok(None, [remove(&names[..2]), here(DeleteConversation)]).await;
    let noted = names.map(|name| tables::written_in(&user(name)).at(lane.target.conversation));
    assert_eq!(lane.store.get_many(noted).await.unwrap(), [Some(2), None, None]);
}

#[tokio::test]
async fn each_change_of_a_users_access_raises_its_version() {
    let lane = Lane::with(Kind::Group).await;
    let changes =
        [AccessChange::Kick, AccessChange::Revoke(5), AccessChange::Revoke(4), AccessChange::Kick];
    let commands =
        changes.map(|change| Command::from(ChangeAccess { user: user("bob"), change })).into();
    let submit =
        Submit { id: [1; 16], actor: Actor::SYSTEM, commands, allowance: Allowance::UNLIMITED };
    let (outcomes, _) = lane.running.0.call(0, submit, HOUR).await.unwrap().unwrap();
    let versions = outcomes.into_iter().map(|outcome| match outcome {
        Ok(Outcome::Access(access)) => access.version,
        other => panic!("{other:?}"),
    });
    assert_eq!(Vec::from_iter(versions), [1, 2, 2, 3]);
}
