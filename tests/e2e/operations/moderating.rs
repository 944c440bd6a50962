//! `tidings user` where it acts, the questions that come first, and the audit lines.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::json;

use super::{assert_line, pick};
use crate::support::{API_KEY, Deployment, Finished, Process, fresh_token, numbered};

/// Runs an admin command on a terminal, at which this is typed.
fn answering(server: &Deployment, arguments: &str, typed: &str) -> Finished {
    let line =
        format!("{} {arguments} --admin {}", env!("CARGO_BIN_EXE_tidings"), server.admin_address());
    let mut script = Command::new("script");
    script
        .args(["--quiet", "--return", "--command", &line, "/dev/null"])
        .env("TIDINGS_API_KEY", API_KEY);
    let mut process = Process::spawn(script.stdin(Stdio::piped()));
    process.child.stdin.as_mut().unwrap().write_all(typed.as_bytes()).unwrap();
    process.wait()
}

#[test]
fn what_cuts_a_user_off_asks_first_and_is_audited() {
    let server = Deployment::with("--log-level error");
    let login = || server.login_with("mallory", json!({"token": fresh_token("mallory")}));
    let mut mallory = login();
    for verb in ["kick", "ban", "revoke", "erase"] {
        server.cli(&format!("user {verb} mallory")).assert_failed(2, "no terminal");
    }
    for typed in ["\n", "no\n"] {
        let declined = answering(&server, "user ban mallory", typed);
        assert!(
            declined.code == Some(1) && declined.stdout.contains("ban \"mallory\". Go on?"),
            "{declined:?}"
        );
    }
    mallory.barrier();
    assert!(!server.output().contains("audit"));

    assert_eq!(answering(&server, "user kick mallory", " Y\n").code, Some(0));
    assert_eq!(mallory.close_code(), 4502);
    let mut mallory = login();
    assert_line(&server.cli("user ban mallory --for 1h --force").stdout, "Access: banned until 20");
    assert_eq!(mallory.close_code(), 4501);
    assert_eq!(server.cli("user unban mallory --json").json()["banned"], false);
    let mut mallory = login();
    assert!(server.cli("user revoke mallory --force --json").json()["revoked_before"].is_u64());
    assert_eq!(mallory.close_code(), 4500);
    for verb in ["kick", "ban", "unban", "revoke"] {
        assert_line(&server.output(), &format!("audit action=\"user.{verb}\" subject=\"mallory\""));
    }
}

#[test]
fn an_export_is_one_document_and_an_erasure_is_waited_for() {
    let server = Deployment::unlimited("");
    let mut bob = server.login("bob");
    let long = |key: &String| json!({"to": "alice", "key": key, "body": "x".repeat(30_000)});
    bob.all_ok("message.send", numbered(0..30).iter().map(long));
    let export = server.cli("user export bob").json();
    assert_eq!(
        pick(&export["messages"], &["key"]),
        json!(numbered(0..30).iter().map(|key| [key]).collect::<Vec<_>>())
    );
    assert_eq!(
        json!([
            export["profile"]["user"],
            export["conversations"].as_array().unwrap().len(),
            export.get("next_page_token")
        ]),
        json!(["bob", 1, null])
    );

    let erased = server.cli("user erase bob --force --json");
    assert!(
        erased.json()["erased_at"].is_u64() && erased.stderr.contains("Erasing for"),
        "{erased:?}"
    );
    assert_eq!(server.cli("user export bob").json()["messages"], json!([]));
    assert_line(&server.output(), "audit action=\"user.erase\" outcome=\"ok\"");
}
