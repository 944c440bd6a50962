//! The index is derived: it is built, kept across restarts, and built again when it is lost.

use std::{fs, os::unix::fs::FileExt, path::Path};

use serde_json::json;

use super::{
    BUILDS, History, INDEXED, RareWord, assert_finds, assert_resumed, index_files::files_in, query,
    restart, search, search_until, until_finds, until_ready,
};
use crate::{
    conversations::Chat,
    embedded::flip,
    operations::assert_line,
    support::{Deployment, eventually},
};

/// A running server whose index has these many messages.
fn with_history(count: usize) -> (Deployment, History) {
    let server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let history = History::send(&mut alice, count);
    history.until_indexed(&mut alice);
    (server, history)
}

#[test]
fn neither_a_restart_nor_a_crash_indexes_everything_again_or_loses_a_change() {
    const COUNT: u64 = 200;
    let (mut server, history) = with_history(COUNT as usize);
    assert!(server.metric(INDEXED) >= COUNT);
    let chat = Chat::direct(&mut server.login("alice"), "bob", "note edited");
    restart(&mut server, "");
    let mut alice = server.login("alice");
    history.assert_whole_once_complete(&mut alice);
    // The last message may have come too late for the stop.
    assert_resumed(&server, 1);

    chat.say(&mut alice, "note in memory");
    until_finds(&mut alice, query("note"), &["note in memory", "note edited"]);
    chat.edit(&mut alice, 1, "note anew");
    chat.say(&mut alice, "note unread");
    server.kill_and_restart();
    let mut alice = server.login("alice");
    history.assert_whole_once_complete(&mut alice);
    until_finds(&mut alice, query("note"), &["note unread", "note in memory", "note anew"]);
    assert_finds(&mut alice, query("anew"), &["note anew"]);
    assert_resumed(&server, 10);
}

#[test]
fn a_damaged_or_lost_index_is_built_again_at_the_start() {
    let (mut server, history) = with_history(80);
    let flip_a_bit = |file: &Path| flip(file, fs::read(file).unwrap().len() / 4 * 8);
    let cut_short = |file: &Path| fs::write(file, &fs::read(file).unwrap()[..20]).unwrap();
    let remove = |file: &Path| fs::remove_file(file).unwrap();
    let remove_shard = |file: &Path| fs::remove_dir_all(file.parent().unwrap()).unwrap();
    let harms = [
        (".term", flip_a_bit as fn(&Path)),
        (".idx", flip_a_bit),
        ("meta.json", cut_short),
        (".term", remove),
        ("meta.json", remove_shard),
    ];
    for (ending, harm) in harms {
        server.stop();
        let mut files = files_in(&server.search_cache());
        files.retain(|file| file.to_str().unwrap().ends_with(ending));
        assert!(!files.is_empty(), "the index has no {ending}");
        files.iter().for_each(|file| harm(file));
        server.start_again();
        history.assert_whole_once_complete(&mut server.login("alice"));
        assert!(server.metric(BUILDS) > 0, "the harm to {ending} went unnoticed");
    }
}

#[test]
fn a_folder_that_is_deleted_under_a_running_server_is_built_again() {
    let (server, history) = with_history(80);
    let builds = server.metric(BUILDS);
    // A file that is written meanwhile makes the removal fail.
    eventually("the folder is deleted", || fs::remove_dir_all(server.search_cache()).is_ok());
    eventually("a build begins", || server.metric(BUILDS) > builds);
    until_ready(server.node(0));
    let mut alice = server.login("alice");
    history.assert_whole_once_complete(&mut alice);
    alice.say("bob", "later");
    until_finds(&mut alice, query("later"), &["later"]);
    assert!(!files_in(&server.search_cache()).is_empty());
}

#[test]
fn files_that_are_overwritten_or_cut_under_a_running_server_are_built_again() {
    let (mut server, history) = with_history(80);
    let cut = |file: &fs::File| file.set_len(0).unwrap();
    let overwrite = |file: &fs::File| file.write_all_at(&[0xa5; 40], 0).unwrap();
    for harm in [cut as fn(&fs::File), overwrite] {
        restart(&mut server, "");
        let mut alice = server.login("alice");
        history.assert_whole_once_complete(&mut alice);
        let builds = server.metric(BUILDS);
        for path in files_in(&server.search_cache()) {
            if path.extension().is_some_and(|ending| ending == "idx") {
                fs::File::options().write(true).open(path).iter().for_each(harm);
            }
        }
        // This query is in no cache.
        search(&mut alice, query("hist"));
        eventually("a build begins", || server.metric(BUILDS) > builds);
        history.until_indexed(&mut alice);
    }
}

#[test]
fn after_a_restore_the_index_has_what_the_backup_has() {
    let mut server = Deployment::unlimited("");
    let (mut alice, lost) = (server.login("alice"), RareWord::random());
    let chat = Chat::group(&mut alice, &[]);
    chat.say_all(&mut alice, &["saved one", "saved two"]);
    assert_eq!(server.cli("backup b").code, Some(0));
    chat.delete(&mut alice, 1);
    chat.edit(&mut alice, 2, "changed");
    chat.say(&mut alice, &lost.0);
    until_finds(&mut alice, query(&lost.0), &[&lost.0]);
    drop(alice);
    server.stop();
    assert!(lost.is_in(&server.search_cache()));

    assert_eq!(server.on_data("restore b --force").code, Some(0));
    server.start_again();
    let mut alice = server.login("alice");
    let found = search_until(&mut alice, query("saved"), |_| true);
    assert_eq!(found.texts(), ["saved two", "saved one"]);
    // This one takes the `seq` of the lost message.
    chat.say(&mut alice, "next");
    until_finds(&mut alice, query("next"), &["next"]);
    assert!(search(&mut alice, query(&lost.0)).hits.is_empty());
    eventually("the lost word is in no file", || !lost.is_in(&server.search_cache()));
}

/// A cluster has built so small an index before its nodes agree. `cluster::search` sees it build.
mod embedded {
    use super::*;

    #[test]
    fn existing_history_is_indexed_in_the_background_and_answers_say_so_meanwhile() {
        const COUNT: usize = 1000;
        let mut server = Deployment::unlimited("--search off");
        let history = History::send(&mut server.login("alice"), COUNT);
        restart(&mut server, "");
        let (mut saw_incomplete, mut saw_progress) = (false, false);
        // A build may end before the test has looked, so it is repeated until it has been seen.
        for attempt in 1.. {
            let mut alice = server.login("alice");
            eventually("the index is built", || {
                let index = server.node(0).health()["search"].take();
                if let Some(progress) = index.get("building") {
                    assert!(progress["done"].as_u64() <= progress["total"].as_u64(), "{index}");
                    assert!(index["ready"].as_u64() < index["shards"].as_u64(), "{index}");
                    saw_progress = true;
                }
                let page = alice.ok("message.search", json!({"query": "history", "limit": 1}));
                saw_incomplete |= page["incomplete"] == true;
                page.get("incomplete").is_none()
            });
            history.assert_whole_once_complete(&mut alice);
            if saw_incomplete && saw_progress {
                break;
            }
            assert!(attempt < 20, "incomplete: {saw_incomplete}, progress: {saw_progress}");
            drop(alice);
            server.stop();
            fs::remove_dir_all(server.search_cache()).unwrap();
            server.start_again();
        }
        eventually("health counts the messages and their files", || {
            let index = until_ready(server.node(0));
            index["messages"] == COUNT && index["bytes"].as_u64() > Some(0)
        });
        assert_line(&server.cli("health").stdout, "Search:");
    }
}
