//! NATS and the database fail, wholly or in part, and no node of Tidings is restarted.

use std::time::Instant;

use super::harness::*;

/// `server` is its name in `deploy/servers`, and `dependency` the one in `/readyz`.
fn rides_out(server: &str, dependency: &str, options: &str) {
    let _machine = with_others();
    let servers = Servers::start(options);
    let setup = unlimited().flags("--presence-grace 100ms");
    let mut cluster = Cluster::new(servers.keyspace(), setup).with(&[ALL_ROLES; 2]);
    let load = Load::start(&cluster[0], &cluster[1], SendInterval::GENTLE);

    for (harm, cure) in [("kill", "revive"), ("pause", "continue")] {
        let users = ["leaver", "stayer"].map(|user| format!("{user} at {harm}"));
        let [leaver, _stayer] = users.each_ref().map(|user| cluster[1].login(user));
        let mut watcher = cluster[0].login("watcher");
        watch_online(&mut watcher, &users);
        servers.run(&format!("{harm} {server} 1"));
        drop(leaver);
        load.wait_for_refusals();
        for node in [0, 1] {
            until_unready(&cluster[node], &format!("{dependency}: "));
        }
        let health = cluster.cli(0, "health");
        assert!(health.code == Some(1) && health.stdout.contains("FAILING"), "{health:?}");

        servers.run(&format!("{cure} {server} 1"));
        let back = Instant::now();
        load.wait_for_deliveries();
        cluster.wait_for_convergence();
        println!("recovered {:?} after `{cure} {server}`", back.elapsed());
        assert_eq!(watcher.presence_of(&users[0])["state"], "offline");
        assert_eq!(states(&mut watcher, &users), ["offline", "online"]);
        assert_eq!(watcher.presence.front(), None);
    }
    load.finish(&cluster[1]);
}

#[test]
#[ignore = "needs a database, and starts NATS"]
fn without_nats_sockets_stay_open_sends_are_refused_and_then_all_recovers() {
    rides_out("nats", "nats", "--only nats");
}

#[test]
#[ignore = "starts NATS and a database"]
fn without_the_database_sockets_stay_open_sends_are_refused_and_then_all_recovers() {
    rides_out("cql", "scylla", "");
}

#[test]
#[ignore = "starts NATS and a database"]
fn with_three_nodes_of_each_server_the_loss_of_one_loses_nothing() {
    let _machine = alone();
    let servers = Servers::start("--nodes 3");
    let mut cluster = Cluster::new(servers.keyspace(), unlimited()).with(&[ALL_ROLES; 2]);
    let dependencies = cluster[0].health()["dependencies"].to_string();
    for copies in ["replicas 3", "replication 3"] {
        assert!(dependencies.contains(copies), "{dependencies}");
    }
    let load = Load::start(&cluster[0], &cluster[1], SendInterval::GENTLE);

    // The second loss takes away a node that has what the first one missed.
    for (harm, node) in [("kill", 1), ("pause", 2)] {
        for server in ["cql", "nats"] {
            servers.run(&format!("{harm} {server} {node}"));
            let lost = Instant::now();
            load.wait_for_deliveries();
            println!("sends went on {:?} after `{harm} {server} {node}`", lost.elapsed());
        }
        if node == 1 {
            servers.run("revive nats 1");
            servers.run("revive cql 1");
        }
    }
    for server in ["cql", "nats"] {
        servers.run(&format!("kill {server} 2"));
    }
    // It knows only what the remaining servers have kept.
    let newcomer = cluster.add(ALL_ROLES);
    cluster.wait_for_convergence();
    load.wait_for_deliveries();
    load.finish(&cluster[newcomer]);
}
