//! Who may see a user's presence.

use serde_json::json;

use super::{SHORT_GRACE, is, sees, sees_leave, sees_nothing_more, watch, watcher};
use crate::support::{Deployment, Socket, id, keys};

fn show_to(socket: &mut Socket, whom: &str) {
    socket.ok("settings.set", json!({"presence": whom}));
}

#[test]
fn settings_change_one_by_one_reach_other_devices_and_survive_a_crash() {
    let mut server = Deployment::start();
    let (mut phone, mut laptop) = (server.login("alice"), server.login("alice"));
    let settings = |presence, receipts| json!({"presence": presence, "read_receipts": receipts, "reachable_by": "everyone", "push_preview": true});
    assert_eq!(
        phone.ok("settings.get", json!({})),
        json!({"settings": settings("everyone", true)})
    );

    for (change, expected) in [
        (json!({"presence": "contacts"}), settings("contacts", true)),
        (json!({"read_receipts": false}), settings("contacts", false)),
    ] {
        assert_eq!(phone.ok("settings.set", change), json!({"settings": expected}));
        let event = laptop.exactly(1).remove(0);
        let (id, at) = (id(&event).to_string(), event["at"].as_u64().unwrap());
        assert_eq!(event, json!({"type": "settings", "id": id, "settings": expected, "at": at}));
    }
    server.kill_and_restart();
    let stored = server.login("alice").ok("settings.get", json!({}));
    assert_eq!(stored["settings"], settings("contacts", false));
}

#[test]
fn every_change_of_the_setting_applies_at_once_to_those_watching() {
    let server = Deployment::with(SHORT_GRACE);
    let mut watchers = ["friend", "stranger"].map(|name| watcher(&server, name, "alice"));
    let mut alice = server.login("alice");
    watchers.iter_mut().for_each(|watcher| sees(watcher, "alice", "online"));
    alice.ok("contact.add", json!({"user": "friend"}));

    let mut before = ["online"; 2];
    // All six changes between the three values.
    for whom in ["contacts", "nobody", "everyone", "nobody", "contacts", "everyone"] {
        let now = match whom {
            "everyone" => ["online", "online"],
            "contacts" => ["online", "offline"],
            _ => ["offline", "offline"],
        };
        show_to(&mut alice, whom);
        for (index, watcher) in watchers.iter_mut().enumerate() {
            if now[index] != before[index] {
                sees(watcher, "alice", now[index]);
            }
            sees_nothing_more(&server, watcher);
        }
        before = now;
    }
}

#[test]
fn only_the_users_own_list_opens_her_presence_to_a_contact() {
    let server = Deployment::with(SHORT_GRACE);
    let (mut alice, mut bob) = (server.login("alice"), server.login("bob"));
    show_to(&mut alice, "contacts");
    bob.ok("contact.add", json!({"user": "alice"}));
    sees(&mut bob, "alice", "offline");
    assert_eq!(bob.ok("contact.list", json!({}))["contacts"], json!([is("alice", "offline")]));

    alice.ok("contact.add", json!({"user": "bob"}));
    sees(&mut bob, "alice", "online");
    alice.ok("contact.remove", json!({"user": "bob"}));
    sees(&mut bob, "alice", "offline");
    alice.close();
    sees_nothing_more(&server, &mut bob);
}

#[test]
fn a_hidden_user_stays_hidden_on_any_device_and_still_gets_messages() {
    let mut server = Deployment::with(SHORT_GRACE);
    let mut phone = server.login("alice");
    show_to(&mut phone, "nobody");
    phone.exactly(1);
    phone.ack();
    for key in ["before a crash", "after it"] {
        let mut bob = server.login("bob");
        assert_eq!(watch(&mut bob, "alice"), is("alice", "offline"));
        let mut laptop = server.login("alice");
        laptop.ok("presence.set", json!({"state": "away"}));
        bob.say("alice", key);
        assert_eq!(keys(&laptop.exactly(1)), [key]);
        laptop.ack();
        laptop.close();
        // Even an update that says nothing would give away when she comes and goes.
        sees_nothing_more(&server, &mut bob);
        assert_eq!(watch(&mut server.login("carol"), "alice"), is("alice", "offline"));
        server.kill_and_restart();
    }
}

#[test]
fn last_seen_is_shown_only_to_those_who_may_see_presence() {
    let server = Deployment::with(SHORT_GRACE);
    let mut friend = watcher(&server, "friend", "alice");
    let mut alice = server.login("alice");
    sees(&mut friend, "alice", "online");
    alice.ok("contact.add", json!({"user": "friend"}));
    show_to(&mut alice, "contacts");
    alice.close();
    let last_seen = sees_leave(&mut friend, "alice");

    assert_eq!(watch(&mut server.login("friend"), "alice")["last_seen"], last_seen);
    assert_eq!(watch(&mut server.login("stranger"), "alice"), is("alice", "offline"));
}
