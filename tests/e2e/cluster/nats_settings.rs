//! NATS servers whose settings do not suit.

use super::harness::*;
use crate::support::{Port, eventually, run};

const SERVE: &str = "serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0";

/// The severities and texts of what `health` says of syncing.
fn said(cluster: &Cluster, node: usize) -> String {
    let (health, name) = (cluster[node].health(), format!("n{node}"));
    let own = health["problems"].as_array().unwrap().iter().filter(|problem| {
        problem["nodes"].as_array().unwrap().contains(&name.as_str().into())
            && problem["what"].as_str().unwrap().starts_with("NATS")
    });
    own.map(|problem| format!("{} {}", problem["severity"], problem["what"])).collect()
}

fn restart_with(servers: &Servers, node: u8, from: &str, to: &str) {
    servers.run(&format!("kill nats {node}"));
    servers.reconfigure(&format!("nats-{node}/nats.conf"), from, to);
    servers.run(&format!("revive nats {node}"));
}

#[test]
#[ignore = "needs a database, and starts NATS"]
fn a_server_that_does_not_sync_stops_a_start_and_one_that_cannot_be_asked_is_a_warning() {
    let _machine = with_others();
    let (servers, vacant) = (Servers::start("--only nats --nodes 3"), Port::reserve());
    let monitors = servers.nats_monitors();
    let all = format!("--nats-monitor {}", monitors.join(","));
    let mut cluster = Cluster::new(servers.keyspace(), unlimited()).with(&[&all]);
    assert_eq!(said(&cluster, 0), "");
    cluster.add(ALL_ROLES);
    for (flags, words) in [
        (String::new(), "without --nats-monitor".into()),
        (format!("--nats-monitor {}", monitors[0]), "all 3 servers".into()),
        (format!("{all},http://{}", vacant.address), vacant.address.to_string()),
    ] {
        cluster[1].kill();
        cluster.start_again(1, &flags);
        cluster[1].wait_until_ready();
        let said = said(&cluster, 1);
        assert!(said.contains("warning") && said.contains(&words), "{said}");
    }
    cluster[1].kill();

    restart_with(&servers, 3, "sync_interval: always", "");
    let unsynced = "before it syncs them, on 127.0.0.3";
    eventually("health names the server", || said(&cluster, 0).contains(unsynced));
    assert!(said(&cluster, 0).contains("error"));
    for command in [SERVE, "migrate"] {
        let refusal = run(&mut cluster.command(&format!("{command} {all}")));
        for words in [unsynced, "sync_interval: always", "--nats-allow-unsynced"] {
            refusal.assert_failed(2, words);
        }
    }
    cluster.start_again(1, &format!("{all} --nats-allow-unsynced"));
    cluster[1].wait_until_ready();
    assert_eq!(said(&cluster, 1), "");
}

#[test]
#[ignore = "needs a database, and starts NATS"]
fn a_server_with_a_small_max_payload_stops_a_start_and_shows_on_nodes_that_run() {
    let _machine = with_others();
    let servers = Servers::start("--only nats");
    let cluster = Cluster::new(servers.keyspace(), unlimited()).with(&[ALL_ROLES]);
    restart_with(&servers, 1, "jetstream {", "max_payload: 64KB\njetstream {");
    eventually("health names the setting", || {
        cluster[0].health()["problems"].to_string().contains("set its max_payload")
    });
    run(&mut cluster.command(SERVE)).assert_failed(1, "set its max_payload");
}
