//! What only an S3 service can show: outages, wrong settings, and moving files between storages.

use std::{fs, process::Command};

use serde_json::json;

use super::{
    assert_gone, assert_serves, backups::succeeds, fetch, share, stored_bytes, wait_until_stored,
};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, Port, Setup, assert_error, eventually, run},
};

fn restart(server: &mut Deployment, setup: Setup) {
    server.kill();
    server.setup = setup;
    server.start_again();
}

#[track_caller]
fn wait_for_problem(server: &Deployment, text: &str) {
    eventually(text, || server.node(0).health()["problems"].to_string().contains(text));
}

#[test]
fn a_bucket_needs_keys_or_explicit_leave_to_look_for_them() {
    for (flags, cause) in [
        ("--s3-url s3://files", "TIDINGS_S3_SECRET_ACCESS_KEY"),
        ("--s3-url s3://files --s3-access-key-id a", "TIDINGS_S3_SECRET_ACCESS_KEY"),
        ("--s3-url https://files.example.com", "--s3-endpoint"),
        ("--s3-url s3://files --s3-access-key-id é --s3-secret-access-key b", "--s3-access-key-id"),
        (
            "--s3-url s3://files --s3-access-key-id a --s3-secret-access-key b --s3-endpoint http://s3.example.com",
            "--allow-plain-http",
        ),
        ("--max-file-size 100MB", "MiB"),
    ] {
        run(Setup::default().command().args(["config", "check"]).args(flags.split(' ')))
            .assert_failed(2, cause);
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn without_its_bucket_a_server_delivers_messages_and_removes_files_later() {
    let (right, closed) = (Setup::default().with_bucket(), Port::reserve());
    let mut server = right.clone().start();
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let [kept, deleted] =
        ["kept", "deleted"].map(|text| share(&server, &mut alice, &chat, text.as_bytes()));
    let elsewhere = Setup::default().with_bucket();

    for (wrong, problem) in [
        (
            right.clone().env("TIDINGS_S3_ENDPOINT", &format!("http://{}", closed.address)),
            "cannot be used",
        ),
        (right.clone().env("TIDINGS_S3_SECRET_ACCESS_KEY", "a-wrong-secret"), "cannot be used"),
        (elsewhere, "it is not where this data's files are"),
    ] {
        restart(&mut server, wrong);
        wait_for_problem(&server, problem);
        let [mut alice] = login(&server, ["alice"]);
        chat.say(&mut alice, "still works");
        chat.delete(&mut alice, 2);
        assert_gone(&server, &deleted["url"]);
        fetch(&server, &kept["url"]).assert_error(503, "unavailable", "");
        assert_error(
            &alice.call("attachment.create", chat.with(json!({"name": "a", "size": 1}))),
            "unavailable",
            None,
        );
        assert_eq!(server.metric("tidings_file_storage_usable"), 0);
    }
    assert!(!server.output().contains("a-wrong-secret"));
    restart(&mut server, right);
    wait_until_stored(&server, 4);
    assert_serves(&server, &kept, b"kept");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_backup_moves_files_from_a_folder_to_a_bucket_but_never_into_another_servers() {
    let folder = Setup::default().start_on(1, None);
    let [mut alice] = login(&folder, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let file = share(&folder, &mut alice, &chat, b"moved");
    succeeds(folder.cli("backup b"));
    let restore = format!("restore {} --force", folder.file("b").display());

    let mut server = Setup::default().with_bucket().start();
    // An upload waits for the claim of the bucket, which could otherwise arrive after the restore's.
    let [mut bob] = login(&server, ["bob"]);
    let replaced = Chat::group(&mut bob, &[]);
    share(&server, &mut bob, &replaced, b"replaced");
    server.stop();
    succeeds(server.on_data(&restore));
    server.start_again();
    assert_serves(&server, &file, b"moved");

    // A copy for staging must not remove what production has stored since the backup.
    let [mut alice] = login(&server, ["alice"]);
    share(&server, &mut alice, &chat, b"new");
    let mut staging = server.setup.clone().start();
    wait_for_problem(&staging, "it holds the files of other data");
    staging.stop();
    staging.on_data(&restore).assert_failed(2, "Give an unused prefix");
    assert_eq!(stored_bytes(&server), 8);
}

#[test]
#[ignore = "needs NATS and ScyllaDB"]
fn a_cluster_with_no_bucket_says_so() {
    let server = Setup::default().start_cluster();
    let mut alice = server.login("alice");
    assert_eq!(alice.welcome["limits"]["file_bytes"], 0);
    let refusal = alice.call("attachment.create", json!({"to": "bob", "name": "a", "size": 1}));
    assert!(
        refusal["code"] == "forbidden" && refusal["message"].as_str().unwrap().contains("--s3-url"),
        "{refusal}"
    );
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_copied_data_folder_leaves_the_originals_bucket_alone() {
    let mut original = Setup::default().with_bucket().start_on(1, None);
    let [mut alice] = login(&original, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let file = share(&original, &mut alice, &chat, b"kept");
    original.stop();
    let mut copy = Setup::default().start_on(1, None);
    copy.stop();
    fs::remove_dir_all(copy.data()).unwrap();
    succeeds(run(Command::new("cp").arg("-a").arg(original.data()).arg(copy.data())));
    copy.setup = original.setup.clone();
    copy.start_again();
    wait_for_problem(&copy, "copied from");
    chat.delete(&mut copy.login("alice"), 1);
    eventually("the copy has tried to remove the file", || {
        copy.output().contains("cannot be removed yet")
    });
    original.start_again();
    assert_serves(&original, &file, b"kept");
}
