//! Moderation across gateways, and webhooks across a failover.

use std::time::{Duration, Instant};

use serde_json::json;

use super::harness::*;
use crate::support::{Receiver, eventually, fresh_token, keys, numbered};

#[test]
#[ignore = "needs NATS and a database"]
fn a_kick_a_ban_and_a_revocation_reach_every_gateway_within_a_second() {
    let _machine = alone();
    let cluster = Cluster::start(unlimited(), &[GATEWAY, GATEWAY, GATEWAY, OWNER]);
    for (r#type, code) in [("user.kick", 4502), ("user.ban", 4501), ("user.revoke", 4500)] {
        let hello = || json!({"token": fresh_token(r#type)});
        let sockets = [0, 1, 2].map(|gateway| cluster[gateway].login_with(r#type, hello()));
        let began = Instant::now();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                assert_eq!(cluster[0].api(r#type, &json!({"user": r#type}).to_string()).status, 200)
            });
            assert_eq!(sockets.map(|mut socket| socket.close_code()), [code; 3]);
            println!("{type} took {:?}", began.elapsed());
            assert!(began.elapsed() < Duration::from_secs(1));
        });
    }
    assert_eq!(cluster[3].api("user.get", r#"{"user":"user.ban"}"#).json()["banned"], true);
}

#[test]
#[ignore = "needs NATS and a database"]
fn webhooks_and_an_erasure_go_on_when_their_node_is_killed() {
    let _machine = with_others();
    let receiver = Receiver::start();
    receiver.answer(|_| None);
    let setup = receiver.for_webhooks(
        "--webhook-events message,presence,message.undelivered --undelivered-after 2s",
    );
    let mut cluster = Cluster::start(setup, &[GATEWAY, OWNER]);
    let (mut alice, _stays) = (cluster[0].login("alice"), cluster[0].login("stays"));
    let users = numbered(0..32);
    users.iter().for_each(|user| _ = alice.say(user, user));
    alice.say("closed", "account");
    assert_eq!(cluster[0].api("user.erase", r#"{"user":"closed"}"#).status, 200);
    eventually("Alice's presence is queued", || {
        cluster[0].webhooks()["backlog"].as_u64() >= Some(35) && !receiver.calls().is_empty()
    });

    cluster[1].kill();
    alice.close();
    let heir = Receiver::start();
    cluster.setup = cluster.setup.clone().env("TIDINGS_WEBHOOK_URL", &heir.url);
    cluster.add(OWNER);
    assert_eq!(
        keys(&heir.wait("message", 33)[..32])
            .into_iter()
            .collect::<std::collections::BTreeSet<_>>(),
        users.iter().map(String::as_str).collect()
    );
    heir.wait("message.undelivered", 32);
    eventually("the erasure ends", || {
        cluster[0].api("user.get", r#"{"user":"closed"}"#).json()["erasing"] == false
    });
    let states = |user: &str| {
        let all = heir.taken("presence").into_iter();
        all.filter(|one| one["user"] == user).map(|mut one| one["state"].take()).collect::<Vec<_>>()
    };
    eventually("Alice is offline", || states("alice") == ["online", "offline"]);
    assert_eq!(states("stays"), ["online"]);
    let ids = |receiver: &Receiver| {
        receiver
            .calls()
            .into_iter()
            .filter(|call| call.json["type"] == "message")
            .map(|call| call.id)
            .collect::<Vec<_>>()
    };
    assert!(ids(&receiver).iter().all(|id| ids(&heir).contains(id)));
}
