//! Opening the history round a message, reading single messages, and who joined, left or renamed.

use serde_json::{Value, json};

use super::{Chat, column, line, lines, login};
use crate::support::{Deployment, Socket, assert_error, eventually, numbered};

fn changes(chat: &Chat, socket: &mut Socket, mut fields: Value) -> Vec<String> {
    fields["changes"] = true.into();
    lines(chat.ok(socket, "message.list", fields)["changes"].as_array().unwrap())
}

#[test]
fn a_page_opens_round_any_message() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    let group = Chat::group(&mut ann, &[]);
    group.say_all(&mut ann, &numbered(0..10));
    group.add(&mut ann, &["ben"]);
    group.say_all(&mut ann, &numbered(10..1030));
    for (seq, expected) in [
        (1024, "1022 1023 1024 1025 1026 true true"),
        (1, "11 12 13 14 15 false true"),
        (13, "11 12 13 14 15 false true"),
        (1029, "1026 1027 1028 1029 1030 true false"),
        (u64::MAX, "1026 1027 1028 1029 1030 true false"),
    ] {
        let page = group.ok(&mut ben, "message.list", json!({"around_seq": seq, "limit": 5}));
        let seqs = column(page["messages"].as_array().unwrap(), "seq").join(" ");
        assert_eq!(format!("{seqs} {} {}", page["more_before"], page["more_after"]), expected);
    }
    let both = group.with(json!({"around_seq": 20, "after_seq": 1}));
    assert_error(&ben.call("message.list", both), "bad_request", Some("around_seq"));

    let found = group.ok(&mut ben, "message.get", json!({"seqs": [1030, 10, 11, 11, 0, u64::MAX]}));
    assert_eq!(column(found["messages"].as_array().unwrap(), "seq"), ["11", "1030"]);
    group.refuses(
        &mut ben,
        "message.get",
        json!({"seqs": Vec::from_iter(0..201)}),
        "limit_reached",
    );
    group.refuses(&mut server.login("eve"), "message.get", json!({"seqs": [11]}), "not_found");
}

#[test]
fn each_change_is_on_one_page_and_goes_with_its_user() {
    let server = Deployment::unlimited("");
    let [mut ann, mut ben] = login(&server, ["ann", "ben"]);
    let group = Chat::group(&mut ann, &["eve"]);
    assert_eq!(changes(&group, &mut ann, json!({})).len(), 2);
    group.say(&mut ann, "1");
    group.appoint(&mut ann, &["eve"], "admin");
    server.api("member.add", group.with(json!({"actor": "eve", "users": ["ben"]})));
    group.say(&mut ann, "2");
    group.ok(&mut ann, "conversation.update", json!({"title": "Trip"}));
    group.ok(&mut ann, "conversation.update", json!({"data": 1}));

    let (joined, renamed) =
        ("added users=[ben] role=member by=eve last_seq=1", "renamed by=ann last_seq=2 title=Trip");
    assert_eq!(changes(&group, &mut ann, json!({"limit": 1})), [renamed]);
    assert_eq!(
        changes(&group, &mut ann, json!({"before_seq": 2})),
        [
            "added users=[ann] role=owner by=ann last_seq=0",
            "added users=[eve] role=member by=ann last_seq=0",
            "role users=[eve] role=admin by=ann last_seq=1",
            joined,
        ]
    );
    assert_eq!(changes(&group, &mut ann, json!({"before_seq": 1})), [""; 0]);
    assert_eq!(changes(&group, &mut ben, json!({})), [joined, renamed]);

    server.api("user.erase", json!({"user": "eve"}));
    eventually("she is erased", || {
        server.api("user.get", json!({"user": "eve"}))["erasing"] == false
    });
    assert_eq!(
        changes(&group, &mut ann, json!({})),
        [
            "added users=[ann] role=owner by=ann last_seq=0",
            "added users=[ben] role=member last_seq=1",
            renamed
        ]
    );

    ann.all_ok(
        "conversation.update",
        (0..201).map(|title| group.with(json!({"title": title.to_string()}))),
    );
    let page = group.ok(&mut ann, "message.list", json!({"changes": true}));
    let titles = column(page["changes"].as_array().unwrap(), "title");
    assert_eq!(
        (titles.len(), &*titles[0], &*titles[199], line(&page["more_changes"])),
        (200, "1", "200", "true".into())
    );
}
