//! Registering devices, and all that ends their notifications.

use serde_json::json;
use tidings_client::Config;
use tidings_protocol::{
    push::PushProvider,
    request::{PushList, PushRegister, PushUnregister},
};

use super::{NOTHING, Rig};
use crate::support::{
    Deployment,
    app::{App, finish},
    assert_error, eventually, fresh_token, now_ms, numbered, registration, token,
};

#[test]
fn a_token_belongs_to_the_last_user_and_device_that_registered_it() {
    let rig = Rig::start("");
    let with = |device: &str, token: &str| {
        let mut fields = registration(token);
        fields["device"] = device.into();
        fields
    };
    rig.act("bob", "push.register", with("phone", "old"));
    rig.act("bob", "push.register", with("phone", "new"));
    rig.act("bob", "push.register", with("renamed", "new"));
    rig.act("bob", "push.register", with("shared", "family"));
    rig.act("carol", "push.register", with("tablet", "family"));
    // Bob signs out late, which must not end Carol's notifications.
    rig.act("bob", "push.unregister", json!({"device": "shared"}));
    assert_eq!([rig.devices("bob"), rig.devices("carol")], [["renamed"], ["tablet"]]);
    rig.say("alice", "bob", "for bob");
    rig.say("alice", "carol", "for carol");
    assert_eq!(rig.news(), ["family: for carol (1)", "new: for bob (1)"]);

    // These meet in one batch of the lane, and still leave one owner.
    let mut sockets = Vec::from_iter(numbered(0..8).iter().map(|user| rig.server.login(user)));
    let asked = Vec::from_iter(
        sockets.iter_mut().map(|one| one.request("push.register", registration("prize"))),
    );
    sockets
        .iter_mut()
        .zip(asked)
        .for_each(|(one, asked)| assert_eq!(one.answer(asked)["type"], "ok"));
    assert_eq!(numbered(0..8).iter().flat_map(|user| rig.devices(user)).count(), 1);

    let names = numbered(0..34);
    names.iter().for_each(|name| _ = rig.act("dave", "push.register", registration(name)));
    assert_eq!(rig.devices("dave"), names[2..]);
}

#[test]
fn signing_out_a_revocation_a_ban_and_an_erasure_end_notifications() {
    let rig = Rig::start("");
    let users = ["out", "revoked", "banned", "erased", "kicked"];
    users
        .iter()
        .for_each(|user| _ = rig.server.login(user).ok("push.register", registration(user)));
    // Their first notifications are waiting for a retry when it happens.
    rig.service.answer_all(500);
    users.iter().for_each(|user| _ = rig.say("alice", user, "before"));
    eventually("all are tried", || rig.service.attempts().len() >= users.len());
    rig.server.login("out").ok("push.unregister", json!({"device": "out"}));
    for (r#type, user) in
        [("erase", "erased"), ("revoke", "revoked"), ("ban", "banned"), ("kick", "kicked")]
    {
        rig.server.api(&format!("user.{type}"), json!({"user": user}));
    }
    rig.wait_for_backlog(1);
    rig.service.answer_all(200);
    assert_eq!(rig.news(), ["kicked: before (1)"]);
    eventually("it is erased", || {
        rig.server.api("user.get", json!({"user": "erased"}))["erasing"] == false
    });
    users[..4].iter().for_each(|user| _ = rig.say("carol", user, "after"));
    assert_eq!(rig.news(), NOTHING);
    assert!(["out", "revoked", "erased"].iter().all(|user| rig.devices(user).is_empty()));

    rig.server.api("user.unban", json!({"user": "banned"}));
    let hello = json!({"token": fresh_token("revoked")});
    rig.server.login_with("revoked", hello).ok("push.register", registration("revoked"));
    ["banned", "revoked"].iter().for_each(|user| _ = rig.say("dave", user, "again"));
    assert_eq!(rig.news(), ["banned: again (3)", "revoked: again (3)"]);
}

#[test]
fn a_dead_token_is_dropped_unless_it_was_registered_since_and_a_refused_one_stays() {
    let rig = Rig::start("");
    let (users, before) = (["dead", "reborn", "wrong"], now_ms() - 60_000);
    rig.register(&users);
    rig.service.answer(move |push| {
        Some(match &*push.device {
            "dead" => (410, json!({"reason": "Unregistered", "timestamp": now_ms()})),
            "reborn" => (410, json!({"reason": "Unregistered", "timestamp": before})),
            _ => (400, json!({"reason": "BadDeviceToken"})),
        })
    });
    users.iter().for_each(|user| _ = rig.say("alice", user, "hi"));
    rig.wait_for_backlog(0);
    assert_eq!(rig.service.attempts().len(), 3);
    assert_eq!(users.map(|user| rig.devices(user).len()), [0, 1, 1]);
    let last = &rig.act("wrong", "push.list", json!({}))["devices"][0]["last"];
    assert_eq!([&last["result"], &last["reason"]], ["refused", "status 400 BadDeviceToken"]);
}

/// No message is sent here, so no endpoint is ever called.
#[test]
fn a_subscription_must_be_at_a_known_or_listed_service() {
    let server = Deployment::with("--push-endpoints http://127.0.0.1:9");
    let mut bob = server.login("bob");
    let key = bob.ok("push.list", json!({}))["vapid_key"].take();
    let mut subscribe = |endpoint: &str| {
        let keys = json!({"p256dh": key, "auth": "AAAAAAAAAAAAAAAAAAAAAA"});
        let subscription = json!({"endpoint": endpoint, "expirationTime": null, "keys": keys});
        bob.call(
            "push.register",
            json!({"device": "web", "provider": "webpush", "subscription": subscription}),
        )
    };
    assert_eq!(subscribe("http://127.0.0.1:9/listed")["type"], "ok");
    for endpoint in
        [&format!("http://{}/v1/admin/backup", server.admin_address()), "https://127.0.0.1:9/", "x"]
    {
        assert_error(&subscribe(endpoint), "bad_request", Some("subscription"));
    }
    assert_error(
        &bob.call("push.register", registration("phone")),
        "bad_request",
        Some("provider"),
    );
}

#[test]
fn devices_are_exported_and_they_and_the_key_come_back_from_a_backup() {
    let mut rig = Rig::start("");
    rig.register(&["bob"]);
    let keys = |rig: &Rig| {
        [0, 1].map(|_| rig.server.login("bob").ok("push.list", json!({}))["vapid_key"].take())
    };
    let before = keys(&rig);
    assert!(before[0] == before[1] && before[0].as_str().unwrap().len() == 87);
    let exported =
        &rig.server.api("user.export", json!({"user": "bob"}))["profile"]["push_devices"][0];
    assert_eq!(
        [&exported["token"], &exported["app"]],
        [&registration("bob")["token"], &json!("com.example.chat")]
    );
    assert_eq!(rig.act("bob", "push.list", json!({}))["devices"][0].get("token"), None);

    rig.register(&["revoked", "out", "sold"]);
    assert_eq!(rig.server.cli("backup b").code, Some(0));
    rig.server.api("user.revoke", json!({"user": "revoked"}));
    rig.act("out", "push.unregister", json!({"device": "out"}));
    rig.act("buyer", "push.register", registration("sold"));
    rig.server.stop();
    assert_eq!(rig.server.on_data("restore b --force").code, Some(0));
    rig.server.start_again();
    assert_eq!(keys(&rig), before);
    ["bob", "revoked", "out", "sold"]
        .iter()
        .for_each(|user| _ = rig.say("alice", user, "restored"));
    assert_eq!(rig.news(), ["bob: restored (1)"]);
}

#[test]
fn the_rust_client_registers_and_unregisters() {
    let rig = Rig::start("--push-after 0s");
    let client = App::synced(Config::new(rig.server.url(), token("bob"))).client;
    let register = PushRegister {
        token: registration("phone")["token"].as_str().map(Into::into),
        ..PushRegister::new("phone".parse().unwrap(), PushProvider::Apns)
    };
    finish(client.request(register)).unwrap();
    rig.say("alice", "bob", "hi");
    assert_eq!(rig.news(), ["phone: hi (1)"]);
    finish(client.request(PushUnregister::new("phone".parse().unwrap()))).unwrap();
    assert!(finish(client.request(PushList::new())).unwrap().devices.is_empty());
}
