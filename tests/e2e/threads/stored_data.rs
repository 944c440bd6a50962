//! Threads, mentions, pins, open messages, reports and restrictions in an export, a backup and an erasure.

use serde_json::{Value, json};

use super::{mention, reply};
use crate::{
    conversations::{Chat, line, lines, login},
    support::{Deployment, eventually},
};

#[test]
fn all_of_it_is_exported_restored_and_erased() {
    let mut server = Deployment::unlimited("--stream-timeout 1h");
    let [mut ann, mut eve] = login(&server, ["ann", "eve"]);
    let group = Chat::group(&mut ann, &["eve", "ben"]);
    mention(&group, &mut ann, json!(["eve", "ben"]));
    reply(&group, &mut eve, 1);
    mention(&group, &mut eve, json!(["ann"]));
    group.ok(&mut ann, "message.pin", json!({"seq": 3}));
    group.ok(&mut eve, "message.send", json!({"body": {}, "streaming": true}));
    group.ok(&mut eve, "message.append", json!({"seq": 4, "offset": 0, "text": "so far"}));
    group.ok(&mut ann, "message.report", json!({"seq": 4, "reason": "hers"}));
    group.ok(&mut eve, "message.report", json!({"seq": 1, "reason": "eve's own words"}));
    group.ok(&mut ann, "member.timeout", json!({"users": ["eve"]}));
    eve.ok("profile.set", json!({"name": "Eve"}));

    let exported = server.cli("user export eve").json();
    assert_eq!(exported["threads"], json!([{"conversation": group.id, "thread_seq": 1}]));
    assert_eq!(line(&exported["reports"]), "[{reason=eve's own words seq=1}]");
    assert_eq!(exported["messages"][2]["body"], json!({"text": "so far"}));
    assert_eq!(exported["conversations"][0]["membership"]["timed_out"], true);
    assert_eq!(exported["public_profile"]["name"], "Eve");

    let state = |server: &Deployment| {
        let lists = [
            "conversation.get",
            "message.list",
            "thread.list",
            "mention.list",
            "pin.list",
            "report.list",
            "restriction.list",
        ];
        Value::from_iter(
            lists.map(|r#type| (r#type, server.api(r#type, group.with(json!({"actor": "ann"}))))),
        )
    };
    let before = state(&server);
    server.cli("backup b --json").json();
    server.api("conversation.delete", group.with(json!({})));
    server.stop();
    server.on_data("restore b --force --json").json();
    server.start_again();
    assert_eq!(state(&server), before);
    assert_eq!(
        server.api("message.append", group.with(json!({"seq": 4, "offset": 6, "text": "!"})))["offset"],
        7
    );

    server.api("user.erase", json!({"user": "eve"}));
    eventually("she is erased", || {
        server.api("user.get", json!({"user": "eve"}))["erasing"] == false
    });
    let mut after = state(&server);
    assert_eq!(
        line(&after["restriction.list"].take()),
        "restrictions=[{restriction=timeout user=eve}]"
    );
    assert!(!after.to_string().contains("eve") && !after.to_string().contains("so far"), "{after}");
    let root = &after["message.list"]["messages"][0];
    assert_eq!((&root["mentions"], &root["thread"]["count"]), (&json!(["ben"]), &json!(0)));
    assert_eq!(
        [&after["pin.list"]["messages"], &after["mention.list"]["messages"]],
        [&json!([]); 2]
    );
    let evidence: Vec<_> = after["report.list"]["reports"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["message"].clone())
        .collect();
    assert_eq!(lines(&evidence), ["seq=1 rev=1 from=ann body=look", "seq=4 deleted=true"]);
    server.stop_and_check();
}
