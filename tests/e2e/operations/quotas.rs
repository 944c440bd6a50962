//! `tidings quota`.

use serde_json::json;

use super::{assert_line, pick};
use crate::{
    quotas::accepted,
    support::{Deployment, eventually},
};

#[test]
fn the_nearest_quota_applies_and_says_so_also_after_a_crash() {
    let mut server = Deployment::with("--rate 1/h --burst 2");
    let quota = |server: &Deployment, arguments: &str| {
        server.cli(&format!("quota {arguments} --json")).json()
    };
    server.cli("quota assign bot bots").assert_failed(5, "no tier \"bots\"");
    for change in [
        "set --default --burst 3",
        "set --tier bots --burst 5",
        "set --tier bots --action read --rate 9/m",
        "assign bot bots",
        "assign star bots",
        "set star --burst 7 --for 1d",
    ] {
        quota(&server, change);
    }
    server.kill_and_restart();

    let send = |user: &str| {
        pick(
            &quota(&server, &format!("get {user} --action send"))["quotas"],
            &["burst", "source", "left"],
        )
    };
    for (user, burst, source) in
        [("anybody", 3, "default"), ("bot", 5, "tier"), ("star", 7, "user")]
    {
        assert_eq!(send(user), json!([[burst, source, burst]]));
        let mut socket = server.login(user);
        socket.say("bob", "one");
        assert_eq!(send(user), json!([[burst, source, burst - 1]]));
        assert_eq!(accepted(&mut [socket]), burst - 1);
    }
    let shown = server.cli("quota get star").stdout;
    for words in [
        "user star, in tier bots",
        "send 1/h 7 0 the user's own 20",
        "read 9/m 200 200 tier bots -",
        "typing 2/s 20 20 the server's settings",
    ] {
        assert_line(&shown, words);
    }
    let (listed, list) = (server.cli("quota list").stdout, quota(&server, "list"));
    ["stored default send 1/h 3", "tier bots read 9/m", "bot bots -"]
        .iter()
        .for_each(|words| assert_line(&listed, words));
    assert_eq!(pick(&list["users"], &["user", "tier"]), json!([["bot", "bots"], ["star", "bots"]]));

    for (change, expected) in [
        ("unset star", json!([5, "tier"])),
        ("unassign star", json!([3, "default"])),
        ("unset --default", json!([2, "settings"])),
    ] {
        assert_eq!(pick(&quota(&server, change)["quotas"], &["burst", "source"])[0], expected);
    }
    for nothing in ["unset star", "unassign star", "unset --tier bots --action react"] {
        server.cli(&format!("quota {nothing}")).assert_failed(5, "is stored");
    }
    server.cli("quota set star --default --burst 1").assert_failed(2, "--default");
    server.admin("quota.set", json!({"user": "star", "burst": 1, "until": 5})).assert_error(
        400,
        "bad_request",
        "until",
    );
}

#[test]
fn a_quota_and_a_tier_end_by_themselves() {
    let server = Deployment::with("--rate 1/h --burst 25");
    let mut alice = [server.login("alice")];
    let until = |change: &str| server.cli(&format!("quota {change} --json")).json();
    until("set --tier slow --burst 1");
    assert!(until("assign alice slow --for 2s")["tier_until"].is_u64());
    assert!(until("set alice --burst 2 --for 2s")["quotas"][0]["until"].is_u64());
    eventually("both have ended", || until("list")["users"] == json!([]));
    assert_eq!(accepted(&mut alice), 20);
}
