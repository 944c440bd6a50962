//! Timeouts and bans.

use serde_json::json;

use crate::{
    conversations::{Chat, discard_events, lines, login, paged},
    support::{Deployment, assert_error, eventually, now_ms},
};

#[test]
fn a_ban_shuts_every_door_until_it_is_lifted() {
    let mut server = Deployment::unlimited("");
    let [mut ann, mut eve] = login(&server, ["ann", "eve"]);
    let rooms = [("open", "all"), ("request", "joined"), ("invite", "joined")];
    let mut chats = Vec::from(rooms.map(|(join, history)| {
        Chat::create(
            &mut ann,
            "group",
            json!({"members": ["eve"], "join": join, "history": history}),
        )
    }));
    chats.push(Chat::channel(&mut ann, "News", [&mut eve]));
    let links: Vec<_> = chats
        .iter()
        .map(|chat| chat.ok(&mut ann, "invite.create", json!({}))["code"].take())
        .collect();
    for chat in &chats {
        chat.ok(&mut eve, "conversation.watch", json!({}));
        discard_events([&mut eve]);
        chat.ok(&mut ann, "member.ban", json!({"users": ["eve"]}));
        chat.ok(&mut eve, "conversation.unwatch", json!({}));
        eve.call("conversation.watch", chat.with(json!({})));
        chat.say(&mut ann, "after the ban");
        let told = lines(&chat.events(&mut eve, 2));
        assert!(told.len() == 2 && told[1] == "restriction=ban member.restricted", "{told:?}");
    }

    server.kill_and_restart();
    let [mut ann, mut eve] = login(&server, ["ann", "eve"]);
    for (chat, code) in chats.iter().zip(&links) {
        let enter = if chat.kind == "channel" { "channel.follow" } else { "conversation.join" };
        for (r#type, fields) in [
            (enter, json!({})),
            ("message.list", json!({})),
            ("pin.list", json!({})),
            ("message.report", json!({"seq": 1})),
        ] {
            assert_eq!(eve.call(r#type, chat.with(fields))["type"], "error", "{type}");
        }
        assert_eq!(
            eve.call("invite.accept", json!({"code": code}))["message"],
            "you are banned from this conversation"
        );
        assert_eq!(
            server.call("member.add", chat.with(json!({"users": ["ben", "eve"]}))).status,
            403
        );
        assert_eq!(chat.roles(&mut ann), "ann:owner");
    }
    let preview = chats[0].get(&mut eve);
    assert_eq!(
        [&preview["restriction"], &preview["readable"], &preview["last"]],
        [&json!("ban"), &json!(false), &json!(null)]
    );
    for (chat, code) in chats.iter().zip(&links) {
        chat.ok(&mut ann, "member.unban", json!({"users": ["eve"]}));
        eve.ok("invite.accept", json!({"code": code}));
    }
}

#[test]
fn a_ban_ends_a_watch_and_a_request_to_join() {
    let server = Deployment::unlimited("");
    let [mut ann, mut eve] = login(&server, ["ann", "eve"]);
    let channel = Chat::channel(&mut ann, "News", []);
    let club = Chat::create(&mut ann, "group", json!({"members": [], "join": "request"}));
    channel.ok(&mut eve, "conversation.watch", json!({}));
    club.ok(&mut eve, "conversation.join", json!({}));
    for chat in [&channel, &club] {
        chat.ok(&mut ann, "member.ban", json!({"users": ["eve"]}));
    }
    channel.say(&mut ann, "after the ban");
    channel.tells(&mut eve, &[]);
    assert_eq!(club.ok(&mut ann, "join_request.list", json!({}))["total"], 0);
}

#[test]
fn a_timeout_lasts_through_leaving_and_restrictions_end_at_their_time() {
    let server = Deployment::unlimited("");
    let [mut ann, mut eve, mut ben] = login(&server, ["ann", "eve", "ben"]);
    let room = Chat::create(&mut ann, "group", json!({"members": ["eve", "ben"], "join": "open"}));
    room.say(&mut eve, "mine");
    for until in [1, u64::MAX] {
        assert_error(
            &ann.call("member.timeout", room.with(json!({"users": ["eve"], "until": until}))),
            "bad_request",
            Some("until"),
        );
    }
    room.refuses(&mut ann, "member.ban", json!({"users": ["ann"]}), "bad_request");
    let until = now_ms() + 600_000;
    room.ok(&mut ann, "member.timeout", json!({"users": ["eve"], "until": until}));
    room.delete(&mut eve, 1);
    room.remove(&mut eve, &["eve"]);
    room.ok(&mut eve, "conversation.join", json!({}));
    let refusal = eve.call("message.send", room.with(json!({"body": "back"})));
    assert_eq!((&refusal["code"], refusal.get("retry_after_ms")), (&json!("forbidden"), None));
    assert_eq!(room.get(&mut eve)["restricted_until"], until);
    room.ok(&mut ann, "member.ban", json!({"users": ["a", "b", "ben"]}));
    room.ok(&mut ann, "member.timeout", json!({"users": ["a"]}));
    let listed =
        paged(&mut ann, ("restriction.list", "restrictions"), room.with(json!({"limit": 1})));
    let listed: Vec<_> = listed
        .iter()
        .map(|one| format!("{}:{}", one["user"], one["restriction"]).replace('"', ""))
        .collect();
    assert_eq!(listed, ["a:timeout", "a:ban", "b:ban", "ben:ban", "eve:timeout"]);

    let until = now_ms() + 3000;
    room.ok(&mut ann, "member.timeout", json!({"users": ["eve"], "until": until}));
    room.ok(&mut ann, "member.ban", json!({"users": ["ben"], "until": until}));
    eventually("the timeout is over", || {
        eve.call("message.send", room.with(json!({"body": "again"})))["type"] == "ok"
    });
    assert!(now_ms() >= until);
    eventually("the ban is over", || {
        ben.call("conversation.join", room.with(json!({})))["type"] == "ok"
    });
    assert_eq!(room.get(&mut eve).get("restriction"), None);
}
