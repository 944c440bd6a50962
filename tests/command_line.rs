//! The commands as a script uses them, and how `serve` is configured.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{API_KEY, Deployment, JWT_SECRET, Port, Setup, now_ms, run, tidings};

#[test]
fn token_prints_a_token_that_the_server_accepts() {
    let server = Deployment::start();
    let token = |arguments: &[&str]| {
        run(tidings().env("TIDINGS_JWT_SECRET", JWT_SECRET).arg("token").args(arguments))
    };
    let plain = token(&["auth0|5f"]).stdout;
    let socket = server.login_with("", json!({"token": plain.trim_end()}));
    assert_eq!(socket.welcome["user"], "auth0|5f");

    let before = now_ms();
    let printed = token(&["bob", "--ttl", "2h", "--json"]).json();
    let expires_at =
        server.login_with("", json!({"token": printed["token"]})).welcome["expires_at"].take();
    assert_eq!(
        printed,
        json!({"token": printed["token"], "user": "bob", "expires_at": expires_at})
    );
    assert!(
        (before - 1000..=now_ms() + 1000).contains(&(expires_at.as_u64().unwrap() - 7_200_000))
    );

    token(&[""]).assert_failed(2, "128");
    token(&["bob", "--ttl", "soon"]).assert_failed(2, "--ttl");
}

#[test]
fn health_describes_the_nodes() {
    let server = Deployment::start();
    let health = server.cli("health --json").json();
    let mode = if server.node_count() == 1 { "embedded" } else { "cluster" };
    assert_eq!(
        json!([health["ready"], health["problems"], health["mode"]]),
        json!([true, [], mode])
    );
    assert_eq!(health["nodes"].as_array().unwrap().len(), server.node_count());
    assert_eq!(health["nodes"][0]["version"], env!("CARGO_PKG_VERSION"));
    let plain = server.cli("health");
    assert!(plain.code == Some(0) && plain.stdout.contains(mode), "{plain:?}");
}

#[test]
fn quota_commands_print_what_applies() {
    let server = Deployment::start();
    let quota = |arguments| server.cli(&format!("quota {arguments} --json")).json();
    let alice = |action, rate, burst, overridden| json!({"user": "alice", "action": action, "rate": rate, "burst": burst, "overridden": overridden});
    assert_eq!(quota("get alice"), alice("send", "20/s", 100, false));
    assert_eq!(quota("set alice --rate 5/s --burst 10"), alice("send", "5/s", 10, true));
    assert_eq!(quota("set alice --rate 30/m"), alice("send", "30/m", 10, true));
    assert_eq!(quota("get alice"), alice("send", "30/m", 10, true));
    let plain = server.cli("quota list").stdout;
    assert!(plain.lines().any(|line| line.contains("alice") && line.contains("30/m")), "{plain}");

    assert_eq!(quota("set alice --action read --burst 7"), alice("read", "50/s", 7, true));
    assert_eq!(quota("unset alice"), alice("send", "20/s", 100, false));
    let list = quota("list");
    assert_eq!(list["overrides"], json!([alice("read", "50/s", 7, true)]));
    assert_eq!(list["defaults"]["send"], json!({"rate": "20/s", "burst": 100}));
}

#[test]
fn exit_codes_tell_bad_usage_from_no_server_from_a_wrong_key() {
    let server = Deployment::start();
    server.cli("quota set alice --rate fast").assert_failed(2, "20/s");
    server.cli("quota set alice --burst 0").assert_failed(2, "--burst");
    server.cli("quota get alice --action fly").assert_failed(2, "send");
    server.cli("helth").assert_failed(2, "helth");

    let nobody = Port::reserve();
    for command in ["health", "quota list", "quota set alice --burst 1"] {
        let admin = format!("--admin=http://{}", nobody.address);
        run(tidings().env("TIDINGS_API_KEY", API_KEY).args(command.split(' ')).arg(admin))
            .assert_failed(3, &nobody.address.to_string());
        server.cli(&format!("{command} --api-key {JWT_SECRET}")).assert_failed(4, "key");
    }
}

#[test]
fn every_command_has_help_with_an_example_and_without_the_secrets() {
    let overview = run(tidings().arg("--help")).stdout;
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<_> = names.filter(|name| !["", "help"].contains(name)).collect();
    assert!(commands.contains(&"serve") && commands.contains(&"quota"), "{overview}");
    for command in commands {
        let secrets = [("TIDINGS_API_KEY", API_KEY), ("TIDINGS_JWT_SECRET", JWT_SECRET)];
        let help = run(tidings().envs(secrets).args([command, "--help"]));
        assert!(help.code == Some(0) && help.stdout.contains("Example"), "{help:?}");
        assert!(!help.stdout.contains(API_KEY) && !help.stdout.contains(JWT_SECRET), "{help:?}");
    }
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("tidings.toml");
    let settings = "heartbeat = \"11s\"\nrate = \"11/s\"\nburst = 11\nquota = [\"read=11/m:11\"]\n";
    fs::write(&file, settings).unwrap();
    let setup = Setup::default().env("TIDINGS_CONFIG", file.to_str().unwrap());
    let server =
        setup.env("TIDINGS_RATE", "12/s").env("TIDINGS_BURST", "12").flags("--burst 13").start();

    let welcome = server.login("alice").welcome;
    assert_eq!(welcome["heartbeat_ms"], 11_000);
    assert_eq!(welcome["limits"]["quotas"]["read"], json!({"rate": "11/m", "burst": 11}));
    assert_eq!(welcome["limits"]["quotas"]["send"], json!({"rate": "12/s", "burst": 13}));
}
