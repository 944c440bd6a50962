//! Setting a profile, who sees it, and who hears of its changes.

use serde_json::{Value, json};

use super::{act, each, join, list, public_room, refuses, set_name, users};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, JWT_SECRET, Socket, now_ms, sign},
};

#[track_caller]
fn get(socket: &mut Socket, request: Value) -> Value {
    socket.ok("profile.get", request)["profiles"].take()
}

#[track_caller]
fn sees(socket: &mut Socket, user: &str, place: Option<&Chat>) -> bool {
    let request = json!({"users": [user]});
    !list(&get(socket, place.map_or(request.clone(), |chat| chat.with(request)))).is_empty()
}

/// Takes the frames about other users for all changes so far. Changes go out in rounds, so two
/// changes of the user's own profile prove that the round of any earlier change is over.
#[track_caller]
pub fn frames(socket: &mut Socket) -> Vec<Value> {
    socket.barrier();
    for _ in 0..2 {
        let status = json!(rand::random::<u64>().to_string());
        socket.ok("profile.set", json!({"status": status}));
        socket.wait("the user's own profile", |socket| {
            socket.notices.iter().any(|frame| frame["status"] == status).then_some(())
        });
    }
    let own = &socket.welcome["user"];
    let is_wanted = |frame: &Value| frame["type"] == "profile" && frame["user"] != *own;
    socket.notices.drain(..).filter(is_wanted).collect()
}

#[test]
fn a_profile_is_set_field_by_field_within_its_limits() {
    let server = Deployment::unlimited("");
    let [mut alice] = login(&server, ["alice"]);
    let mut set = |fields| alice.ok("profile.set", fields)["profile"].take();
    assert_eq!(
        set(json!({"name": "  Alice ", "avatar": "HTTPS://a.test/a", "data": {"age": 7}})),
        json!({"user": "alice", "name": "Alice", "avatar": "HTTPS://a.test/a", "data": {"age": 7}})
    );
    assert_eq!(
        set(json!({"avatar": "", "status": "Hiking", "data": null})),
        json!({"user": "alice", "name": "Alice", "status": "Hiking"})
    );
    let kept = set(json!({"avatar": "/files/a:b.png"}));

    for (field, value, code) in [
        ("name", json!("x".repeat(257)), "too_large"),
        ("status", json!("x".repeat(513)), "too_large"),
        ("avatar", json!("x".repeat(2049)), "too_large"),
        ("data", json!("x".repeat(4095)), "too_large"),
        ("name", json!(7), "bad_request"),
        ("name", json!("two\nlines"), "bad_request"),
        ("status", json!("\u{1b}[2J"), "bad_request"),
        ("avatar", json!(" JavaScript:alert(1)"), "bad_request"),
        ("avatar", json!("java\tscript:alert(1)"), "bad_request"),
        ("avatar", json!("data:image/svg+xml,<svg/>"), "bad_request"),
        ("status", json!("two\u{2028}lines"), "bad_request"),
    ] {
        let mut fields = json!({"name": "Changed", "status": "Changed"});
        fields[field] = value;
        refuses(&mut alice, "profile.set", fields, code, field);
    }
    assert_eq!(get(&mut alice, json!({"users": ["alice", "alice"]})), json!([kept]));
    server.call("profile.set", json!({"name": "Nobody"})).assert_error(400, "bad_request", "actor");
    let watch = json!({"users": ["alice"], "watch": true});
    server.call("profile.get", watch).assert_error(400, "bad_request", "watch");
    refuses(&mut alice, "profile.get", json!({"users": users("u", 201)}), "limit_reached", "users");

    // The largest profiles do not fit one answer.
    let (many, text) = (users("u", 45), |bytes| "x".repeat(bytes));
    let full =
        json!({"name": text(256), "status": text(512), "avatar": text(2048), "data": text(4094)});
    many.iter().for_each(|user| _ = act(&server, user, "profile.set", full.clone()));
    let first = server.api("profile.get", json!({"users": many}));
    let rest = server.api("profile.get", json!({"users": many[list(&first["profiles"]).len()..]}));
    assert_eq!((&first["more"], rest.get("more")), (&json!(true), None));
    assert_eq!([each(&first["profiles"], "user"), each(&rest["profiles"], "user")].concat(), many);

    alice.ok("profile.set", json!({"name": " ", "avatar": "", "status": ""}));
    assert_eq!(get(&mut alice, json!({"users": ["alice"]})), json!([]));
    let named =
        sign(JWT_SECRET, &json!({"sub": "alice", "name": "A", "exp": now_ms() / 1000 + 3600}));
    server.login_with("alice", json!({"token": named}));
    assert_eq!(server.api("profile.get", json!({"users": ["alice"]})), json!({"profiles": []}));
}

#[test]
fn a_profile_and_its_changes_are_only_for_those_who_can_see_its_user() {
    let server = Deployment::unlimited("");
    guessing_an_id_shows_nothing(&server);
    groups_show_their_members_and_admins_see_who_asks(&server);
    public_places_show_only_their_writers(&server);
    changes_reach_those_who_may_see_them_at_that_moment(&server);
    a_connection_watches_its_last_two_thousand(&server);
}

fn guessing_an_id_shows_nothing(server: &Deployment) {
    let [mut ann, mut ben, mut cat] = login(server, ["ann", "ben", "cat"]);
    let whole = json!({"name": "Ann", "avatar": "a.png", "status": "Here", "data": 1});
    let whole = ann.ok("profile.set", whole)["profile"].take();
    set_name(server, "ben", "Ben");
    ben.ok("contact.add", json!({"user": "ann"}));
    ben.ok("presence.watch", json!({"users": ["ann"]}));
    ben.ok("typing", json!({"to": "ann"}));
    let elsewhere = Chat::group(&mut ann, &[]);
    assert!(!sees(&mut ben, "ann", Some(&elsewhere)));
    assert_eq!(
        ben.ok("profile.get", json!({"users": ["ann"]})),
        ben.ok("profile.get", json!({"users": ["nobody"]}))
    );
    assert_eq!(act(server, "ben", "profile.get", json!({"users": ["ann"]}))["profiles"], json!([]));
    assert_eq!(server.api("profile.get", json!({"users": ["ann"]}))["profiles"], json!([whole]));
    assert!(sees(&mut ann, "ben", None));

    ann.ok("settings.set", json!({"reachable_by": "contacts"}));
    assert_eq!(cat.call("message.send", json!({"to": "ann", "body": 1}))["code"], "forbidden");
    assert!(!sees(&mut cat, "ann", None));
    ann.say("cat", "hi");
    assert_eq!(get(&mut cat, json!({"users": ["ann"]})), json!([whole]));
    ann.ok("block.add", json!({"user": "cat"}));
    assert_eq!(get(&mut cat, json!({"users": ["ann"]})), json!([{"user": "ann", "name": "Ann"}]));
    ann.ok("block.add", json!({"user": "ben"}));
    assert!(!sees(&mut ben, "ann", None));
}

fn groups_show_their_members_and_admins_see_who_asks(server: &Deployment) {
    let [mut owner, mut member, mut asker] = login(server, ["owner", "member", "asker"]);
    for user in ["owner", "asker", "writer", "leaver", "far"] {
        set_name(server, user, "Somebody");
    }
    let fields = json!({"members": ["member", "writer", "leaver"], "join": "request"});
    let club = Chat::create(&mut owner, "group", fields);
    act(server, "writer", "message.send", club.with(json!({"body": "hi"})));
    club.remove(&mut owner, &["writer", "leaver"]);
    assert!(!join(&mut asker, &club));
    let large = [users("u", 70), vec!["member".into(), "far".into()]].concat();
    Chat::create(&mut owner, "group", json!({"members": large}));

    for place in [None, Some(&club)] {
        for user in ["owner", "writer", "leaver", "far"] {
            assert!(sees(&mut member, user, place), "{user}");
            assert!(!sees(&mut asker, user, place), "{user}");
        }
        assert!(sees(&mut owner, "asker", place) && !sees(&mut member, "asker", place));
    }
    club.remove(&mut asker, &["asker"]);
    assert!(!sees(&mut owner, "asker", Some(&club)));
}

fn public_places_show_only_their_writers(server: &Deployment) {
    let names = ["host", "fan", "lurker", "visitor"];
    let [mut host, mut fan, mut lurker, mut visitor] = login(server, names);
    names.iter().for_each(|user| set_name(server, user, "Somebody"));
    let news = Chat::channel(&mut host, "News", [&mut fan, &mut lurker]);
    news.say(&mut host, "post");
    news.react(&mut fan, 1, "+1", true);
    for place in [None, Some(&news)] {
        assert!(sees(&mut host, "fan", place) && sees(&mut lurker, "host", place));
        assert!(!sees(&mut lurker, "fan", place) && !sees(&mut visitor, "fan", place));
    }
    assert!(sees(&mut visitor, "host", Some(&news)));
    news.appoint(&mut host, &["fan"], "admin");
    news.say(&mut fan, "guest post");
    news.unfollow(&mut fan);
    visitor.barrier();
    assert!(sees(&mut visitor, "fan", Some(&news)));

    let room = Chat::create(&mut host, "group", public_room("Lobby"));
    assert!(join(&mut fan, &room) && join(&mut lurker, &room));
    room.say(&mut fan, "hi");
    assert!(sees(&mut visitor, "fan", Some(&room)) && !sees(&mut visitor, "lurker", Some(&room)));
    room.ok(&mut host, "conversation.update", json!({"join": "request"}));
    assert!(!sees(&mut visitor, "fan", Some(&room)));
}

fn changes_reach_those_who_may_see_them_at_that_moment(server: &Deployment) {
    let names = ["star", "star", "friend", "peer", "mate", "idle", "spy"];
    let [mut star, mut phone, mut friend, mut peer, mut mate, mut idle, mut spy] =
        login(server, names);
    let (watch, just_her) = (json!({"users": ["star"], "watch": true}), json!({"users": ["star"]}));
    let group = Chat::group(&mut star, &["friend", "peer", "mate", "idle"]);
    for socket in [&mut friend, &mut spy] {
        socket.ok("contact.add", json!({"user": "star"}));
        socket.presence_of("star");
    }
    for socket in [&mut peer, &mut spy] {
        socket.ok("presence.watch", just_her.clone());
    }
    for socket in [&mut mate, &mut spy] {
        socket.ok("profile.get", group.with(watch.clone()));
    }
    idle.ok("profile.get", just_her);

    star.ok("profile.set", json!({"name": "Star", "status": "One"}));
    let first = json!({"type": "profile", "user": "star", "name": "Star", "status": "One"});
    for socket in [&mut phone, &mut friend, &mut peer, &mut mate] {
        assert_eq!(socket.notice("profile"), first);
    }
    group.remove(&mut star, &["mate"]);
    star.ok("block.add", json!({"user": "peer"}));
    act(server, "star", "profile.set", json!({"name": "Stella", "status": "Two"}));
    assert_eq!(friend.notice("profile")["status"], "Two");
    assert_eq!(
        peer.notice("profile"),
        json!({"type": "profile", "user": "star", "name": "Stella"})
    );
    for socket in [&mut mate, &mut idle, &mut spy] {
        assert_eq!(frames(socket).first(), None);
    }

    star.all_ok("profile.set", (0..50).map(|number| json!({"status": number.to_string()})));
    assert_eq!(frames(&mut friend).last().unwrap()["status"], "49");
}

fn a_connection_watches_its_last_two_thousand(server: &Deployment) {
    let [mut reader] = login(server, ["reader"]);
    Chat::group(&mut reader, &["oldest", "second"]);
    let watched = [vec!["oldest".into(), "second".into()], users("w", 1999)].concat();
    reader.all_ok(
        "profile.get",
        watched.chunks(200).map(|some| json!({"users": some, "watch": true})),
    );
    ["oldest", "second"].iter().for_each(|user| set_name(server, user, "New"));
    assert_eq!(each(&frames(&mut reader).into(), "user"), ["second"]);
}

#[test]
fn a_token_fills_only_an_empty_profile_and_costly_reads_are_charged_more() {
    let server = Deployment::with("--profile-from-token --deny profile.set --quota read=1/h:13");
    let profile_after_hello = |user: &str, mut claims: Value| {
        (claims["sub"], claims["exp"]) = (json!(user), json!(now_ms() / 1000 + 3600));
        server.login_with(user, json!({"token": sign(JWT_SECRET, &claims)}));
        server.api("profile.get", json!({"users": [user]}))["profiles"][0].clone()
    };
    let filled = json!({"user": "ann", "name": "Ann", "avatar": "https://a.test/a"});
    let claims = json!({"name": "Ann", "picture": "https://a.test/a"});
    assert_eq!(profile_after_hello("ann", claims), filled);
    assert_eq!(profile_after_hello("ann", json!({"name": "Other"})), filled);
    act(&server, "ben", "profile.set", json!({"status": "Set"}));
    let kept = json!({"user": "ben", "status": "Set"});
    assert_eq!(profile_after_hello("ben", json!({"name": "Ben"})), kept);
    // A claim that no profile can hold must not keep its user out.
    let claims = json!({"name": "Cat", "picture": "javascript:1"});
    assert_eq!(profile_after_hello("cat", claims), json!({"user": "cat", "name": "Cat"}));
    let long = profile_after_hello("eli", json!({"name": format!("Eli\n{}", "é".repeat(200))}));
    assert_eq!(long["name"], format!("Eli {}", "é".repeat(126)));
    assert_eq!(profile_after_hello("fay", json!({"name": "\u{200b}\u{3164}"})), Value::Null);
    assert_eq!(profile_after_hello("dan", json!({"name": 7, "picture": {}})), Value::Null);

    let mut ann = server.login("ann");
    assert_eq!(ann.welcome["denied"], json!(["profile.set"]));
    refuses(&mut ann, "profile.set", json!({"name": "Mine"}), "forbidden", "type");
    ann.ok("suggestion.list", json!({"of": "users"}));
    ann.ok("profile.get", json!({"users": users("u", 40)}));
    assert_eq!(get(&mut ann, json!({"users": ["ann"]})), json!([filled]));
    assert_eq!(ann.call("user.suggest", json!({"prefix": ""}))["code"], "rate_limited");

    // A refused request starts no watch.
    ann.say("ben", "hi");
    let watch = json!({"users": ["ben"], "watch": true});
    assert_eq!(ann.call("profile.get", watch)["code"], "rate_limited");
    set_name(&server, "ben", "Ben");
    ann.barrier();
    for name in ["First", "Second"] {
        set_name(&server, "ann", name);
        assert_eq!(ann.notice("profile")["name"], name);
    }
}

#[test]
fn a_contact_or_a_blocked_user_from_a_listed_room_has_a_name_wherever_they_are_shown() {
    let server = Deployment::unlimited("");
    let [mut ann, mut bob, mut cy, mut eve] = login(&server, ["ann", "bob", "cy", "eve"]);
    for (socket, listed) in [(&mut ann, true), (&mut bob, true), (&mut cy, false)] {
        socket.ok("profile.set", json!({"name": "Somebody"}));
        let room = json!({"members": [], "title": "T", "join": "open", "history": "all", "listed": listed});
        Chat::create(socket, "group", room).say(socket, "hello");
    }
    let shown = |eve: &mut Socket| {
        eve.ok("profile.get", json!({"users": ["ann", "bob", "cy"]}))["profiles"].take()
    };
    assert_eq!(shown(&mut eve), json!([]));
    for (r#type, user) in [("contact.add", "ann"), ("block.add", "bob"), ("contact.add", "cy")] {
        eve.ok(r#type, json!({"user": user}));
    }
    assert_eq!(super::each(&shown(&mut eve), "user"), ["ann", "bob"]);
}
