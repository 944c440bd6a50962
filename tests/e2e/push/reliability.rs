//! Crashes, outages and big groups.

use std::collections::BTreeSet;

use serde_json::json;

use super::Rig;
use crate::support::{PushService, eventually, numbered, registration};

#[test]
fn every_device_is_notified_through_an_outage_and_a_crash() {
    let mut rig = Rig::start("");
    // They are more than a page of a queue holds, and more than one turn of a fan-out takes.
    let users = numbered(0..600);
    rig.register(&users);
    rig.register(&["flying"]);
    let group = rig.group(&users);
    rig.service.answer(|push| (push.device != "flying").then(|| (503, json!({}))));
    rig.say("alice", "flying", "direct");
    rig.post(&group, "alice", json!({"body": "hi"}));
    rig.wait_for_backlog(601);
    // This one is only in the change log.
    rig.say("carol", "flying", "last");
    rig.server.kill();
    rig.service.answer_all(200);
    rig.server.start_again();
    let news = BTreeSet::from_iter(rig.news());
    assert!(users.iter().all(|user| news.contains(&format!("{user}: hi (1)"))));
    assert!(news.contains("flying: direct (2)") && news.contains("flying: last (2)"));
    assert_eq!(rig.health()["push"]["dropped"], 0);
}

#[test]
fn neither_a_service_that_hangs_nor_a_big_group_holds_up_anybody_else() {
    let (service, sandbox) = (PushService::start(), PushService::start());
    let server = service.setup("").env("TIDINGS_APNS_SANDBOX_URL", &sandbox.url).start();
    let rig = Rig { server, service, seen: Default::default() };
    // They are more than the calls that one priority may have in flight.
    let crowd = numbered(0..900);
    rig.register(&crowd);
    rig.register(&["direct", "named", "small"]);
    let mut tester = registration("tester");
    tester["sandbox"] = true.into();
    rig.act("tester", "push.register", tester);
    let big = rig.group(&[crowd.clone(), vec!["named".into(), "tester".into()]].concat());
    let hanging = BTreeSet::from_iter(crowd);
    rig.service.answer(move |push| (!hanging.contains(&push.device)).then(|| (200, json!({}))));

    rig.act("named", "conversation.mute", big.with(json!({})));
    rig.post(&big, "alice", json!({"body": "all"}));
    sandbox.wait("tester: all (1)");
    eventually("the calls hang", || rig.service.attempts().len() >= 800);
    rig.say("alice", "direct", "psst");
    rig.post(&rig.group(&["small"]), "alice", json!({"body": "team"}));
    rig.post(&big, "alice", json!({"body": "you", "mentions": ["named"]}));
    eventually("the others are notified", || rig.service.accepted().len() == 3);
    // No call has run into its timeout, which would have made room.
    let failed = r#"tidings_push_total{service="apns com.example.chat",outcome="failed"}"#;
    assert_eq!(rig.server.metric(failed), 0);
}

#[test]
fn what_is_too_old_is_dropped_and_counted() {
    let rig = Rig::start("--push-retention 2s --push-after 1s");
    rig.register(&["bob"]);
    rig.service.answer_all(500);
    rig.say("alice", "bob", "hi");
    eventually("it is dropped", || {
        rig.health()["push"] == json!({"backlog": 0, "dropped": 1, "services": []})
    });
    assert_eq!(rig.server.metric("tidings_push_dropped_total"), 1);
}

#[test]
fn a_throttled_device_is_left_alone_whatever_else_comes_for_it() {
    let rig = Rig::start("");
    rig.register(&["bob"]);
    rig.service.answer_all(429);
    rig.say("alice", "bob", "first");
    let last = || rig.act("bob", "push.list", json!({}))["devices"][0]["last"]["result"].take();
    eventually("it is throttled", || last() == "failed");
    rig.say("carol", "bob", "second");
    rig.wait_for_backlog(2);
    let attempts = rig.service.attempts();
    assert!(attempts[1..].iter().all(|later| later.at >= attempts[0].at + 30_000), "{attempts:?}");
}
