//! On a disk that is really full, sends and migrations are refused, and bans and deletions still work.

use std::{fs, io::Write, path::Path, process::Command};

use serde_json::json;
use tidings_idgen::Clock;
use tidings_schema::tables;
use tidings_store::{Embedded, Store};

use crate::support::{Node, Setup, app::finish, assert_error, eventually, keys, request};

/// `tidings serve` on a disk of 64 MiB that is mounted on `folder`. The shell command `before` runs
/// first, with the folder as `$0` and the server's command as `$@`.
fn on_small_disk(folder: &Path, before: &str, setup: &Setup) -> Command {
    let (serve, mut command) = (setup.serve(), Command::new("unshare"));
    command.args(["--user", "--map-root-user", "--mount", "sh", "-c"]);
    command.arg(format!(r#"mount -t tmpfs -o size=64m small "$0" && {before} && exec "$@""#));
    command.arg(folder).arg(serve.get_program()).args(serve.get_args());
    command.arg("--data").arg(folder.join("data"));
    command.envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_migration_waits_for_room_and_then_loses_nothing() {
    let mut old = Setup::default().start_on(1, None);
    old.login("alice").say("bob", "kept");
    old.stop();
    finish(async {
        let (clock, rows) = (Clock::default(), [tables::data_version().delete()]);
        let store = Store::new(Embedded::open(&old.data(), clock).unwrap());
        store.write(&rows, clock.now_ms()).await.unwrap();
    });
    let (folder, mut node) = (tempfile::tempdir().unwrap(), Node::reserve());
    let fail_with_1_mib_free = r#"cp -r "$OLD" "$0/data" && ! cat /dev/zero >"$0/filler" &&
        truncate -s -1M "$0/filler" && ! "$@" && rm "$0/filler""#;
    let mut serve = on_small_disk(folder.path(), fail_with_1_mib_free, &Setup::default());
    serve.env("OLD", old.data());
    node.spawn(serve);
    node.wait_until_ready();
    let output = node.output();
    let (_, afterwards) = output.split_once("the disk is too full to migrate").expect(&output);
    assert!(afterwards.contains("Data migration 1 of"), "{output}");
    assert_eq!(keys(&node.login("alice").history("bob")), ["kept"]);
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn room_is_held_back_for_bans_quotas_deletions_and_erasure() {
    let (folder, mut node) = (tempfile::tempdir().unwrap(), Node::reserve());
    node.spawn(on_small_disk(folder.path(), "true", &Setup::default().unlimited()));
    node.wait_until_ready();
    let filler =
        format!("/proc/{}/root{}/filler", node.process().child.id(), folder.path().display());
    let fill = || {
        let mut file = fs::File::options().append(true).create(true).open(&filler).unwrap();
        while file.write_all(&[0; 4096]).is_ok() {}
    };

    let (mut alice, mut mallory) = (node.login("alice"), node.login("mallory"));
    let group = alice.ok("group.create", json!({"members": ["bob"]}));
    alice.say("bob", "kept");
    alice.say("bob", "deleted");
    node.login("carol").say("bob", "erased");
    fill();
    let large = json!({"to": "dave", "body": "x".repeat(10_000)});
    eventually("sends are refused", || {
        alice.call("message.send", large.clone())["type"] == "error"
    });
    eventually("the node says why", || node.readiness().text.contains("the disk is full"));

    // Refusals take none of the reserve, and whatever filled the disk takes all that is freed.
    for _ in 0..3000 {
        assert_error(&alice.call("message.send", large.clone()), "unavailable", None);
    }
    for (call, fields) in [
        ("user.ban", json!({"user": "mallory"})),
        ("conversation.delete", json!({"conversation": group["conversation"]})),
        ("user.erase", json!({"user": "carol"})),
    ] {
        fill();
        let response = node.api(call, &fields.to_string());
        assert_eq!(response.status, 200, "{call}: {response:?}");
    }
    mallory.close_code();
    let quota = node.admin("quota.set", json!({"user": "bob", "rate": "1/s", "burst": 1}));
    assert_eq!(quota.status, 200, "{quota:?}");
    alice.ok("message.delete", json!({"to": "bob", "seq": 2}));
    eventually("the erasure is done", || {
        fill();
        node.api("user.get", r#"{"user":"carol"}"#).json()["erasing"] == false
    });
    assert_eq!(node.readiness().status, 503);
    let reserve = Path::new(&filler).with_file_name("data/reserve");
    assert!(reserve.metadata().unwrap().len() > 4 << 20, "it would not outlast a restart");

    fs::remove_file(&filler).unwrap();
    eventually("the node is ready", || node.readiness().status == 200);
    alice.say("bob", "after");
    let history = alice.history("bob");
    assert_eq!(
        (keys(&history[..1]), &history[1]["deleted"], history.len()),
        (vec!["kept"], &json!(true), 3)
    );
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn uploads_leave_the_disk_that_messages_need() {
    let (folder, mut node) = (tempfile::tempdir().unwrap(), Node::reserve());
    node.spawn(on_small_disk(folder.path(), "true", &Setup::default().unlimited()));
    node.wait_until_ready();
    let (mut alice, bytes) = (node.login("alice"), vec![0; 8 << 20]);
    let fields = json!({"to": "bob", "name": "a", "size": bytes.len()});
    // Together they exceed the disk, though each fits when it is created.
    let uploads = [(); 9].map(|()| alice.ok("attachment.create", fields.clone()));
    let put = |upload: &serde_json::Value| {
        request(node.address(), "PUT", upload["upload_url"].as_str().unwrap(), &[], &bytes)
    };
    let answers = uploads.each_ref().map(put);
    assert_eq!(answers[0].status, 200);
    answers[8].assert_error(507, "limit_reached", "");
    assert_error(&alice.call("attachment.create", fields), "limit_reached", None);

    let large = json!({"to": "bob", "body": "x".repeat(30_000)});
    alice.all_ok("message.send", std::iter::repeat_n(large, 100));
    alice.ok(
        "message.send",
        json!({"to": "bob", "body": 1, "attachments": [uploads[0]["attachment"]]}),
    );
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn tiny_uploads_leave_the_inodes_that_messages_need() {
    let (folder, mut node) = (tempfile::tempdir().unwrap(), Node::reserve());
    let few_inodes = r#"mount -t tmpfs -o size=64m,nr_inodes=800 small "$0""#;
    node.spawn(on_small_disk(folder.path(), few_inodes, &Setup::default().unlimited()));
    node.wait_until_ready();
    let mut alice = node.login("alice");
    let refusal = (0..800).find_map(|_| {
        let upload = alice.call("attachment.create", json!({"to": "bob", "name": "a", "size": 1}));
        let Some(url) = upload["upload_url"].as_str() else { return Some(upload) };
        assert_eq!(request(node.address(), "PUT", url, &[], b"x").status, 200);
        None
    });
    assert_error(&refusal.unwrap(), "limit_reached", None);
    alice.say("bob", "still works");
}
