//! `tidings health` and `drain`, and what the server tells of itself.

use serde_json::{Value, json};

use super::{assert_line, pick};
use crate::support::{Deployment, Port, Process, Receiver, Setup, Socket, eventually, get, run};

#[test]
fn health_describes_every_node_and_gives_a_remedy_for_a_problem() {
    let receiver = Receiver::start();
    let server = receiver.for_webhooks("--webhook-events message").start();
    let (mut alice, is_alone) = (server.login("alice"), server.node_count() == 1);
    let health = server.cli("health --json").json();
    let mode = if is_alone { "embedded" } else { "cluster" };
    assert_eq!(
        json!([health["ready"], health["healthy"], health["mode"]]),
        json!([true, true, mode])
    );
    let nodes = health["nodes"].as_array().unwrap();
    assert_eq!(
        pick(&health["nodes"], &["version", "state"]),
        json!(vec![[env!("CARGO_PKG_VERSION"), "ready"]; server.node_count()])
    );
    assert_eq!(nodes.iter().map(|node| node["connections"].as_u64().unwrap()).sum::<u64>(), 1);
    assert!(nodes.iter().all(|node| node["lag_ms"].is_u64()), "{health}");
    let disk = &nodes[0]["disk"];
    assert_eq!(
        disk["data_bytes"].as_u64() > Some(0)
            && disk["free_bytes"].as_u64() < disk["total_bytes"].as_u64(),
        is_alone
    );

    receiver.answer_all(500);
    alice.say("bob", "hi");
    eventually("the webhook fails", || {
        server.cli("health").stdout.contains("webhooks are failing")
    });
    let warned = server.cli("health");
    assert_eq!(warned.code, Some(0), "{warned:?}");
    for words in [
        &format!("Healthy, with warnings ({mode})"),
        "WARNING: webhooks are failing",
        "--webhook-url",
        "Webhooks: 1 waiting",
    ] {
        assert_line(&warned.stdout, words);
    }
    server.cli("health --strict").assert_failed(1, "warning");
}

#[test]
fn watching_goes_on_through_an_outage() {
    let mut server = Deployment::start();
    let watch = Process::spawn(&mut server.command("health --watch 50ms --json"));
    let last_has = |field: &str| {
        eventually(field, || {
            let last = watch
                .stdout()
                .lines()
                .last()
                .and_then(|line| serde_json::from_str::<Value>(line).ok());
            last.is_some_and(|line| line.get(field).is_some())
        })
    };
    last_has("nodes");
    server.kill();
    last_has("error");
    server.start_again();
    last_has("nodes");
}

#[test]
fn a_drain_closes_connections_one_by_one_and_the_node_stays_up() {
    let server = Deployment::start();
    let (address, admin) = (server.address(), server.admin_address());
    let mut sockets = ["a", "b"].map(|user| Socket::open(address).login(user, json!({})));
    server.cli("drain").assert_failed(2, "--force");
    server.cli("drain nobody --force").assert_failed(5, "no node has this name");
    server.cli("drain --over 2h --force").assert_failed(2, "at most an hour");
    assert_eq!(get(address, "/readyz", &[]).status, 200);

    assert_eq!(server.admin("drain", json!({"over_ms": 3_600_000})).status, 200);
    eventually("one is closed", || server.metric("tidings_connections") == 1);
    assert_eq!((get(address, "/readyz", &[]).status, server.metric("tidings_draining")), (503, 1));
    assert_eq!(Socket::open(address).close_code(), 1012);
    let spared = sockets.iter_mut().filter_map(|socket| {
        socket.start_saying("c", "still here");
        socket.wait_or_end("the answer", |socket| socket.answers.pop_front())
    });
    assert_eq!(pick(&spared.collect(), &["type"]), json!([["ok"]]));

    let drained = server.cli(&format!("drain {admin} --over 0s --force --json")).json();
    let keeps = if server.node_count() == 1 { json!(["delivery", "presence"]) } else { json!([]) };
    assert_eq!(
        (&drained["keeps"], sockets.map(|mut socket| socket.close_code())),
        (&keeps, [1012; 2])
    );
    let health = server.cli("health");
    health.assert_failed(1, "draining");
    assert_line(&health.stdout, &format!("{admin} draining"));
    server.api("message.send", json!({"actor": "a", "to": "b", "body": 1}));
}

#[test]
fn json_logs_are_all_that_the_server_prints_and_audit_lines_pass_any_level() {
    let folder = tempfile::tempdir().unwrap();
    let [port, admin] = [(); 2].map(|()| Port::reserve());
    let serve = |level: &str| {
        let flags = format!(
            "--log-format JSON --log-level {level} --listen {} --admin-listen {}",
            port.address, admin.address
        );
        Process::spawn(Setup::default().flags(&flags).serve().current_dir(&folder))
    };
    let lines = |process: &mut Process| {
        let finished = process.wait();
        assert_eq!(finished.stdout, "");
        finished
            .stderr
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect::<Vec<Value>>()
    };
    let name = "\u{1b}[2J\"\nforged";
    for (level, is_talkative) in [("info", true), ("off", false)] {
        let mut server = serve(level);
        let mut set = Setup::default().command();
        set.args(["quota", "set", name, "--burst=1", "--admin"])
            .arg(admin.address.to_string())
            .env("SUDO_USER", "dana");
        eventually("the quota is set", || run(&mut set).code == Some(0));
        let refused = lines(&mut serve(level));
        assert!(
            refused[0]["level"] == "ERROR"
                && refused[0]["message"].as_str().unwrap().contains("locked")
        );
        server.signal("HUP");
        server.signal("TERM");
        let (audit, others): (Vec<_>, Vec<_>) =
            lines(&mut server).into_iter().partition(|line| line["message"] == "audit");
        assert_eq!((server.wait().code, others.is_empty()), (Some(0), !is_talkative));
        assert_eq!(
            pick(
                &json!([audit.last()]),
                &["action", "subject", "detail", "outcome", "operator", "key", "address"]
            ),
            json!([[
                "quota.set",
                format!("user {name}"),
                "send 20/s, burst 1",
                "ok",
                "dana",
                1,
                "127.0.0.1"
            ]])
        );
    }
}
