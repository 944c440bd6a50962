//! Lanes and shards move when nodes die, freeze, join and leave.

use std::{collections::BTreeSet, time::Duration};

use serde_json::json;

use super::harness::*;
use crate::{
    conversations::Chat,
    operations::consumers::{consumer, over_lanes},
    streams::Answer,
    support::{LANES, PushService, Receiver, eventually, keys, now_ms, numbered, registration},
};

const FAILOVER: Duration = Duration::from_secs(5);

#[test]
#[ignore = "needs NATS and a database"]
fn when_a_delivery_node_is_killed_under_load_sends_go_on_within_five_seconds() {
    let _machine = alone();
    let mut cluster = Cluster::start(unlimited(), &[GATEWAY, GATEWAY, OWNER, OWNER]);
    let load = Load::start(&cluster[0], &cluster[1], SendInterval::BUSY);
    let victim = cluster.busiest("lanes");
    cluster[victim].kill();
    load.wait_for_deliveries();

    let report = load.finish(&cluster[1]);
    assert!(report.longest_wait < FAILOVER && report.refusals == 0, "{report:?}");
    assert_eq!(cluster.owned(victim, "lanes"), [0; 0]);
}

#[test]
#[ignore = "needs NATS and a database"]
fn streams_go_on_through_the_loss_of_their_lanes_and_reach_a_new_gateway() {
    let _machine = alone();
    let mut cluster = Cluster::start(unlimited(), &[GATEWAY, OWNER, OWNER]);
    let (mut bot, mut ann) = (cluster[0].login("bot"), cluster[0].login("ann"));
    // Some of these are on the node that dies.
    let chats: Vec<_> = (0..12).map(|_| Chat::group(&mut bot, &["ann"])).collect();
    let mut answers: Vec<_> = chats.iter().map(|chat| Answer::open(chat, &mut bot)).collect();
    let mut shown = vec![String::new(); answers.len()];
    for round in 0..4 {
        if round == 2 {
            let victim = cluster.busiest("lanes");
            cluster[victim].kill();
        }
        for (answer, shown) in answers.iter_mut().zip(&mut shown) {
            answer.append(&mut bot, &"word ".repeat(60));
            *shown = answer.read(&mut ann, std::mem::take(shown));
        }
    }

    let added = cluster.add(GATEWAY);
    cluster[added].wait_until_ready();
    let mut late = cluster[added].login_with("ann", json!({"cursor": ann.cursor()}));
    for answer in &answers {
        assert_eq!(late.notice("message.delta")["text"], answer.text);
    }
    for answer in &answers {
        bot.ok("message.finish", answer.with(json!({})));
        assert_eq!(answer.stored(&mut late)["body"]["text"], answer.text);
    }
}

#[test]
#[ignore = "needs NATS and a database"]
fn an_owner_that_is_paused_past_its_lease_and_continued_changes_nothing() {
    let _machine = alone();
    let mut cluster = Cluster::start(unlimited(), &[GATEWAY, OWNER, OWNER]);
    let (mut alice, victim) = (cluster[0].login("alice"), cluster.busiest("lanes"));
    let load = Load::start(&cluster[0], &cluster[0], SendInterval::BUSY);
    cluster[victim].process().signal("STOP");

    // The first attempts of these wait in the paused node's socket. If it acted on them later,
    // the contacts would be back.
    let contacts = || (0..32).map(|number| json!({"user": format!("friend{number}")}));
    alice.all_ok("contact.add", contacts());
    eventually("the lease has run out", || cluster.owned(victim, "lanes").is_empty());
    alice.all_ok("contact.remove", contacts());
    load.wait_for_deliveries();

    cluster[victim].process().signal("CONT");
    cluster.wait_for_convergence();
    assert_ne!(cluster.owned(victim, "lanes"), [0; 0], "it does not take part again");
    load.wait_for_deliveries();
    let report = load.finish(&cluster[0]);
    assert!(report.longest_wait < FAILOVER && report.refusals == 0, "{report:?}");
    assert_eq!(alice.ok("contact.list", json!({})), json!({"contacts": []}));
    alice.exactly(64);
}

#[test]
#[ignore = "needs NATS and a database"]
fn lanes_and_shards_move_when_nodes_join_and_leave_and_no_client_notices() {
    let _machine = with_others();
    let setup = unlimited().flags("--presence-grace 1s");
    let mut cluster = Cluster::start(setup, &[GATEWAY, GATEWAY, OWNER]);
    let users: Vec<_> = (0..16).map(|number| format!("user{number}")).collect();
    let mut online: Vec<_> = users.iter().map(|user| cluster[1].login(user)).collect();
    let mut watcher = cluster[0].login("watcher");
    watch_online(&mut watcher, &users);
    let load = Load::start(&cluster[0], &cluster[1], SendInterval::GENTLE);

    // Ids are random, so a newcomer may get no share.
    while ["lanes", "shards"].iter().any(|what| cluster.owned(2, what).len() == LANES) {
        let newcomer = cluster.add(OWNER);
        cluster.wait_for_convergence();
        if !cluster.owned(newcomer, "lanes").is_empty() {
            eventually("it commits", || cluster[newcomer].metric("tidings_messages_total") > 0);
        }
    }
    while let Some(leaver) = (2..cluster.nodes.len() - 1).find(|node| cluster[*node].is_started()) {
        cluster.stop(leaver);
        cluster.wait_for_convergence();
        load.wait_for_deliveries();
    }
    let last = cluster.nodes.len() - 1;
    assert_eq!(["lanes", "shards"].map(|what| cluster.owned(last, what).len()), [LANES; 2]);
    assert_eq!(load.finish(&cluster[0]).refusals, 0);

    // The new owners know everybody, and have shown nobody as gone in between.
    online.drain(..).for_each(|socket| socket.close());
    for user in &users {
        assert_eq!(watcher.presence_of(user)["state"], "offline");
    }
    assert_eq!(watcher.presence.front(), None);
}

#[test]
#[ignore = "needs NATS and a database"]
fn each_role_runs_in_a_process_of_its_own() {
    let _machine = with_others();
    let mut cluster = Cluster::start(unlimited(), &[GATEWAY, GATEWAY, DELIVERY, PRESENCE]);
    let mut alice = cluster[0].login("alice");
    alice.ok("presence.watch", json!({"users": ["bob"]}));
    let mut bob = cluster[1].login("bob");
    assert_eq!(alice.presence_of("bob")["state"], "online");
    alice.say("bob", "hello");
    assert_eq!(keys(&bob.take_events(1)), ["hello"]);

    let each = |what| [0, 1, 2, 3].map(|node| cluster.owned(node, what).len());
    assert_eq!([each("lanes"), each("shards")], [[0, 0, LANES, 0], [0, 0, 0, LANES]]);
    for node in &cluster.nodes[2..] {
        assert!(std::net::TcpStream::connect(node.address()).is_err(), "it takes clients");
    }

    cluster.stop(2);
    until_unready(&cluster[0], "no node has the delivery role");
    assert!(cluster.cli(0, "health").stdout.contains("Start a node with `--roles delivery`"));
    let waiting = alice.start_saying("bob", "later");
    cluster.start_again(2, DELIVERY);
    assert_eq!(alice.answer(waiting)["seq"], 2);
    assert_eq!(keys(&bob.exactly(1)), ["later"]);
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_consumer_that_is_stopped_through_a_failover_shows_its_lag_and_misses_nothing() {
    let _machine = with_others();
    let receiver = Receiver::start();
    // With this delay the consumer stays where it is, however slow the machine is.
    let stopped = &format!("{OWNER} --undelivered-after 1h");
    let setup = receiver.for_webhooks("--webhook-events message.undelivered");
    let mut cluster = Cluster::start(setup, &[GATEWAY, stopped, stopped]);
    let (mut alice, users) = (cluster[0].login("alice"), numbered(0..64));
    let shows_lag = |cluster: &Cluster, lag: u64| {
        eventually(&format!("health and the metrics show a lag of {lag}"), || {
            let shown = consumer(&cluster[0].health(), "undelivered");
            let running = || cluster.nodes.iter().filter(|node| node.is_started());
            let metric = |series: &str| running().map(|node| node.metric(series)).sum();
            shown["lag"] == lag
                && shown["missed"] == 0
                && (shown["lag_ms"].as_u64() >= Some(1000)) == (lag > 0)
                && over_lanes("lag", "undelivered", metric) == lag
                && (over_lanes("lag_seconds", "undelivered", metric) > 0) == (lag > 0)
        });
    };
    users[..32].iter().for_each(|user| _ = alice.say(user, user));
    shows_lag(&cluster, 32);

    let victim = cluster.busiest("lanes");
    cluster[victim].kill();
    users[32..].iter().for_each(|user| _ = alice.say(user, user));
    shows_lag(&cluster, 64);
    assert_eq!(receiver.calls().len(), 0);

    // The consumer goes on in a third node, once the survivor is killed too.
    let survivor = 3 - victim;
    cluster[survivor].kill();
    cluster.add(&format!("{OWNER} --undelivered-after 0s"));
    let taken = receiver.wait("message.undelivered", users.len());
    let notified = BTreeSet::from_iter(taken.iter().map(|one| one["user"].as_str().unwrap()));
    assert_eq!(notified, users.iter().map(String::as_str).collect());
    shows_lag(&cluster, 0);
}

#[test]
#[ignore = "needs NATS and a database"]
fn push_notifications_that_a_killed_node_owed_are_sent_by_its_successor() {
    let _machine = with_others();
    let service = PushService::start();
    let mut cluster = Cluster::start(service.setup("--push-after 1h"), &[GATEWAY, OWNER, OWNER]);
    let (mut alice, users) = (cluster[0].login("alice"), numbered(0..300));
    for user in users.iter().map(String::as_str).chain(["online"]) {
        let mut fields = registration(user);
        fields["actor"] = user.into();
        assert_eq!(cluster[0].api("push.register", &fields.to_string()).status, 200);
    }
    // The owners must learn from the gateway that this user is connected.
    let _tab = cluster[0].login("online");
    alice.ok("message.send", json!({"to": "online", "body": "waits"}));
    service.answer(|_| None);
    Chat::create(&mut alice, "group", json!({"members": users})).say(&mut alice, "group");
    let mut send = |users: &[String]| {
        users
            .iter()
            .for_each(|user| _ = alice.ok("message.send", json!({"to": user, "body": "direct"})));
    };
    send(&users[..16]);
    eventually("they are stored as owed", || cluster[0].health()["push"]["backlog"] == 317);
    send(&users[16..32]);

    let victim = cluster.busiest("lanes");
    cluster[victim].kill();
    // Whatever the dead node had asked for is lost on the way.

    let killed_at = now_ms();
    service.answer(move |push| Some((if push.at > killed_at { 200 } else { 503 }, json!({}))));
    let notified = |body: &str| {
        let with_body =
            service.accepted().into_iter().filter(|push| push.json["aps"]["alert"]["body"] == body);
        BTreeSet::from_iter(with_body.map(|push| push.device)).len()
    };
    eventually("all are notified", || [notified("group"), notified("direct")] == [300, 32]);
    assert!(service.attempts().iter().all(|push| push.device != "online"));
}
