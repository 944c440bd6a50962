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
fn exit_codes_tell_bad_usage_from_no_server_from_a_wrong_key() {
    let server = Deployment::start();
    server.cli("quota set alice --rate fast").assert_failed(2, "20/s");
    server.cli("quota set alice --burst 0").assert_failed(2, "--burst");
    server.cli("quota get alice --action fly").assert_failed(2, "send");
    server.cli("helth").assert_failed(2, "helth");

    let nobody = Port::reserve();
    for command in
        ["health", "top", "trace 1", "user show alice", "quota set alice --burst 1", "drain -f"]
    {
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

#[test]
fn id_decodes_a_snowflake_without_a_server() {
    let id = |arguments: &[&str]| run(tidings().arg("id").args(arguments));
    let number = (86_400_001_u64 * 365) << 22 | 5 << 12 | 7;
    assert!(number > 1 << 53);
    let time = "2027-01-01T00:00:00.365Z";
    assert_eq!(
        id(&[&format!("\"{number}\""), "--json"]).json(),
        json!({"id": number.to_string(), "at": 1_798_761_600_365_u64, "time": time, "lane": 5, "sequence": 7})
    );
    assert!(id(&[&number.to_string()]).stdout.contains(time));
    for wrong in ["abc", "1.5e17", "9223372036854775808"] {
        id(&[wrong]).assert_failed(2, "19 digits");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let complete = |words: &str| {
        let script = format!(
            r#"source ./script; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _tidings tidings "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let completions = run(tidings().args(["completions", "bash"])).stdout;
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("script"), completions).unwrap();
        run(std::process::Command::new("bash").args(["-c", &script]).current_dir(&folder)).stdout
    };
    assert_eq!(complete("tidings dra"), "drain\n");
    assert_eq!(complete("tidings quota set --ti"), "--tier\n");
}
