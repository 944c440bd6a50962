//! Archive, pin, notification level, private data and `reachable_by`.

use serde_json::{Value, json};

use super::{CONVERSATIONS, Chat, column, discard_events, login, paged};
use crate::support::{Deployment, Socket, assert_error};

fn titles(socket: &mut Socket, filter: Value) -> String {
    let mut entries = paged(socket, CONVERSATIONS, filter);
    entries.retain(|entry| entry["kind"] == "group");
    column(&entries, "title").join(" ")
}

#[test]
fn preferences_are_private_and_filter_the_list() {
    let mut server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    let [plain, archived, muted] = ["plain", "archived", "muted"]
        .map(|title| Chat::create(&mut ann, "group", json!({"members": ["ben"], "title": title})));
    muted.ok(&mut ben, "conversation.mute", json!({}));
    discard_events([&mut ann, &mut ben]);
    let all = json!({"archived": true, "pinned": true, "notify": "none", "private_data": {"draft": "Hi"}});
    for (chat, fields) in
        [(&archived, all.clone()), (&archived, all), (&muted, json!({"archived": true}))]
    {
        chat.ok(&mut ben, "conversation.preferences", fields);
    }
    let event = archived.events(&mut ben, 1);
    assert_eq!(
        (event.len(), &event[0]["private_data"], &event[0]["notify"]),
        (1, &json!({"draft": "Hi"}), &json!("none"))
    );
    archived.tells(&mut ann, &[]);
    assert_eq!(
        archived.entry(&mut ann),
        "role=owner title=archived read_seq=0 unread=0 muted=false"
    );
    let large = json!({"private_data": "x".repeat(4096)});
    assert_error(
        &ben.call("conversation.preferences", plain.with(large)),
        "too_large",
        Some("private_data"),
    );

    server.kill_and_restart();
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    assert_eq!(archived.get(&mut ben)["private_data"], json!({"draft": "Hi"}));
    assert_eq!(titles(&mut ben, json!({"archived": false})), "plain");
    assert_eq!(titles(&mut ben, json!({"pinned": true})), "archived");
    archived.say(&mut ann, "back");
    muted.say(&mut ann, "stays");
    assert_eq!(titles(&mut ben, json!({"archived": true})), "muted");
    assert_eq!(titles(&mut ben, json!({"unread": true, "archived": false})), "archived");

    // Muting does not bring an archiving back, and unmuting does not end one.
    archived.ok(&mut ben, "conversation.mute", json!({}));
    muted.ok(&mut ben, "conversation.mute", json!({"muted": false}));
    assert_eq!(titles(&mut ben, json!({"archived": true})), "muted");

    archived.remove(&mut ben, &["ben"]);
    archived.add(&mut ann, &["ben"]);
    archived.ok(&mut ben, "conversation.preferences", json!({"notify": "all"}));
    assert_eq!(
        archived.entry(&mut ben),
        "notify=all role=member title=archived read_seq=1 unread=0 muted=false"
    );
}

#[test]
fn only_contacts_reach_a_user_who_asks_for_that() {
    let server = Deployment::unlimited("");
    let [mut ann, mut friend, mut known, mut stranger] =
        login(&server, ["ann", "friend", "known", "stranger"]);
    let earlier = Chat::direct(&mut known, "ann", "before");
    ann.ok("contact.add", json!({"user": "friend"}));
    assert_eq!(
        ann.ok("settings.set", json!({"reachable_by": "contacts"}))["settings"]["reachable_by"],
        "contacts"
    );
    stranger.ok("contact.add", json!({"user": "ann"}));
    let group = Chat::group(&mut stranger, &[]);
    discard_events([&mut ann]);
    for (r#type, fields) in [
        ("message.send", json!({"to": "ann", "body": 1})),
        ("typing", json!({"to": "ann"})),
        ("group.create", json!({"members": ["ann"]})),
        ("member.add", group.with(json!({"users": ["ann"]}))),
    ] {
        assert_error(&stranger.call(r#type, fields), "forbidden", None);
    }
    ann.exactly(0);

    earlier.say(&mut known, "still");
    Chat::direct(&mut friend, "ann", "hi");
    Chat::group(&mut friend, &["ann"]);
    server.api("member.add", group.with(json!({"users": ["ann"]})));
    Chat::direct(&mut ann, "ann", "a note");
    Chat::direct(&mut ann, "stranger", "who are you?").say(&mut stranger, "me");
    ann.exactly(7);
}
