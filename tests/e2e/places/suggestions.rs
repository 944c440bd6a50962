//! `suggestion.list` and `suggestion.dismiss`.

use serde_json::{Value, json};

use super::{act, create, each, join, list, refuses, set_name, sorted, users};
use crate::{
    conversations::{Chat, line, login},
    support::{Deployment, Socket},
};

#[track_caller]
fn suggested(socket: &mut Socket, of: &str) -> Value {
    socket.ok("suggestion.list", json!({"of": of, "limit": 50}))["suggestions"].take()
}

/// Each title with its reason.
#[track_caller]
fn places(socket: &mut Socket) -> Vec<String> {
    let describe = |one: &Value| {
        assert_eq!(one["conversation"], one["listing"]["conversation"]);
        format!("{} {}", line(&one["listing"]["title"]), line(&one["reason"]))
    };
    list(&suggested(socket, "conversations")).iter().map(describe).collect()
}

#[test]
fn suggestions_draw_only_on_what_the_user_may_see() {
    let server = Deployment::unlimited("");
    places_are_similar_or_popular(&server);
    people_come_from_shared_groups(&server);
    a_user_has_two_thousand_dismissals(&server);
}

fn places_are_similar_or_popular(server: &Deployment) {
    let [mut me, mut newcomer] = login(server, ["me", "newcomer"]);
    let group = |title: &str, join: &str, listed: bool, members: Value| {
        let fields = json!({"title": title, "join": join, "listed": listed, "members": members});
        create(server, "group", fields)
    };
    group("Home", "invite", false, json!(["me", "a", "b", "c"]));
    let chess = group("Chess", "open", true, json!(["a"]));
    let club = group("Club", "request", true, json!(["a", "b", "c"]));
    group("Pair", "request", true, json!(["a", "b"]));
    group("Unlisted", "open", false, json!(["a", "b", "c"]));
    group("Closed", "invite", true, json!(["a", "b", "c"]));
    let huge = group("Huge", "open", true, json!(users("u", 70)));
    let news = create(server, "channel", json!({"title": "News"}));
    for user in ["a", "b", "c", "d"] {
        act(server, user, "channel.follow", news.with(json!({})));
    }

    let popular = ["Huge", "News", "Club", "Pair", "Chess"].map(|title| format!("{title} popular"));
    assert_eq!(places(&mut newcomer), popular);
    assert_eq!(
        places(&mut me),
        [
            "Club similar_members",
            "Chess similar_members",
            "Huge popular",
            "News popular",
            "Pair popular"
        ]
    );
    let first = me.ok("suggestion.list", json!({"of": "conversations", "limit": 1}));
    let listed = me.ok("directory.list", json!({"query": "club"}))["conversations"][0].take();
    assert_eq!(
        first["suggestions"],
        json!([club.with(json!({"reason": "similar_members", "listing": listed}))])
    );

    // Following a channel must not make its other followers her neighbours.
    news.follow(&mut newcomer);
    assert_eq!(places(&mut newcomer), [&popular[..1], &popular[2..]].concat());
    assert_eq!(suggested(&mut newcomer, "users"), json!([]));

    assert!(join(&mut me, &chess) && !join(&mut me, &club));
    for _ in 0..2 {
        huge.ok(&mut me, "suggestion.dismiss", json!({}));
    }
    server.api("conversation.delete", news.with(json!({})));
    assert_eq!(places(&mut me), ["Pair popular"]);
    assert_eq!(places(&mut newcomer)[0], "Huge popular");

    assert!(join(&mut newcomer, &huge));
    let some = newcomer.ok("suggestion.list", json!({"of": "users"}));
    let some = each(&some["suggestions"], "user");
    assert!(some.len() == 10 && some.iter().all(|user| user.starts_with("u0")), "{some:?}");
}

fn people_come_from_shared_groups(server: &Deployment) {
    let [mut ann] = login(server, ["ann"]);
    let others = ["twice", "once", "contact", "peer", "blocker", "blocked", "shy", "shy friend"];
    Chat::group(&mut ann, &others);
    Chat::group(&mut ann, &["twice"]);
    create(server, "group", json!({"members": ["once", "friend of a friend"]}));
    set_name(server, "twice", "Tina");
    ann.ok("contact.add", json!({"user": "contact"}));
    ann.ok("block.add", json!({"user": "blocked"}));
    act(server, "peer", "message.send", json!({"to": "ann", "body": "hi"}));
    act(server, "blocker", "block.add", json!({"user": "ann"}));
    for user in ["shy", "shy friend"] {
        act(server, user, "settings.set", json!({"reachable_by": "contacts"}));
    }
    act(server, "shy friend", "contact.add", json!({"user": "ann"}));

    let found = suggested(&mut ann, "users");
    let profile = json!({"user": "twice", "name": "Tina"});
    let best =
        json!({"reason": "shared_conversations", "user": "twice", "profile": profile, "shared": 2});
    assert_eq!(found[0], best);
    assert_eq!(sorted(each(&found, "user")), ["once", "shy friend", "twice"]);

    let both = Chat::group(&mut ann, &[]).with(json!({"user": "once"}));
    for fields in [json!({}), both] {
        refuses(&mut ann, "suggestion.dismiss", fields, "bad_request", "user");
    }
    refuses(&mut ann, "suggestion.list", json!({"of": "rooms"}), "bad_request", "of");
    ann.ok("suggestion.dismiss", json!({"user": "twice"}));
    assert_eq!(sorted(each(&suggested(&mut ann, "users"), "user")), ["once", "shy friend"]);
    // A dismissal is one-way.
    let hers = act(server, "twice", "suggestion.list", json!({"of": "users"}));
    assert_eq!(hers["suggestions"][0]["user"], "ann");
}

fn a_user_has_two_thousand_dismissals(server: &Deployment) {
    let [mut picky] = login(server, ["picky"]);
    picky.all_ok("suggestion.dismiss", users("d", 2000).iter().map(|user| json!({"user": user})));
    assert_eq!(picky.call("suggestion.dismiss", json!({"user": "more"}))["code"], "limit_reached");
    picky.ok("suggestion.dismiss", json!({"user": "d000"}));
}

#[test]
fn what_leads_nowhere_is_not_suggested() {
    let server = Deployment::unlimited("");
    let [mut ann, mut eve] = login(&server, ["ann", "eve"]);
    let room = |title: &str| json!({"members": ["ben", "bob"], "title": title, "join": "request", "listed": true});
    let [frozen, asked, _] =
        ["Frozen", "Asked", "Free"].map(|title| Chat::create(&mut ann, "group", room(title)));
    server.api("conversation.freeze", frozen.with(json!({})));
    assert!(!join(&mut eve, &asked));
    assert_eq!(places(&mut eve), ["Free popular"]);
    let is_requested = |eve: &mut Socket| {
        eve.ok("directory.list", json!({"query": "asked"}))["conversations"][0]["requested"] == true
    };
    assert!(is_requested(&mut eve));
    asked.ok(&mut ann, "conversation.update", json!({"join": "open"}));
    assert!(
        !is_requested(&mut eve)
            && asked.ok(&mut eve, "conversation.get", json!({}))["requested"].is_null()
    );

    server.api("user.ban", json!({"user": "bob"}));
    assert_eq!(each(&suggested(&mut ann, "users"), "user"), ["ben"]);
    assert_eq!(each(&ann.ok("user.suggest", json!({"prefix": "b"}))["users"], "user"), ["ben"]);
}
