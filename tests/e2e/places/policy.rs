//! What `--deny` and the before-send hook do to profiles, rooms and discovery.

use serde_json::{Value, json};

use super::{act, create, each, join, link, public_room, refuses, set_name, update};
use crate::{
    conversations::{Chat, line, login},
    support::{Deployment, Receiver, Socket},
};

#[track_caller]
fn denied(socket: &mut Socket, requests: &[(&str, Value)]) {
    for (r#type, fields) in requests {
        let answer = socket.call(r#type, fields.clone());
        assert!(answer["code"] == "forbidden" && answer["field"] == "type", "{type}: {answer}");
    }
}

/// A public room and a channel of Ann's, in which she has written, and a link to each.
fn places_of_ann(server: &Deployment) -> ([Chat; 2], [Value; 2]) {
    set_name(server, "ann", "Ann");
    let places = [("group", public_room("Lobby")), ("channel", json!({"title": "News"}))];
    let places = places.map(|(kind, mut fields)| {
        fields["actor"] = json!("ann");
        create(server, kind, fields)
    });
    let links = places.each_ref().map(|chat| {
        act(server, "ann", "message.send", chat.with(json!({"body": "hi"})));
        json!({"code": server.api("invite.create", chat.with(json!({})))["code"]})
    });
    (places, links)
}

#[test]
fn denying_ways_in_and_lists_denies_their_new_equivalents() {
    let server = Deployment::unlimited("--deny member.add,channel.create,channel.list,member.list");
    let ([room, _], [code, _]) = places_of_ann(&server);
    let [mut ann, mut eve] = login(&server, ["ann", "eve"]);
    let here = room.with(json!({}));
    denied(
        &mut eve,
        &[
            ("conversation.join", here.clone()),
            ("invite.accept", code),
            ("group.create", json!({"members": [], "join": "open"})),
            ("group.create", json!({"members": [], "title": "Mine", "listed": true})),
            ("directory.list", json!({})),
            ("suggestion.list", json!({"of": "conversations"})),
            ("suggestion.list", json!({"of": "users"})),
            ("user.suggest", json!({"prefix": ""})),
        ],
    );
    denied(
        &mut ann,
        &[
            ("invite.create", here.clone()),
            ("join_request.answer", room.with(json!({"user": "eve", "accept": true}))),
            ("conversation.update", room.with(json!({"join": "request"}))),
            ("conversation.update", room.with(json!({"listed": true}))),
        ],
    );
    for r#type in ["conversation.watch", "occupancy.list"] {
        let answer = ann.ok(r#type, here.clone());
        assert_eq!(answer.get("users"), None, "{answer}");
    }
    assert_eq!(act(&server, "eve", "conversation.join", here)["joined"], true);
    update(&mut ann, &room, json!({"join": "invite", "listed": false}));
}

#[test]
fn without_browsing_or_presence_an_outsider_finds_nothing() {
    let server = Deployment::unlimited("--deny channel.browse,presence.watch");
    let ([room, news], [room_code, news_code]) = places_of_ann(&server);
    let [mut eve] = login(&server, ["eve"]);
    denied(
        &mut eve,
        &[
            ("directory.list", json!({})),
            ("suggestion.list", json!({"of": "conversations"})),
            ("invite.accept", news_code),
            ("occupancy.list", room.with(json!({}))),
        ],
    );
    for r#type in ["conversation.get", "message.list", "conversation.watch"] {
        room.refuses(&mut eve, r#type, json!({}), "not_found");
    }
    for chat in [&room, &news] {
        let answer = eve.call("profile.get", chat.with(json!({"users": ["ann"]})));
        assert!(!answer.to_string().contains("Ann"), "{answer}");
    }
    eve.ok("invite.accept", room_code);
    assert_eq!(room.ok(&mut eve, "conversation.watch", json!({})), json!({}));
}

#[test]
fn the_hook_is_asked_about_profiles_categories_and_those_who_let_themselves_in() {
    let receiver = Receiver::start();
    receiver.answer(|call| {
        let is_rude = call["data"].to_string().contains("rude");
        Some((200, json!({"action": if is_rude { "reject" } else { "allow" }}).to_string()))
    });
    let server = receiver.for_hook("--before-send-timeout 40s --before-send-events all").start();
    let [mut ann, mut ben, mut rude] = login(&server, ["ann", "ben", "rude"]);
    ann.ok("profile.set", json!({"name": "Ann"}));
    refuses(&mut ann, "profile.set", json!({"status": "rude"}), "forbidden", "status");
    assert_eq!(
        server.api("profile.get", json!({"users": ["ann"]}))["profiles"],
        json!([{"user": "ann", "name": "Ann"}])
    );
    set_name(&server, "rude", "rude");

    let fields = json!({"title": "News", "category": "rude"});
    assert_eq!(ann.call("channel.create", fields)["code"], "forbidden");
    let room = Chat::create(&mut ann, "group", json!({"members": [], "join": "open"}));
    let fields = room.with(json!({"category": "rude"}));
    refuses(&mut ann, "conversation.update", fields, "forbidden", "category");
    let code = link(&mut ann, &room, json!({}));
    refuses(&mut rude, "conversation.join", room.with(json!({})), "forbidden", "conversation");
    refuses(&mut rude, "invite.accept", code, "forbidden", "code");
    assert!(join(&mut ben, &room) && join(&mut ben, &room));
    assert_eq!(each(&room.ok(&mut ann, "invite.list", json!({}))["invites"], "uses"), ["0"]);
    let hidden = create(&server, "group", json!({"members": []}));
    hidden.refuses(&mut rude, "conversation.join", json!({}), "not_found");
    let club = create(&server, "group", json!({"members": [], "join": "request"}));
    club.refuses(&mut rude, "conversation.join", json!({}), "forbidden");
    assert_eq!(server.api("join_request.list", club.with(json!({})))["total"], 0);

    let calls = receiver.calls().into_iter();
    let asked =
        calls.map(|call| format!("{} {}", line(&call.json["type"]), line(&call.json["data"])));
    assert_eq!(
        Vec::from_iter(asked),
        [
            "profile.before_update name=Ann from=ann",
            "profile.before_update status=rude from=ann",
            "conversation.before_create category=rude from=ann title=News",
            "conversation.before_create from=ann",
            "conversation.before_update category=rude from=ann",
            "member.before_add from=rude users=[rude]",
            "member.before_add from=rude users=[rude]",
            "member.before_add from=ben users=[ben]",
            "member.before_add from=rude users=[rude]",
        ]
    );
    assert_eq!(room.roles(&mut ann), "ann:owner ben:member");
}

/// These settings act on one node alone, so a cluster would show nothing more.
mod embedded {
    use super::*;

    #[test]
    fn a_hook_that_is_not_asked_about_profiles_denies_them_unless_they_are_allowed_unchecked() {
        let (receiver, name) = (Receiver::start(), json!({"name": "Ann"}));
        let server = receiver.for_hook("").start();
        denied(&mut server.login("ann"), &[("profile.set", name.clone())]);
        set_name(&server, "ann", "From the backend");
        let server = receiver.for_hook("--allow-unchecked profile.set").start();
        server.login("ann").ok("profile.set", name);
        assert!(receiver.calls().is_empty());
    }

    #[test]
    fn denying_a_follow_or_a_look_denies_a_link_to_a_channel_and_who_is_online() {
        let server = Deployment::unlimited("--deny channel.follow,conversation.get");
        let ([room, _], [room_code, news_code]) = places_of_ann(&server);
        let mut eve = server.login("eve");
        eve.ok("invite.accept", room_code);
        denied(&mut eve, &[("invite.accept", news_code), ("occupancy.list", room.with(json!({})))]);
    }
}
