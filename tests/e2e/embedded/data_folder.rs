//! A data folder that is locked, too new, full, or put back from a copy.

use std::{fs, net::TcpStream};

use serde_json::json;

use super::{copy, serve};
use crate::support::{Deployment, Setup, assert_error, eventually, get, id, keys, numbered, run};

#[test]
fn a_second_server_on_the_same_folder_is_refused_and_harms_nothing() {
    let mut server = Deployment::start();
    let mut alice = server.login("alice");
    alice.say("bob", "before");
    let refusal = run(&mut serve(&server.data()));
    refusal.assert_failed(1, server.data().to_str().unwrap());
    refusal.assert_failed(1, "another");
    alice.say("bob", "after");

    server.kill_and_restart();
    assert_eq!(keys(&server.login("bob").exactly(2)), ["before", "after"]);
}

#[test]
fn a_folder_of_a_newer_or_unreadable_format_is_refused_and_left_as_it_is() {
    let mut server = Deployment::start();
    server.login("alice").say("bob", "kept");
    server.stop();
    let file = server.data().join("format");
    let current = fs::read_to_string(&file).unwrap();

    for format in ["999\n", "rubbish"] {
        fs::write(&file, format).unwrap();
        run(&mut serve(&server.data())).assert_failed(1, "format");
        assert_eq!(fs::read_to_string(&file).unwrap(), format);
    }
    fs::write(&file, current).unwrap();
    server.start_again();
    assert_eq!(keys(&server.login("bob").exactly(1)), ["kept"]);
}

#[test]
fn a_full_disk_refuses_sends_and_keeps_all_that_was_accepted() {
    let mut server = Deployment::unlimited("");
    server.stop();
    let with_room = server.setup.clone();
    server.setup = with_room.clone().file_limit(1 << 20);
    server.start_again();

    // Random text, so that compression does not put off the end.
    let noise: String = (0..1000).map(|_| format!("{:x}", rand::random::<u64>())).collect();
    let send = |number| json!({"to": "bob", "key": format!("m{number}"), "body": noise});
    let (mut alice, mut bob) = (server.login("alice"), server.login("bob"));
    let answers: Vec<_> = (0..200).map(|number| alice.call("message.send", send(number))).collect();
    let accepted = answers.iter().take_while(|answer| answer["type"] == "ok").count();
    assert!((1..200).contains(&accepted), "{accepted} were accepted");
    for refusal in &answers[accepted..] {
        assert_error(refusal, "unavailable", None);
    }
    assert_error(&alice.call("message.send", send(accepted)), "unavailable", None);
    assert_eq!(keys(&bob.take_events(accepted)), numbered(0..accepted));

    // A lane is ready again once a small commit has fitted, until the next send that does not.
    eventually("the failure shows", || {
        assert_error(&alice.call("message.send", send(accepted)), "unavailable", None);
        let readiness = get(server.address(), "/readyz", &[]);
        readiness.status == 503 && readiness.json()["problems"] != json!([])
    });
    eventually("`tidings health` fails", || {
        assert_error(&alice.call("message.send", send(accepted)), "unavailable", None);
        server.cli("health").code == Some(1)
    });

    server.setup = with_room;
    server.kill_and_restart();
    bob.close_code();
    assert_eq!(bob.events.front(), None, "a refused message was delivered");
    let retried = server.login("alice").all_ok("message.send", (0..200).map(send));
    assert!(answers[..accepted].iter().map(id).eq(retried[..accepted].iter().map(id)));
    let mut bob = server.login_with("bob", json!({"cursor": bob.cursor()}));
    assert_eq!(keys(&bob.exactly(200 - accepted)), numbered(accepted..200));
    assert_eq!(keys(&server.login("bob").exactly(200)), numbered(0..200));
}

#[test]
fn a_folder_put_back_from_a_copy_resets_the_cursors_that_are_ahead_of_it() {
    let mut server = Deployment::start();
    let backup = server.data().with_file_name("backup");
    let (mut alice, mut bob) = (server.login("alice"), server.login("bob"));
    alice.say("bob", "in the copy");
    bob.exactly(1);
    let within = bob.cursor();
    // A snapshot of a running server, so that the first lost cursor is from a start that it knows.
    server.signal("STOP");
    copy(&server.data(), &backup);
    server.signal("CONT");

    alice.say("bob", "lost");
    bob.exactly(1);
    server.kill_and_restart();
    let ahead = [bob.cursor(), server.login("bob").cursor()];
    server.kill();
    fs::remove_dir_all(server.data()).unwrap();
    copy(&backup, &server.data());

    server.start_again();
    // New messages take the lost `seq` and overtake the lost ids, over as many starts as before.
    for key in ["new", "newer"] {
        server.login("alice").say("bob", key);
        for cursor in &ahead {
            let mut bob = server.login_with("bob", json!({"cursor": cursor}));
            assert_eq!(bob.frame_types, ["ok", "reset", "synced"]);
            assert_eq!(bob.notice("reset")["reason"], "rewound");
            assert_error(
                &bob.call("ack", json!({"cursor": cursor})),
                "bad_request",
                Some("cursor"),
            );
        }
        server.kill_and_restart();
    }
    let mut bob = server.login_with("bob", json!({"cursor": within}));
    assert_eq!(keys(&bob.exactly(2)), ["new", "newer"]);
    assert_eq!(keys(&bob.history("alice")), ["in the copy", "new", "newer"]);
}

/// Bob acknowledges one message, then one more that the rollback takes back.
fn roll_back(put_back: impl FnOnce(&Deployment, &std::path::Path)) -> Deployment {
    let mut server = Deployment::start();
    let copied = server.file("copy");
    for key in ["in the copy", "lost"] {
        server.login("alice").say("bob", key);
        let mut bob = server.login_with("bob", json!({"device": "phone"}));
        assert_eq!(
            (keys(&bob.take_events(1)), &bob.welcome["resumed"] == "device"),
            (vec![key], key == "lost")
        );
        bob.ack();
        server.stop();
        if key == "in the copy" {
            copy(&server.data(), &copied);
            server.start_again();
        }
    }
    put_back(&server, &copied);
    server.start_again();
    server
}

#[track_caller]
fn assert_bob_is_reset_once(mut server: Deployment) {
    assert_eq!(server.login("alice").say("bob", "new")["seq"], 2);
    server.kill_and_restart();
    let mut bob = server.login_with("bob", json!({"device": "phone"}));
    assert_eq!(bob.frame_types, ["ok", "reset", "synced"]);
    assert_eq!(keys(&bob.history("alice")), ["in the copy", "new"]);
    bob.ack();
    server.kill_and_restart();
    assert_eq!(server.login_with("bob", json!({"device": "phone"})).frame_types, ["ok", "synced"]);
}

#[test]
fn a_copied_folder_counts_as_restored_for_a_device_that_resumes_by_name() {
    assert_bob_is_reset_once(roll_back(|server, copied| {
        fs::remove_dir_all(server.data()).unwrap();
        fs::rename(copied, server.data()).unwrap();
    }));
}

#[test]
fn a_device_whose_first_acknowledgement_went_back_too_gets_reset_and_then_its_backlog() {
    let mut server = Deployment::start();
    server.login("alice").say("bob", "in the backup");
    assert_eq!(server.cli("backup b").code, Some(0));
    server.login("alice").say("bob", "lost");
    let phone = |server: &Deployment| server.login_with("bob", json!({"device": "phone"}));
    phone(&server).ack();
    server.stop();
    assert_eq!(server.on_data("restore b --force").code, Some(0));
    server.start_again();
    server.login("alice").say("bob", "under the same seq");

    let mut bob = phone(&server);
    assert_eq!(bob.frame_types, ["ok", "reset", "events", "synced"]);
    assert_eq!(keys(&bob.exactly(2)), ["in the backup", "under the same seq"]);
    bob.ack();
    assert_eq!(phone(&server).frame_types, ["ok", "synced"]);
}

#[test]
fn a_copy_that_is_written_over_the_files_counts_as_restored() {
    assert_bob_is_reset_once(roll_back(|server, copied| copy(&copied.join("."), &server.data())));
}

#[test]
fn the_file_rolled_back_resets_clients_when_nothing_else_can_tell() {
    let mut server = Deployment::start();
    server.login("alice").say("bob", "in the copy");
    server.login_with("bob", json!({"device": "phone"})).ack();
    server.stop();
    fs::write(server.data().join("rolled-back"), "").unwrap();
    server.start_again();
    assert!(!server.data().join("rolled-back").exists());
    assert_bob_is_reset_once(server);
}

#[test]
fn a_first_start_that_was_cut_short_anywhere_starts_again() {
    let left = ["format", "commits/000000000001", "tables/lock", "tables/0.jnl", "tables/version"];
    for count in 1..=left.len() {
        let mut server = Deployment::start();
        server.kill();
        fs::remove_dir_all(server.data()).unwrap();
        for name in &left[..count] {
            let path = server.data().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, if *name == "format" { "1\n" } else { "" }).unwrap();
        }
        server.start_again();
        assert_eq!(server.login("alice").say("bob", "first")["seq"], 1);
    }
}

#[test]
fn idle_sockets_cannot_take_the_descriptors_that_storage_needs() {
    let server =
        Setup::default().unlimited().flags("--hello-timeout 10m").open_file_limit(200).start();
    assert!(server.output().contains("allows only 97 connections"));
    let mut alice = server.login("alice");
    let _idle: Vec<_> = (0..250).map(|_| TcpStream::connect(server.address()).unwrap()).collect();
    // Enough to open a new segment of the log, and to move the first into the tables.
    for chunk in numbered(0..1200).chunks(20) {
        let sends =
            chunk.iter().map(|key| json!({"to": "bob", "key": key, "body": "x".repeat(32_000)}));
        alice.all_ok("message.send", sends);
        alice.take_events(chunk.len());
    }
    eventually("the first segment is gone", || {
        !server.data().join("commits/000000000001").exists()
    });
}
