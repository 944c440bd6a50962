//! Words that are taken back leave the bytes of the index's files.

use serde_json::json;

use super::{RareWord, assert_resumed, query, restart, until_finds};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, eventually},
};

const SOON: &str = "--compact-every 1s";

#[track_caller]
fn until_written(server: &Deployment, words: &[&RareWord]) {
    eventually("the files hold the words", || {
        words.iter().all(|word| word.is_in(&server.search_cache()))
    });
}

#[track_caller]
fn until_gone(server: &Deployment, what: &str, word: &RareWord) {
    eventually(&format!("the {what} word is in no file"), || !word.is_in(&server.search_cache()));
}

#[test]
fn deleted_edited_erased_and_expired_words_leave_the_files_and_others_stay() {
    let mut server = Deployment::unlimited(SOON);
    let [kept, deleted, edited, edit, dissolved, erased] = [(); 6].map(|()| RareWord::random());
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let group = Chat::group(&mut alice, &["bob"]);
    group.say_all(&mut alice, &[&kept.0, &deleted.0, &edited.0]);
    // Among so many, a few removals are too few for an ordinary merge.
    group.say_all(&mut alice, &["filler"; 100]);
    group.say(&mut bob, &erased.0);
    let channel = Chat::channel(&mut alice, "News", []);
    channel.say(&mut alice, &dissolved.0);
    until_written(&server, &[&kept, &deleted, &edited, &dissolved, &erased]);

    // One at a time, since the rewrite for one would take the others along.
    group.delete(&mut alice, 2);
    until_gone(&server, "deleted", &deleted);
    assert!(edited.is_in(&server.search_cache()), "a rewritten file cannot be searched");
    group.edit(&mut alice, 3, &edit.0);
    until_gone(&server, "edited", &edited);
    server.api("conversation.delete", channel.with(json!({})));
    until_gone(&server, "deleted channel's", &dissolved);
    server.api("user.erase", json!({"user": "bob"}));
    until_gone(&server, "erased user's", &erased);
    until_written(&server, &[&kept, &edit]);
    until_finds(&mut alice, query(&kept.0), &[&kept.0]);
    drop((alice, bob));

    restart(&mut server, &format!("{SOON} --history-retention 1s"));
    until_gone(&server, "expired", &kept);
    assert_resumed(&server, 10);
}

#[test]
fn neither_a_restart_nor_a_crash_makes_the_index_forget_what_it_must_remove() {
    let mut server = Deployment::unlimited("");
    let [kept, before_stop, before_crash] = [(); 3].map(|()| RareWord::random());
    let mut alice = server.login("alice");
    let chat = Chat::group(&mut alice, &[]);
    chat.say_all(&mut alice, &[&before_stop.0, &before_crash.0, &kept.0]);
    chat.say_all(&mut alice, &["filler"; 100]);
    until_finds(&mut alice, query("filler"), &["filler"; 100]);
    drop(alice);
    restart(&mut server, "");
    until_written(&server, &[&kept, &before_stop, &before_crash]);

    let mut alice = server.login("alice");
    chat.delete(&mut alice, 1);
    chat.say(&mut alice, "marker");
    until_finds(&mut alice, query("marker"), &["marker"]);
    drop(alice);
    restart(&mut server, SOON);
    until_gone(&server, "first", &before_stop);

    chat.delete(&mut server.login("alice"), 2);
    server.kill_and_restart();
    until_gone(&server, "second", &before_crash);
    assert!(kept.is_in(&server.search_cache()));
}
