//! Every role against every request.

use serde_json::{Value, json};

use super::{Chat, discard_events, login};
use crate::support::{Deployment, Socket};

/// The columns of each kind. `blocked` is blocked by the founder, and `blocker` blocks the founder.
const IN_DIRECT: &[&str] = &["outsider", "blocked", "blocker", "member"];
const IN_OTHERS: &[&str] = &["outsider", "former", "blocked", "member", "admin", "owner"];

/// `+` is allowed, `F` is `forbidden` and `N` is `not_found`; for direct, group and channel.
/// Message 2 is the actor's, unless that is an outsider. Messages 1 and 3 are the founder's.
#[rustfmt::skip]
fn table(actor: &str) -> Vec<(&'static str, Value, [&'static str; 3])> {
    vec![
        ("message.list", json!({}),                                      ["NF++", "NN++++", "++++++"]),
        ("conversation.get", json!({}),                                  ["NF++", "NN++++", "++++++"]),
        ("member.list", json!({}),                                       ["NF++", "NN++++", "FFFF++"]),
        ("typing", json!({}),                                            ["NF++", "NN++++", "FFFF++"]),
        ("receipt.mark", json!({"read_seq": 3}),                         ["N+++", "NN++++", "FF++++"]),
        ("message.send", json!({"body": 1}),                             ["NF++", "NN++++", "FFFF++"]),
        ("message.react", json!({"seq": 1, "reaction": "x"}),            ["NF++", "NN++++", "FF++++"]),
        ("conversation.mute", json!({}),                                 ["N+++", "NN++++", "FF++++"]),
        ("message.edit", json!({"seq": 2, "body": 1}),                   ["NF++", "NN++++", "FF++++"]),
        ("message.edit", json!({"seq": 1, "body": 1}),                   ["NFFF", "NNFFFF", "FFFFFF"]),
        ("message.delete", json!({"seq": 2}),                            ["NF++", "NN++++", "FF++++"]),
        ("message.delete", json!({"seq": 1}),                            ["NFFF", "NNFF++", "FFFF++"]),
        ("conversation.update", json!({"title": "new"}),                 ["NFFF", "NNFF++", "FFFF++"]),
        ("member.add", json!({"users": ["x"]}),                          ["NFFF", "NNFF++", "FFFFFF"]),
        ("member.add", json!({"users": ["y"], "role": "admin"}),         ["NFFF", "NNFFF+", "FFFFFF"]),
        ("member.add", json!({"users": ["z"], "role": "owner"}),         ["NFFF", "NNFFF+", "FFFFFF"]),
        ("member.role", json!({"users": ["plain"], "role": "admin"}),    ["NFFF", "NNFFF+", "FFFFF+"]),
        ("member.role", json!({"users": ["founder"], "role": "admin"}),  ["NFFF", "NNFFF+", "FFFFF+"]),
        ("member.role", json!({"users": ["founder"], "role": "owner"}),  ["NFFF", "NNFFF+", "FFFFF+"]),
        ("member.role", json!({"users": [actor], "role": "owner"}),      ["NFFF", "NNFFF+", "FFFFF+"]),
        ("member.remove", json!({"users": ["plain", "deputy"]}),         ["NFFF", "NNFFF+", "FFFFF+"]),
        ("member.remove", json!({"users": ["other"]}),                   ["NFFF", "NNFF++", "FFFF++"]),
        ("member.remove", json!({"users": ["founder"]}),                 ["NFFF", "NNFFF+", "FFFFF+"]),
        ("member.remove", json!({"users": [actor]}),                     ["NFFF", "NN++++", "FF++++"]),
        ("channel.follow", json!({}),                                    ["NFFF", "NNFFFF", "++++++"]),
        ("channel.unfollow", json!({}),                                  ["NFFF", "NNFFFF", "++++++"]),
    ]
}

/// A new conversation in which the user `name` is what the name says.
fn stage(kind: &str, name: &str, [actor, founder, others @ ..]: &mut [Socket; 5]) -> Chat {
    let is_inside = name != "outsider";
    let chat = match kind {
        "direct" => Chat::direct(founder, if is_inside { name } else { "plain" }, "1"),
        "group" => {
            Chat::group(founder, &["plain", "other", "deputy", name][..3 + usize::from(is_inside)])
        }
        _ => Chat::channel(
            founder,
            "title",
            others.iter_mut().chain(is_inside.then_some(&mut *actor)),
        ),
    };
    if kind != "direct" {
        chat.say(founder, "1");
        chat.appoint(founder, &["deputy", name][..1 + usize::from(is_inside)], "admin");
    }
    chat.say(if is_inside { actor } else { founder }, "2");
    chat.say(founder, "3");
    match name {
        "former" => chat.remove(founder, &[name]),
        "member" | "blocked" if kind != "direct" => chat.appoint(founder, &[name], "member"),
        "owner" => chat.appoint(founder, &[name], "owner"),
        "blocker" => _ = actor.ok("block.add", json!({"user": "founder"})),
        _ => {}
    }
    if name == "blocked" {
        founder.ok("block.add", json!({"user": name}));
    }
    chat
}

/// What each of them is told when they ask, refusals included.
fn views(chat: &Chat, sockets: &mut [Socket]) -> Vec<Value> {
    let reads = ["conversation.get", "message.list", "member.list"];
    let view = |socket: &mut Socket| reads.map(|read| socket.call(read, chat.with(json!({}))));
    sockets.iter_mut().flat_map(view).collect()
}

fn check(kind: &str, column: usize, names: &[&str]) {
    let server = Deployment::unlimited("");
    for (index, name) in names.iter().enumerate() {
        let mut sockets = login(&server, [name, "founder", "plain", "other", "deputy"]);
        let chat = stage(kind, name, &mut sockets);
        discard_events(&mut sockets);
        let before = views(&chat, &mut sockets);
        let (allowed, refused): (Vec<_>, Vec<_>) = table(name)
            .into_iter()
            .map(|(r#type, fields, cells)| {
                (r#type, chat.with(fields), &cells[column][index..=index])
            })
            .partition(|(_, _, cell)| *cell == "+");

        for (r#type, fields, cell) in refused {
            let code = if cell == "N" { "not_found" } else { "forbidden" };
            let answer = sockets[0].call(r#type, fields.clone());
            assert_eq!(answer["code"], code, "{name}: {type} {fields}: {answer}");
            if cell == "N" {
                let mut unknown = fields;
                unknown["conversation"] = json!("6f1c2a3e-8d4b-4c5a-9e7f-0123456789ab");
                let other = sockets[0].call(r#type, unknown);
                assert_eq!(answer, other, "{name}: {type} shows that the conversation exists");
            }
        }
        for socket in &mut sockets {
            socket.exactly(0);
            assert!(socket.notices.iter().all(|frame| frame["type"] != "typing"), "{name}");
        }
        assert_eq!(views(&chat, &mut sockets), before, "{name}");

        for (r#type, fields, _) in allowed {
            let answer = sockets[0].call(r#type, fields.clone());
            assert_eq!(answer["type"], "ok", "{name}: {type} {fields}: {answer}");
        }
    }
}

#[test]
fn who_may_do_what_in_a_direct_conversation() {
    check("direct", 0, IN_DIRECT);
}

#[test]
fn who_may_do_what_in_a_group() {
    check("group", 1, IN_OTHERS);
}

#[test]
fn who_may_do_what_in_a_channel() {
    check("channel", 2, IN_OTHERS);
}

#[test]
fn a_refusal_names_what_is_missing() {
    let server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    let (direct, group) = (Chat::direct(&mut alice, "bob", "1"), Chat::group(&mut alice, &["bob"]));
    for (chat, role, why) in [
        (&direct, "member", "this cannot be done in a direct conversation"),
        (&group, "member", "only an owner or admin may do this"),
        (&group, "admin", "only an owner may do this"),
    ] {
        let answer = bob.call("member.add", chat.with(json!({"users": ["x"], "role": role})));
        assert_eq!(answer["message"], why);
    }
}
