//! `user.suggest`.

use serde_json::{Value, json};

use super::{act, create, each, public_room, refuses, set_name, sorted, users};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, Socket},
};

const NOBODY: [&str; 0] = [];

#[track_caller]
fn suggest(socket: &mut Socket, request: Value) -> Vec<String> {
    each(&socket.ok("user.suggest", request)["users"], "user")
}

#[track_caller]
fn complete(socket: &mut Socket, prefix: &str) -> Vec<String> {
    suggest(socket, json!({"prefix": prefix, "limit": 50}))
}

#[track_caller]
fn complete_in(socket: &mut Socket, chat: &Chat, prefix: &str) -> Vec<String> {
    sorted(suggest(socket, chat.with(json!({"prefix": prefix, "limit": 50}))))
}

#[test]
fn it_finds_those_whom_the_user_knows_and_with_an_open_directory_everybody() {
    let mut server = Deployment::unlimited("");
    it_matches_the_start_of_any_word(&server);
    a_large_group_is_searched_as_it_is_now(&server);
    a_channels_followers_are_found_only_by_its_admins(&server);

    let known = ["latest", "earlier", "mutual", "small", "large"];
    let unknown = ["me", "blocker", "blocked", "my contact", "admirer", "stranger"];
    known.iter().chain(&unknown).for_each(|user| set_name(&server, user, "Sam Smith"));
    let [mut me] = login(&server, ["me"]);
    for user in ["latest", "earlier", "blocker", "blocked", "latest"] {
        me.ok("message.send", json!({"to": user, "body": "hi"}));
    }
    for (owner, user) in
        [("me", "mutual"), ("mutual", "me"), ("me", "my contact"), ("admirer", "me")]
    {
        act(&server, owner, "contact.add", json!({"user": user}));
    }
    let small = Chat::group(&mut me, &["small", "earlier", "blocker", "blocked"]);
    let members = [users("u", 70), ["large", "small", "blocker"].map(String::from).into()].concat();
    let large = Chat::create(&mut me, "group", json!({"members": members}));
    act(&server, "blocker", "block.add", json!({"user": "me"}));
    me.ok("block.add", json!({"user": "blocked"}));
    assert_eq!(complete(&mut me, "sam"), known);
    assert_eq!(suggest(&mut me, json!({"prefix": "sam", "limit": 2})), known[..2]);
    assert_eq!(suggest(&mut me, small.with(json!({"prefix": ""}))), ["earlier", "small"]);
    assert_eq!(complete_in(&mut me, &large, "sam"), ["large", "small"]);
    assert_eq!(suggest(&mut me, json!({"prefix": "", "to": "latest"})), ["latest"]);
    assert_eq!(suggest(&mut me, json!({"prefix": "", "to": "stranger"})), NOBODY);

    // The index is in memory, so a restart must build it again.
    server.stop();
    server.setup = server.setup.clone().flags("--open-user-directory");
    server.start_again();
    let [mut me, mut newcomer] = login(&server, ["me", "newcomer"]);
    let found = complete(&mut me, "smi");
    assert_eq!(found[..5], known);
    assert_eq!(sorted(found[5..].to_vec()), ["admirer", "my contact", "stranger"]);
    assert_eq!(complete_in(&mut me, &large, "sam"), ["large", "small"]);
    // Her search has put these nameless members into the index, but not into the directory.
    assert_eq!(complete(&mut me, "u00").len(), 10);
    assert_eq!(complete(&mut newcomer, "u00"), NOBODY);
    set_name(&server, "stranger", "Renamed");
    assert_eq!(complete(&mut newcomer, "renamed"), ["stranger"]);
    set_name(&server, "stranger", "");
    assert_eq!(complete(&mut newcomer, "renamed"), NOBODY);
    assert_eq!(complete(&mut newcomer, "stranger"), NOBODY);

    act(&server, "admirer", "block.add", json!({"user": "newcomer"}));
    let profiles = newcomer.ok("profile.get", json!({"users": ["mutual", "admirer"]}));
    assert_eq!(each(&profiles["profiles"], "user"), ["mutual"]);
    assert!(!complete(&mut newcomer, "sam").contains(&"admirer".to_owned()));
}

fn it_matches_the_start_of_any_word(server: &Deployment) {
    let [mut ann] = login(server, ["ann"]);
    Chat::group(&mut ann, &["auth0|1", "auth0|2", "plain.id"]);
    set_name(server, "auth0|1", "José García-Márquez");
    set_name(server, "auth0|2", "王小明");
    for prefix in ["jose", "GAR", "már", "m j", "Jose\u{301}"] {
        assert_eq!(complete(&mut ann, prefix), ["auth0|1"], "{prefix}");
    }
    for prefix in ["ose", "j x", "auth0", "%"] {
        assert_eq!(complete(&mut ann, prefix), NOBODY, "{prefix}");
    }
    assert_eq!(
        ann.ok("user.suggest", json!({"prefix": "小"})),
        json!({"users": [{"user": "auth0|2", "name": "王小明"}]})
    );
    assert_eq!(complete(&mut ann, "PLA"), ["plain.id"]);
    assert_eq!(sorted(complete(&mut ann, "")), ["auth0|1", "auth0|2", "plain.id"]);
    refuses(&mut ann, "user.suggest", json!({"prefix": "x".repeat(257)}), "too_large", "prefix");
    refuses(&mut ann, "user.suggest", json!({"prefix": "", "limit": 0}), "bad_request", "limit");
    refuses(&mut ann, "user.suggest", json!({}), "bad_request", "prefix");
}

fn a_large_group_is_searched_as_it_is_now(server: &Deployment) {
    let [mut owner, mut reader, mut outsider] = login(server, ["owner", "reader", "outsider"]);
    let (room, members) = (Chat::create(&mut owner, "group", public_room("Hall")), users("m", 200));
    room.add(&mut owner, &["reader"]);
    room.ok(&mut owner, "member.add", json!({"users": members}));
    let mut check = |prefix: &str, expected: &[String]| {
        reader.barrier();
        assert_eq!(complete_in(&mut reader, &room, prefix), expected);
        assert_eq!(sorted(complete(&mut reader, prefix)), expected);
    };
    check("m01", &members[10..20]);
    room.remove(&mut owner, &["m010"]);
    set_name(server, "m011", "Zoë");
    act(server, "m01x", "conversation.join", room.with(json!({})));
    check("m01", &[&members[12..20], &["m01x".to_owned()]].concat());
    check("zoe", &members[11..12]);
    // So many leave that the server reads the members anew.
    room.ok(&mut owner, "member.remove", json!({"users": members[..150]}));
    check("m1", &members[150..]);
    room.add(&mut owner, &["m010"]);
    check("m010", &members[10..11]);

    assert_eq!(suggest(&mut owner, json!({"prefix": "m"})).len(), 10);
    assert_eq!(suggest(&mut owner, json!({"prefix": "m", "limit": 1000})).len(), 50);
    room.refuses(&mut outsider, "user.suggest", json!({"prefix": ""}), "forbidden");
    room.remove(&mut reader, &["reader"]);
    assert_eq!(complete(&mut reader, "m"), NOBODY);
    let hidden = create(server, "group", json!({"members": ["m010"]}));
    hidden.refuses(&mut outsider, "user.suggest", json!({"prefix": ""}), "not_found");
}

fn a_channels_followers_are_found_only_by_its_admins(server: &Deployment) {
    let [mut host, mut one, mut two] = login(server, ["host", "fan one", "fan two"]);
    let news = Chat::channel(&mut host, "News", [&mut one, &mut two]);
    host.barrier();
    assert_eq!(complete_in(&mut host, &news, "fan"), ["fan one", "fan two"]);
    assert_eq!(complete(&mut one, ""), NOBODY);
    news.refuses(&mut one, "user.suggest", json!({"prefix": ""}), "forbidden");
    news.unfollow(&mut two);
    assert_eq!(complete_in(&mut host, &news, "fan"), ["fan one"]);
}
