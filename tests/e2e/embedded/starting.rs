//! Starting the server, and refusing to.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt};

use serde_json::json;
use tempfile::TempDir;

use super::serve;
use crate::support::{Process, Setup, Socket, get, run, sign, tidings};

#[test]
fn the_server_prints_the_ports_that_it_picked() {
    let folder = TempDir::new().unwrap();
    let mut server = Process::spawn(&mut serve(&folder.path().join("not/there/yet")));
    let clients = server.line_after("Clients: ws://");
    Socket::open(clients.strip_suffix("/v1/ws").unwrap().parse().unwrap()).close();
    let admin = server.line_after("Admin:   http://").parse().unwrap();
    assert_eq!(get(admin, "/readyz", &[]).status, 200);
}

#[test]
fn keys_are_generated_once_kept_private_and_found_by_local_commands() {
    let mut server = Setup::default().without_keys().start();
    let data = server.data();
    let [secret, api_key] = ["jwt-secret", "api-key"].map(|name| {
        assert_eq!(fs::metadata(data.join(name)).unwrap().permissions().mode() & 0o077, 0);
        fs::read_to_string(data.join(name)).unwrap().trim().to_owned()
    });
    assert!(secret.len() >= 32 && api_key.len() >= 32 && secret != api_key);
    let printed = run(tidings().args(["token", "alice", "--json", "--data"]).arg(&data)).json();

    server.kill_and_restart();
    let signed = sign(&secret, &json!({"sub": "alice", "exp": 4_000_000_000_u64}));
    for token in [&printed["token"], &json!(signed)] {
        server.login_with("", json!({"token": token})).barrier();
    }
    assert_eq!(server.cli("health --json --data data").json()["ready"], true);
    assert!(!server.output().contains(&secret) && !server.output().contains(&api_key));

    let other = Setup::default().without_keys().start();
    assert_eq!(other.socket().call("hello", json!({"token": signed}))["code"], "unauthorized");
}

#[test]
fn a_port_in_use_is_named() {
    let folder = TempDir::new().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--listen", "--admin-listen"] {
        let refusal = run(serve(folder.path()).args([flag, &address]));
        refusal.assert_failed(1, &address);
        refusal.assert_failed(1, "in use");
        // Opening a folder may upgrade it, which a start that fails must not do.
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}

#[test]
fn the_demo_refuses_to_listen_beyond_loopback() {
    let folder = TempDir::new().unwrap();
    // The port is taken, so that nothing is exposed even if the check is broken.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let everywhere = format!("0.0.0.0:{}", taken.local_addr().unwrap().port());
    run(serve(folder.path()).args(["--demo", "--listen", &everywhere]))
        .assert_failed(2, "loopback");
}

#[test]
fn a_bad_setting_is_named_wherever_it_was_written() {
    let folder = TempDir::new().unwrap();
    let serve = || serve(&folder.path().join("data"));
    for (flag, value) in [
        ("--rate", "fast"),
        ("--burst", "0"),
        ("--quota", "fly=1/s:1"),
        ("--listen", "somewhere"),
        ("--heartbeat", "often"),
        ("--heartbeat", "0s"),
        ("--log-level", "loud"),
    ] {
        run(serve().args([flag, value])).assert_failed(2, flag);
    }
    for variable in ["TIDINGS_JWT_SECRET", "TIDINGS_API_KEY"] {
        let refusal = run(serve().env(variable, "hunter2"));
        refusal.assert_failed(2, "32");
        assert!(!refusal.stderr.contains("hunter2"), "{refusal:?}");
    }
    run(serve().env("TIDINGS_RATE", "fast")).assert_failed(2, "rate");

    let file = folder.path().join("tidings.toml");
    run(serve().arg("--config").arg(&file)).assert_failed(2, "tidings.toml");
    for (text, cause) in
        [("brust = 5", "brust"), ("rate = \"fast\"", "rate"), ("rate =", "tidings.toml")]
    {
        fs::write(&file, text).unwrap();
        run(serve().arg("--config").arg(&file)).assert_failed(2, cause);
    }
}
