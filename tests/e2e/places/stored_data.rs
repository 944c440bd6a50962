//! Profiles, rules, links, requests and dismissals in an export, a backup and an erasure.

use serde_json::{Value, json};

use super::{act, create, each, join, link, list, merged, public_room, refuses, set_name};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, eventually},
};

/// The user's export, which fits one page, without what a reconnect changes.
#[track_caller]
pub fn export(server: &Deployment, user: &str) -> Value {
    let mut page = server.api("user.export", json!({"user": user}));
    assert_eq!(page.get("next_page_token"), None);
    page["profile"].as_object_mut().unwrap().remove("last_seen");
    page
}

#[test]
fn all_of_it_is_exported_restored_and_erased() {
    let mut server = Deployment::unlimited("--open-user-directory");
    let [mut ann, mut eve] = login(&server, ["ann", "eve"]);
    let profile = json!({"name": "Eve Evans", "avatar": "e.png", "status": "Here", "data": [1]});
    let profile = eve.ok("profile.set", profile)["profile"].take();
    let rules = json!({"members": ["eve"], "category": "Talk", "post": "admins"});
    let room = Chat::create(&mut ann, "group", merged(public_room("Lobby"), rules));
    room.appoint(&mut ann, &["eve"], "admin");
    for socket in [&mut ann, &mut eve] {
        room.say(socket, "hi");
    }
    let (hers, anns) =
        (link(&mut eve, &room, json!({"max_uses": 3})), link(&mut ann, &room, json!({})));
    act(&server, "ben", "invite.accept", hers.clone());
    let club = create(&server, "group", json!({"members": ["ann"], "join": "request"}));
    assert!(!join(&mut eve, &club));
    act(&server, "ben", "conversation.join", club.with(json!({})));
    club.ok(&mut eve, "suggestion.dismiss", json!({}));
    eve.ok("suggestion.dismiss", json!({"user": "ben"}));
    for user in ["eve", "other"] {
        ann.ok("suggestion.dismiss", json!({"user": user}));
    }

    let exported = export(&server, "eve");
    assert_eq!(exported["public_profile"], profile);
    assert_eq!(exported["profile"]["dismissed_users"], json!(["ben"]));
    assert_eq!(exported["profile"]["dismissed_conversations"], json!([club.id]));
    assert_eq!(each(&exported["join_requests"], "conversation"), [club.id.as_str().unwrap()]);
    let links = list(&exported["conversations"][0]["invites"]);
    assert_eq!((links.len(), &links[0]["code"], &links[0]["uses"]), (1, &hers["code"], &json!(1)));

    let state = |server: &Deployment| {
        json!({
            "exports": [export(server, "eve"), export(server, "ann")],
            "directory": server.api("directory.list", json!({}))["conversations"],
            "links": server.api("invite.list", room.with(json!({})))["invites"],
            "link": server.api("invite.get", anns.clone()),
            "requests": server.api("join_request.list", club.with(json!({})))["requests"],
            "found": act(server, "cat", "user.suggest", json!({"prefix": "ev"}))["users"],
            "post": server.api("conversation.get", room.with(json!({})))["post"],
        })
    };
    let before = state(&server);
    assert_eq!(
        (&before["found"], &before["directory"][0]["active"]),
        (&json!([profile]), &json!(2))
    );
    server.cli("backup b --json").json();
    set_name(&server, "eve", "Later");
    act(&server, "cat", "invite.accept", hers.clone());
    ann.ok("invite.revoke", anns.clone());
    club.remove(&mut eve, &["eve"]);
    room.ok(&mut ann, "conversation.update", json!({"listed": false, "post": "members"}));
    Chat::channel(&mut ann, "Later", []);
    server.stop();
    server.on_data("restore b --force --json").json();
    server.start_again();
    assert_eq!(state(&server), before);

    let [mut ben] = login(&server, ["ben"]);
    ben.ok("profile.get", json!({"users": ["eve"], "watch": true}));
    server.api("user.erase", json!({"user": "eve"}));
    assert_eq!(ben.notice("profile"), json!({"type": "profile", "user": "eve"}));
    eventually("she is erased", || {
        server.api("user.get", json!({"user": "eve"}))["erasing"] == false
    });
    let after = state(&server);
    let left = after["exports"][0].to_string();
    assert!(
        ["public_profile", "dismissed", "invites", "join_requests"]
            .iter()
            .all(|part| !left.contains(part)),
        "{left}"
    );
    assert_eq!(after["exports"][1]["profile"]["dismissed_users"], json!(["other"]));
    assert_eq!([each(&after["links"], "by"), each(&after["requests"], "user")], [["ann"], ["ben"]]);
    assert_eq!((&after["found"], &after["directory"][0]["active"]), (&json!([]), &json!(1)));
    assert_eq!(server.api("profile.get", json!({"users": ["eve"]}))["profiles"], json!([]));
    refuses(&mut ben, "invite.get", hers, "not_found", "code");
    assert_eq!(
        each(&room.ok(&mut ben, "user.suggest", json!({"prefix": ""}))["users"], "user"),
        ["ann"]
    );
    server.stop_and_check();
}
