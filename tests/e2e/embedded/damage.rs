//! Damage to a data folder is named, costs only what it touches, and `tidings check` saves the rest.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};
use tidings_schema::tables::Table;

use super::{contents, flip, noise, restart_and_flush, serve};
use crate::{
    conversations::{Chat, login},
    files::{assert_serves, share},
    support::{Deployment, Setup, assert_error, eventually, get, keys, numbered, run},
};

const PEERS: [&str; 3] = ["bob", "carol", "dave"];
const MESSAGES: usize = 40;

/// A stopped server, with three of Alice's conversations in its tables.
fn stopped() -> Deployment {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    for peer in PEERS {
        let send =
            |number| json!({"to": peer, "key": format!("m{number}"), "body": noise(number as u64)});
        alice.all_ok("message.send", (0..MESSAGES).map(send));
    }
    restart_and_flush(&mut server);
    server.stop();
    server
}

fn keyspace(server: &Deployment, table: Table) -> PathBuf {
    server.data().join(format!("tables/keyspaces/{}", table as usize + 1))
}

fn only_file(folder: PathBuf) -> PathBuf {
    let [file] = Vec::from_iter(contents(&folder).into_keys()).try_into().unwrap();
    file
}

#[track_caller]
fn assert_refused_unchanged(server: &Deployment, missing: &std::path::Path) {
    let (before, named) = (contents(&server.data()), format!("{} is missing", missing.display()));
    run(&mut serve(&server.data())).assert_failed(1, &named);
    let check = server.on_data("check");
    assert!(check.code == Some(1) && check.stdout.contains(&named), "{check:?}");
    assert!(contents(&server.data()) == before, "the folder was changed");
}

#[test]
fn a_whole_folder_passes_the_check_and_a_running_or_absent_one_is_not_checked() {
    let mut server = stopped();
    let report = server.on_data("check --json").json();
    assert_eq!((&report["damage"], &report["lost_messages"]), (&json!([]), &json!([])));
    assert!(report["rows"].as_u64().unwrap() > 3 * MESSAGES as u64);
    server.start_again();
    server.on_data("check").assert_failed(1, "locked by another running Tidings");
    server.stop();
    fs::remove_dir_all(server.data()).unwrap();
    server.on_data("check").assert_failed(1, "holds no data");
    assert!(!server.data().exists());
}

#[test]
fn a_folder_without_its_tables_or_a_manifest_is_refused_and_left_as_it_is() {
    let mut server = stopped();
    let messages = keyspace(&server, Table::Messages);
    for missing in
        [server.data().join("tables"), messages.join("current"), only_file(messages.join("tables"))]
    {
        fs::rename(&missing, server.file("away")).unwrap();
        assert_refused_unchanged(&server, &missing);
        fs::rename(server.file("away"), &missing).unwrap();
    }

    // Every row is still there, so all of them are saved.
    fs::remove_file(messages.join("current")).unwrap();
    assert_eq!(server.on_data("check --save rescued").code, Some(1));
    assert_eq!(server.on_data("restore rescued --force").code, Some(0));
    server.start_again();
    for peer in PEERS {
        assert_eq!(keys(&server.login("alice").history(peer)), numbered(0..MESSAGES));
    }
}

#[test]
fn one_flipped_bit_is_named_costs_its_block_and_the_rest_is_saved() {
    let mut server = stopped();
    let file = only_file(keyspace(&server, Table::Messages).join("tables"));
    flip(&file, file.metadata().unwrap().len() as usize * 8 * 9 / 20);
    server.start_again();
    let health = server.cli("health");
    assert!(health.code == Some(1) && health.stdout.contains(file.to_str().unwrap()), "{health:?}");
    assert_eq!(get(server.address(), "/readyz", &[]).status, 200);
    assert_eq!(server.metric("tidings_storage_errors"), 1);

    let mut alice = server.login("alice");
    assert_eq!(alice.notice("reset")["reason"], "unreadable");
    let pages = PEERS.map(|peer| alice.call("message.list", json!({"to": peer, "limit": 200})));
    let [damaged] = pages.iter().filter(|page| page["type"] != "ok").collect::<Vec<_>>()[..] else {
        panic!("one conversation has the block: {pages:?}");
    };
    assert_error(damaged, "unavailable", None);
    for peer in PEERS {
        assert_eq!(alice.say(peer, "after")["seq"], MESSAGES + 1);
    }

    server.cli("backup b").assert_failed(1, "tidings check --save");
    eventually("the failure is audited", || server.output().contains(r#"outcome="failed""#));
    assert!(!server.output().contains(r#"outcome="ok""#));

    server.stop();
    let check = server.on_data("check --save rescued --json");
    check.assert_failed(1, "is damaged");
    let report: Value = serde_json::from_str(&check.stdout).unwrap();
    assert_eq!(report["damage"][0]["file"], file.to_str().unwrap());
    let [lost] = &report["lost_messages"].as_array().unwrap()[..] else { panic!("{report}") };
    let seqs = lost["first_seq"].as_u64().unwrap()..=lost["last_seq"].as_u64().unwrap();
    assert!(seqs.clone().count() <= 8, "{lost}");

    assert_eq!(server.on_data("restore rescued --force").code, Some(0));
    server.start_again();
    assert_eq!(server.cli("health").code, Some(0));
    let mut alice = server.login("alice");
    for peer in PEERS {
        let history = alice.history(peer);
        assert_eq!(history.len(), MESSAGES + 1);
        for (message, seq) in history[..MESSAGES].iter().zip(1..) {
            let is_lost = message["conversation"] == lost["conversation"] && seqs.contains(&seq);
            assert_eq!(message["body"], if is_lost { Value::Null } else { noise(seq - 1).into() });
        }
        assert_eq!(alice.say(peer, "last")["seq"], MESSAGES + 2);
    }
}

/// Kills the server, and damages the record with the words "last record". Returns the log.
fn damage_last_record(server: &mut Deployment) -> Vec<u8> {
    server.kill();
    let log = only_file(server.data().join("commits"));
    let mut bytes = fs::read(&log).unwrap();
    let at = bytes.windows(11).rposition(|text| text == b"last record").unwrap();
    // Whatever the server wrote after it, such as a last-seen time.
    let end = bytes[at..].windows(4).position(|mark| mark == b"\xFF\xFETL").map(|next| at + next);
    bytes.truncate(end.unwrap_or(bytes.len()));
    bytes[at] ^= 1;
    fs::write(&log, &bytes).unwrap();
    bytes
}

#[test]
fn a_damaged_last_record_is_kept_aside_and_reported_until_it_is_removed() {
    let mut server = Deployment::start();
    let mut alice = server.login("alice");
    alice.say("bob", "kept");
    let cursor = server.login("bob").cursor();
    alice.say("bob", "in the last record");
    let ahead = server.login("bob").cursor();
    let bytes = damage_last_record(&mut server);

    server.start_again();
    let aside = only_file(server.data().join("damaged"));
    assert!(bytes.ends_with(&fs::read(&aside).unwrap()) && aside.metadata().unwrap().len() > 50);
    assert!(server.output().contains("is damaged in its last record"));
    assert_eq!(
        server.login_with("bob", json!({"cursor": ahead})).notice("reset")["reason"],
        "rewound"
    );
    assert_eq!(server.login_with("bob", json!({"cursor": cursor})).frame_types, ["ok", "synced"]);

    server.kill_and_restart();
    let health = server.cli("health");
    assert!(
        health.code == Some(1) && health.stdout.contains(aside.to_str().unwrap()),
        "{health:?}"
    );
    fs::remove_file(aside).unwrap();
    eventually("health is clear", || server.cli("health").code == Some(0));
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_folder_keeps_its_bucket_when_it_loses_its_last_record() {
    let mut server = Setup::default().with_bucket().start_on(1, None);
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let file = share(&server, &mut alice, &chat, b"kept");
    alice.say("bob", "in the last record");
    damage_last_record(&mut server);
    server.start_again();
    assert!(server.output().contains("so they get `reset`"));
    assert_serves(&server, &file, b"kept");
}

#[test]
fn a_log_that_is_cut_short_does_not_pass_because_the_state_file_is_lost_too() {
    let mut server = Deployment::start();
    server.login("alice").say("bob", "cut off");
    server.stop();
    let log = only_file(server.data().join("commits"));
    let bytes = fs::read(&log).unwrap();
    fs::write(&log, &bytes[..bytes.windows(7).position(|text| text == b"cut off").unwrap()])
        .unwrap();
    fs::remove_file(server.data().join("state")).unwrap();

    let check = server.on_data("check");
    assert!(check.code == Some(1) && check.stdout.contains("state is missing"), "{check:?}");
    server.start_again();
    let health = server.cli("health");
    assert!(health.code == Some(1) && health.stdout.contains("messages are lost"), "{health:?}");
}

#[test]
fn a_folder_without_its_format_file_is_saved_and_restored_in_place() {
    let mut server = stopped();
    let format = server.data().join("format");
    fs::remove_file(&format).unwrap();
    assert_refused_unchanged(&server, &format);
    assert_eq!(server.on_data("check --save rescued").code, Some(1));
    assert_eq!(server.on_data("restore rescued --force").code, Some(0));
    server.start_again();
    assert_eq!(keys(&server.login("alice").history("bob")), numbered(0..MESSAGES));
}

#[test]
fn the_damage_pages_commands_work() {
    let mut server = stopped();
    for line in crate::docs::blocks("docs/damage.md", "sh").concat().lines() {
        let line =
            line.replace(" --data /var/lib/tidings", "").replace("restore ", "restore --force ");
        match line.strip_prefix("touch /var/lib/tidings/") {
            Some(name) => fs::write(server.data().join(name), "").unwrap(),
            None => assert_eq!(server.on_data(&line["tidings ".len()..]).code, Some(0), "{line}"),
        }
    }
    server.start_again();
    assert!(server.output().contains("so they get `reset`"));
    assert_eq!(keys(&server.login("alice").history("bob")), numbered(0..MESSAGES));
}
