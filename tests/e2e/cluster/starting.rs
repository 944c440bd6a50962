//! Starting nodes, what they say when they cannot, and `tidings health`.

use serde_json::json;

use super::harness::*;
use crate::support::{Database, Finished, Keyspace, Port, Setup, eventually, keys, run, variable};

/// Runs `tidings serve` with these flags, for a start that is to fail.
fn serve(setup: &Setup, flags: &str) -> Finished {
    let listeners = ["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"];
    run(setup.serve().args(listeners).args(flags.split_whitespace()))
}

#[track_caller]
fn assert_refused(finished: &Finished, code: i32, words: &[&str]) {
    words.iter().for_each(|word| finished.assert_failed(code, word));
    assert_eq!(finished.stdout, "");
}

#[test]
#[ignore = "needs NATS and a database"]
fn nodes_that_start_together_on_an_empty_keyspace_become_one_service_which_health_shows() {
    let _machine = with_others();
    let mut cluster = Cluster::new(Keyspace::unused(), unlimited());
    cluster.setup = cluster.setup.without("TIDINGS_LANES");
    let cluster = cluster.with(&[ALL_ROLES, ALL_ROLES, ALL_ROLES, GATEWAY, OWNER]);
    let mut bob = cluster[3].login("bob");
    for (gateway, key) in ["a", "b", "c"].into_iter().enumerate() {
        cluster[gateway].login("alice").say("bob", key);
        // A cursor is honoured only where the data set is the same.
        bob = cluster[gateway].login_with("bob", json!({"cursor": bob.cursor()}));
        assert_eq!(keys(&bob.exactly(1)), [key]);
    }

    eventually("only Bob is counted", || {
        let nodes = cluster[4].health()["nodes"].take();
        nodes.as_array().unwrap().iter().map(|node| &node["connections"]).eq(&[0, 0, 1, 0, 0])
    });
    let health = cluster.cli(4, "health --json").json();
    assert!(health["ready"] == true && health["mode"] == "cluster", "{health}");
    assert_eq!(health["nodes"][4]["roles"], json!(["delivery", "presence"]));
    for what in ["lanes", "shards"] {
        let mut owned: Vec<_> = (0..5).flat_map(|node| cluster.owned(node, what)).collect();
        owned.sort_unstable();
        assert!(owned.into_iter().eq(0..16), "{health}");
    }

    let shown = cluster.cli(0, "health").stdout;
    let row = |name| {
        let mut rows = shown.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        rows.find(|row| row.first() == Some(&name)).unwrap_or_else(|| panic!("{shown}"))
    };
    assert_eq!(
        [1, 3, 4, 7, 8].map(|column| row("n3")[column]),
        ["ready", "gateway", "0", "-", "-"]
    );
    let busiest = cluster.busiest("lanes");
    let listed = shown.lines().find(|line| line.starts_with(&format!("n{busiest} "))).unwrap();
    let lanes = listed.split_whitespace().nth(7).unwrap().split(',').flat_map(|run| {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        first.parse::<u64>().unwrap()..=last.parse().unwrap()
    });
    assert!(lanes.eq(cluster.owned(busiest, "lanes")), "{shown}");
    assert_eq!([row("nats")[1], row("scylla")[1]], ["ok", "ok"]);
    assert!(shown.starts_with("Healthy"), "{shown}");
    assert!(row("scylla").join(" ").contains(&cluster.keyspace.name), "{shown}");
}

#[test]
#[ignore = "needs NATS and a database"]
fn a_start_that_cannot_work_names_the_server_and_the_remedy() {
    let _machine = with_others();
    let Cluster { setup, keyspace, .. } = &Cluster::new(Keyspace::unused(), Setup::default());
    let vacant = Port::reserve();
    let nowhere = &vacant.address.to_string();
    let database = keyspace.scylla()[0];
    let cases: [(&str, i32, &[&str]); 5] = [
        (&format!("--nats nats://{nowhere}"), 3, &["NATS", nowhere, "start it", "--nats"]),
        (&format!("--scylla {nowhere}"), 3, &[nowhere, "Start ScyllaDB", "--scylla"]),
        ("--scylla-datacenter moon", 2, &[database, "data centers", "--scylla-datacenter"]),
        ("--replication 99", 2, &[database, "--replication 99", "Add nodes"]),
        ("--keyspace no-hyphens", 2, &["--keyspace"]),
    ];
    for (flags, code, words) in cases {
        assert_refused(&serve(setup, flags), code, words);
    }
}

#[test]
fn a_cluster_needs_both_servers_and_both_keys() {
    let vacant = Port::reserve();
    let (nats, scylla) =
        (format!("--nats nats://{}", vacant.address), format!("--scylla {}", vacant.address));
    for half in [&nats, &scylla] {
        assert_refused(&serve(&Setup::default(), half), 2, &["both --nats and a database"]);
    }
    for flags in [GATEWAY, "--lanes 4"] {
        assert_refused(&serve(&Setup::default(), flags), 2, &["is for a cluster"]);
    }
    for key in ["TIDINGS_JWT_SECRET", "TIDINGS_API_KEY"] {
        let refusal = serve(&Setup::default().without(key), &format!("{nats} {scylla}"));
        assert_refused(&refusal, 2, &["same keys", key]);
    }
}

#[test]
#[ignore = "needs NATS and a database that require TLS and a password"]
fn secure_servers_carry_a_message_and_a_wrong_setting_is_named() {
    let _machine = with_others();
    let [nats, scylla] =
        ["NATS", "SCYLLA"].map(|name| variable(&format!("TIDINGS_TEST_SECURE_{name}")));
    let mut setup = Setup::default().flags("--log-level trace");
    for name in ["NATS_USER", "NATS_PASSWORD", "SCYLLA_USER", "SCYLLA_PASSWORD"] {
        setup = setup.env(&format!("TIDINGS_{name}"), &variable(&format!("TIDINGS_TEST_{name}")));
    }
    let authority = variable("TIDINGS_TEST_CA");
    let setup = setup.env("TIDINGS_NATS_CA", &authority).env("TIDINGS_SCYLLA_CA", &authority);
    let cluster =
        Cluster::new(Keyspace::on(nats, Database::Scylla(scylla)), setup).with(&[ALL_ROLES; 2]);
    let mut bob = cluster[1].login("bob");
    cluster[0].login("alice").say("bob", "sealed");
    assert_eq!(keys(&bob.exactly(1)), ["sealed"]);

    let mut printed = cluster[0].output() + &cluster.cli(0, "health").stdout;
    let (good, wrong) = (|| cluster.setup.clone(), "not-the-password");
    for (setup, code, remedy) in [
        (good().env("TIDINGS_NATS_PASSWORD", wrong), 4, "--nats-password"),
        (good().env("TIDINGS_SCYLLA_PASSWORD", wrong), 4, "--scylla-password"),
        (good().without("TIDINGS_NATS_USER").without("TIDINGS_NATS_PASSWORD"), 4, "--nats-user"),
        (
            good().without("TIDINGS_SCYLLA_USER").without("TIDINGS_SCYLLA_PASSWORD"),
            4,
            "--scylla-user",
        ),
        (good().without("TIDINGS_NATS_CA"), 1, "--nats-ca"),
        (good().without("TIDINGS_SCYLLA_CA"), 3, "--scylla-tls"),
        (good().without("TIDINGS_SCYLLA_CA").flags("--scylla-tls"), 2, "--scylla-ca"),
    ] {
        let refusal = serve(&setup, "");
        assert_refused(&refusal, code, &[remedy]);
        printed += &refusal.stderr;
    }
    let passwords =
        ["NATS", "SCYLLA"].map(|name| variable(&format!("TIDINGS_TEST_{name}_PASSWORD")));
    assert!(!printed.contains(wrong) && !passwords.iter().any(|secret| printed.contains(secret)));
}
