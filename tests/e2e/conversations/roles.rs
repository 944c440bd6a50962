//! Every role against every request.

use serde_json::{Value, json};

use super::{Chat, discard_events, login};
use crate::support::{Deployment, Socket};

/// The columns of each kind. `blocked` is blocked by the founder, and `blocker` blocks the founder.
const IN_DIRECT: &[&str] = &["outsider", "blocked", "blocker", "member"];
const IN_OTHERS: &[&str] = &[
    "outsider",
    "former",
    "blocked",
    "member",
    "admin",
    "owner",
    "timed-out member",
    "timed-out admin",
    "banned",
];

/// `+` is allowed, `F` is `forbidden`, `N` is `not_found` and `B` is `bad_request`; for direct, group
/// and channel. Messages 2, 4 and 5 are the actor's, unless that is an outsider. Messages 1, 3 and 6
/// are the founder's, and the last three are open. `spammer` is a member, `rogue` an admin and
/// `partner` an owner. What is allowed is done in this order, so removals come late.
#[rustfmt::skip]
fn table(actor: &str, chat: &Chat, file: &Value) -> Vec<(&'static str, Value, [&'static str; 3])> {
    let forward = json!({"seq": 3, "attachment": file, "into": chat.id});
    vec![
        ("message.list", json!({}),                                        ["NF++", "NN++++++N", "++++++++F"]),
        ("message.search", json!({"query": "1"}),                          ["NF++", "NN++++++N", "++++++++F"]),
        ("conversation.get", json!({}),                                    ["NF++", "NN++++++N", "+++++++++"]),
        ("member.list", json!({}),                                         ["NF++", "NN++++++N", "FFFF++F+F"]),
        ("typing", json!({}),                                              ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("receipt.mark", json!({"read_seq": 3}),                           ["N+++", "NN++++++N", "FF++++++F"]),
        ("message.send", json!({"body": 1}),                               ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("message.react", json!({"seq": 1, "reaction": "x"}),              ["NF++", "NN++++FFN", "FF++++FFF"]),
        ("conversation.mute", json!({}),                                   ["N+++", "NN++++++N", "FF++++++F"]),
        ("message.react", json!({"seq": 1, "reaction": "x", "on": false}), ["NF++", "NN++++++N", "FF++++++F"]),
        ("message.send", json!({"body": 1, "thread_seq": 1}),              ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("message.list", json!({"thread_seq": 1}),                         ["NF++", "NN++++++N", "++++++++F"]),
        ("message.list", json!({"top_level": true}),                       ["NF++", "NN++++++N", "++++++++F"]),
        ("thread.list", json!({}),                                         ["NF++", "NN++++++N", "++++++++F"]),
        ("thread.follow", json!({"thread_seq": 3}),                        ["N+++", "NN++++++N", "FF++++++F"]),
        ("receipt.mark", json!({"thread_seq": 1, "read_seq": 3}),          ["N+++", "NN++++++N", "FF++++++F"]),
        ("message.send", json!({"body": 1, "mentions": ["founder"]}),      ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("message.send", json!({"body": 1, "mentions": "all"}),            ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("message.edit", json!({"seq": 2, "body": 2, "mentions": "all"}),  ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("mention.list", json!({}),                                        ["NF++", "NN++++++N", "++++++++F"]),
        ("message.pin", json!({"seq": 1}),                                 ["NF++", "NNFF++FFN", "FFFF++FFF"]),
        ("message.pin", json!({"seq": 1, "on": false}),                    ["NF++", "NNFF++FFN", "FFFF++FFF"]),
        ("pin.list", json!({}),                                            ["NF++", "NN++++++N", "++++++++F"]),
        ("signal", json!({"data": 1}),                                     ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("message.send", json!({"body": {}, "streaming": true}),           ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("message.append", json!({"seq": 4, "offset": 0, "text": "x"}),    ["NF++", "NN++++FFN", "FF++++FFF"]),
        ("message.append", json!({"seq": 6, "offset": 0, "text": "x"}),    ["NFFF", "NNFFFFFFN", "FFFFFFFFF"]),
        ("message.finish", json!({"seq": 4}),                              ["NF++", "NN++++FFN", "FF++++FFF"]),
        ("message.finish", json!({"seq": 6}),                              ["NFFF", "NNFFFFFFN", "FFFFFFFFF"]),
        ("message.stop", json!({"seq": 5}),                                ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("message.stop", json!({"seq": 6}),                                ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("attachment.create", json!({"name": "x", "size": 1}),             ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("attachment.get", json!({"seq": 3, "attachment": file}),          ["NF++", "NN++++++N", "++++++++F"]),
        ("attachment.forward", forward,                                    ["NF++", "NN++++FFN", "FFFF++FFF"]),
        ("message.report", json!({"seq": 3}),                              ["NF++", "NN++++++N", "++++++++F"]),
        ("report.list", json!({}),                                         ["NFFF", "NNFF++F+N", "FFFF++F+F"]),
        ("report.resolve", json!({"seq": 1}),                              ["NFFF", "NNFF++FFN", "FFFF++FFF"]),
        ("restriction.list", json!({}),                                    ["NFFF", "NNFF++F+N", "FFFF++F+F"]),
        ("member.timeout", json!({"users": ["spammer"]}),                  ["NFFF", "NNFF++FFN", "FFFF++FFF"]),
        ("member.unban", json!({"users": ["spammer"]}),                    ["NFFF", "NNFF++FFN", "FFFF++FFF"]),
        ("member.ban", json!({"users": ["spammer"]}),                      ["NFFF", "NNFF++FFN", "FFFF++FFF"]),
        ("member.timeout", json!({"users": ["rogue"]}),                    ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.unban", json!({"users": ["rogue"]}),                      ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.ban", json!({"users": ["rogue"]}),                        ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.timeout", json!({"users": ["partner"]}),                  ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.unban", json!({"users": ["partner"]}),                    ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.ban", json!({"users": ["partner"]}),                      ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("conversation.update", json!({"slow_mode_ms": 1000}),             ["NFFF", "NNFF++FFN", "FFFFBBFFF"]),
        ("message.edit", json!({"seq": 2, "body": 1}),                     ["NF++", "NN++++FFN", "FF++++FFF"]),
        ("message.edit", json!({"seq": 1, "body": 1}),                     ["NFFF", "NNFFFFFFN", "FFFFFFFFF"]),
        ("message.delete", json!({"seq": 2}),                              ["NF++", "NN++++++N", "FF++++++F"]),
        ("message.delete", json!({"seq": 1}),                              ["NFFF", "NNFF++FFN", "FFFF++FFF"]),
        ("conversation.update", json!({"title": "new"}),                   ["NFFF", "NNFF++FFN", "FFFF++FFF"]),
        ("member.add", json!({"users": ["x"]}),                            ["NFFF", "NNFF++FFN", "FFFFFFFFF"]),
        ("member.add", json!({"users": ["y"], "role": "admin"}),           ["NFFF", "NNFFF+FFN", "FFFFFFFFF"]),
        ("member.add", json!({"users": ["z"], "role": "owner"}),           ["NFFF", "NNFFF+FFN", "FFFFFFFFF"]),
        ("member.role", json!({"users": ["plain"], "role": "admin"}),      ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.role", json!({"users": ["founder"], "role": "admin"}),    ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.role", json!({"users": ["founder"], "role": "owner"}),    ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.role", json!({"users": [actor], "role": "owner"}),        ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.remove", json!({"users": ["plain", "deputy"]}),           ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.remove", json!({"users": ["other"]}),                     ["NFFF", "NNFF++FFN", "FFFF++FFF"]),
        ("member.remove", json!({"users": ["founder"]}),                   ["NFFF", "NNFFF+FFN", "FFFFF+FFF"]),
        ("member.remove", json!({"users": [actor]}),                       ["NFFF", "NN++++++N", "FF++++++F"]),
        ("channel.follow", json!({}),                                      ["NFFF", "NNFFFFFFN", "++++++++F"]),
        ("channel.unfollow", json!({}),                                    ["NFFF", "NNFFFFFFN", "+++++++++"]),
    ]
}

const BYSTANDERS: [&str; 6] = ["plain", "other", "deputy", "spammer", "rogue", "partner"];

/// A new conversation in which the user `name` is what the name says, and its third message's file.
fn stage(kind: &str, name: &str, [actor, founder, others @ ..]: &mut [Socket; 8]) -> (Chat, Value) {
    let is_inside = name != "outsider";
    let chat = match kind {
        "direct" => Chat::direct(founder, if is_inside { name } else { "plain" }, "1"),
        "group" => Chat::group(
            founder,
            &Vec::from_iter(BYSTANDERS.into_iter().chain(is_inside.then_some(name))),
        ),
        _ => Chat::channel(
            founder,
            "title",
            others.iter_mut().chain(is_inside.then_some(&mut *actor)),
        ),
    };
    if kind != "direct" {
        chat.say(founder, "1");
        chat.appoint(founder, &["deputy", "rogue", name][..2 + usize::from(is_inside)], "admin");
        chat.appoint(founder, &["partner"], "owner");
    }
    chat.say(if is_inside { actor } else { founder }, "2");
    let file =
        chat.ok(founder, "attachment.create", json!({"name": "x", "size": 0}))["attachment"].take();
    chat.ok(founder, "message.send", json!({"body": "3", "attachments": [file]}));
    for is_own in [is_inside, is_inside, false] {
        let open = json!({"body": {"text": ""}, "streaming": true});
        chat.ok(if is_own { actor } else { founder }, "message.send", open);
    }
    chat.ok(founder, "message.report", json!({"seq": 1}));
    match name {
        "former" => chat.remove(founder, &[name]),
        "member" | "blocked" | "timed-out member" if kind != "direct" => {
            chat.appoint(founder, &[name], "member")
        }
        "owner" => chat.appoint(founder, &[name], "owner"),
        "banned" => _ = chat.ok(founder, "member.ban", json!({"users": [name]})),
        "blocker" => _ = actor.ok("block.add", json!({"user": "founder"})),
        _ => {}
    }
    if name == "blocked" {
        founder.ok("block.add", json!({"user": name}));
    } else if name.starts_with("timed-out") {
        chat.ok(founder, "member.timeout", json!({"users": [name]}));
    }
    (chat, file)
}

/// What each of them is told when they ask, refusals included.
fn views(chat: &Chat, sockets: &mut [Socket]) -> Vec<Value> {
    let reads = [
        "conversation.get",
        "message.list",
        "member.list",
        "thread.list",
        "report.list",
        "restriction.list",
    ];
    let view = |socket: &mut Socket| reads.map(|read| socket.call(read, chat.with(json!({}))));
    sockets.iter_mut().flat_map(view).collect()
}

fn check(kind: &str, column: usize, names: &[&str]) {
    let server = crate::files::start("--stream-timeout=1h");
    for (index, name) in names.iter().enumerate() {
        let users = [&[*name, "founder"][..], &BYSTANDERS].concat();
        let mut sockets = login(&server, users.try_into().unwrap());
        let (chat, file) = stage(kind, name, &mut sockets);
        discard_events(&mut sockets);
        let before = views(&chat, &mut sockets);
        let (allowed, refused): (Vec<_>, Vec<_>) = table(name, &chat, &file)
            .into_iter()
            .map(|(r#type, fields, cells)| {
                (r#type, chat.with(fields), &cells[column][index..=index])
            })
            .partition(|(_, _, cell)| *cell == "+");

        for (r#type, fields, cell) in refused {
            let code = match cell {
                "N" => "not_found",
                "B" => "bad_request",
                _ => "forbidden",
            };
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
            for r#type in ["typing", "signal", "message.delta"] {
                assert!(
                    socket.notices.iter().all(|frame| frame["type"] != r#type),
                    "{name}: {type}"
                );
            }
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
