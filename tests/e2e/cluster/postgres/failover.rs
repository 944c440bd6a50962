//! PostgreSQL restarts, or a replica takes over, and no node of Tidings is restarted.

use futures_util::TryStreamExt;
use serde_json::json;

use super::Postgres;
use crate::{
    cluster::harness::*,
    operations::backups::reset_for,
    support::{Socket, app::finish, assert_error, eventually, keys, numbered, run},
};

const PEERS: usize = 8;

fn peers() -> impl Iterator<Item = String> {
    (0..PEERS).map(|number| format!("peer{number}"))
}

/// Alice writes m0 to m3 to each peer, but the replica is promoted after m0.
fn promote_a_replica_that_is_behind(postgres: &Postgres, cluster: &Cluster) -> Socket {
    let mut alice = cluster[0].login("alice");
    peers().for_each(|peer| drop(alice.say(&peer, "m0")));
    postgres.run("replica");
    postgres.run("promote");
    for key in numbered(1..4) {
        peers().for_each(|peer| drop(alice.say(&peer, &key)));
    }
    assert_eq!(messages_in(postgres, "replica", cluster), PEERS);
    alice
}

fn messages_in(postgres: &Postgres, node: &str, cluster: &Cluster) -> usize {
    let count = format!("SELECT count(*) FROM {}.messages", cluster.keyspace.name);
    postgres.sql(node, &count).parse().unwrap()
}

/// Retries as a client would, and expects the next `seq` and a whole inbox in every conversation.
fn assert_nothing_is_lost(cluster: &Cluster, alice: &mut Socket) {
    for peer in peers() {
        let mut answer = json!(null);
        eventually("the send is accepted", || {
            answer = alice.call("message.send", json!({"to": peer, "key": "m4", "body": 4}));
            answer["code"] != "unavailable"
        });
        assert_eq!(answer["seq"], 5, "{answer}");
    }
    for node in &cluster.nodes {
        eventually("the node is ready", || node.readiness().status == 200);
    }
    for (peer, node) in peers().zip(cluster.nodes.iter().cycle()) {
        let mut socket = node.login(&peer);
        assert_eq!(keys(&socket.exactly(5)), numbered(0..5));
        assert_eq!(keys(&socket.history("alice")), numbered(0..5));
    }
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn a_crash_or_a_freeze_refuses_sends_and_then_all_recovers() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    let mut cluster = postgres.cluster("primary").with(&[ALL_ROLES; 2]);
    let load = Load::start(&cluster[0], &cluster[1], SendInterval::GENTLE);
    for (harm, cure) in [("kill", "revive"), ("pause", "continue")] {
        postgres.run(&format!("{harm} primary"));
        load.wait_for_refusals();
        cluster.nodes.iter().for_each(|node| until_unready(node, "postgres: "));
        postgres.run(&format!("{cure} primary"));
        load.wait_for_deliveries();
        cluster.wait_for_convergence();
    }
    load.finish(&cluster[1]);
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn a_replica_takes_over_under_load_from_a_primary_that_has_frozen() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    postgres.run("replica");
    // With the replica listed first, a node must pass over it at the start.
    let mut cluster = postgres.cluster("replica primary").with(&[ALL_ROLES; 2]);
    let load = Load::start(&cluster[0], &cluster[1], SendInterval::GENTLE);
    postgres.run("pause primary");
    postgres.run("promote");
    load.wait_for_deliveries();
    cluster.wait_for_convergence();
    load.finish(&cluster[1]);
}

#[test]
#[ignore = "starts NATS, PostgreSQL and PgBouncer"]
fn commits_that_a_promoted_replica_lacks_come_back_though_no_connection_breaks() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    postgres.run("pgbouncer primary");
    let cluster = postgres.cluster("pgbouncer").with(&[ALL_ROLES; 2]);
    let mut alice = promote_a_replica_that_is_behind(&postgres, &cluster);
    postgres.run("pgbouncer replica");
    eventually("PgBouncer has switched", || {
        let sessions = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'tidings'";
        postgres.sql("replica", sessions) != "0"
    });
    assert_nothing_is_lost(&cluster, &mut alice);
    let output = cluster[0].output() + &cluster[1].output();
    assert!(output.contains("got them from the journal"), "{output}");
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn they_also_come_back_for_nodes_that_start_after_the_failover() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    let mut cluster = postgres.cluster("primary replica").with(&[ALL_ROLES]);
    promote_a_replica_that_is_behind(&postgres, &cluster);
    cluster[0].kill();
    postgres.run("kill primary");
    cluster.start_again(0, ALL_ROLES);
    cluster.wait_for_convergence();
    assert_nothing_is_lost(&cluster, &mut cluster[0].login_with("alice", json!({"start": "now"})));
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn a_loss_that_the_journals_cannot_mend_stops_all_until_the_operator_accepts_it() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    let mut cluster = postgres.cluster("primary replica").with(&[ALL_ROLES]);
    let mut alice = promote_a_replica_that_is_behind(&postgres, &cluster);
    let mut reader = cluster[0].login("peer0");
    reader.exactly(4);
    let nats = cluster.jetstream();
    finish(async {
        let names: Vec<String> = nats.stream_names().try_collect().await.unwrap();
        for name in names.iter().filter(|name| name.contains("-journal-")) {
            nats.get_stream(name).await.unwrap().purge().await.unwrap();
        }
    });
    postgres.run("kill primary");

    until_unready(&cluster[0], "has lost commits of lane");
    let next = json!({"to": "peer0", "key": "m4", "body": 4});
    assert_error(&alice.call("message.send", next.clone()), "unavailable", None);
    assert_error(&alice.call("message.list", json!({"to": "peer0"})), "unavailable", None);
    let health = cluster.cli(0, "health");
    assert!(health.stdout.contains("--reset-journal"), "{health:?}");

    // A restart must not make it forget.
    cluster[0].kill();
    let serve = "serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0";
    run(&mut cluster.command(serve)).assert_failed(1, "has lost commits of lane");
    assert_eq!(messages_in(&postgres, "replica", &cluster), PEERS);

    eventually("the reset succeeds", || {
        run(&mut cluster.command("migrate --reset-journal --force")).code == Some(0)
    });
    cluster.start_again(0, ALL_ROLES);
    cluster.wait_for_convergence();
    assert_eq!(reset_for(Socket::open(cluster[0].address()), "peer0", &reader.cursor()), "rewound");
    let mut alice = cluster[0].login_with("alice", json!({"start": "now"}));
    assert_eq!(alice.ok("message.send", next)["seq"], 2);
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn all_nodes_leave_a_former_primary_that_still_takes_writes_and_none_returns_to_it() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    let mut cluster = postgres.cluster("primary replica").with(&[ALL_ROLES]);
    let mut alice = promote_a_replica_that_is_behind(&postgres, &cluster);
    let shows = |cluster: &Cluster, node: usize, words: &str| {
        cluster[node].health()["dependencies"].to_string().contains(words)
    };
    let promoted = format!("at {},", postgres.ports[1].address);
    let both = cluster.setup.clone();
    // The first node could have stayed where it is, and the third would choose that host too.
    for setup in [both.clone().env("TIDINGS_POSTGRES", &postgres.url("replica")), both] {
        cluster.setup = setup;
        cluster.add(ALL_ROLES);
        cluster.wait_for_convergence();
    }
    let left_behind = messages_in(&postgres, "primary", &cluster);
    assert_nothing_is_lost(&cluster, &mut alice);
    (0..3).for_each(|node| eventually("it has moved", || shows(&cluster, node, &promoted)));

    postgres.run("kill replica");
    until_unready(&cluster[0], "it is a former primary");
    postgres.run("revive replica");
    cluster.wait_for_convergence();
    assert_eq!(alice.say("peer0", "m5")["seq"], 6);
    assert_eq!(messages_in(&postgres, "primary", &cluster), left_behind);
}

#[test]
#[ignore = "starts NATS and PostgreSQL"]
fn a_synchronous_replica_that_is_away_is_named() {
    let (_machine, postgres) = (with_others(), Postgres::start(""));
    let mut cluster = postgres.cluster("primary").with(&[ALL_ROLES]);
    postgres.set("synchronous_standby_names", "*");
    until_unready(&cluster[0], "a synchronous replica that is away");
    postgres.run("replica");
    cluster.wait_for_convergence();
    assert!(cluster.cli(0, "health").stdout.contains("with a synchronous replica"));
}
