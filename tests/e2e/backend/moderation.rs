//! Kicks, bans and revoked tokens.

use serde_json::{Value, json};

use crate::{
    conversations::login,
    support::{Deployment, JWT_SECRET, assert_error, eventually, fresh_token, now_ms, sign, token},
};

/// The error's code, and the close code.
fn refusal(server: &Deployment, token: &str) -> (Value, u16) {
    let mut socket = server.socket();
    (socket.call("hello", json!({"token": token}))["code"].take(), socket.close_code())
}

#[test]
fn a_kick_closes_every_connection_and_a_ban_keeps_the_user_out_until_it_ends() {
    let mut server = Deployment::unlimited("");
    let [mut alice] = login(&server, ["alice"]);
    let bob = || json!({"user": "bob"});
    for (r#type, code) in [("user.kick", 4502), ("user.kick", 4502), ("user.ban", 4501)] {
        let sockets = login(&server, ["bob", "bob"]);
        server.api(r#type, bob());
        assert_eq!(sockets.map(|mut socket| socket.close_code()), [code; 2]);
    }
    alice.say("bob", "kept");
    server.call("message.send", json!({"actor": "bob", "to": "alice", "body": 1})).assert_error(
        403,
        "forbidden",
        "actor",
    );

    server.kill_and_restart();
    let [mut alice] = login(&server, ["alice"]);
    alice.ok("presence.watch", json!({"users": ["bob"]}));
    for _ in 0..server.node_count() {
        assert_eq!(refusal(&server, &fresh_token("bob")), (json!("forbidden"), 4501));
    }
    alice.barrier();
    assert!(alice.presence.iter().all(|bob| bob["state"] == "offline"), "{:?}", alice.presence);
    assert_eq!(
        server.api("user.get", bob()),
        json!({"user": "bob", "banned": true, "erasing": false})
    );
    assert_eq!(server.api("user.unban", bob())["banned"], false);
    assert_eq!(server.login("bob").exactly(1)[0]["key"], "kept");

    let hour = now_ms() + 3_600_000;
    assert_eq!(server.api("user.ban", json!({"user": "bob", "until": hour}))["banned_until"], hour);
    assert_eq!(refusal(&server, &token("bob")).1, 4501);
    eventually("a short ban is taken", || {
        server.call("user.ban", json!({"user": "bob", "until": now_ms() + 300})).status == 200
    });
    eventually("the ban has ended", || server.api("user.get", bob())["banned"] == false);
    server.login("bob");
}

#[test]
fn revoking_ends_earlier_tokens_and_spares_later_ones() {
    let mut server = Deployment::unlimited("");
    let (earlier, undated) = (fresh_token("bob"), token("bob"));
    let sockets =
        [&earlier, &undated].map(|token| server.login_with("bob", json!({"token": token})));
    let revoked = server.api("user.revoke", json!({"user": "bob"}));
    let later = fresh_token("bob");
    assert!(revoked["revoked_before"].as_u64().unwrap() <= now_ms());
    assert_eq!(sockets.map(|mut socket| socket.close_code()), [4500; 2]);

    let mut bob = server.login_with("bob", json!({"token": later}));
    assert_error(
        &bob.call("token.refresh", json!({"token": earlier})),
        "unauthorized",
        Some("token"),
    );
    bob.ok("token.refresh", json!({"token": fresh_token("bob")}));
    // A later change to the user's record does not close the connection either.
    server.api("user.ban", json!({"user": "alice"}));
    server.api("user.unban", json!({"user": "bob"}));
    bob.barrier();
    server.api("message.send", json!({"actor": "bob", "to": "carol", "body": 1}));

    server.stop();
    server.start_again();
    for token in [&earlier, &undated] {
        assert_eq!(refusal(&server, token), (json!("unauthorized"), 4500));
    }
    server.login_with("bob", json!({"token": later}));
    server.login_with("bob", json!({"token": crate::support::run(server.setup.command().args(["token", "bob", "--json"])).json()["token"]}));
}

#[test]
fn revoking_goes_by_the_signers_clock_when_that_is_ahead() {
    let server = Deployment::unlimited("");
    let signed_now = |user: &str| {
        let ahead = now_ms() / 1000 + 55;
        sign(JWT_SECRET, &json!({"sub": user, "iat": ahead, "exp": ahead + 3600}))
    };
    let (unused, used) = (signed_now("carol"), signed_now("bob"));
    let mut bob = server.login_with("bob", json!({"token": used}));
    // In a cluster, Bob's node is not the one that is asked to revoke.
    for (user, token) in [("bob", used), ("carol", unused)] {
        server.api("user.revoke", json!({"user": user}));
        assert_eq!(refusal(&server, &token), (json!("unauthorized"), 4500));
    }
    assert_eq!(bob.close_code(), 4500);
    server.login_with("bob", json!({"token": signed_now("bob")}));
}
