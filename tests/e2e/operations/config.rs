//! `tidings config`.

use std::{fs, process::Command};

use serde_json::json;
use tempfile::TempDir;

use super::assert_line;
use crate::support::{API_KEY, Finished, JWT_SECRET, run, tidings};

fn config(
    arguments: &str,
    file: &str,
    prepare: impl FnOnce(&mut Command) -> &mut Command,
) -> Finished {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("t.toml"), file).unwrap();
    let finished = run(prepare(
        tidings()
            .current_dir(&folder)
            .arg("config")
            .args(arguments.split(' '))
            .arg("--config=t.toml"),
    ));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "it has made a data folder");
    finished
}

fn check(file: &str) -> Finished {
    config("check", file, |command| command)
}

#[test]
fn show_gives_each_values_source_and_hides_secrets() {
    let secrets = [API_KEY, JWT_SECRET, "hunter2", "whsec_c2VjcmV0"];
    let file = format!(
        "rate = \"1/s\"\nburst = 1\nheartbeat = \"1s\"\napi_key = \"{API_KEY}\"\nnats = [\"nats://u:hunter2@a\"]\n\
         webhook_url = \"https://a/?hunter2\"\nscylla_password = \"hunter2\"\nscylla = [\"a:1\", \"b:2\"]"
    );
    let show = |flags: &str| {
        let variables = [
            ("TIDINGS_RATE", " 2/s\n"),
            ("TIDINGS_BURST", "2"),
            ("TIDINGS_JWT_SECRET", JWT_SECRET),
        ];
        let shown = config(
            &format!("show --burst 3 --webhook-secret whsec_c2VjcmV0{flags}"),
            &file,
            |command| command.envs(variables),
        );
        assert!(!secrets.iter().any(|secret| format!("{shown:?}").contains(secret)), "{shown:?}");
        shown
    };
    assert!(show(" --config=t.toml --help").stdout.contains("--webhook-url"));
    let shown = show("").stdout;
    for words in [
        "File: t.toml",
        "burst flag 3",
        "rate variable 2/s",
        "heartbeat file 1s",
        "idle_timeout default 60s",
        "scylla file a:1,b:2",
        "api_key file (hidden)",
        "jwt_secret variable (hidden)",
        "nats_token default -",
    ] {
        assert_line(&shown, words);
    }
    let settings = show(" --json").json()["settings"].take();
    assert!(
        settings
            .as_array()
            .unwrap()
            .contains(&json!({"name": "burst", "value": "3", "source": "flag"}))
    );
}

#[test]
fn a_misspelt_key_or_variable_names_the_nearest() {
    for (wrong, right) in [
        ("lisen", "listen"),
        ("max_conections", "max_connections"),
        ("Webhook-URI", "webhook_url"),
        ("retention_inbox", "inbox_retention"),
        ("data_dir", "data"),
        ("TIDINGS_BURST", "burst"),
        ("loglevel", "log_level"),
    ] {
        check(&format!("{wrong} = 1"))
            .assert_failed(2, &format!("{wrong:?} is not a setting; the nearest is `{right}`"));
    }
    check("[server]\nburst = 1").assert_failed(2, "[server] is a section");
    let warned = config("check", "", |command| command.env("TIDINGS_BRUST", "1"));
    warned.assert_failed(0, "the nearest is `TIDINGS_BURST`");
}

#[test]
fn check_refuses_what_serve_would_and_starts_nothing() {
    assert_eq!(
        config("check --json", "burst = 5", |command| command).json(),
        json!({"ok": true, "file": "t.toml"})
    );
    let cluster = format!(
        "api_key = \"{API_KEY}\"\njwt_secret = \"{JWT_SECRET}\"\nnats = \"nats://127.0.0.1:1\"\n"
    );
    assert_eq!(check(&format!("{cluster}scylla = \"127.0.0.1:1\"")).code, Some(0));
    for (file, cause) in [
        ("burst = 0", "burst"),
        ("demo = true\nlisten = \"0.0.0.0:1\"", "loopback"),
        ("listen = \"127.0.0.1:7401\"", "both"),
        ("tls_cert = \"a.pem\"\ntls_key = \"b.pem\"", "a.pem"),
        ("jwt_public_key = \"k.pem\"", "k.pem"),
        ("webhook_url = \"https://a/\"", "WEBHOOK_SECRET"),
        ("api_key = \"short\"", "32 bytes"),
        ("roles = \"gateway\"", "cluster"),
        (&cluster, "--scylla"),
        (&format!("{cluster}scylla = \"a:1\"\nscylla_user = \"u\""), "--scylla-password"),
    ] {
        check(file).assert_failed(2, cause);
    }
}

#[test]
fn an_error_names_a_value_of_the_file_by_its_key() {
    for (file, error) in [
        ("api_key = \"short\"", "t.toml: each key in api_key ("),
        ("jwt_public_key = \"k.pem\"", "t.toml: jwt_public_key k.pem: No such file"),
        ("tls_cert = \"a.pem\"", "t.toml: tls_cert needs --tls-key"),
        (
            "webhook_url = \"https://a/\"\nwebhook_secret = \"x\"",
            "t.toml: webhook_secret: expected",
        ),
    ] {
        check(file).assert_failed(2, &format!("error: {error}"));
    }
    config("check --tls-cert b.pem", "tls_cert = \"a.pem\"", |command| command)
        .assert_failed(2, "error: --tls-cert needs --tls-key");
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let show = |file: &str| config("show --json", file, |command| command).json();
    let clean = "rate = \"5/s\"\nlog_level = \"warn\"\nroles = [\"gateway\"]\n";
    for saved in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', " \t\r\n\r\n"),
        clean.replace("log_level", "  Log-Level").trim_end().to_owned(),
    ] {
        assert_eq!(show(&saved), show(clean), "{saved:?}");
    }
}
