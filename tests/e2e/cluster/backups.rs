//! Moving between one machine and a cluster.

use std::{io::Read, path::Path};

use serde_json::json;
use tempfile::TempDir;

use super::harness::*;
use crate::{
    operations::{backups::reset_for, pick},
    support::{
        API_KEY, Keyspace, LANES, Node, Receiver, Setup, Socket, eventually, id, keys, numbered,
        run,
    },
};

fn alone_on(setup: &Setup, folder: &Path) -> Node {
    let (mut node, mut serve) = (Node::reserve(), setup.serve());
    serve.arg("--data").arg(folder.join("data"));
    node.spawn(serve);
    node.wait_until_ready();
    node
}

#[test]
#[ignore = "needs NATS and a database"]
fn one_machines_backup_becomes_a_cluster_and_the_clusters_a_data_folder() {
    let _machine = with_others();
    let (folder, receiver) = (TempDir::new().unwrap(), Receiver::start());
    let setup = receiver.for_webhooks("--webhook-events message,presence --presence-grace 0s");
    let (file, peers) = (
        folder.path().join("b"),
        (0..12).map(|number| format!("peer{number}")).collect::<Vec<_>>(),
    );
    let mut small = alone_on(&setup, folder.path());
    let (mut alice, mut fan) = (small.login("alice"), small.login("fan"));
    let _connected: Vec<_> = peers.iter().map(|peer| small.login(peer)).collect();
    receiver.wait("presence", 14);
    receiver.answer_all(500);
    let channel = alice.ok("channel.create", json!({"title": "News"}))["conversation"].take();
    fan.ok("channel.follow", json!({"conversation": channel}));
    alice.ok("message.send", json!({"conversation": channel, "key": "post", "body": 1}));
    let sent: Vec<_> = peers.iter().map(|peer| alice.say(peer, "m0")).collect();
    let mut backup = setup.command();
    assert_eq!(
        run(backup.arg("backup").arg(&file).arg(format!("--admin={}", small.admin_address()))).code,
        Some(0)
    );
    small.kill();
    receiver.answer_all(200);

    let cluster = Cluster::new(Keyspace::empty(), setup.clone());
    assert_eq!(run(cluster.command("restore").arg(&file)).code, Some(0));
    let cluster = cluster.with(&[ALL_ROLES, ALL_ROLES]);
    assert_eq!(reset_for(Socket::open(cluster[0].address()), "alice", &alice.cursor()), "rewound");
    receiver.wait("message", 13);
    let offline = || {
        receiver
            .taken("presence")
            .iter()
            .filter(|call| {
                call.to_string().contains("offline") && call.to_string().contains("peer")
            })
            .count()
    };
    eventually("all who were connected go offline", || offline() >= peers.len());
    let mut alice = cluster[0].login_with("alice", json!({"start": "now"}));
    let later: Vec<_> = (peers.iter().zip(&sent))
        .map(|(peer, first)| {
            assert_eq!(alice.say(peer, "m0"), *first);
            let second = alice.say(peer, "m1");
            assert!(second["seq"] == 2 && id(&second) > id(first));
            assert_eq!(keys(&cluster[1].login(peer).exactly(2)), numbered(0..2));
            lane_of(&second)
        })
        .collect();
    assert!(later.iter().any(|lane| *lane > 0));
    assert_eq!(cluster[1].login("fan").exactly(2)[1]["key"], "post");
    let trace = cluster.cli(1, &format!("trace {} --json", id(&sent[0]))).json();
    assert_eq!(pick(&trace["recipients"], &["user"]), json!([["alice"], ["peer0"]]));

    alice.exactly(peers.len());
    assert_eq!(
        cluster.cli(1, &format!("backup {} --force --json", file.display())).json()["lanes"],
        LANES
    );
    run(cluster.command("restore --lanes 2").arg(&file)).assert_failed(2, "not fewer");
    let data = folder.path().join("data");
    // What is replaced is not read, so it may be damaged.
    std::fs::remove_dir_all(data.join("commits")).unwrap();
    assert_eq!(
        run(setup.command().args(["restore", "--force", "--data"]).arg(data).arg(&file)).code,
        Some(0)
    );
    let small = alone_on(&setup, folder.path());
    let mut alice = small.login_with("alice", json!({"cursor": alice.cursor()}));
    for peer in &peers {
        assert_eq!(alice.say(peer, "m2")["seq"], 3);
        assert_eq!(keys(&small.login(peer).history("alice")), numbered(0..3));
    }
    alice.exactly(peers.len());
}

#[test]
#[ignore = "needs NATS and a database"]
fn an_erasure_during_a_backup_is_finished_after_the_restore_which_a_paused_node_does_not_outlive() {
    let _machine = with_others();
    let (folder, mut cluster) =
        (TempDir::new().unwrap(), Cluster::start(unlimited(), &[ALL_ROLES]));
    let (file, mut alice) = (folder.path().join("b"), cluster[0].login("alice"));
    // More than the sockets hold, so that the backup waits for its reader.
    alice
        .all_ok("message.send", (0..500).map(|_| json!({"to": "bob", "body": "x".repeat(32_000)})));
    let call = ureq::get(format!("http://{}/v1/admin/backup", cluster[0].admin_address()))
        .config()
        .proxy(None)
        .build();
    let mut backup = call
        .header("authorization", format!("Bearer {API_KEY}"))
        .call()
        .unwrap()
        .into_body()
        .into_reader();
    let mut bytes = vec![0; 100_000];
    backup.read_exact(&mut bytes).unwrap();
    alice.ok("group.create", json!({"members": ["eve"]}));
    cluster.cli(0, "user erase eve --no-wait --force --json").json();
    let eve = |cluster: &Cluster, node| cluster.cli(node, "user show eve --json").json();
    eventually("her inbox is emptied", || eve(&cluster, 0)["backlog"]["events"] == 0);
    backup.read_to_end(&mut bytes).unwrap();
    std::fs::write(&file, bytes).unwrap();

    cluster[0].process().signal("STOP");
    run(cluster.command("restore --force --data trial").arg(&file))
        .assert_failed(2, "name a cluster");
    assert_eq!(run(cluster.command("restore --force").arg(&file)).code, Some(0));
    cluster[0].process().signal("CONT");
    cluster[0].process().wait().assert_failed(1, "restored or reset while this node ran");
    cluster.add(ALL_ROLES);
    cluster[1].wait_until_ready();
    eventually("she is erased", || eve(&cluster, 1)["erased_at"].is_u64());
    assert_eq!(eve(&cluster, 1)["backlog"]["events"], 0);
}

#[test]
#[ignore = "needs NATS and a database"]
fn what_was_acknowledged_before_a_move_to_more_lanes_is_not_reported_as_undelivered() {
    let _machine = with_others();
    let (folder, receiver) = (TempDir::new().unwrap(), Receiver::start());
    let setup = receiver.for_webhooks("--webhook-events message.undelivered");
    let small = alone_on(&setup.clone().flags("--undelivered-after 1h"), folder.path());
    let (mut alice, mut bob) = (small.login("alice"), small.login("bob"));
    alice.say("bob", "acknowledged");
    bob.take_events(1);
    bob.ack();
    alice.say("bob", "waiting");
    let (file, mut backup) = (folder.path().join("b"), setup.command());
    backup.arg("backup").arg(&file).arg(format!("--admin={}", small.admin_address()));
    assert_eq!(run(&mut backup).code, Some(0));

    let cluster = Cluster::new(Keyspace::empty(), setup.flags("--undelivered-after 1s"));
    assert_eq!(run(cluster.command("restore").arg(&file)).code, Some(0));
    let cluster = cluster.with(&[ALL_ROLES]);
    eventually("both messages are checked", || {
        cluster[0].webhooks() == json!({"backlog": 0, "unchecked": 0, "dropped": 0})
    });
    let taken = receiver.taken("message.undelivered");
    assert_eq!(Vec::from_iter(taken.iter().map(|one| &one["message"]["seq"])), [2]);
}
