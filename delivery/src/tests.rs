//! What a black-box test cannot arrange: the very same submission arriving twice.

use tidings_bus::{
    Node, Role,
    messages::lane::{Act, Actor, Command, Create, Outcome, Submit, Target},
};
use tidings_protocol::{ErrorCode, History, Kind, UserId};
use tidings_schema::{Lanes, ids};
use tidings_store::Embedded;

use super::*;

#[tokio::test]
async fn a_repeated_submission_gets_its_first_outcomes_and_does_nothing() {
    let (folder, clock) = (tempfile::tempdir().unwrap(), Clock::default());
    let store = Store::new(Embedded::open(folder.path(), clock).unwrap());
    let dataset = Arc::new(store.open_epoch(Lanes::ONE, clock.now_ms()).await.unwrap());
    let (name, version) = Default::default();
    let bus =
        Bus::in_process(Node { id: 1, name, version, roles: Role::ALL.into(), started_at: 0 });
    let (retention, metrics) =
        (Duration::from_secs(3600), Metrics::register(&mut Registry::default()));
    let delivery = Arc::new(Delivery {
        bus: bus.clone(),
        store,
        dataset,
        clock,
        retention,
        history_retention: None,
        interests: Default::default(),
        keeping: Keeping::start(&bus),
        metrics,
    });
    tokio::spawn(
        bus.own(Role::Delivery, Lanes::ONE, Default::default(), move |lease| delivery.serve(lease)),
    );

    let [alice, bob]: [UserId; 2] = ["alice", "bob"].map(|name| name.parse().unwrap());
    let submit = async |id: u8, actor: &UserId, act: Act| {
        let command =
            Command::In(Target { conversation: ids::named(Kind::Group, &[]), peer: None }, act);
        let submit =
            Submit { id: [id; 16], actor: Actor::client(actor), commands: [command].into() };
        bus.call(0, submit, retention)
            .await
            .unwrap()
            .unwrap()
            .remove(0)
            .map_err(|refusal| refusal.code)
    };
    let add = Act::Add { users: vec![bob.clone()], role: Default::default() };
    let leave = Act::Remove { users: vec![bob.clone()] };
    submit(
        1,
        &alice,
        Act::Create(Create {
            members: Vec::new(),
            title: None,
            data: None,
            history: History::All,
            external_id: None,
            managed: false,
        }),
    )
    .await
    .unwrap();
    for _ in 0..2 {
        assert_eq!(submit(2, &alice, add.clone()).await, Ok(Outcome::Done));
        assert_eq!(submit(3, &bob, leave.clone()).await, Ok(Outcome::Done));
    }
    assert_eq!(submit(2, &alice, add).await, Ok(Outcome::Done));
    assert_eq!(submit(4, &bob, leave).await, Err(ErrorCode::NotFound));
}
