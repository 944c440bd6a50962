//! What each release stored and said, which every later one must still read and say.
//!
//! Each numbered folder is one release's, and never changes. To add one, run these tests and
//! `cluster::frozen` with `TIDINGS_TEST_FREEZE` set to its number; they play the two scripts here.

mod script;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use script::{keeps, load, play, save};
use serde_json::{Value, json};
use tidings_schema::migrations::{self, Dialect};

use crate::{
    search::{query, until_finds},
    support::{Deployment, Names, Receiver, Setup, eventually, now_ms, run},
};

/// The longest times, so that recorded rows last.
const FLAGS: &str = "--inbox-retention 10y --webhook-retention 10y --webhook-events message";
/// The number of final writes that are only in the log or the journals.
const UNFLUSHED: usize = 5;
/// In the first release's script.
const MESSAGES: usize = 7;

fn here() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/frozen")
}

pub fn releases() -> Vec<PathBuf> {
    let all = (1..).map(|number| here().join(number.to_string()));
    let all: Vec<_> = all.take_while(|folder| folder.exists()).collect();
    assert!(!all.is_empty());
    all
}

/// The folder of the release that is being frozen, if one is.
pub fn freezing() -> Option<PathBuf> {
    let folder = here().join(env::var_os("TIDINGS_TEST_FREEZE")?);
    fs::create_dir_all(&folder).unwrap();
    Some(folder)
}

pub fn setup(receiver: &Receiver) -> Setup {
    receiver.for_webhooks(FLAGS)
}

/// Plays both scripts while the webhooks' endpoint fails, and saves the reads. Returns the writes.
pub fn record(
    server: &mut Deployment,
    reads: &Path,
    before_the_last: impl FnOnce(&mut Deployment),
) -> Vec<Value> {
    let (mut names, mut writes) = (Names::new(), load(&here().join("writes.jsonl")));
    let flushed = writes.len() - UNFLUSHED;
    let mut play_all = |server: &Deployment, lines: &mut [Value]| {
        for line in lines {
            line["gives"] = play(server, line, &mut names)["gives"].take();
        }
    };
    play_all(server, &mut writes[..flushed]);
    before_the_last(server);
    play_all(server, &mut writes[flushed..]);
    let lines = load(&here().join("reads.jsonl"));
    save(reads, &lines.iter().map(|line| play(server, line, &mut names)).collect::<Vec<_>>());
    writes
}

/// The server gives what was recorded, sends the webhooks that were waiting, makes the history
/// searchable, and goes on from there.
pub fn check(server: &Deployment, receiver: &Receiver, reads: &Path, with_cursors: bool) {
    // By then every lane has replayed its journal.
    receiver.wait("message", MESSAGES);
    for line in load(reads).iter().filter(|line| with_cursors || line["hello"].is_null()) {
        let now = play(server, line, &mut Names::new());
        assert!(keeps(line, &now, false), "{}\nthen: {line}\nnow:  {now}", reads.display());
    }
    let mut alice = server.login("alice");
    for text in ["hello", "after carol left", "post", "last"] {
        until_finds(&mut alice, query(text), &[text]);
    }
    assert_eq!(alice.say("bob", "next")["seq"], 4);
    let (channels, listed) =
        (server.api("channel.list", json!({})), server.api("directory.list", json!({})));
    let (channel, listed) = (&channels["channels"][0], &listed["conversations"][0]);
    assert_eq!((&listed["title"], &listed["members"]), (&json!("News"), &channel["followers"]));
}

/// To make a server for [`record`].
pub fn failing() -> Receiver {
    let receiver = Receiver::start();
    receiver.answer_all(500);
    receiver
}

fn tar(server: &Deployment, mode: &str, archive: &Path) {
    let mut tar = Command::new("tar");
    tar.args(["--sparse", "--numeric-owner", "--gzip", mode]).arg(archive);
    assert_eq!(run(tar.arg("-C").arg(server.file("")).arg("data")).code, Some(0));
}

#[test]
fn migrations_begin_with_the_statements_of_every_release() {
    let all = migrations::ALL.iter().flat_map(|one| one.statements("k", Dialect::Scylla));
    let all: Vec<_> = all.map(Value::from).collect();
    freezing().inspect(|folder| save(&folder.join("migrations.jsonl"), &all));
    for release in releases() {
        assert!(all.starts_with(&load(&release.join("migrations.jsonl"))), "{release:?}");
    }
}

#[test]
fn a_recorded_conversation_goes_the_same_way() {
    if let Some(folder) = freezing() {
        let receiver = failing();
        let mut server = setup(&receiver).start();
        let reads = server.file("reads");
        let mut lines = record(&mut server, &reads, |_| {});
        lines.extend(load(&reads).into_iter().filter(|line| line["hello"]["cursor"].is_null()));
        save(&folder.join("conversation.jsonl"), &lines);
    }
    for release in releases() {
        let (server, mut names) = (Deployment::unlimited(""), Names::new());
        for line in load(&release.join("conversation.jsonl")) {
            let now = play(&server, &line, &mut names);
            assert!(keeps(&line["gives"], &now["gives"], true), "then: {line}\nnow:  {now}");
        }
    }
}

#[test]
fn a_recorded_backup_is_restored_whole() {
    if let Some(folder) = freezing() {
        let receiver = failing();
        let mut server = setup(&receiver).start();
        record(&mut server, &folder.join("backup.reads.jsonl"), |_| {});
        assert_eq!(server.cli("backup b").code, Some(0));
        fs::copy(server.file("b"), folder.join("backup")).unwrap();
    }
    for release in releases() {
        let receiver = Receiver::start();
        let mut server = setup(&receiver).start();
        server.stop();
        fs::copy(release.join("backup"), server.file("b")).unwrap();
        assert_eq!(server.on_data("restore b --force").code, Some(0));
        server.start_again();
        check(&server, &receiver, &release.join("backup.reads.jsonl"), false);
    }
}

mod embedded {
    use super::*;

    #[test]
    fn a_recorded_data_folder_opens_whole_and_honours_its_cursors() {
        if let Some(folder) = freezing() {
            let receiver = failing();
            let mut server = setup(&receiver).start();
            record(&mut server, &folder.join("folder.reads.jsonl"), |server| {
                let note = server.data().join("compacted");
                server.stop();
                fs::remove_file(&note).unwrap();
                server.start_again();
                eventually("the log has gone into the tables", || note.exists());
            });
            server.kill();
            tar(&server, "-cf", &folder.join("folder.tar.gz"));
        }
        for release in releases() {
            let (mut receiver, reads) = (Receiver::start(), release.join("folder.reads.jsonl"));
            receiver.takes_any_time = true;
            // A day after it was recorded, since a saved cursor lasts only two years.
            let then = load(&reads)[0]["gives"]["events"][0]["at"].as_i64().unwrap() + 86_400_000;
            let offset = format!("--clock-offset-ms={}", (then - now_ms() as i64).min(0));
            let mut server = setup(&receiver).flags(&offset).start();
            server.kill();
            fs::remove_dir_all(server.data()).unwrap();
            tar(&server, "-xf", &release.join("folder.tar.gz"));
            server.start_again();
            check(&server, &receiver, &reads, true);
        }
    }
}
