use futures_util::future::join_all;
use tidings_bus::{Bus, Role, Roster};
use tidings_idgen::Clock;
use tidings_schema::Lanes;
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinHandle,
    time::Instant,
};

use crate::support::*;

fn ids(bus: &Bus) -> Vec<u64> {
    bus.roster().nodes.iter().map(|node| node.id).collect()
}

async fn shared_out(first: &Shards, second: &Shards) {
    eventually("each holds a share, and each shard is held once", async || {
        let (first, second) = (first.held(), second.held());
        !first.is_empty() && !second.is_empty() && (&first ^ &second).len() == usize::from(SHARDS)
    })
    .await;
}

async fn pair(cluster: &Cluster) -> [(Bus, Shards); 2] {
    let first = cluster.join(1).await;
    let first_shards = Shards::own(&first);
    first_shards.reach(SHARDS).await;
    let second = cluster.join(2).await;
    assert_eq!(ids(&second), [1, 2]);
    let second_shards = Shards::own(&second);
    shared_out(&first_shards, &second_shards).await;
    [(first, first_shards), (second, second_shards)]
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn nodes_that_start_together_find_one_another() {
    let (cluster, lanes) = (Cluster::new(), Lanes::new(SHARDS).unwrap());
    let start = async |id| {
        let joining = cluster.connect().await.join(node(id), lanes, 0, Clock::default());
        tokio::spawn(joining).await.unwrap().unwrap()
    };
    let buses = join_all((1..=4).map(start)).await;
    for bus in &buses {
        eventually("all are seen", async || ids(bus) == [1, 2, 3, 4]).await;
        assert!(bus.network().unwrap().probe().await.unwrap().contains("version 2."));
    }
    assert_eq!(buses[0].journal(SHARDS - 1).take_over(0).await, Ok(1));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_node_that_resigns_hands_over_and_one_that_leaves_is_forgotten() {
    let cluster = Cluster::new();
    let [(first, first_shards), (second, second_shards)] = pair(&cluster).await;
    first.resign();
    first_shards.reach(0).await;
    second_shards.reach(SHARDS).await;
    assert_eq!(ids(&second), [1, 2]);

    first.leave().await;
    assert!(!first.roster().is_valid(Instant::now()));
    assert_eq!(ids(&cluster.join(3).await), [2, 3]);
    eventually("the node is forgotten", async || !ids(&second).contains(&1)).await;
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_silent_node_lets_go_before_its_shards_move_and_its_key_expires() {
    let cluster = Cluster::new();
    let [(first, first_shards), (_second, second_shards)] = pair(&cluster).await;
    drop(first);
    second_shards.reach(SHARDS).await;
    assert!(first_shards.held().is_empty());

    let bucket = format!("KV_{}-nodes", cluster.0.namespace);
    let mut bucket = cluster.jetstream().await.get_stream(bucket).await.unwrap();
    eventually("one key is left", async || bucket.info().await.unwrap().state.messages == 1).await;
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_paused_node_loses_its_shards_and_comes_back_in_a_new_term() {
    let cluster = Cluster::new();
    let steady = cluster.join(1).await;
    let steady_shards = Shards::own(&steady);
    let (paused, is_paused) = oneshot::channel();
    let (resume, resumed) = std::sync::mpsc::channel();
    let sleeper = async move || {
        let bus = cluster.join(2).await;
        let term = bus.roster().term;
        paused.send(()).unwrap();
        // This stops the whole runtime, as a signal would the process.
        resumed.recv().unwrap();
        assert!(!bus.roster().is_valid(Instant::now()));
        eventually("the lease is back", async || bus.roster().is_valid(Instant::now())).await;
        assert!(bus.roster().term > term);
        assert_eq!(ids(&bus), [1, 2]);
    };
    let sleeper = tokio::task::spawn_blocking(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.unwrap().block_on(sleeper());
    });
    is_paused.await.unwrap();
    eventually("the node is seen", async || ids(&steady) == [1, 2]).await;
    eventually("the node is out", async || ids(&steady) == [1]).await;
    steady_shards.reach(SHARDS).await;
    resume.send(()).unwrap();
    sleeper.await.unwrap();
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_lost_bucket_is_made_again() {
    let cluster = Cluster::new();
    let [(first, first_shards), (second, second_shards)] = pair(&cluster).await;
    let bucket = format!("{}-nodes", cluster.0.namespace);
    cluster.jetstream().await.delete_key_value(bucket).await.unwrap();
    second.resign();
    let is_heard = async || first.roster().nodes.iter().any(|node| node.roles.is_empty());
    eventually("renewals are heard again", is_heard).await;
    first_shards.reach(SHARDS).await;
    second_shards.reach(0).await;
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_node_with_a_wrong_clock_owns_nothing_and_says_why() {
    let cluster = Cluster::new();
    for (id, offset_ms, complaint) in
        [(1, 9000, Some("ahead of")), (2, -9000, Some("behind")), (3, 2000, None)]
    {
        let joining =
            cluster.connect().await.join(node(id), Lanes::ONE, 0, Clock::offset_by(offset_ms));
        let bus = joining.await.unwrap();
        let (roster, probe) = (bus.roster(), bus.network().unwrap().probe().await);
        let roles = &roster.nodes.iter().find(|node| node.id == id).unwrap().roles;
        if let Some(complaint) = complaint {
            assert_eq!(roles, &[Role::Gateway]);
            assert!(probe.unwrap_err().contains(complaint));
        } else {
            assert_eq!((&roles[..], probe.err()), (&Role::ALL[..], None));
        }
    }
}

/// Keeps the lease of node 9, whose messages are of another version.
async fn renew_as_another_release(cluster: &Cluster) -> JoinHandle<()> {
    let bucket = format!("{}-nodes", cluster.0.namespace);
    let bucket = cluster.jetstream().await.get_key_value(bucket).await.unwrap();
    let renewal = r#"{"messages": 255, "sent": {"secs": 1, "nanos": 0}, "more": true, "node":
        {"id": 9, "name": "newer", "version": "9.0.0", "roles": ["Delivery"], "started_at": 0}}"#;
    tokio::spawn(async move {
        let mut renewals = tokio::time::interval(std::time::Duration::from_millis(200));
        loop {
            renewals.tick().await;
            bucket.put("9", renewal.into()).await.unwrap();
        }
    })
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_node_that_speaks_another_version_is_seen_and_is_not_joined() {
    let cluster = Cluster::new();
    cluster.join(1).await.leave().await;
    let renewing = renew_as_another_release(&cluster).await;
    let is_seen = async || cluster.connect().await.check_that_no_node_runs().await.is_err();
    eventually("the node is seen", is_seen).await;
    let joining = cluster.connect().await.join(node(2), Lanes::ONE, 0, Clock::default());
    let refusal = joining.await.err().unwrap().to_string();
    assert!(refusal.contains("cannot talk to this one") && refusal.contains("newer"), "{refusal}");

    renewing.abort();
    cluster.join(3).await;
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_node_of_another_version_that_wakes_is_given_nothing() {
    let cluster = Cluster::new();
    let bus = cluster.join(1).await;
    let _renewing = renew_as_another_release(&cluster).await;
    eventually("the node is seen", async || ids(&bus) == [1, 9]).await;
    assert!((0..SHARDS).all(|shard| bus.roster().owns(1, Role::Delivery, shard)));
}

#[tokio::test(start_paused = true)]
async fn work_takes_no_further_step_once_the_lease_has_run_out() {
    let second = std::time::Duration::from_secs(1);
    let valid_until = Some(Instant::now() + second * 5 / 2);
    let (_roster, roster) =
        watch::channel(Roster { common_format: None, nodes: vec![node(1)], valid_until, term: 0 });
    let (bus, (step, mut steps)) =
        (Bus::new(watch::Sender::new(node(1)), roster, None), mpsc::unbounded_channel());
    drop(bus.own(Role::Delivery, Lanes::ONE, Default::default(), move |lease| {
        let step = step.clone();
        async move {
            let work = async {
                for number in 1..=5 {
                    tokio::time::sleep(second).await;
                    step.send(number).unwrap();
                }
            };
            lease.unless_lapsed(work).await;
        }
    }));
    assert_eq!(
        [steps.recv().await, steps.recv().await, steps.recv().await],
        [Some(1), Some(2), None]
    );
}
