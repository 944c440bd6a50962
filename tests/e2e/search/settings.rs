//! `--search`, `--search-fields`, `--search-cache` and the quota.

use serde_json::json;

use super::{
    BUILDS, assert_finds, index_files::files_in, query, restart, search_until, until_finds,
};
use crate::{
    conversations::{Chat, column},
    operations::consumers::consumer,
    support::{Deployment, assert_error, eventually},
};

#[test]
fn naming_other_fields_rebuilds_the_index_with_them() {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let chat = Chat::group(&mut alice, &[]);
    let blocks =
        json!([{"caption": "first cherry"}, {"caption": ["second damson"], "url": "elder"}]);
    let card = json!({"text": "apple", "title": "banana", "blocks": blocks});
    let many = json!({"blocks": vec![json!({"caption": "grape"}); 12]});
    for body in [card, many, json!(["fig"]), json!({"text": null}), json!("plain")] {
        chat.ok(&mut alice, "message.send", json!({"body": body}));
    }
    until_finds(&mut alice, query("plain"), &["plain"]);
    assert_finds(&mut alice, query("apple"), &["apple"]);
    for unsearched in ["banana", "cherry", "fig", "text", "null"] {
        assert_finds(&mut alice, query(unsearched), &[]);
    }
    drop(alice);

    restart(&mut server, "--search-fields title,blocks.caption");
    let mut alice = server.login("alice");
    let mut fields = |text| {
        let found = search_until(&mut alice, query(text), |found| found.hits.len() == 1);
        let mut fields = column(found.hits[0]["highlights"].as_array().unwrap(), "field");
        fields.sort();
        fields
    };
    assert_eq!(fields("banana cherry"), ["body.blocks.0.caption", "body.title"]);
    assert_eq!(fields("damson"), ["body.blocks.1.caption.0"]);
    assert_eq!(fields("grape").len(), 10);
    assert_eq!(fields("plain"), ["body"]);
    for unsearched in ["apple", "elder", "\"cherry second\""] {
        assert_finds(&mut alice, query(unsearched), &[]);
    }
    assert!(server.metric(BUILDS) > 0);
}

#[test]
fn switching_search_off_removes_the_index_and_on_again_finds_what_was_sent_meanwhile() {
    let mut server = Deployment::unlimited("");
    let mut alice = server.login("alice");
    let chat = Chat::direct(&mut alice, "bob", "sent before");
    chat.say(&mut alice, "sent and changed");
    until_finds(&mut alice, query("sent"), &["sent and changed", "sent before"]);
    assert!(!files_in(&server.search_cache()).is_empty());
    drop(alice);

    restart(&mut server, "--search off");
    let mut alice = server.login("alice");
    chat.say(&mut alice, "sent meanwhile");
    chat.edit(&mut alice, 2, "sent anew");
    assert_error(&alice.call("message.search", query("sent")), "forbidden", None);
    assert_eq!(server.call("message.search", chat.with(query("sent"))).status, 403);
    eventually("no trace of the index is left", || {
        let health = server.node(0).health();
        files_in(&server.search_cache()).is_empty()
            && health["search"].is_null()
            && health["consumers"].is_array()
            && consumer(&health, "search").is_null()
    });
    drop(alice);

    restart(&mut server, "");
    let mut alice = server.login("alice");
    let found = search_until(&mut alice, query("sent"), |_| true);
    assert_eq!(found.texts(), ["sent meanwhile", "sent anew", "sent before"]);
    assert_finds(&mut alice, query("anew"), &["sent anew"]);
}

#[test]
fn a_search_costs_five_reads() {
    let server = Deployment::with("--quota read=1/h:12");
    let mut alice = server.login("alice");
    for _ in 0..2 {
        alice.ok("message.search", query("anything"));
        alice.ok("message.list", json!({"to": "bob"}));
    }
    assert_error(&alice.call("message.list", json!({"to": "bob"})), "rate_limited", None);
    assert_error(&alice.call("message.search", query("anything")), "rate_limited", None);
}

mod embedded {
    use super::*;

    #[test]
    fn the_index_can_be_kept_outside_the_data_folder() {
        let elsewhere = tempfile::tempdir().unwrap();
        let server =
            Deployment::unlimited(&format!("--search-cache {}", elsewhere.path().display()));
        let mut alice = server.login("alice");
        alice.say("bob", "moved");
        until_finds(&mut alice, query("moved"), &["moved"]);
        assert!(!files_in(elsewhere.path()).is_empty() && !server.search_cache().exists());
    }
}
