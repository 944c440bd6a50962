//! What the operator sees of push notifications.

use serde_json::json;

use super::Rig;
use crate::support::{Setup, eventually, id, registration, run};

#[test]
fn a_test_reaches_each_device_and_says_what_its_service_answered() {
    let rig = Rig::start("");
    rig.server.cli("push test bob").assert_failed(5, "has no device");
    rig.act("bob", "push.register", registration("phone"));
    let passed = rig.server.cli("push test bob");
    assert!(passed.code == Some(0) && passed.stdout.contains("sent"), "{}", passed.stdout);
    assert_eq!(rig.service.accepted()[0].json["tidings"]["type"], "test");

    rig.act("bob", "push.register", registration("tablet"));
    let refuse = (403, json!({"reason": "InvalidProviderToken"}));
    rig.service.answer(move |push| {
        Some(if push.device == "phone" { (200, json!({})) } else { refuse.clone() })
    });
    let failed = rig.server.cli("push test bob");
    assert_eq!(failed.code, Some(1));
    for shown in [failed.stdout, rig.server.cli("user show bob").stdout] {
        assert!(shown.contains("failed: status 403 InvalidProviderToken"), "{shown}");
    }
}

#[test]
fn an_outage_shows_in_health_metrics_and_the_trace_until_it_ends() {
    let rig = Rig::start("");
    rig.register(&["bob", "carol"]);
    let group = rig.group(&["bob", "carol", "dave"]);
    rig.act("carol", "conversation.mute", group.with(json!({})));
    rig.service.answer(|_| Some((503, json!({"reason": "Shutdown"}))));
    let sent = rig.post(&group, "alice", json!({"body": "hi"}));
    let warning =
        "push notifications through apns com.example.chat are failing: status 503 Shutdown";
    eventually("health warns", || rig.server.cli("health").stdout.contains(warning));
    assert!(rig.server.cli("health").stdout.contains("Push:     1 waiting, 0 dropped"));
    assert_eq!(rig.server.metric("tidings_push_backlog"), 1);
    let trace = || rig.server.cli(&format!("trace {}", id(&sent))).stdout;
    eventually("the trace has the failure", || trace().contains("failed: status 503 Shutdown"));
    for why in ["no: muted", "yes, but has no push device"] {
        assert!(trace().contains(why), "{}", trace());
    }
    rig.act("alice", "member.remove", group.with(json!({"users": ["dave"]})));
    let left = rig.server.cli(&format!("trace {} --user dave", id(&sent))).stdout;
    assert!(left.contains("no: not a member"), "{left}");

    rig.service.answer_all(200);
    assert_eq!(rig.news(), ["bob: hi (1)"]);
    assert!(!rig.server.cli("health").stdout.contains("are failing"));
    let report = rig.server.cli("user show bob --json").json();
    let last = &report["push_devices"][0]["last"];
    assert_eq!([&last["result"], &last["message"]], [&json!("sent"), &sent["id"]]);
    let series = r#"tidings_push_total{service="apns com.example.chat",outcome="sent"}"#;
    assert_eq!(rig.server.metric(series), 1);
}

#[test]
fn a_wait_that_would_outlast_every_notification_is_refused() {
    run(Setup::default().command().args(["config", "check", "--push-after", "48h"]))
        .assert_failed(2, "shorter than --push-retention");
}

#[test]
fn config_check_names_a_credential_that_cannot_sign() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("key");
    std::fs::write(&file, "not a key").unwrap();
    let file = file.display();
    for (flag, value) in [
        ("--apns-apps", format!("com.example.chat:TEAM567890:KEY4567890:{file}")),
        ("--fcm-credentials", file.to_string()),
    ] {
        let checked = run(Setup::default().command().args(["config", "check", flag, &value]));
        checked.assert_failed(2, flag);
        assert!(checked.stderr.contains(&file.to_string()), "{}", checked.stderr);
    }
}
