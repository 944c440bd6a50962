//! On a disk that is really full, sends are refused, and bans and deletions still work.

use std::{fs, io::Write, process::Command};

use serde_json::json;

use crate::support::{Node, Setup, assert_error, eventually, keys};

#[test]
#[ignore = "needs user and mount namespaces"]
fn room_is_held_back_for_bans_quotas_deletions_and_erasure() {
    let (folder, mut node) = (tempfile::tempdir().unwrap(), Node::reserve());
    let (serve, mut on_small_disk) =
        (Setup::default().unlimited().serve(), Command::new("unshare"));
    on_small_disk.args(["--user", "--map-root-user", "--mount", "sh", "-c"]);
    on_small_disk.arg(r#"mount -t tmpfs -o size=64m small "$0" && exec "$@""#).arg(folder.path());
    on_small_disk
        .arg(serve.get_program())
        .args(serve.get_args())
        .arg("--data")
        .arg(folder.path().join("data"));
    on_small_disk.envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
    node.spawn(on_small_disk);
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
    let reserve = std::path::Path::new(&filler).with_file_name("data/reserve");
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
