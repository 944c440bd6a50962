//! Reports and their evidence.

use serde_json::{Value, json};

use crate::{
    conversations::{Chat, column, login, paged},
    support::{Deployment, Receiver, eventually},
};

fn bodies(reports: &Value) -> Vec<Value> {
    reports["reports"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["message"]["body"].clone())
        .collect()
}

#[test]
fn evidence_outlasts_edits_and_deletions_and_is_for_moderators_only() {
    let receiver = Receiver::start();
    let server = receiver.for_webhooks("--webhook-events report").start();
    let [mut ann, mut ben, mut eve] = login(&server, ["ann", "ben", "eve"]);
    let create = |owner: &str| {
        let made = server
            .api("group.create", json!({"external_id": "room", "members": ["ben", "eve", owner]}));
        let group = Chat { id: made["conversation"].clone(), kind: "group" };
        server.api("member.role", group.with(json!({"users": [owner], "role": "owner"})));
        group
    };
    let group = create("ann");
    group.say(&mut eve, "first\u{1b}[31m");
    let report = |socket, seq: u64| {
        group.ok(socket, "message.report", json!({"seq": seq, "reason": "rude"}))["report"].take()
    };
    let first =
        group.ok(&mut ben, "message.report", json!({"seq": 1, "reason": "rude"}))["report"].take();
    assert_eq!(group.ok(&mut ben, "message.report", json!({"seq": 1}))["report"], first);
    group.edit(&mut eve, 1, "second");
    group.ok(&mut ben, "message.report", json!({"seq": 1}));
    group.delete(&mut eve, 1);
    group.refuses(&mut ben, "message.report", json!({"seq": 1}), "not_found");
    group.refuses(&mut ben, "report.list", json!({}), "forbidden");
    group.say(&mut ann, "by an admin");
    report(&mut ben, 2);
    let direct = Chat::direct(&mut eve, "ben", "in private");
    server.api("message.report", direct.with(json!({"actor": "ben", "seq": 1})));
    direct.refuses(&mut eve, "report.list", json!({}), "forbidden");

    let queue = paged(&mut ann, ("report.list", "reports"), group.with(json!({"limit": 1})));
    assert_eq!(column(&queue, "by"), ["null", "ben", "ben"]);
    assert_eq!(
        queue[2]["expires_at"]
            .as_u64()
            .unwrap()
            .abs_diff(queue[2]["at"].as_u64().unwrap() + 30 * 86_400_000)
            / 1000,
        0
    );
    let all = ["in private", "by an admin", "second", "first\u{1b}[31m"];
    assert_eq!(bodies(&server.api("report.list", json!({}))), all);
    assert_eq!(
        receiver
            .wait("report", 4)
            .iter()
            .filter(|one| one["external_id"] == "room" && one["by"] == "ben")
            .count(),
        3
    );
    assert!(group.events(&mut eve, 1).iter().all(|event| event["type"] != "report"));

    let listed = server.cli("report list").stdout;
    assert!(
        listed.contains("u001b[31m")
            && listed.contains("Reason:    rude")
            && !listed.contains('\u{1b}'),
        "{listed}"
    );
    let id = direct.id.as_str().unwrap();
    assert_eq!(
        server.cli(&format!("report resolve {id} 1 --reason spam --delete")).stdout.trim(),
        "Resolved 1 report. The message is deleted."
    );
    assert_eq!(direct.get(&mut eve)["last"]["deleted"], true);
    assert_eq!(group.ok(&mut ann, "report.resolve", json!({"seq": 1}))["resolved"], 2);
    group.refuses(&mut ann, "report.resolve", json!({"seq": 2}), "forbidden");
    assert_eq!(server.cli(&format!("report resolve {id} 1")).code, Some(5));
    let resolved = server.cli("report list --resolved --json").json();
    assert_eq!(bodies(&resolved), [all[0], all[2], all[3]]);
    assert_eq!(
        [&resolved["reports"][0]["resolved"]["reason"], &resolved["reports"][1]["resolved"]["by"]],
        ["spam", "ann"]
    );
    assert!(server.output().contains("report.resolve") && !server.output().contains("in private"));

    // A later group of the same id has other admins, who see nothing of this.
    server.api("conversation.delete", group.with(json!({})));
    assert_eq!(bodies(&server.api("report.list", group.with(json!({})))), [all[1]]);
    let [mut cat] = login(&server, ["cat"]);
    assert_eq!(create("cat").id, group.id);
    assert_eq!(group.ok(&mut cat, "report.list", json!({}))["reports"], json!([]));
    assert_eq!(group.ok(&mut cat, "report.resolve", json!({"seq": 2}))["resolved"], 0);
    assert_eq!(server.api("report.resolve", group.with(json!({"seq": 2})))["resolved"], 1);
}

#[test]
fn a_report_goes_at_its_time_and_stays_in_its_tenant() {
    let server = Deployment::unlimited("--tenant-claim org --report-retention 4s");
    for tenant in ["a", "b"] {
        let (from, to) = (format!("{tenant}/eve"), format!("{tenant}/ben"));
        server.api("message.send", json!({"actor": from, "to": to, "body": tenant}));
        server.api("message.report", json!({"actor": to, "to": from, "seq": 1}));
        assert_eq!(bodies(&server.api("report.list", json!({"tenant": tenant}))), [tenant]);
    }
    assert_eq!(bodies(&server.api("report.list", json!({})))[0], "b");
    eventually("they have expired", || bodies(&server.api("report.list", json!({}))).is_empty());
}
