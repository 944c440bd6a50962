//! Deleted, edited and expired data leaves every file of the data folder.

use std::{fs, path::Path};

use serde_json::json;

use crate::support::{Deployment, Marker, Setup, Socket, eventually, keys, numbered};

const HOUR_MS: u64 = 3_600_000;

fn send(alice: &mut Socket, marker: &Marker) {
    alice.ok("message.send", json!({"to": "bob", "body": marker.0}));
}

fn delete(alice: &mut Socket, seq: usize) {
    alice.ok("message.delete", json!({"to": "bob", "seq": seq}));
}

#[track_caller]
fn until_gone(server: &Deployment, marker: &Marker) {
    eventually("no file holds the text", || !marker.is_in(&server.data()));
}

#[track_caller]
fn until_in_the_tables(server: &Deployment, marker: &Marker) {
    eventually("the text has moved from the log to the tables", || {
        !marker.is_in(&server.data().join("commits")) && marker.is_in(&server.data().join("tables"))
    });
}

fn restart(server: &mut Deployment, setup: Setup) {
    server.setup = setup.unlimited();
    server.kill_and_restart();
}

fn files(folder: &Path) -> Vec<u64> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sizes = entries.filter_map(|entry| {
        let found = entry.metadata().ok()?;
        Some(if found.is_dir() { files(&entry.path()) } else { vec![found.len()] })
    });
    sizes.flatten().collect()
}

#[test]
fn deleted_and_edited_bodies_leave_an_idle_server_and_the_others_stay() {
    let mut server = Deployment::unlimited("--compact-every 100ms");
    let mut alice = server.login("alice");
    let [kept, deleted, edited, edit] = [(); 4].map(|()| Marker::random());
    [&kept, &deleted, &edited].into_iter().for_each(|marker| send(&mut alice, marker));
    [&deleted, &edited].into_iter().for_each(|marker| until_in_the_tables(&server, marker));

    alice.ok("message.edit", json!({"to": "bob", "seq": 3, "body": edit.0}));
    until_gone(&server, &edited);
    assert!(deleted.is_in(&server.data()), "a rewritten file cannot be searched");
    delete(&mut alice, 2);
    until_gone(&server, &deleted);

    server.stop();
    let found = [&kept, &deleted, &edited, &edit].map(|marker| marker.is_in(&server.data()));
    assert_eq!(found, [true, false, false, true]);
    assert!(!server.output().contains("ERROR"), "{}", server.output());
    server.start_again();
    let history = server.login("bob").history("alice");
    assert_eq!([&history[0]["body"], &history[2]["body"]], [&json!(kept.0), &json!(edit.0)]);
}

#[test]
fn the_period_counts_across_restarts_and_expired_inbox_rows_leave_too() {
    let after = |hours: u64| {
        let offset = format!("--clock-offset-ms={}", hours * HOUR_MS);
        Setup::default().flags("--inbox-retention 40h").flags(&offset)
    };
    let mut server = after(0).unlimited().start();
    let mut alice = server.login("alice");
    let [kept, deleted, reaction] = [(); 3].map(|()| Marker::random());
    [&kept, &deleted].into_iter().for_each(|marker| send(&mut alice, marker));
    delete(&mut alice, 2);
    // Once it is taken back, only the inbox rows that tell of it hold a reaction.
    for on in [true, false] {
        alice.ok("message.react", json!({"to": "bob", "seq": 1, "reaction": reaction.0, "on": on}));
    }

    restart(&mut server, after(23));
    server.login("alice").say("bob", "not yet");
    assert!(deleted.is_in(&server.data().join("commits")), "the default period is a day");
    let compacted = server.data().join("compacted");
    let at_first = fs::read(&compacted).unwrap();

    restart(&mut server, after(25));
    eventually("it has compacted", || fs::read(&compacted).is_ok_and(|now| now > at_first));
    assert!(!deleted.is_in(&server.data()));
    assert!(reaction.is_in(&server.data().join("tables")));

    restart(&mut server, after(50));
    until_gone(&server, &reaction);
    assert!(kept.is_in(&server.data()));
}

#[test]
fn a_kill_while_files_are_rewritten_loses_nothing_and_brings_nothing_back() {
    const ROUNDS: usize = 5;
    let mut server = Deployment::unlimited("--compact-every 10ms");
    let (kept, deleted) = (numbered(0..ROUNDS * 8), Marker::random());
    let mut seq = 0;
    for keys in kept.chunks(8) {
        let mut alice = server.login("alice");
        for key in keys {
            send(&mut alice, &deleted);
            alice.say("bob", key);
            seq += 2;
            // One of the round before, which by now may be in any file.
            if seq > 16 {
                delete(&mut alice, seq - 17);
            }
        }
        server.kill_and_restart();
    }
    let mut alice = server.login("alice");
    until_in_the_tables(&server, &deleted);
    (seq - 15..seq).step_by(2).for_each(|seq| delete(&mut alice, seq));
    until_gone(&server, &deleted);
    let history = alice.history("bob");
    assert_eq!(history.len(), seq);
    let whole: Vec<_> = history.into_iter().filter(|message| !message["body"].is_null()).collect();
    assert_eq!(keys(&whole), kept);
}

#[test]
fn a_rewrite_that_cannot_be_written_says_so_leaves_no_litter_and_harms_no_send() {
    let often = Setup::default().flags("--compact-every 100ms");
    let mut server = often.clone().unlimited().start();
    let (mut alice, deleted) = (server.login("alice"), Marker::random());
    let noise = || (0..500).map(|_| Marker::random().0).collect::<String>();
    alice.all_ok("message.send", (0..12).map(|_| json!({"to": "bob", "body": noise()})));
    send(&mut alice, &deleted);
    until_in_the_tables(&server, &deleted);

    const LIMIT: u64 = 128 << 10;
    restart(&mut server, often.clone().file_limit(LIMIT));
    let mut alice = server.login("alice");
    delete(&mut alice, 13);
    eventually("the failure is logged", || server.output().contains("table messages"));
    assert!(server.output().contains("cannot take deleted data out of"));
    eventually("the file that was cut off is gone", || !files(&server.data()).contains(&LIMIT));
    assert!(deleted.is_in(&server.data()));
    alice.say("bob", "meanwhile");

    restart(&mut server, often);
    until_gone(&server, &deleted);
    assert_eq!(server.login("bob").history("alice").len(), 14);
}
