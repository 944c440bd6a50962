//! Invite links.

use std::{
    collections::BTreeSet,
    io::{Read, Write},
    iter::repeat_n,
    net::TcpStream,
};

use serde_json::{Value, json};

use super::{WRONG_CODE, act, all_pages, each, link, list, refuses, users};
use crate::{
    conversations::{Chat, column, login},
    support::{Deployment, Socket, assert_error, eventually, get, now_ms},
};

/// Asserts that the link gets just the answers that a wrong code gets.
#[track_caller]
fn assert_ended(socket: &mut Socket, code: &Value) {
    for r#type in ["invite.get", "invite.accept"] {
        let answer = socket.call(r#type, code.clone());
        assert_error(&answer, "not_found", Some("code"));
        assert_eq!(answer, socket.call(r#type, json!({"code": WRONG_CODE})));
    }
}

#[track_caller]
fn working(server: &Deployment, chat: &Chat) -> Value {
    all_pages("invites", chat.with(json!({"limit": 70})), |page| server.api("invite.list", page))
}

#[test]
fn a_link_lets_people_in_until_it_ends() {
    let server = Deployment::unlimited("--quota guess=1000/s:1000");
    a_link_shows_and_opens_a_group_or_a_channel(&server);
    a_link_expires(&server);
    a_link_ends_with_its_makers_role_or_its_conversation(&server);
    the_number_of_uses_is_exact_in_a_race(&server);
    a_conversation_has_two_hundred_links(&server);
    assert_eq!(get(server.address(), &format!("/i/{WRONG_CODE}"), &[]).status, 404);
}

fn a_link_shows_and_opens_a_group_or_a_channel(server: &Deployment) {
    let [mut ann, mut ben, mut eve] = login(server, ["ann", "ben", "eve"]);
    let trip = Chat::create(&mut ann, "group", json!({"members": [], "title": "Trip", "data": 1}));
    for (field, value) in [("max_uses", 0), ("expires_at", 5), ("expires_at", u64::MAX)] {
        refuses(&mut ann, "invite.create", trip.with(json!({field: value})), "bad_request", field);
    }
    let tomorrow = now_ms() + 86_400_000;
    let made = trip.ok(&mut ann, "invite.create", json!({"expires_at": tomorrow, "max_uses": 2}));
    let (text, code) = (made["code"].as_str().unwrap(), json!({"code": made["code"]}));
    assert_eq!(working(server, &trip), json!([made]));
    assert_eq!((&made["by"], made.get("url")), (&json!("ann"), None));

    let typed = json!({"code": format!(" {}-{} ", text[..7].to_uppercase(), &text[7..])});
    let preview = json!({"kind": "group", "title": "Trip", "data": 1, "members": 1, "joined": false,
        "expires_at": tomorrow});
    assert_eq!(ben.ok("invite.get", typed.clone()), trip.with(preview));
    trip.refuses(&mut ben, "conversation.get", json!({}), "not_found");
    for socket in [&mut ben, &mut ann] {
        for _ in 0..2 {
            assert_eq!(
                socket.ok("invite.accept", typed.clone()),
                trip.with(json!({"joined": true}))
            );
        }
    }
    assert_eq!(ben.ok("invite.get", code.clone())["joined"], true);
    assert_eq!(each(&working(server, &trip), "uses"), ["1"]);
    for (socket, refusal) in [(&mut ben, "forbidden"), (&mut eve, "not_found")] {
        for r#type in ["invite.create", "invite.list", "invite.revoke"] {
            trip.refuses(socket, r#type, code.clone(), refusal);
        }
    }
    server.api("conversation.freeze", trip.with(json!({})));
    assert_error(&eve.call("invite.accept", code.clone()), "forbidden", None);
    assert_eq!(each(&working(server, &trip), "uses"), ["1"]);
    ann.ok("invite.revoke", code.clone());
    assert_ended(&mut eve, &code);
    assert_ended(&mut eve, &json!({"code": "not a code"}));
    assert_eq!(trip.roles(&mut ann), "ann:owner ben:member");

    let news = Chat::channel(&mut ann, "News", []);
    eve.ok("invite.accept", link(&mut ann, &news, json!({})));
    news.say(&mut ann, "post");
    assert_eq!(column(&news.events(&mut eve, 2), "type"), ["membership", "message"]);
    Chat::direct(&mut ann, "ben", "hi").refuses(&mut ann, "invite.create", json!({}), "forbidden");
}

fn a_link_expires(server: &Deployment) {
    let [mut ann, mut eve] = login(server, ["ann", "eve"]);
    let (group, mut made, mut life_ms) = (Chat::group(&mut ann, &[]), Value::Null, 100);
    // On a busy machine, the time may have passed before the server sees it.
    eventually("a short-lived link is made", || {
        life_ms *= 2;
        made = ann.call("invite.create", group.with(json!({"expires_at": now_ms() + life_ms})));
        made["type"] == "ok"
    });
    eventually("the link expires", || working(server, &group) == json!([]));
    assert!(now_ms() >= made["expires_at"].as_u64().unwrap());
    assert_ended(&mut eve, &json!({"code": made["code"]}));
}

fn a_link_ends_with_its_makers_role_or_its_conversation(server: &Deployment) {
    let [mut owner, mut admin, mut eve] = login(server, ["owner", "admin", "eve"]);
    let large = Chat::create(&mut owner, "group", json!({"members": users("u", 70)}));
    for chat in [Chat::group(&mut owner, &[]), large, Chat::channel(&mut owner, "News", [])] {
        let owners = link(&mut owner, &chat, json!({}));
        let systems = server.api("invite.create", chat.with(json!({})));
        assert_eq!(systems.get("by"), None);
        for ending in ["demoted", "removed", "left"] {
            admin.ok("invite.accept", owners.clone());
            chat.appoint(&mut owner, &["admin"], "admin");
            let code = link(&mut admin, &chat, json!({}));
            match (ending, chat.kind) {
                ("demoted", _) => chat.appoint(&mut owner, &["admin"], "member"),
                ("removed", _) => chat.remove(&mut owner, &["admin"]),
                (_, "channel") => chat.unfollow(&mut admin),
                _ => chat.remove(&mut admin, &["admin"]),
            }
            assert_ended(&mut eve, &code);
        }
        assert_eq!(each(&working(server, &chat), "by"), ["null", "owner"]);
        server.api("conversation.delete", chat.with(json!({})));
        assert_ended(&mut eve, &owners);
        assert_ended(&mut eve, &json!({"code": systems["code"]}));
    }
}

fn the_number_of_uses_is_exact_in_a_race(server: &Deployment) {
    let [mut owner] = login(server, ["owner"]);
    let mut racers: Vec<_> = users("racer", 20).iter().map(|user| server.login(user)).collect();
    for chat in [Chat::group(&mut owner, &[]), Chat::channel(&mut owner, "News", [])] {
        let code = link(&mut owner, &chat, json!({"max_uses": 7}));
        racers.iter_mut().for_each(|racer| _ = racer.request("invite.accept", code.clone()));
        let (won, lost): (Vec<_>, Vec<_>) =
            racers.iter_mut().map(Socket::next_answer).partition(|answer| answer["type"] == "ok");
        lost.iter().for_each(|answer| assert_error(answer, "not_found", Some("code")));
        assert_eq!((won.len(), chat.members(&mut owner).len()), (7, 8));
        assert_eq!(working(server, &chat), json!([]));
    }
}

fn a_conversation_has_two_hundred_links(server: &Deployment) {
    let [mut owner] = login(server, ["owner"]);
    let group = Chat::group(&mut owner, &[]);
    let made = owner.all_ok("invite.create", repeat_n(group.with(json!({})), 200));
    group.refuses(&mut owner, "invite.create", json!({}), "limit_reached");
    let codes = column(&made, "code");
    assert!(each(&working(server, &group), "code").iter().eq(codes.iter().rev()));
    // A counter or a clock would leave some places in the code nearly constant.
    for place in 0..14 {
        let letters: BTreeSet<_> = codes.iter().map(|code| code.as_bytes()[place]).collect();
        assert!(letters.len() > 24 && letters.iter().all(u8::is_ascii_alphanumeric), "{letters:?}");
    }
    owner.ok("invite.revoke", json!({"code": codes[0]}));
    link(&mut owner, &group, json!({}));
    assert_eq!(list(&working(server, &group)).len(), 200);
}

/// The head of the response, in lower case. The usual client would follow the redirect.
fn visit(server: &Deployment, code: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(server.address()).unwrap(), String::new());
    write!(stream, "GET /i/{code} HTTP/1.1\r\nHost: chat\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response.to_lowercase()
}

#[test]
fn guessing_is_throttled_and_neither_the_redirect_nor_the_log_gives_a_code_away() {
    let url = "http://127.0.0.1:9/join/";
    let mut server = Deployment::with(&format!(
        "--log-level trace --quota guess=1/h:4 --invite-url {url}{{code}}?a=b"
    ));
    let [mut ann, mut ben, mut eve, mut other_device] =
        login(&server, ["ann", "ben", "eve", "eve"]);
    let group = Chat::group(&mut ann, &[]);
    let made = group.ok(&mut ann, "invite.create", json!({}));
    let (text, code) = (made["code"].as_str().unwrap(), json!({"code": made["code"]}));
    assert_eq!(made["url"], format!("{url}{text}?a=b"));
    assert_eq!(working(&server, &group), json!([made]));
    for code in [text, WRONG_CODE] {
        let response = visit(&server, &code.to_uppercase());
        assert!(response.starts_with("http/1.1 302"), "{response}");
        assert!(response.contains(&format!("location: {url}{code}?a=b\r\n")), "{response}");
    }
    for copied in [format!("{text}/"), format!("{text}).")] {
        assert!(visit(&server, &copied).starts_with("http/1.1 302"));
    }
    assert!(visit(&server, "x%0d%0aSet-Cookie:a").starts_with("http/1.1 404"));

    // Right codes cost nothing, and every way to try a wrong one draws on the same quota.
    eve.all_ok("invite.get", repeat_n(code.clone(), 6));
    let wrong = json!({"code": WRONG_CODE});
    refuses(&mut eve, "invite.get", wrong.clone(), "not_found", "code");
    refuses(&mut eve, "invite.revoke", wrong.clone(), "not_found", "code");
    refuses(&mut other_device, "invite.accept", wrong.clone(), "not_found", "code");
    let as_eve = json!({"actor": "eve", "code": WRONG_CODE});
    server.call("invite.get", as_eve).assert_error(404, "not_found", "code");
    for socket in [&mut eve, &mut other_device] {
        for r#type in ["invite.get", "invite.accept", "invite.revoke"] {
            for fields in [&code, &wrong] {
                assert_error(&socket.call(r#type, fields.clone()), "rate_limited", None);
            }
        }
    }
    ben.ok("invite.accept", code.clone());
    act(&server, "cat", "invite.accept", code.clone());
    assert_eq!(group.roles(&mut ann), "ann:owner ben:member cat:member");
    server.api("invite.revoke", code);

    server.stop();
    let log = server.output().to_lowercase();
    let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
    assert!(log.contains("info") && !log.contains(text) && !log.contains(&hex));
}

#[test]
fn whoever_used_up_a_link_can_open_it_again_until_they_leave() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    let room = Chat::create(&mut ann, "group", json!({"members": []}));
    let code = json!({"code": room.ok(&mut ann, "invite.create", json!({"max_uses": 1}))["code"]});
    for r#type in ["invite.accept", "invite.accept", "invite.get"] {
        assert_eq!(ben.ok(r#type, code.clone())["joined"], true, "{type}");
    }
    assert_eq!(room.ok(&mut ann, "invite.list", json!({}))["invites"], json!([]));
    room.remove(&mut ann, &["ben"]);
    assert_eq!(ben.call("invite.accept", code)["code"], "not_found");
}
