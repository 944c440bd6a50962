//! Any gateway serves any user.

use serde_json::{Value, json};

use super::harness::*;
use crate::support::{Proxy, Socket, Traffic, eventually, id, keys, numbered};

#[test]
#[ignore = "needs NATS and a database"]
fn alice_on_one_gateway_reaches_bob_on_another_and_he_resumes_on_a_third() {
    let _machine = with_others();
    let cluster = Cluster::start(unlimited(), &[ALL_ROLES; 3]);
    let names: Vec<_> = (0..12).map(|number| format!("alice{number}")).collect();
    let mut senders: Vec<_> = names.iter().map(|name| cluster[0].login(name)).collect();
    let mut start_round = |round: usize| {
        for key in numbered(round * 10..round * 10 + 10) {
            senders.iter_mut().for_each(|alice| _ = alice.start_saying("bob", &key));
        }
    };
    let mut bob = cluster[1].login("bob");
    start_round(0);
    let mut seen = bob.take_events(120);

    // He moves while messages are on their way, and takes along only what his cursor covers.
    for (round, gateway) in (1..7).zip([2, 0, 1].into_iter().cycle()) {
        start_round(round);
        bob.wait("some events", |socket| (!socket.events.is_empty()).then_some(()));
        let cursor = bob.cursor();
        seen.extend(bob.events.drain(..));
        bob = cluster[gateway].login_with("bob", json!({"cursor": cursor}));
    }
    seen.extend(bob.exactly(7 * 120 - seen.len()));
    for name in &names {
        let own: Vec<_> = seen.iter().filter(|event| event["from"] == *name).cloned().collect();
        assert_eq!(keys(&own), numbered(0..70));
    }
    assert!(seen.iter().any(|event| lane_of(event) != lane_of(&seen[0])));
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_key_whose_ok_was_lost_is_retried_on_two_gateways_at_once_and_gives_one_message() {
    let _machine = with_others();
    let cluster = Cluster::start(unlimited(), &[ALL_ROLES; 2]);
    let proxy = Proxy::to(cluster[0].address());
    let mut unlucky = Socket::open(proxy.address).login("alice", json!({}));
    proxy.set(Traffic::DropAnswers);
    let mut retrying = [0, 1].map(|gateway| cluster[gateway].login("alice"));

    let mut ids = Vec::new();
    for key in numbered(0..30) {
        unlucky.start_saying("bob", &key);
        let asked = retrying.each_mut().map(|alice| alice.start_saying("bob", &key));
        let [here, there]: [Value; 2] = [0, 1].map(|index| retrying[index].answer(asked[index]));
        assert_eq!(here, there);
        ids.push(id(&here));
    }
    let inbox = cluster[1].login("bob").exactly(30);
    assert_eq!(keys(&inbox), numbered(0..30));
    assert!(inbox.iter().map(id).eq(ids));
}

#[test]
#[ignore = "needs a database, and starts NATS"]
fn a_gateway_that_was_cut_off_from_nats_misses_nothing_afterwards() {
    let _machine = with_others();
    let servers = Servers::start("--only nats");
    let proxy = Proxy::to(servers.nats().trim_start_matches("nats://").parse().unwrap());
    let behind_proxy = format!("{GATEWAY} --idle-timeout 10m --nats nats://{}", proxy.address);
    let mut cluster =
        Cluster::new(servers.keyspace(), unlimited()).with(&[ALL_ROLES, &behind_proxy]);
    let load = Load::start(&cluster[0], &cluster[1], SendInterval::GENTLE);
    let [mut alice, mut bob] = [(0, "alice"), (1, "bob")].map(|(at, user)| cluster[at].login(user));

    // The journal fills the first gap. The second is too long for that, so the store does.
    for missed in [0..1, 1..301] {
        proxy.set(Traffic::Discard);
        until_unready(&cluster[1], "nats");
        numbered(missed.clone()).iter().for_each(|key| _ = alice.say("bob", key));
        let burst = missed.end;
        let changed = cluster[0].admin("quota.set", json!({"user": "carol", "burst": burst}));
        assert_eq!(changed.status, 200);
        load.wait_for_accepts();

        proxy.cut();
        cluster.wait_for_convergence();
        assert_eq!(keys(&bob.exactly(missed.len())), numbered(missed));
        eventually("the quota has come", || {
            cluster[1].admin("quota.get", json!({"user": "carol"})).json()["quotas"][0]["burst"]
                == burst
        });
        load.wait_for_deliveries();
    }
    assert!(cluster[1].output().contains("missed some commits"));
    load.finish(&cluster[1]);
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_gateway_gives_the_history_retention_of_the_node_that_deletes_and_not_its_own() {
    let _machine = with_others();
    let (owner, gateway) =
        (format!("{OWNER} --history-retention 2h"), format!("{GATEWAY} --history-retention 1h"));
    let mut cluster = Cluster::start(unlimited(), &[GATEWAY, &gateway, &owner]);
    let told = |cluster: &Cluster| {
        [0, 1].map(|node| cluster[node].login("bob").welcome["history_retention_ms"].as_u64())
    };
    assert_eq!(told(&cluster), [Some(7_200_000); 2]);

    cluster.stop(2);
    cluster.start_again(2, OWNER);
    cluster.wait_for_convergence();
    assert_eq!(told(&cluster), [None; 2]);
}

#[test]
#[ignore = "needs NATS and a database"]
fn of_two_cursors_that_two_gateways_store_at_once_the_later_one_stays() {
    let _machine = with_others();
    let cluster = Cluster::start(unlimited(), &[ALL_ROLES; 2]);
    let (mut alice, users) = (cluster[0].login("alice"), numbered(0..30));
    let phone = json!({"device": "phone"});
    for user in &users {
        let [mut old, mut new] = [0, 1].map(|node| cluster[node].login_with(user, phone.clone()));
        let earlier = old.cursor();
        alice.say(user, "first");
        new.take_events(1);
        let later = new.cursor();
        let asked = [(&mut new, later), (&mut old, earlier)]
            .map(|(socket, cursor)| (socket.request("ack", json!({"cursor": cursor})), socket));
        for (reference, socket) in asked {
            assert_eq!(socket.answer(reference)["type"], "ok");
        }
    }
    for user in &users {
        eventually("the device resumes after its message", || {
            cluster[0].login_with(user, phone.clone()).events.is_empty()
        });
    }
}
