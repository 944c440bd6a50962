//! Promise 6 across gateways: no ghosts.

use std::time::{Duration, Instant};

use serde_json::json;

use super::harness::*;
use crate::support::{Proxy, Socket, Traffic, eventually, keys, now_ms};

const OFFLINE_WITHIN: Duration = Duration::from_secs(15);

#[test]
#[ignore = "needs NATS and a database"]
fn of_fifty_users_on_a_killed_gateway_forty_go_offline_once_and_ten_who_reconnect_end_online() {
    let _machine = alone();
    let mut cluster = Cluster::start(unlimited(), &[ALL_ROLES; 2]);
    // Some of the users' shards are to die with their gateway, and some to outlive it.
    while [0, 1].iter().any(|node| cluster.owned(*node, "shards").is_empty()) {
        cluster.stop(1);
        cluster.start_again(1, ALL_ROLES);
        cluster.wait_for_convergence();
    }
    let users: Vec<_> = (0..50).map(|number| format!("user{number}")).collect();
    let _doomed: Vec<_> = users.iter().map(|user| cluster[1].login(user)).collect();
    let mut watcher = cluster[0].login("watcher");
    watch_online(&mut watcher, &users);

    let killed = Instant::now();
    cluster[1].kill();
    let (quick, gone) = users.split_at(10);
    let _back: Vec<_> = quick.iter().map(|user| cluster[0].login(user)).collect();
    for user in gone {
        let update = watcher.presence_of(user);
        assert!(update["state"] == "offline" && update["last_seen"].is_u64(), "{update}");
    }
    let took = killed.elapsed();
    println!("offline after {took:?}");
    assert!(took < OFFLINE_WITHIN, "{took:?}");

    assert_eq!(states(&mut watcher, quick), ["online"; 10]);
    assert_eq!(states(&mut cluster[0].login("latecomer"), gone), ["offline"; 40]);
    watcher.barrier();
    let again =
        watcher.presence.iter().find(|update| gone.iter().any(|user| update["user"] == *user));
    assert_eq!(again, None);
}

#[test]
#[ignore = "needs NATS and a database"]
fn an_old_socket_that_times_out_on_one_gateway_does_not_undo_a_reconnect_on_another() {
    let _machine = with_others();
    let setup = unlimited().flags("--presence-grace 100ms");
    let impatient = "--idle-timeout 3s --heartbeat 500ms";
    let cluster = Cluster::start(setup, &[ALL_ROLES, impatient]);
    let mut alice = cluster[0].login("alice");
    let (users, phone) = (["bob", "carol"].map(String::from), json!({"device": "phone"}));
    states(&mut alice, &users);
    let proxy = Proxy::to(cluster[1].address());
    let mut old =
        users.each_ref().map(|user| Socket::open(proxy.address).login(user, phone.clone()));
    users.iter().for_each(|user| assert_eq!(alice.presence_of(user)["state"], "online"));
    // With no `ref`, so that the old gateway may store it as late as the close.
    old[0].write(json!({"type": "ack", "cursor": old[0].cursor()}).to_string());
    old.iter_mut().for_each(Socket::barrier);
    proxy.set(Traffic::Discard);

    alice.say("bob", "first");
    let mut new = cluster[0].login_with("bob", phone.clone());
    assert_eq!(keys(&new.exactly(1)), ["first"]);
    new.ack();
    // Carol did not reconnect, and her socket fell silent after Bob's.
    assert_eq!(alice.presence_of("carol")["state"], "offline");
    eventually("both time out", || cluster[1].metric("tidings_connections") == 0);
    assert_eq!(states(&mut alice, &users), ["online", "offline"]);
    assert_eq!(alice.presence.front(), None);

    new.close();
    alice.say("bob", "second");
    assert_eq!(keys(&cluster[1].login_with("bob", phone).exactly(1)), ["second"]);
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_visit_while_presence_has_no_owner_sets_last_seen() {
    let _machine = with_others();
    let mut cluster = Cluster::start(unlimited(), &["--roles gateway,delivery", PRESENCE]);
    cluster.stop(1);
    let came = now_ms();
    cluster[0].login("bob").close();
    eventually("Bob has left", || cluster[0].metric("tidings_connections") == 0);
    let left = now_ms();

    cluster.start_again(1, PRESENCE);
    cluster.wait_for_convergence();
    let (mut alice, mut seen) = (cluster[0].login("alice"), None);
    eventually("Bob was seen", || {
        seen =
            alice.ok("presence.watch", json!({"users": ["bob"]}))["users"][0]["last_seen"].as_u64();
        seen.is_some()
    });
    assert!((came..left + 100).contains(&seen.unwrap()), "{came} {seen:?} {left}");
}
